import json
import runpy
import sys

import numpy as np
import pytest

from quietct import cli
from quietct.dicom.synthetic import write_synthetic_series
from quietct.errors import QuietCTError
from quietct.operators import AuditOperator, DenoiseOperator

# isort: split
from monai.deploy.conditions import CountCondition
from monai.deploy.core import Application, Image, Operator
from monai.deploy.operators import DICOMDataLoaderOperator, DICOMSeriesSelectorOperator, DICOMSeriesToVolumeOperator

SELECTION = {("study_selected_series_list", "study_selected_series_list")}


def run_behind_the_stock_selector(folder, make_denoiser):
    """What the denoiser and the audit hand on."""
    received = {}

    class Receiver(Operator):
        def setup(self, spec):
            spec.input("image")
            spec.input("audit")

        def compute(self, op_input, op_output, context):
            received.update(image=op_input.receive("image"), audit=op_input.receive("audit"))

    class App(Application):
        def compose(self):
            loader = DICOMDataLoaderOperator(self, CountCondition(self, 1), input_folder=folder)
            selector = DICOMSeriesSelectorOperator(self, name="selector")
            denoiser, audit = make_denoiser(self, name="denoiser"), AuditOperator(self, name="audit")
            self.add_flow(loader, selector, {("dicom_study_list", "dicom_study_list")})
            self.add_flow(selector, denoiser, SELECTION)
            self.add_flow(selector, audit, SELECTION)
            self.add_flow(denoiser, audit, {("image", "image")})
            self.add_flow(audit, Receiver(self, name="receiver"), {("image", "image"), ("audit", "audit")})

    App(["test"]).run()
    return received["image"], received["audit"]


def emitting(voxels):
    class OtherDenoiser(DICOMSeriesToVolumeOperator):
        def create_volumetric_image(self, vox_data, metadata):
            return Image(voxels, metadata)

    return OtherDenoiser


def test_the_example_hands_its_model_the_command_lines_pixels(repository, tmp_path, phantom_series, ct_hu, monkeypatch):
    scan = phantom_series(tmp_path / "in")
    assert cli.main(["run", "-i", str(scan), "-o", str(tmp_path / "cli")]) == 0
    monkeypatch.setattr(sys, "argv", ["example", "-i", str(scan), "-o", str(tmp_path / "out")])
    # The SDK would replace the test run's logging.
    monkeypatch.setattr("logging.config.dictConfig", lambda config: None)

    runpy.run_path(str(repository / "examples" / "denoise_before_your_model.py"), run_name="__main__")

    assert np.abs(np.load(tmp_path / "out" / "denoised.npy") - ct_hu(tmp_path / "cli")).max() < 0.501
    (expected,) = json.loads((tmp_path / "cli" / "result.json").read_text())["series"]
    assert json.loads((tmp_path / "out" / "audit.json").read_text()) == {
        "verdict": expected["verdict"],
        "rsi": pytest.approx(expected["rsi"], abs=1e-5),
    }


@pytest.mark.parametrize("orientation", [[1, 0, 0, 0, 1, 0], [-1, 0, 0, 0, 1, 0]], ids=["supine", "mirrored"])
def test_the_image_has_the_stock_converters_order_and_affine(orientation, tmp_path, phantom_series):
    scan = phantom_series(tmp_path, ImageOrientationPatient=orientation)
    stock, unchanged = run_behind_the_stock_selector(scan, DICOMSeriesToVolumeOperator)
    ours, _ = run_behind_the_stock_selector(scan, DenoiseOperator)

    assert unchanged.verdict == "not_auditable"
    assert np.array_equal(ours.metadata()["affine"], stock.metadata()["affine"])
    distances = [[np.square(mine - theirs).mean() for theirs in stock.asnumpy()] for mine in ours.asnumpy()]
    assert np.argmin(distances, axis=1).tolist() == [0, 1, 2, 3]


def test_another_denoisers_lost_lesion_is_found_and_its_image_left_alone(tmp_path, erased_lesion):
    original, denoised, (index, row, column) = erased_lesion()
    write_synthetic_series(original, tmp_path)

    image, audit = run_behind_the_stock_selector(tmp_path, emitting(denoised.hu.copy()))

    worst = audit.findings[0]
    assert (audit.verdict, worst.index) == ("review", index)
    assert np.hypot(worst.row - row, worst.column - column) <= 3
    assert np.array_equal(image.asnumpy(), denoised.hu)


def test_the_guard_puts_back_what_our_denoiser_lost(tmp_path, erased_lesion, monkeypatch):
    original, denoised, centre = erased_lesion()
    write_synthetic_series(original, tmp_path)
    monkeypatch.setattr("quietct.operators.denoise.denoise_only", lambda volume, settings: denoised)

    image, audit = run_behind_the_stock_selector(tmp_path, DenoiseOperator)

    assert audit.verdict == "review"
    assert image.asnumpy()[centre] - denoised.hu[centre] > 80


def test_an_image_of_another_shape_is_refused(tmp_path, phantom_series):
    with pytest.raises(QuietCTError, match="selected series is"):
        run_behind_the_stock_selector(phantom_series(tmp_path), emitting(np.zeros((96, 96, 4))))


def test_a_series_that_we_denoised_is_not_denoised_again(tmp_path, phantom_series):
    assert cli.main(["run", "-i", str(phantom_series(tmp_path / "in")), "-o", str(tmp_path / "out")]) == 0
    with pytest.raises(QuietCTError, match="denoised"):
        run_behind_the_stock_selector(next((tmp_path / "out").glob("*/ct")), DenoiseOperator)
