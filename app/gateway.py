"""What gateways tell an application, and what they expect back."""

import os
from pathlib import Path

# An image always sets the HOLOSCAN pair, so those that only a gateway sets come first.
INPUT_VARIABLES = ("MERCURE_IN_DIR", "MONAI_INPUTPATH", "HOLOSCAN_INPUT_PATH")
OUTPUT_VARIABLES = ("MERCURE_OUT_DIR", "MONAI_OUTPUTPATH", "HOLOSCAN_OUTPUT_PATH")
MODEL_VARIABLES = ("HOLOSCAN_MODEL_PATH",)


def folder_from(variables: tuple[str, ...]) -> Path | None:
    return next((Path(os.environ[name]) for name in variables if os.environ.get(name)), None)


def denoiser_in(models: Path | None) -> Path | None:
    """The denoiser in a model folder. Gateways name one whether or not there is anything in it."""
    if models is None or not models.exists() or (models.is_dir() and not any(models.iterdir())):
        return None
    return (models if (models / "configs").is_dir() else models / "erisnet").absolute()


def expose_to_mercure(output: Path, series_folders: list[str]) -> None:
    """mercure sends the `*.dcm` files at the top of the output folder, and does not look into subfolders."""
    if folder_from(("MERCURE_OUT_DIR",)) != output:
        return
    for folder in series_folders:
        for path in sorted((output / folder).rglob("*.dcm")):
            link = output / "-".join(path.relative_to(output).parts)
            if not link.exists():
                link.hardlink_to(path)
