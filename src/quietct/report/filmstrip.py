"""The slices that a reader scrolls through: one small JPEG each, of original, denoised, residual and heat map."""

import base64
import io
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from quietct.audit.result import Audit
from quietct.parallel import in_parallel
from quietct.volume import Slices, Volume

# Eight bits must serve every window, so soft tissue gets most of the grey levels. The page inverts this curve.
_KNOTS_HU, _KNOT_LEVELS = (-1024, -160, 240, 1500, 3071), (0, 54, 214, 250, 255)
_LEVEL_OF_HU = np.interp(np.arange(_KNOTS_HU[0], _KNOTS_HU[-1] + 1), _KNOTS_HU, _KNOT_LEVELS).round().astype(np.uint8)
HU_OF_LEVEL = np.interp(np.arange(256), _KNOT_LEVELS, _KNOTS_HU).round(1).tolist()

_STEPS_AND_QUALITIES = ((1, 75), (1, 50), (2, 55), (2, 40), (2, 25), (3, 40), (4, 40), (6, 40), (12, 40), (24, 40))
_LARGEST_SIDE = 512
_MOST_SHARP_SLICES = 100  # Full resolution takes three times as long, which a reader of a long scan would wait for.
_MARGIN_MM = 12
_AUDITED_LEVEL = 32  # The heat map starts here where the audit looked, and is 0 elsewhere.
_RESIDUAL_LEVELS = 64  # Either side of grey. Noise is what takes the bytes, so it gets half of the scale.


@dataclass(frozen=True)
class Scales:
    """The residual and the heat map are shown against the original's noise, so that series look alike."""

    residual_hu: int
    heat_hu: int

    @classmethod
    def of(cls, audit: Audit) -> "Scales":
        noise_hu = audit.noise_before_hu or 20
        return cls(10 * math.ceil(0.35 * noise_hu), max(10, 5 * math.ceil(noise_hu / 5)))


def filmstrip(audit: Audit, original: Volume, denoised: Volume, budget_bytes: int) -> dict[str, Any]:
    """Every slice, in base64, as sharp as the budget allows."""
    slice_bytes = budget_bytes // len(original)
    whole = _Camera(audit, original, denoised, *_field_of_view(audit.region, original))
    largest_side = _LARGEST_SIDE if len(original) <= _MOST_SHARP_SLICES else _LARGEST_SIDE // 2
    least_step = math.ceil(max(len(whole.rows), len(whole.columns)) / largest_side)
    sample = {len(original) * quarter // 4 for quarter in (1, 2, 3)}
    for step, quality in _STEPS_AND_QUALITIES:
        camera = whole.every(max(step, least_step))
        if all(len(_jpeg(camera.tiles(index), quality)) <= slice_bytes for index in sample):
            break

    def frame(index: int) -> str:
        tiles = camera.tiles(index)
        for lower_quality in range(quality, 0, -10):
            if len(encoded := _jpeg(tiles, lower_quality)) <= slice_bytes:
                break
        return encoded

    return {
        "top": camera.rows.start,
        "left": camera.columns.start,
        "rows": len(camera.rows),
        "columns": len(camera.columns),
        "residual_levels": _RESIDUAL_LEVELS,
        "audited_level": _AUDITED_LEVEL,
        "step": camera.rows.step,
        "indices": list(range(len(original))),
        "frames": list(in_parallel(frame, range(len(original)))),
    }


@dataclass(frozen=True)
class _Camera:
    audit: Audit
    original: Volume
    denoised: Volume
    rows: range
    columns: range

    def every(self, step: int) -> "_Camera":
        """Drops pixels. Averaging them would make the original look denoised."""
        return replace(self, rows=self.rows[::step], columns=self.columns[::step])

    def tiles(self, index: int) -> np.ndarray:
        """The four images, one below the other."""
        scales = Scales.of(self.audit)
        original, denoised = self._seen(self.original.hu[index]), self._seen(self.denoised.hu[index])
        tiles = np.zeros((4, *original.shape), np.uint8)
        for tile, hu in zip(tiles, (original, denoised), strict=False):
            _LEVEL_OF_HU.take((hu + np.float32(0.5 - _KNOTS_HU[0])).astype(np.intp), mode="clip", out=tile)
        residual = np.subtract(original, denoised, dtype=np.float32) * np.float32(_RESIDUAL_LEVELS / scales.residual_hu)
        audited = True if self.audit.region is None else self._seen(self.audit.region[index])
        tiles[2] = np.clip(residual * audited + np.float32(128.5), 0, 255)
        if self.audit.structure_hu is not None:
            heat = self._peaks(self.audit.structure_hu[index]) * np.float32((255 - _AUDITED_LEVEL) / scales.heat_hu)
            tiles[3] = np.minimum(heat, 255 - _AUDITED_LEVEL)
        tiles[3] += np.uint8(_AUDITED_LEVEL) * audited
        return tiles.reshape(-1, tiles.shape[2])

    def _seen(self, pixels: np.ndarray) -> np.ndarray:
        step = self.rows.step
        return pixels[self.rows.start : self.rows.stop : step, self.columns.start : self.columns.stop : step]

    def _peaks(self, heat_hu: np.ndarray) -> np.ndarray:
        """The highest value that each shown pixel stands for, so that no thin line is dropped."""
        peaks = self._seen(heat_hu).copy()
        for down, across in list(np.ndindex(self.rows.step, self.rows.step))[1:]:
            others = self._seen(heat_hu[down:, across:])
            shared = peaks[: others.shape[0], : others.shape[1]]
            np.maximum(shared, others, out=shared)
        return peaks


def _field_of_view(region: Slices | None, volume: Volume) -> tuple[range, range]:
    """The rows and columns that were audited on any slice, with a margin."""
    audited = np.zeros(volume.hu.shape[1:], bool)
    for mask in region if region is not None else ():
        audited |= mask

    def extent(axis: int) -> range:
        used, length = np.flatnonzero(audited.any(1 - axis)), audited.shape[axis]
        margin = math.ceil(_MARGIN_MM / volume.geometry.spacing_mm[axis])
        return range(max(0, used[0] - margin), min(length, used[-1] + 1 + margin)) if used.size else range(length)

    return extent(0), extent(1)


def _jpeg(levels: np.ndarray, quality: int) -> str:
    buffer = io.BytesIO()
    Image.fromarray(levels).save(buffer, "JPEG", quality=quality)
    return base64.b64encode(buffer.getvalue()).decode()
