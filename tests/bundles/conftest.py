import pytest
from monai.bundle import run

from quietct.networks.bundle import shipped_bundle


@pytest.fixture(scope="session")
def run_bundle():
    """What `python -m monai.bundle run` calls. A bundle is a shipped one's name, or a folder."""

    def run_configs(bundle, *configs, **overrides):
        root = shipped_bundle(bundle) if isinstance(bundle, str) else bundle
        overrides = {key: str(value) if hasattr(value, "parts") else value for key, value in overrides.items()}
        run(
            config_file=[str(root / "configs" / f"{name}.json") for name in configs], bundle_root=str(root), **overrides
        )

    return run_configs


@pytest.fixture(scope="session")
def routine(tmp_path_factory, phantom_series):
    folder = tmp_path_factory.mktemp("routine")
    for seed in range(3):
        phantom_series(folder / f"p{seed}", slices=2, size=96, noise_hu=8.0, seed=seed, PatientID=f"P{seed}")
    return folder
