"""The audit for other people's graphs."""

from typing import Any

import numpy as np
from monai.deploy.core import ConditionType, Fragment, Image, Operator, OperatorSpec

from quietct.api import audit_and_guard
from quietct.audit.comparison import audit_other
from quietct.errors import QuietCTError
from quietct.job.settings import Settings
from quietct.networks.bundle import load_auditor
from quietct.operators.denoise import DenoisedImage
from quietct.operators.selection import read_selected
from quietct.volume import Volume


class AuditOperator(Operator):
    """Audits a denoised image against the series that it was made from.

    In: `study_selected_series_list`, and `image`, its first series denoised, in HU and in the SDK's slice order.
    Out: `audit`, a `quietct.audit.result.Audit`, and `image`; either may be left unconnected.

    `DenoiseOperator`'s image goes through the guard, as in `quietct run`. Any other is checked as in `quietct audit`,
    and is passed on unchanged.
    """

    def __init__(self, fragment: Fragment, *args: Any, settings: Settings | None = None, **kwargs: Any) -> None:
        self.settings = settings or Settings()
        super().__init__(fragment, *args, **kwargs)

    def setup(self, spec: OperatorSpec) -> None:
        spec.input("study_selected_series_list")
        spec.input("image")
        spec.output("image").condition(ConditionType.NONE)
        spec.output("audit").condition(ConditionType.NONE)

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        selection, image = op_input.receive("study_selected_series_list"), op_input.receive("image")
        original = read_selected(selection[0].selected_series[0].series)
        voxels = np.array(image.asnumpy(), np.float32)
        if voxels.shape != original.hu.shape:
            raise QuietCTError(f"the image is {voxels.shape}, but the selected series is {original.hu.shape}")
        if not np.isfinite(voxels).all():
            raise QuietCTError("the image holds values that are not finite")
        denoised = Volume(voxels, original.geometry, original.padding)
        if isinstance(image, DenoisedImage):
            audit = audit_and_guard(original, denoised, self.settings)
            image = Image(voxels, image.metadata())
        else:
            audit = audit_other(original, denoised, load_auditor(self.settings.device)).audit
        op_output.emit(image, "image")
        op_output.emit(audit, "audit")
