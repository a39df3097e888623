import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
import pytest

from quietct.cli import main

DRIVERS = Path(__file__).parent / "drivers"


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str
    out: Path

    @property
    def result(self):
        return json.loads((self.out / "result.json").read_text())

    @property
    def done(self):
        return [record for record in self.result["series"] if record["status"] == "done"]

    def output(self, kind, number=0):
        record = self.done[number]
        return self.out / record["folder"] / record["outputs"][kind]["path"]

    @property
    def cause(self):
        """The one line that a failure must be."""
        assert self.status != 0
        (line,) = self.stderr.splitlines()
        return line


@pytest.fixture
def quietct(capsys, tmp_path):
    """Runs a command in this process, with `-o` added."""

    def run(*arguments, out=tmp_path / "out"):
        capsys.readouterr()
        status = main([*map(str, arguments), *([] if arguments[0] == "demo" else ["-o"]), str(out)])
        return Ran(status, *capsys.readouterr(), out)

    return run


@pytest.fixture(scope="session")
def scan(phantom_series, tmp_path_factory):
    """One series. Not to be changed."""
    return phantom_series(tmp_path_factory.mktemp("scan"), slices=3)


@pytest.fixture(scope="session")
def study(phantom_series, tmp_path_factory):
    """Series 2 and 3, at the same positions with different noise. Not to be changed."""
    folder = tmp_path_factory.mktemp("study")
    for number in (2, 3):
        phantom_series(folder / f"s{number}", slices=2, size=64, seed=number, SeriesNumber=number)
    return folder


@pytest.fixture(scope="session")
def read_hu():
    """(slice, row, column) from a folder of axial DICOM, read without quietct."""

    def read(folder):
        images = sorted(map(pydicom.dcmread, folder.glob("*.dcm")), key=lambda i: float(i.ImagePositionPatient[2]))
        return np.array([i.pixel_array * float(i.RescaleSlope) + float(i.RescaleIntercept) for i in images])

    return read


@pytest.fixture(scope="session")
def snapshot():
    """Each file below a folder, with what would show that it was changed or written again."""

    def take(folder):
        files = [path for path in folder.rglob("*") if path.is_file()]
        return {str(path.relative_to(folder)): (path.stat().st_mtime_ns, path.read_bytes()) for path in files}

    return take


@pytest.fixture(scope="session")
def drive():
    """Runs a script of drivers/, if asked in namespaces of its own, and returns the JSON on its last line."""

    def run(script, *arguments, namespaces=()):
        prefix = ["unshare", "--map-root-user", *namespaces] if namespaces else []
        if prefix and (not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode):
            pytest.skip("this system does not let a test make namespaces of its own")
        command = [*prefix, sys.executable, DRIVERS / script, *arguments]
        ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900)
        assert ended.returncode == 0 and "Traceback" not in ended.stderr, ended.stdout + ended.stderr
        return json.loads(ended.stdout.splitlines()[-1])

    return run
