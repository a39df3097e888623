import pytest

from quietct.app.command import main

from ..dicom.awkward_cases import MADE_CASES, SHARED_CASES


def run_and_check(case, folder, out):
    case.check(folder, out, main(["-i", str(folder), "-o", str(out)]), gateway=True)


@pytest.mark.parametrize("case", MADE_CASES, ids=lambda case: case.name)
def test_each_kind_of_input_gives_its_right_result_through_the_graph(case, tmp_path):
    run_and_check(case, case.build(tmp_path), tmp_path / "out")


@pytest.mark.parametrize("case", SHARED_CASES, ids=lambda case: case.name)
def test_each_real_awkward_folder_gives_its_right_result_through_the_graph(case, tmp_path, shared_ct):
    run_and_check(case, case.build(tmp_path, shared_ct), tmp_path / "out")
