"""Audits slices one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from quietct.audit.changes import find_changes
from quietct.audit.result import SliceAudit
from quietct.body import Box, body_blocks, bounding_box, to_pixels
from quietct.networks.model import Model
from quietct.parallel import Progress
from quietct.physics.noise_level import noise_sd_hu, uniform_blocks
from quietct.volume import Image, Mask, SliceStack, Volume

_METAL_HU = 2900
_ROUNDING_HU = 1e-3


@dataclass(frozen=True)
class SliceAuditor:
    """Fills `region` and `structure_hu` as it goes."""

    original: Volume
    denoised: Volume
    model: Model
    region: SliceStack
    structure_hu: SliceStack
    score_limit: float

    def audit(self, indices: Sequence[int], progress: Progress | None = None) -> list[SliceAudit]:
        return self.model.over_slices(self._audit_batch, indices, progress)

    def _audit_batch(self, indices: Sequence[int]) -> list[SliceAudit]:
        shape = self.original.hu.shape[1:]
        pairs = [(self.original.measured_hu(index), self.denoised.measured_hu(index)) for index in indices]
        # Either image may hold anatomy that the other lacks.
        bodies = [body_blocks(*pair) for pair in pairs]
        box = bounding_box(np.any(bodies, 0), shape, 0)
        if box is None:
            return [SliceAudit() for _ in indices]
        structures = self.model.run(self.model.network, [before[box] - after[box] for before, after in pairs])
        audits = []
        for index, (before, after), body, structure in zip(indices, pairs, bodies, structures, strict=True):
            region = to_pixels(body, shape)
            if self.original.padding is not None:
                region = region & ~self.original.padding[index]
            heat = np.zeros(shape, np.float32)
            heat[box] = np.abs(structure) * region[box]
            self.region[index], self.structure_hu[index] = region, heat
            audited = self._measure(index, box, before[box], after[box], region[box])
            audits.append(replace(audited, structure_sum_hu=float(heat[box].sum())))
        return audits

    def _measure(self, index: int, box: Box, before: Image, after: Image, region: Mask) -> SliceAudit:
        magnitude = np.abs(before - after) * region
        changes, limits_hu = find_changes(before, after, region, self.original.geometry.spacing_mm, self.score_limit)
        top, left = int(box[0].start), int(box[1].start)
        blocks = uniform_blocks(before)
        noise_before_hu, noise_after_hu = noise_sd_hu(before, blocks), noise_sd_hu(after, blocks)
        return SliceAudit(
            residual_sum_hu=float(magnitude.sum()) if magnitude.max() > _ROUNDING_HU else 0.0,
            region_pixels=int(np.count_nonzero(region)),
            noise_hu=None if noise_before_hu is None or noise_after_hu is None else (noise_before_hu, noise_after_hu),
            changes=tuple(replace(c, index=index, row=c.row + top, column=c.column + left) for c in changes),
            detection_limit_hu=limits_hu,
            has_metal=bool(np.count_nonzero(before > _METAL_HU) > 3),
        )
