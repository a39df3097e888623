"""The disc that best fits a place in the residual, and what each image shows there."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from quietct.body import Box
from quietct.physics.shapes import soft_disc
from quietct.volume import Image, Mask, Spacing

_RAYS = np.linspace(0, 2 * np.pi, 32, endpoint=False)[:, None]


def neighbourhood(
    centre: tuple[float, float], reach_mm: float, shape: tuple[int, ...], spacing_mm: Spacing
) -> tuple[Box, Image]:
    """The box within reach of a point, and each of its pixels' distance from the point in mm."""
    rows, columns = (
        slice(max(0, int(middle - reach_mm / mm)), min(length, int(middle + reach_mm / mm) + 2))
        for middle, mm, length in zip(centre, spacing_mm, shape, strict=True)
    )
    y, x = np.ogrid[rows, columns]
    return (rows, columns), np.hypot((y - centre[0]) * spacing_mm[0], (x - centre[1]) * spacing_mm[1]).astype(
        np.float32
    )


@dataclass(frozen=True)
class Blob:
    row: int
    column: int
    diameter_mm: float
    contrast_hu: float
    spacing_mm: Spacing

    @classmethod
    def fit(
        cls,
        residual_hu: Image,
        region: Mask,
        centre: tuple[float, float],
        scale_mm: float,
        sign: float,
        spacing_mm: Spacing,
    ) -> "Blob":
        """Least squares: the disc with the greatest sum over the square root of its area."""
        reach_mm = max(1.5 * scale_mm, 2 * max(spacing_mm))
        for moving in (True, True, False):
            box, distance_mm = neighbourhood(centre, reach_mm, residual_hu.shape, spacing_mm)
            values = sign * residual_hu[box] * region[box]
            order = np.argsort(distance_mm, axis=None)[: max(1, (distance_mm <= reach_mm).sum())]
            sums, counts = np.cumsum(values.ravel()[order]), np.arange(1, len(order) + 1)
            last = int(np.argmax(sums / np.sqrt(counts + 2)))
            radius_mm = max(float(distance_mm.ravel()[order[last]]), max(spacing_mm))
            weights = np.maximum(values, 0) * (distance_mm <= 1.2 * radius_mm)
            if moving and weights.any():
                down, across = ndimage.center_of_mass(weights)
                centre = box[0].start + down, box[1].start + across
        row, column = (int(np.clip(round(at), 0, n - 1)) for at, n in zip(centre, residual_hu.shape, strict=True))
        return cls(row, column, 2 * radius_mm, float(sign * sums[last] / counts[last]), spacing_mm)

    def _along_rays(self, hu: Image, radii: np.ndarray) -> Image:
        """(ray): the mean at these multiples of the radius."""
        distances_mm = radii * self.diameter_mm / 2
        rows = self.row + np.sin(_RAYS) * distances_mm / self.spacing_mm[0]
        columns = self.column + np.cos(_RAYS) * distances_mm / self.spacing_mm[1]
        return ndimage.map_coordinates(hu, [rows, columns], order=1, mode="nearest").mean(1)

    def step_hu(self, hu: Image) -> float:
        """The jump across the disc's edge. A median over directions ignores anatomy that only passes by."""
        inner, outer = self._along_rays(hu, np.linspace(0.4, 0.85, 4)), self._along_rays(hu, np.linspace(1.15, 1.6, 4))
        return float(np.median(inner - outer))

    def stands_in(self, denoised_hu: Image) -> bool:
        """Whether the disc is in the denoised image: taking most of it out then leaves that image with fewer edges."""
        radius_mm, pixel_mm = self.diameter_mm / 2, max(self.spacing_mm)
        centre = self.row, self.column
        box, distance_mm = neighbourhood(centre, radius_mm + 6 * pixel_mm, denoised_hu.shape, self.spacing_mm)
        disc_hu = -self.contrast_hu * soft_disc(distance_mm, radius_mm, 0.6 * pixel_mm)

        def roughness(hu: np.ndarray) -> float:
            """The logarithm keeps the strong edges of anatomy nearby from deciding."""
            slopes = np.array([ndimage.gaussian_gradient_magnitude(hu, sigma) for sigma in (0.8, 1.3)])
            return float(np.log(slopes**2 + (0.05 * self.contrast_hu) ** 2 + 1e-6).sum())

        return roughness(denoised_hu[box] - 0.65 * disc_hu) < roughness(denoised_hu[box])

    def relief_hu(self, hu: Image) -> float:
        """How far the image's values range around the disc."""
        box, _ = neighbourhood((self.row, self.column), self.diameter_mm / 2 + 2, hu.shape, self.spacing_mm)
        return float(np.ptp(hu[box]))
