"""The denoisers that are compared. Each takes a volume and gives whole HU, as DICOM would store them."""

import argparse
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.data import with_pixels
from quietct.denoise import denoise_volume
from quietct.networks.bundle import load_denoiser
from quietct.parallel import in_parallel
from quietct.physics.noise_level import noise_sd_hu
from quietct.volume import Image, Volume

Denoise = Callable[[Volume], Volume]
_CACHE = Path(__file__).parent / ".cache"
# BM3D assumes white noise; CT's is not, and needs a larger sigma than its SD. This is about the best on the pairs.
_BM3D_SIGMA_PER_SD = 1.6


def _each_slice(denoise: Callable[[Image], Image], volume: Volume) -> Volume:
    def one(index: int) -> Image:
        hu = np.rint(denoise(volume.measured_hu(index)))
        return hu if volume.padding is None else np.where(volume.padding[index], volume.hu[index], hu)

    return with_pixels(volume, in_parallel(one, range(len(volume))))


def network(bundle: Path | None = None) -> Denoise:
    return lambda volume: with_pixels(volume, map(np.rint, denoise_volume(volume, load_denoiser(bundle)).hu))


def gaussian(volume: Volume, sigma_mm: float = 1.5) -> Volume:
    return _each_slice(lambda hu: ndimage.gaussian_filter(hu, np.divide(sigma_mm, volume.geometry.spacing_mm)), volume)


def median(volume: Volume) -> Volume:
    return _each_slice(lambda hu: ndimage.median_filter(hu, 5), volume)


def _bm3d_slice(hu: Image) -> Image:
    """Kept on disk, since a slice takes seconds."""
    import bm3d  # An extra, since its licence is non-commercial.

    sigma_hu = _BM3D_SIGMA_PER_SD * (noise_sd_hu(hu) or 1)
    path = _CACHE / f"bm3d-{hashlib.sha256(hu.tobytes()).hexdigest()[:16]}-{sigma_hu:.2f}.npy"
    if not path.exists():
        _CACHE.mkdir(exist_ok=True)
        np.save(path, (400 * bm3d.bm3d(hu / 400, sigma_hu / 400)).astype(np.float32))
    return np.load(path)


def bm3d(volume: Volume) -> Volume:
    return with_pixels(volume, (np.rint(_bm3d_slice(volume.measured_hu(index))) for index in range(len(volume))))


def denoisers(trained: Path, names: list[str]) -> dict[str, Denoise]:
    """RED-CNN and CTformer are bundles under `trained`, made with the overlays of those names."""
    chosen: dict[str, Denoise] = {}
    for name in names:
        bundle = trained / name.lower().replace("-", "")
        if name in ("RED-CNN", "CTformer") and not (bundle / "models/model.pt").exists():
            sys.exit(f"{bundle} holds no weights: train it first, as docs/benchmarks.md shows")
        chosen[name] = {"ErisNet": network(), "BM3D": bm3d, "Gaussian": gaussian}.get(name) or network(bundle)
    return chosen


def parse_denoisers(description: str | None, default: list[str]) -> dict[str, Denoise]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--trained", type=Path, default=Path("trained"), help="folder of the baselines' bundles")
    parser.add_argument("--denoisers", nargs="+", default=default, choices=default)
    arguments = parser.parse_args()
    return denoisers(arguments.trained, arguments.denoisers)
