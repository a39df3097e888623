import warnings

import pytest


@pytest.fixture(autouse=True)
def _quiet_about_bad_values():
    """These tests make bad values on purpose."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom")
        yield
