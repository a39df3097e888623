"""Denoising and its audit in front of another model, behind the Deploy SDK's stock loader and selector.

python examples/denoise_before_your_model.py -i DICOM_FOLDER -o OUT
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from monai.deploy.conditions import CountCondition
from monai.deploy.core import Application, Fragment, Operator, OperatorSpec
from monai.deploy.operators import DICOMDataLoaderOperator, DICOMSeriesSelectorOperator

from quietct.operators import AuditOperator, DenoiseOperator

RULES = {"selections": [{"name": "CT", "conditions": {"Modality": "CT", "ImageType": ["AXIAL"]}}]}


class YourModel(Operator):
    """Stands for your inference operator. This one saves what it was given."""

    def __init__(self, fragment: Fragment, folder: Path, name: str) -> None:
        self.folder = folder
        super().__init__(fragment, name=name)

    def setup(self, spec: OperatorSpec) -> None:
        spec.input("image")
        spec.input("audit")

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        image, audit = op_input.receive("image"), op_input.receive("audit")
        self.folder.mkdir(parents=True, exist_ok=True)
        np.save(self.folder / "denoised.npy", image.asnumpy())
        (self.folder / "audit.json").write_text(json.dumps({"verdict": audit.verdict, "rsi": audit.rsi}))


class App(Application):
    def compose(self) -> None:
        folders = Application.init_app_context(self.argv)
        loader = DICOMDataLoaderOperator(self, CountCondition(self, 1), input_folder=Path(folders.input_path))
        selector = DICOMSeriesSelectorOperator(self, rules=json.dumps(RULES), name="selector")
        denoise = DenoiseOperator(self, name="denoise")
        audit = AuditOperator(self, name="audit")
        model = YourModel(self, Path(folders.output_path), name="model")

        self.add_flow(loader, selector, {("dicom_study_list", "dicom_study_list")})
        self.add_flow(selector, denoise, {("study_selected_series_list", "study_selected_series_list")})
        self.add_flow(selector, audit, {("study_selected_series_list", "study_selected_series_list")})
        self.add_flow(denoise, audit, {("image", "image")})
        self.add_flow(audit, model, {("image", "image"), ("audit", "audit")})


if __name__ == "__main__":
    App().run()
