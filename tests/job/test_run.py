import json
import shutil
import subprocess
import sys

import numpy as np
import pydicom
import pytest
import torch

from quietct.cli import main
from quietct.demo import demo_volume
from quietct.job import stages
from quietct.networks.bundle import shipped_bundle


def test_run_brings_a_scan_closer_to_the_truth_and_writes_every_output(quietct, scan, read_hu, snapshot):
    before = snapshot(scan)
    ran = quietct("run", "-i", scan)
    (record,) = ran.result["series"]
    assert (ran.status, ran.stderr, ran.result["format"]) == (0, "", 1)
    assert record["source_series_uid"] == pydicom.dcmread(scan / "0001.dcm").SeriesInstanceUID
    assert (record["study_time"], record["kernel"], record["slice_count"]) == ("2024-01-01T12:00:00", "SOFT", 3)
    assert record["files"] == ["0001.dcm", "0002.dcm", "0003.dcm"]
    assert [pydicom.dcmread(ran.output(kind)).Modality for kind in ("seg", "sr")] == ["SEG", "SR"]
    assert ran.output("map").is_file() and (ran.out / "report.html").is_file()
    assert "denoising" in ran.stdout and record["verdict"].upper() in ran.stdout and "1 done" in ran.stdout
    truth = demo_volume(3, 96, 1.0, noise_hu=0).hu
    body = truth > -500
    assert (read_hu(ran.output("ct")) - truth)[body].std() < 0.9 * (read_hu(scan) - truth)[body].std()
    assert snapshot(scan) == before


def test_strength_zero_writes_the_input_and_does_not_call_that_a_pass(quietct, scan, read_hu):
    ran = quietct("run", "-i", scan, "--strength", "0")
    np.testing.assert_array_equal(read_hu(ran.output("ct")), read_hu(scan))
    assert (ran.status, ran.done[0]["verdict"], ran.done[0]["rsi"]) == (1, "not_auditable", None)
    assert "identical" in ran.cause


@pytest.mark.parametrize(("option", "restored"), [((), True), (("--no-guard",), False)])
def test_the_guard_puts_back_what_a_faulty_denoiser_erased(
    quietct, phantom_series, read_hu, tmp_path, monkeypatch, option, restored
):
    from quietct import denoise

    source, healthy = phantom_series(tmp_path / "in", slices=1, size=192, noise_hu=12), denoise.denoise_volume
    distance_mm = np.hypot(*(np.indices((192, 192)) - [[[96]], [[52]]]))
    disc, core = distance_mm <= 5, distance_mm <= 3.5  # The guard restores contrast, not a sharp rim.

    def faulty(*arguments):
        volume = healthy(*arguments)
        volume.hu[0] = volume.hu[0] - 60 * disc
        return volume

    monkeypatch.setattr(denoise, "denoise_volume", faulty)
    ran = quietct("run", "-i", source, *option)
    finding = min(ran.done[0]["findings"], key=lambda f: np.hypot(f["row"] - 96, f["column"] - 52))
    assert (ran.status, ran.done[0]["verdict"], finding["restored"]) == (0, "review", restored)
    assert (finding["source_sop_uid"], finding["frame"]) == (pydicom.dcmread(source / "0001.dcm").SOPInstanceUID, 1)
    assert finding["position_mm"] == pytest.approx([52 - 95.5, 96 - 95.5, 0], abs=3) and finding["change_hu"] < -30
    change_hu = (read_hu(ran.output("ct")) - read_hu(source))[0][core].mean()
    assert change_hu == pytest.approx(0 if restored else -60, abs=8)


def test_options_beat_variables_which_beat_defaults(quietct, scan, monkeypatch):
    monkeypatch.setenv("QUIETCT_OUTPUTS", "CT, sr")
    monkeypatch.setenv("QUIETCT_UID_ROOT", "1.2.3")
    monkeypatch.setenv("QUIETCT_SERIES_NUMBERS", "ct=900")
    ran = quietct("run", "-i", scan, "--uid-root", "1.2.999")
    image = pydicom.dcmread(next(ran.output("ct").iterdir()))
    assert set(ran.done[0]["outputs"]) == {"ct", "sr"} and len(list(ran.out.rglob("*.dcm"))) == 4
    assert image.SOPInstanceUID.startswith("1.2.999.") and image.SeriesNumber == 900


def test_rules_choose_the_series(quietct, study, tmp_path):
    rules = tmp_path / "rules.json"
    rules.write_text(json.dumps({"selections": [{"name": "third", "conditions": {"SeriesNumber": 3}}]}))
    statuses = {r["series_number"]: r["status"] for r in quietct("run", "-i", study, "--rules", rules).result["series"]}
    assert statuses == {2: "skipped", 3: "done"}
    rules.write_text(rules.read_text().replace("3", "4"))
    assert "match none" in quietct("run", "-i", study, "--rules", rules).cause


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "--strength", "1.5"),
        ("run", "--strength", "nan"),
        ("run", "--strength", "much"),
        ("run", "--outputs", "ct,pdf"),
        ("run", "--uid-root", "abc"),
        ("run", "--device", "tpu"),
        ("simulate", "--dose", "25"),
    ],
)
def test_a_wrong_value_is_wrong_usage_and_writes_nothing(quietct, scan, arguments):
    ran = quietct(*arguments, "-i", scan)
    assert ran.status == 2 and ran.cause and not ran.out.exists()


@pytest.mark.parametrize("arguments", [[], ["run"], ["run", "-i", "", "-o", "x"], ["frobnicate"]])
def test_a_wrong_command_line_exits_2(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder, _: None, "no such folder"),
        (lambda folder, _: folder.mkdir(), "holds no files"),
        (lambda folder, _: (folder.mkdir(), (folder / "notes.txt").write_text("hello")), "not DICOM"),
        (lambda folder, series: series(folder, Modality="MR", SOPClassUID="1.2.840.10008.5.1.4.1.1.4"), "MR"),
    ],
)
def test_an_input_with_nothing_to_do_gives_one_line(quietct, phantom_series, tmp_path, make, cause):
    make(tmp_path / "in", phantom_series)
    ran = quietct("run", "-i", tmp_path / "in")
    assert ran.status == 1 and cause in ran.cause and str(tmp_path / "in") in ran.cause


def test_an_output_that_cannot_be_made_gives_one_line(quietct, scan, tmp_path):
    (tmp_path / "file").touch()
    assert "cannot write to the output folder" in quietct("run", "-i", scan, out=tmp_path / "file" / "out").cause


def test_a_corrupt_slice_costs_its_own_series_only(quietct, study, tmp_path):
    source = shutil.copytree(study, tmp_path / "in")
    (source / "s2/0002.dcm").write_bytes((source / "s2/0002.dcm").read_bytes()[:-500])
    ran = quietct("run", "-i", source)
    assert "0002.dcm" in ran.cause and [record["series_number"] for record in ran.done] == [3]
    assert [path.name for path in ran.out.iterdir() if path.is_dir()] == [ran.done[0]["folder"]]


def test_a_bug_in_one_series_neither_stops_the_rest_nor_quotes_its_header(quietct, study, monkeypatch):
    entries = stages.audit_entries

    def buggy(audit, scan):
        if scan.describe()["series_number"] == 2:
            raise ValueError("bad value Doe^Jane")
        return entries(audit, scan)

    monkeypatch.delenv("QUIETCT_DEBUG", raising=False)
    monkeypatch.setattr(stages, "audit_entries", buggy)
    ran = quietct("run", "-i", study)
    assert "unexpected ValueError" in ran.cause and "Jane" not in ran.cause + json.dumps(ran.result)
    assert [record["status"] for record in ran.result["series"]] == ["failed", "done"]


@pytest.mark.parametrize(
    ("spoil", "cause"), [(lambda tensor: tensor * np.nan, "not finite"), (lambda tensor: tensor[None], "do not match")]
)
def test_bad_weights_fail_the_series_and_write_no_image(quietct, scan, tmp_path, spoil, cause):
    bundle = shutil.copytree(shipped_bundle("erisnet"), tmp_path / "bundle")
    weights = torch.load(bundle / "models/model.pt", weights_only=True)
    torch.save({name: spoil(tensor) for name, tensor in weights.items()}, bundle / "models/model.pt")
    ran = quietct("run", "-i", scan, "--bundle", bundle)
    assert cause in ran.cause and not ran.done and not list(ran.out.rglob("*.dcm"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_an_error(quietct, scan):
    assert "no such GPU" in quietct("run", "-i", scan, "--device", "cuda").cause


def test_nothing_of_the_patient_reaches_the_log_the_result_or_a_folder_name(quietct, phantom_series, tmp_path):
    patient = {"PatientName": "Müllerová^Zdenka", "PatientID": "AB-774411", "PatientBirthDate": "19570314"}
    for number in (2, 3):
        folder = tmp_path / f"in/MÜLLEROVÁ_ZDENKA_ab774411/{number}"
        phantom_series(folder, slices=2, size=64, seed=number, SeriesNumber=number, **patient)
        for path in list(folder.iterdir()):
            path.rename(folder / f"Zdenka.1957-03-14.{path.name}")
    last = max(folder.iterdir())
    last.write_bytes(last.read_bytes()[:-500])
    shutil.copy(next((folder.parent / "2").iterdir()), folder.parent / "z-copy")
    (folder / "ZdenkaReferral.txt").write_text("a letter")
    ran = quietct("run", "-i", tmp_path / "in")
    saved = [json.dumps(json.loads(path.read_text()), ensure_ascii=False) for path in ran.out.rglob("*.json")]
    said = " ".join([ran.stdout, ran.stderr, *saved, *(path.name for path in ran.out.rglob("*"))]).lower()
    assert len(ran.done) == 1 and "0002.dcm" in ran.cause and len(ran.result["ignored_files"]) == 2
    assert not [word for word in ("müllerová", "zdenka", "774411", "1957-03-14", "19570314") if word in said]


def test_simulate_adds_seeded_noise_that_run_then_takes(quietct, scan, read_hu, tmp_path):
    first, again, other = (
        quietct("simulate", "-i", scan, "--dose", "0.25", "--seed", seed, out=tmp_path / name)
        for name, seed in (("first", 1), ("again", 1), ("other", 2))
    )
    low, source = read_hu(first.output("ct")), read_hu(scan)
    assert first.status == 0 and (low - source)[source > -200].std() > 25
    np.testing.assert_array_equal(read_hu(again.output("ct")), low)
    assert not np.array_equal(read_hu(other.output("ct")), low)
    assert len(quietct("run", "-i", first.out).done) == 1


def test_the_demo_can_be_run_twice(quietct):
    first, second = quietct("demo", "--slices", 1), quietct("demo", "--slices", 1)
    assert (first.status, second.status, first.result["ignored_files"]) == (0, 0, [])
    assert first.done[0]["noise_reduction"] > 0.3 and "done before" in second.stdout


def test_help_loads_no_library_and_the_job_loads_none_that_it_does_not_use(scan, tmp_path):
    script = f"""
import sys
from quietct.cli import build_parser, main
build_parser().format_help()
assert not {{"numpy", "torch", "pydicom"}} & set(sys.modules)
assert main(["run", "-i", {str(scan)!r}, "-o", {str(tmp_path)!r}]) == 0
assert not {{"monai", "matplotlib", "nibabel", "ray", "holoscan", "skimage"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("group", ["L096-D45f", "L192-B30f"])
def test_real_low_dose_slices_come_closer_to_the_full_dose(quietct, shared_ct, read_hu, tmp_path, group):
    (tmp_path / "in").mkdir()
    path = shutil.copy(min((shared_ct / "pairs" / group / "low").iterdir()), tmp_path / "in")
    ran = quietct("run", "-i", tmp_path / "in")
    position = pydicom.dcmread(path).ImagePositionPatient
    (tmp_path / "full").mkdir()
    for full in (shared_ct / "pairs" / group / "full").iterdir():
        if pydicom.dcmread(full, stop_before_pixels=True).ImagePositionPatient == position:
            shutil.copy(full, tmp_path / "full")
    low, full, ours = (read_hu(f).clip(-160, 240) for f in (tmp_path / "in", tmp_path / "full", ran.output("ct")))
    assert ran.status == 0 and 20 * np.log10((low - full).std() / (ours - full).std()) > 3
