"""Puts the files of a MONAI Application Package where the image's variables say. The Dockerfile runs it."""

import json
import os
import shutil
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

SOURCE = Path(__file__).resolve().parent.parent
MODELS = ("erisnet", "antihallucinet")


def app_manifest(application: dict[str, Any]) -> dict[str, Any]:
    return {
        "apiVersion": "1.0.0",
        # A JSON list inside a string, as holoscan-cli writes it and gateways parse it.
        "command": json.dumps(["python3", os.environ["HOLOSCAN_APPLICATION"]]),
        "environment": {name: value for name, value in os.environ.items() if name.startswith("HOLOSCAN_")},
        "input": {"path": "input/", "formats": application["inputFormats"]},
        "output": {"path": "output/", "formats": application["outputFormats"]},
        "liveness": None,
        "readiness": None,
        "sdk": "monai-deploy",
        "sdkVersion": version("monai-deploy-app-sdk"),
        "timeout": 0,
        "version": application["version"],
        "workingDirectory": os.environ["HOLOSCAN_WORKDIR"],
    }


def package_manifest(config: dict[str, Any]) -> dict[str, Any]:
    models = os.environ["HOLOSCAN_MODEL_PATH"]
    return {
        "apiVersion": "1.0.0",
        "applicationRoot": os.environ["HOLOSCAN_APPLICATION"],
        "modelRoot": models,
        "models": {name: f"{models}/{name}" for name in MODELS},
        "platformConfig": "dgpu",
        "resources": config["resources"],
        "version": config["application"]["version"],
    }


def place(variable: str) -> Path:
    path = Path(os.environ[variable])
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def main() -> None:
    config = yaml.safe_load((SOURCE / "app.yaml").read_text())
    place("HOLOSCAN_APP_MANIFEST_PATH").write_text(json.dumps(app_manifest(config["application"]), indent=2) + "\n")
    place("HOLOSCAN_PKG_MANIFEST_PATH").write_text(json.dumps(package_manifest(config), indent=2) + "\n")
    shutil.copyfile(SOURCE / "app.yaml", place("HOLOSCAN_CONFIG_PATH"))
    shutil.copytree(SOURCE / "app", place("HOLOSCAN_APPLICATION"))
    shutil.copytree(SOURCE / "docs", place("HOLOSCAN_DOCS_PATH"))
    shutil.copy(SOURCE / "LICENSE", place("HOLOSCAN_DOCS_PATH"))
    shutil.copyfile(SOURCE / "container" / "tools", place("HOLOSCAN_WORKDIR") / "tools").chmod(0o755)
    models = place("HOLOSCAN_MODEL_PATH")
    models.mkdir()
    for name in MODELS:
        (models / name).symlink_to(str(files("quietct.bundles") / name))


if __name__ == "__main__":
    main()
