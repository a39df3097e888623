import json

import pytest

from quietct.cli import main
from quietct.dicom import NothingSelected, find_series
from quietct.errors import QuietCTError

from .making import save, scan

CORONAL = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1], "ImageType": ["DERIVED", "SECONDARY", "MPR"]}
SERIES = {
    "thin": {"SeriesNumber": 2, "SliceThickness": "1.0", "SeriesDescription": "Lung 1.0 (sharp)"},
    "thick": {"SeriesNumber": 3, "SliceThickness": "5.0", "SeriesDescription": "Venous", "PixelSpacing": [0.5, 0.5]},
    "coronal": {"SeriesNumber": 601, "SliceThickness": "3.0", "SeriesDescription": "", **CORONAL},
}
CONDITIONS = [
    ({"Modality": "(?i)ct", "StudyDescription": "(.*?)"}, "thin thick coronal"),
    ({"SeriesDescription": "(.*?)"}, "thin thick"),
    ({"SeriesDescription": "^venous"}, "thick"),
    ({"SeriesDescription": "LUNG 1.0 (SHARP)", "BodyPartExamined": ""}, "thin"),
    ({"SliceThickness": [3, 5]}, "thick coronal"),
    ({"SliceThickness": [3, "<"]}, "thin"),
    ({"SliceThickness": ["3", "!="]}, "thin thick"),
    ({"SliceThickness": 5}, "thick"),
    ({"SeriesNumber": r"6\d\d"}, "coronal"),
    ({"ImageType": ["original", "PRIMARY"]}, "thin thick"),
    ({"ImageType": ["!PRIMARY"]}, "coronal"),
    ({"ImageType": "!MPR", "Rows": 64}, "thin thick"),
    ({"ImageOrientationPatient": " Coronal"}, "coronal"),
    ({"row_pixel_spacing": [0.6, "<="]}, "thick"),
    ({"PatientName": "Zzfamily"}, "thin thick coronal"),
]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for name, attributes in SERIES.items():
        save(scan(name, slices=1, **attributes), folder / name)
    return folder


def rules_file(folder, *conditions, encoding="utf-8"):
    path = folder / "rules.json"
    path.write_text(json.dumps({"selections": [{"name": "", "conditions": each} for each in conditions]}), encoding)
    return path


def selected(study, rules):
    return {series.paths[0].parent.name for series in find_series(study, rules=rules).series}


@pytest.mark.parametrize(("conditions", "names"), CONDITIONS)
def test_conditions_select_series(study, tmp_path, conditions, names):
    assert selected(study, rules_file(tmp_path, conditions)) == set(names.split())


def test_the_deploy_sdk_selects_the_same_series(study):
    operators = pytest.importorskip("monai.deploy.operators", reason="the extra `deploy` is not installed")
    from monai.deploy.core import Fragment

    studies = operators.DICOMDataLoaderOperator(Fragment()).load_data_to_studies(study)
    selector = operators.DICOMSeriesSelectorOperator(Fragment())
    for conditions, names in CONDITIONS[:-1]:  # The SDK cannot match a person's name.
        (chosen,) = selector.filter({"selections": [{"conditions": conditions}]}, studies, all_matched=True)
        instances = [instance for each in chosen.selected_series for instance in each.series.get_sop_instances()]
        found = find_series([instance.get_native_sop_instance() for instance in instances]).series
        assert {series.paths[0].parent.name for series in found} == set(names.split()), conditions


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_selections_add_up_in_a_file_saved_on_windows_and_the_rest_is_accounted_for(study, tmp_path, encoding):
    rules = rules_file(tmp_path, {"SeriesNumber": 2}, {"SliceThickness": [1, 3]}, encoding=encoding)
    inventory = find_series(study, rules=rules)
    assert sorted(series.facts.series_number for series in inventory.series) == [2, 601]
    assert [(each.status, each.facts.series_number) for each in inventory.left_out] == [("skipped", 3)]


def test_rules_that_match_nothing_are_an_error(study, tmp_path, capsys):
    rules = rules_file(tmp_path, {"Modality": "MR"})
    with pytest.raises(NothingSelected):
        find_series(study, rules=rules)
    assert main(["run", "-i", str(study), "-o", str(tmp_path / "out"), "--rules", str(rules)]) == 1
    assert "rules.json: the selection rules match none" in capsys.readouterr().err


def test_a_damaged_series_that_the_rules_leave_out_is_no_failure(tmp_path):
    save(scan("a", slices=1), tmp_path / "in" / "a")
    (path,) = save(scan("b", slices=1, SeriesNumber=9), tmp_path / "in" / "b")
    path.write_bytes(path.read_bytes()[:-9])
    inventory = find_series(tmp_path / "in", rules=rules_file(tmp_path, {"SeriesNumber": 2}))
    assert [each.status for each in inventory.left_out] == ["skipped"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "line 1"),
        ("[]", "selections"),
        ('{"selections": [{"name": "a"}]}', "conditions"),
        ('{"selections": [{"conditions": {"Series Description": "a"}}]}', "'Series Description' is not the keyword"),
        ('{"selections": [{"conditions": {"SeriesDescription": "*a"}}]}', "SeriesDescription.*nothing to repeat"),
        ('{"selections": [{"conditions": {"SliceThickness": [1, "=>"]}}]}', "SliceThickness must be"),
        ('{"selections": [{"conditions": {"ImageOrientationPatient": "up"}}]}', "Axial"),
        pytest.param(" " * 2**21, "limit", id="large"),
    ],
)
def test_unusable_rules_name_the_file_and_the_cause(study, tmp_path, text, cause):
    (tmp_path / "rules.json").write_text(text)
    with pytest.raises(QuietCTError, match=f"rules.json.*{cause}"):
        find_series(study, rules=tmp_path / "rules.json")
