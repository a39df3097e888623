import ctypes
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pydicom
import pytest

from quietct.demo import demo_volume
from quietct.orthanc.client import Orthanc, Unreachable
from quietct.volume import Volume

ROOT = Path(__file__).resolve().parents[2]
CLONE_NEWNET = 0x40000000


@pytest.fixture(scope="session")
def repository():
    return ROOT


@pytest.fixture(autouse=True)
def no_gateway_variables(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("HOLOSCAN_", "MERCURE_", "MONAI_INPUT", "MONAI_OUTPUT", "ORTHANC_")):
            monkeypatch.delenv(name)
    # The application sets this one, and it must not outlive the test.
    monkeypatch.setenv("HOLOSCAN_LOG_LEVEL", "CRITICAL")


@pytest.fixture(scope="session")
def written():
    """The DICOM objects below a folder, by instance UID."""

    def read(folder):
        return {each.SOPInstanceUID: each for each in map(pydicom.dcmread, sorted(Path(folder).rglob("*.dcm")))}

    return read


@pytest.fixture(scope="session")
def ct_hu(written):
    """The one CT series below a folder, in order along z."""

    def read(folder):
        slices = [each for each in written(folder).values() if each.SOPClassUID == pydicom.uid.CTImageStorage]
        slices.sort(key=lambda each: float(each.ImagePositionPatient[2]))
        return np.stack([pydicom.pixels.apply_rescale(each.pixel_array, each) for each in slices])

    return read


@pytest.fixture(scope="session")
def erased_lesion():
    """A scan with a lesion, the output of a denoiser that lost it, and the lesion's slice, row and column."""

    def make(slices=5, size=128):
        noisy, clean = (demo_volume(slices, size, 1.0, noise_hu, 0) for noise_hu in (20.0, 0.0))
        centre = (slices // 2, size // 2 - 14, size // 2 - 22)
        rows, columns = np.ogrid[:size, :size]
        lesion = np.zeros(noisy.hu.shape, np.float32)
        lesion[centre[0]] = 120 * (np.hypot(rows - centre[1], columns - centre[2]) <= 5)
        denoised = clean.hu + 0.3 * (noisy.hu - clean.hu)
        return Volume(noisy.hu + lesion, noisy.geometry), Volume(denoised, noisy.geometry), centre

    return make


def wait_until(condition, what, process=None, patience_s=300):
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert process is None or process.poll() is None, f"the process ended before {what}"
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)
    return value


@pytest.fixture(scope="session", name="wait_until")
def wait_until_fixture():
    return wait_until


@pytest.fixture(scope="module")
def private_network():
    """Moves the tests, and all that they start, to a network that has only a loopback interface.

    Debian's Orthanc has no setting for the address that it listens on.
    """
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as outside:
        if libc.unshare(CLONE_NEWNET) != 0:
            (pytest.fail if os.geteuid() == 0 else pytest.skip)("a network namespace needs root, or `unshare -r`")
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            libc.setns(outside.fileno(), CLONE_NEWNET)


class Pacs:
    """A real Orthanc with the documented configuration, and `quietct orthanc` beside it."""

    def __init__(self, folder):
        self.folder, self.results, self.log = folder, folder / "results", folder / "router.log"
        self.server = self.router = None
        self.login = {}
        self.client = Orthanc("http://127.0.0.1:8042")

    def start_server(self, **changes):
        config = json.loads((ROOT / "examples/orthanc/orthanc.json").read_text()) | {"StableAge": 1} | changes
        (self.folder / "orthanc.json").write_text(json.dumps(config))
        program = shutil.which("Orthanc", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "Orthanc is not installed"
        with (self.folder / "orthanc.log").open("a") as log:
            self.server = subprocess.Popen([program, "orthanc.json"], cwd=self.folder, stderr=log)
        wait_until(self._answers, "Orthanc answered", self.server)

    def _answers(self):
        with suppress(Unreachable):
            return self.client.get("/system")

    def start_router(self, *options):
        started = self.said().count("watching")
        command = [sys.executable, "-m", "quietct", "orthanc", "-o", self.results, "--poll", "0.2", *options]
        with self.log.open("a") as log:
            self.router = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | self.login)
        self.wait_for("watching", started + 1)

    def said(self):
        return self.log.read_text() if self.log.exists() else ""

    def wait_for(self, text, times=1):
        wait_until(lambda: self.said().count(text) >= times, f"{self.log} said {text!r} {times} times", self.router)

    def send(self, folder):
        command = ["storescu", "-aec", "ORTHANC", "--required", "+sd", "+r", "+sp", "*.dcm", "127.0.0.1", "4242"]
        subprocess.run([*command, folder], check=True)

    def series(self):
        return self.client.get("/series?expand")

    def kill(self, *processes):
        for process in filter(None, processes):
            process.kill()
            process.wait()


@pytest.fixture
def pacs(private_network, tmp_path):
    (tmp_path / "pacs").mkdir()
    pacs = Pacs(tmp_path / "pacs")
    yield pacs
    pacs.kill(pacs.router, pacs.server)
    print(pacs.said())
