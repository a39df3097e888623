import subprocess
import sys
from pathlib import Path

import yaml
from holoscan_cli.packager.config_reader import ApplicationConfiguration
from holoscan_cli.packager.parameters import PackageBuildParameters

from quietct import __version__


def test_hadolint_passes_the_dockerfile(repository):
    command = [Path(sys.executable).with_name("hadolint"), "--failure-threshold", "style", repository / "Dockerfile"]
    lint = subprocess.run(command, capture_output=True, text=True)
    assert lint.returncode == 0, lint.stdout


def test_holoscan_cli_accepts_app_yaml_and_makes_its_manifests(repository):
    config, parameters = ApplicationConfiguration(), PackageBuildParameters()
    config.read(repository / "app.yaml")
    parameters.application = repository / "app"

    app, package = config.populate_app_manifest(parameters).data, config.populate_package_manifest(parameters).data

    assert app["version"] == package["version"] == __version__
    assert app["input"]["formats"] == app["output"]["formats"] == ["file"]
    assert app["command"] == '["python3", "/opt/holoscan/app"]'
    assert package["resources"] == yaml.safe_load((repository / "app.yaml").read_text())["resources"]
