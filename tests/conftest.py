import os
import shutil
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from quietct.demo import demo_volume
from quietct.dicom.synthetic import write_synthetic_series

settings.register_profile("quietct", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("quietct")


@pytest.fixture(scope="session")
def shared_ct():
    """The folder of real CT. It is not part of the repository."""
    root = os.environ.get("QUIETCT_TEST_DATA")
    if not root:
        pytest.skip("QUIETCT_TEST_DATA is not set, so tests on real CT are skipped")
    folder = Path(root).resolve() / "ct"
    if not folder.is_dir():
        pytest.fail(f"QUIETCT_TEST_DATA is set, but {folder} is missing")
    return folder


@pytest.fixture(scope="session")
def phantom_series():
    """Writes a small low-dose scan of the demo phantom. Further arguments are DICOM attributes, by keyword."""
    cached_volume = cache(demo_volume)

    def write(folder, *, slices=4, size=96, spacing_mm=1.0, noise_hu=25.0, seed=0, **attributes):
        write_synthetic_series(cached_volume(slices, size, spacing_mm, noise_hu, seed), Path(folder), **attributes)
        return Path(folder)

    return write


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (executable := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable)
        yield browser
        browser.close()
