import numpy as np
import pydicom
import pytest

from quietct.cli import main
from quietct.dicom import find_series, load_volume

from .awkward_cases import MADE_CASES, SHARED_CASES
from .making import save, scan


def assert_read_exactly(folder, expected):
    inventory = find_series(folder)
    volumes = [load_volume(series) for series in inventory.series if not expected.failed]

    def holds(volume, truth):
        at = np.flatnonzero(np.abs(volume.geometry.positions_mm - truth.position_mm).max(1) < 1e-9)
        return len(at) == 1 and np.abs(volume.hu[at[0]] - truth.hu).max() <= expected.tolerance_hu

    for stack in expected.done if volumes else ():
        assert any(len(volume) == len(stack) and all(holds(volume, truth) for truth in stack) for volume in volumes)


def run_and_check(case, folder, out, capsys):
    status = main(["run", "-i", str(folder), "-o", str(out)])
    case.check(folder, out, status)
    assert_read_exactly(folder, case.expected(folder))
    assert "Zzfamily" not in "".join(capsys.readouterr())


@pytest.mark.parametrize("case", MADE_CASES, ids=lambda case: case.name)
def test_each_kind_of_input_gives_its_right_result(case, tmp_path, capsys):
    run_and_check(case, case.build(tmp_path), tmp_path / "out", capsys)


@pytest.mark.parametrize("case", SHARED_CASES, ids=lambda case: case.name)
def test_each_real_awkward_folder_gives_its_right_result(case, tmp_path, shared_ct, capsys):
    run_and_check(case, case.build(tmp_path, shared_ct), tmp_path / "out", capsys)


def test_every_real_awkward_folder_is_a_case(shared_ct):
    assert {case.name for case in SHARED_CASES} == {path.name for path in (shared_ct / "awkward").iterdir()}


@pytest.mark.parametrize("removed", [(), ("ImageType",), ("ContributingEquipmentSequence", "SeriesDescription")])
def test_our_output_is_never_denoised_again_even_when_anonymised(removed, tmp_path):
    save(scan(slices=1), tmp_path / "in")
    assert main(["run", "-i", str(tmp_path / "in"), "-o", str(tmp_path / "out")]) == 0
    (path,) = (tmp_path / "out").glob("*/ct/*.dcm")
    image = pydicom.dcmread(path)
    for keyword in removed:
        delattr(image, keyword)
    image.save_as(path)

    inventory = find_series(tmp_path / "out")
    assert not inventory.series
    assert [(each.status, "quietct" in each.reason) for each in inventory.left_out] == [("skipped", True)] * 4
    (accepted,) = find_series(tmp_path / "out", accept_denoised=True).series
    assert accepted.facts.denoiser
    assert main(["run", "-i", str(path.parent), "-o", str(tmp_path / "again")]) == 1


def test_an_input_folder_named_after_the_patient_stays_out_of_the_log(tmp_path, capsys):
    save(scan(slices=1, Modality="MR"), tmp_path / "Zzfamily")
    assert main(["run", "-i", str(tmp_path / "Zzfamily"), "-o", str(tmp_path / "out")]) == 1
    assert "Zzfamily" not in "".join(capsys.readouterr())


def test_a_simulated_series_is_denoised_and_still_says_that_it_was_simulated(tmp_path):
    save(scan(slices=1), tmp_path / "in")
    assert main(["simulate", "-i", str(tmp_path / "in"), "-o", str(tmp_path / "low"), "--dose", "0.25"]) == 0
    assert main(["run", "-i", str(tmp_path / "low"), "-o", str(tmp_path / "out")]) == 0
    image = pydicom.dcmread(next((tmp_path / "out").glob("*/ct/*.dcm")))
    assert "SIMULATED 25% DOSE" in image.SeriesDescription
    assert len(image.ContributingEquipmentSequence) == 2
