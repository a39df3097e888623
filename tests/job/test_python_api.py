import re
from pathlib import Path

import nibabel
import numpy as np
import pytest

from quietct import api
from quietct.demo import demo_volume
from quietct.errors import QuietCTError

HU, CLEAN = demo_volume(3, 96, 1.0, 25.0).hu, demo_volume(3, 96, 1.0, 0).hu
SPACING_MM = (3, 1, 1)


def test_arrays_get_the_pixels_and_the_audit_of_the_command_line(quietct, scan, read_hu):
    ran, hu = quietct("run", "-i", scan), HU.copy()
    result = api.denoise(hu, SPACING_MM)
    np.testing.assert_allclose(result.denoised, read_hu(ran.output("ct")), atol=0.501)
    assert (result.verdict, round(result.audit.rsi, 5)) == (ran.done[0]["verdict"], ran.done[0]["rsi"])
    assert result.labels.shape == result.heat_map_hu.shape == HU.shape and np.array_equal(hu, HU)


def test_one_slice_is_a_volume_of_one():
    expected = api.denoise(HU[:1, :, :80], (3, 0.8, 1.1)).denoised[0]
    np.testing.assert_array_equal(api.denoise(HU[0, :, :80].astype(np.int16), (0.8, 1.1)).denoised, expected)


def test_audit_locates_a_change_in_the_arrays_own_indices():
    denoised = (HU + CLEAN) / 2
    denoised[2] += 80 * (np.hypot(*(np.indices((96, 96)) - [[[45]], [[27]]])) <= 5)
    result = api.audit(HU.T, denoised.T, affine=np.diag([1, 1, 3, 1]))
    assert result.verdict == "review" and result.finding_voxels[0] == pytest.approx((27, 45, 2), abs=2)
    assert result.labels[27, 45, 2] == 2 and api.audit(HU, HU, SPACING_MM).verdict == "not_auditable"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: api.denoise(HU), "either spacing_mm or affine"),
        (lambda: api.denoise(HU, (1, 1)), "each of the 3 axes"),
        (lambda: api.denoise(HU, (0, 1, 1)), "positive"),
        (lambda: api.denoise(HU, (0.003, 0.001, 0.001)), "pixel spacing"),
        (lambda: api.denoise(HU[None], SPACING_MM), "two or three axes"),
        (lambda: api.denoise(HU / 1000, SPACING_MM), "not in HU"),
        (lambda: api.denoise(HU, affine=np.zeros((4, 4))), "singular"),
        (lambda: api.denoise(HU, SPACING_MM, strength=2), "between 0 and 1"),
        (lambda: api.audit(HU, HU[:2], SPACING_MM), "differ in shape"),
    ],
)
def test_bad_arguments_name_their_cause(call, cause):
    with pytest.raises(QuietCTError, match=cause):
        call()


@pytest.mark.parametrize("channel_first", [True, False])
def test_the_monai_transform_gives_the_pixels_of_the_command_line(quietct, tmp_path, channel_first):
    from monai.transforms import Compose, LoadImaged

    from quietct.transforms import DenoiseCTd

    path = tmp_path / "scan.nii"
    nibabel.Nifti1Image(HU.T, np.diag([1, -1, 3, 1])).as_reoriented(np.array([[1, 1], [2, 1], [0, -1]])).to_filename(
        path
    )
    ran = quietct("run", "-i", path)
    item = Compose([LoadImaged("image", ensure_channel_first=channel_first), DenoiseCTd("image")])({"image": path})
    assert item["image"].ndim == 3 + channel_first and item["image_verdict"] == ran.done[0]["verdict"]
    np.testing.assert_array_equal(item["image"].squeeze(), nibabel.load(ran.output("ct")).get_fdata())
    np.testing.assert_array_equal(item["image"].affine, nibabel.load(path).affine)


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nibabel.Nifti1Image(HU.T, np.diag([-1, -1, 3, 1])).to_filename("scan.nii.gz")
    page, names = (Path(__file__).parents[2] / "docs/python.md").read_text(), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert nibabel.load("denoised.nii.gz").shape == HU.T.shape and names["outcome"].exit_status() == 0
