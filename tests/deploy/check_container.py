"""Builds the Dockerfile with buildah on a debootstrap base, and runs it. `make container-test` runs this, as root."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import yaml

from quietct import cli

IN, OUT = "/var/holoscan/input", "/var/holoscan/output"
# /var/run is a link to /run, which buildah's chroot isolation would follow outside the image.
EXPORT = "/run/holoscan/export"
PIP_SETTINGS = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_CERT")


def pip_options():
    """Lets pip inside the build use the mirror, wheels and certificate that pip outside does."""
    options = []
    for name in PIP_SETTINGS:
        if value := os.environ.get(name):
            if urlsplit(value).scheme in ("", "file") and (path := Path(urlsplit(value).path)).exists():
                value = f"/mnt/{name}/{path.name}"
                options += ["--volume", f"{path.resolve()}:{value}:ro"]
            options += ["--build-arg", f"{name}={value}"]
    return options


class Container:
    def __init__(self, storage, repository):
        self._buildah = ["buildah", "--storage-driver", "vfs", "--root", storage / "root", "--runroot", storage / "run"]
        base = self.buildah("from", "scratch")
        self.buildah("add", base, os.environ["QUIETCT_BASE_ROOT"], "/")
        self.buildah("config", "--env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", base)
        self.buildah("commit", "--rm", base, "base")
        options = ["--isolation", "chroot", "--pull-never", "--build-arg", "BASE_IMAGE=localhost/base", *pip_options()]
        subprocess.run([*self._buildah, "bud", *options, "--tag", "quietct", repository], check=True)
        self.config = json.loads(self.buildah("inspect", "--type", "image", "quietct"))["OCIv1"]["config"]
        self._name = self.buildah("from", "--pull-never", "localhost/quietct")

    def buildah(self, *arguments):
        return subprocess.run(
            [*self._buildah, *arguments], check=True, stdout=subprocess.PIPE, text=True
        ).stdout.strip()

    def run(self, *arguments, options=(), entry=None):
        """With no network at all, and as the image's own user unless the options say otherwise."""
        command = [*(self.config["Entrypoint"] if entry is None else entry), *arguments]
        run = ["unshare", "--net", *self._buildah, "run", "--isolation", "chroot", *options, self._name, "--"]
        return subprocess.run([*run, *command], capture_output=True, text=True)

    def output(self, *arguments, **keywords):
        process = self.run(*arguments, **keywords)
        assert process.returncode == 0, process.stderr
        return process.stdout


@pytest.fixture(scope="module")
def container(tmp_path_factory, repository):
    storage = tmp_path_factory.mktemp("buildah")
    yield Container(storage, repository)
    shutil.rmtree(storage)


@pytest.fixture
def output(tmp_path):
    (folder := tmp_path / "out").mkdir()
    folder.chmod(0o777)
    return folder


def test_a_real_series_gives_the_command_lines_pixels(container, shared_ct, tmp_path, output, ct_hu, written):
    source = shutil.copytree(shared_ct / "pairs" / "L143-B30f" / "low", tmp_path / "in")
    mounts = ["--volume", f"{source}:{IN}:ro", "--volume", f"{output}:{OUT}"]
    assert container.run(f"{IN}/new", entry=["touch"], options=["--user", "0", *mounts]).returncode != 0

    process = container.run(options=mounts)

    assert (process.returncode, process.stderr) == (0, "")
    assert cli.main(["run", "-i", str(source), "-o", str(tmp_path / "cli")]) == 0
    assert np.array_equal(ct_hu(output), ct_hu(tmp_path / "cli"))
    assert written(output).keys() == written(tmp_path / "cli").keys()
    assert {path.stat().st_uid for path in output.rglob("*")} == {1000}


def test_it_runs_as_mercure_starts_it(container, phantom_series, tmp_path, output):
    source = phantom_series(tmp_path / "in")
    (source / "task.json").write_text("{}")
    command = json.loads(json.loads(container.output("show", "app"))["command"])
    options = ["--user", "4321:4321", "--volume", f"{source}:/tmp/data:ro", "--volume", f"{output}:/tmp/output"]
    options += ["--env", "MERCURE_IN_DIR=/tmp/data", "--env", "MERCURE_OUT_DIR=/tmp/output"]

    container.output(entry=command, options=options)

    assert len(list(output.glob("*.dcm"))) == 4 + 3


def test_an_empty_input_gives_status_1_and_one_line(container, output):
    process = container.run(options=["--volume", f"{output}:{OUT}"])
    assert process.returncode == 1
    assert process.stderr.startswith(f"quietct: no CT to work on in {IN}")


def test_monai_imports_although_the_system_has_no_cuda(container):
    assert "libcudart" not in container.output("-p", entry=["/sbin/ldconfig"])
    container.output("-c", "import monai.deploy.operators, monai.bundle", entry=["python"])


def test_the_manifests_agree_with_app_yaml_and_the_image(container, repository):
    config = yaml.safe_load((repository / "app.yaml").read_text())
    app, package = (json.loads(container.output("show", name)) for name in ("app", "pkg"))
    environment = dict(line.split("=", 1) for line in container.output("env").splitlines())

    assert app["version"] == package["version"] == config["application"]["version"]
    assert package["resources"] == config["resources"]
    assert app["environment"].items() <= environment.items()
    assert [Path(app["workingDirectory"], app[side]["path"]) for side in ("input", "output")] == [Path(IN), Path(OUT)]
    assert container.output("show") == container.output("show", "app") + container.output("show", "pkg")
    container.output(*(f"{model}/models/model.pt" for model in package["models"].values()), entry=["ls"])
    assert all(command in container.output("help") for command in ("show", "env", "extract"))


def test_extract_copies_everything_or_only_what_is_mounted(container, repository, output, tmp_path):
    assert container.run("extract").returncode == 1
    (models := tmp_path / "models").mkdir()
    models.chmod(0o777)
    container.output("extract", options=["--volume", f"{models}:{EXPORT}/models"])
    assert sorted(path.name for path in models.iterdir()) == ["antihallucinet", "erisnet"]

    container.output("extract", options=["--volume", f"{output}:{EXPORT}"])

    for name in ("app/__main__.py", "config/app.json", "config/pkg.json", "config/app.yaml", "docs/container.md"):
        assert (output / name).is_file()
    weights = "erisnet/models/model.pt"
    assert (output / "models" / weights).read_bytes() == (repository / "bundles" / weights).read_bytes()
