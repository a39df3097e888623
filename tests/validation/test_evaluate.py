import json
import math
import tracemalloc

import numpy as np
import pydicom
import pytest

from quietct.demo import demo_volume
from quietct.formats import write_nifti
from quietct.metrics.window import SOFT_TISSUE
from quietct.pairing import SliceView
from quietct.validation.evaluation import evaluate
from quietct.validation.inputs import Case
from quietct.volume import Volume


@pytest.fixture(scope="module")
def anatomy():
    return np.clip(np.rint(demo_volume(4, 96, 2.0, 10.0, 0).hu), -140, 200)


def test_slices_are_paired_by_position_and_summarised(anatomy, series_of, quietct, rows_of, tmp_path, capsys):
    shifts = np.array([1, 2, 4, 8])[:, None, None]
    reference = series_of(tmp_path / "a", anatomy)
    test = series_of(tmp_path / "b", (anatomy + shifts)[:0:-1], depths_mm=[9, 6, 3])
    baseline = series_of(tmp_path / "c", (anatomy + 16)[:3])
    assert (
        quietct("evaluate", "--reference", reference, "--test", test, "--baseline", baseline, "-o", tmp_path / "out")
        == 0
    )

    rows = rows_of(tmp_path / "out/slices.csv")
    assert {"mse", "psnr", "ssim", "vif", "epi", "noise_variance", "niqe", "baseline_niqe"} <= set(rows[0])
    assert [(row["slice"], row["position_mm"]) for row in rows] == [(2, 3), (3, 6)]
    psnrs = [20 * math.log10(400 / shift) for shift in (2, 4)]
    assert [row["psnr"] for row in rows] == pytest.approx(psnrs, abs=1e-3)
    summary = {(row.pop("metric"), row.pop("image")): row for row in rows_of(tmp_path / "out/summary.csv")}
    expected = [np.mean(psnrs), np.std(psnrs, ddof=1), np.median(psnrs), psnrs[1], psnrs[0], 2]
    assert list(summary["psnr", "test"].values()) == pytest.approx(expected, abs=1e-3)
    gain = json.loads((tmp_path / "out/evaluate.json").read_text())["figures"]["psnr_gain_db"]
    assert gain == pytest.approx(np.mean(psnrs) - 20 * math.log10(400 / 16), abs=1e-3)
    assert "2 of 4 slices have no partner" in capsys.readouterr().err
    assert (tmp_path / "out/evaluate.html").read_text().count('<img class="plot"') == 7


def test_a_nifti_copy_in_another_window_is_identical(anatomy, series_of, volume_of, quietct, rows_of, tmp_path):
    air = np.where(anatomy == -140, -1000, anatomy)
    write_nifti(volume_of(air), tmp_path / "b.nii")
    scans = "--reference", series_of(tmp_path / "a", air), "--test", tmp_path / "b.nii"
    assert quietct("evaluate", *scans, "--window", -1000, 200, "-o", tmp_path / "out") == 0
    assert {(row["mse"], row["psnr"]) for row in rows_of(tmp_path / "out/slices.csv")} == {(0, math.inf)}


def test_series_in_a_tree_find_their_partners_unless_two_fit(anatomy, series_of, quietct, rows_of, tmp_path, capsys):
    for name, depth_mm, shift_hu in (("one", 0, 4), ("two", 50, 8)):
        series_of(tmp_path / "a" / name, anatomy[:1], depths_mm=[depth_mm])
        series_of(tmp_path / "b" / name[::-1], anatomy[:1] + shift_hu, depths_mm=[depth_mm])
    command = "evaluate", "--reference", tmp_path / "a", "--test", tmp_path / "b", "-o", tmp_path / "out"
    assert quietct(*command) == 0
    rows = rows_of(tmp_path / "out/slices.csv")
    assert {row["position_mm"]: round(row["psnr"]) for row in rows} == {0: 40, 50: 34}
    series_of(tmp_path / "a/other-kernel", anatomy[:1] + 1)
    assert quietct(*command) == 1
    assert "2 of its 3 series lie where" in capsys.readouterr().err


def test_another_grid_is_refused_and_moved_pixels_are_flagged(anatomy, series_of, quietct, tmp_path, capsys):
    command = "evaluate", "-o", tmp_path / "out", "--reference", series_of(tmp_path / "a", anatomy), "--test"
    assert quietct(*command, series_of(tmp_path / "b", anatomy, (0.5, 0.5))) == 1
    assert "pixel spacing differs" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert quietct(*command, series_of(tmp_path / "c", np.roll(anatomy, 3, 2))) == 0
    assert "shifted" in (tmp_path / "out/evaluate.html").read_text()


def test_a_reversed_window_is_wrong_usage(quietct, tmp_path):
    with pytest.raises(SystemExit, match="2"):
        quietct("evaluate", "--reference", "a", "--test", "b", "--window", 400, 40, "-o", tmp_path)


def test_memory_does_not_follow_the_number_of_slices(anatomy, volume_of, monkeypatch):
    monkeypatch.setattr("quietct.parallel.worker_count", lambda: 1)
    monkeypatch.setattr("quietct.validation.evaluation.violins", lambda *_: "")

    def peak_bytes(count):
        geometry = volume_of(np.zeros((count, 1, 1))).geometry
        volumes = [Volume(SliceView((count, 96, 96), lambda _, k=k: anatomy[k].copy()), geometry) for k in (0, 1)]
        tracemalloc.start()
        evaluate([Case("long", volumes, range(count), [])], SOFT_TISSUE)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(65) - peak_bytes(5) < 60 * anatomy[0].nbytes / 10


def test_two_series_at_one_place_are_not_pooled(anatomy, series_of, quietct, tmp_path, capsys):
    for name, shift_hu in (("a", 0), ("b/mild", 2), ("b/strong", 4)):
        series_of(tmp_path / name, anatomy[:1] + shift_hu)
    assert quietct("evaluate", "--reference", tmp_path / "a", "--test", tmp_path / "b", "-o", tmp_path / "out") == 1
    assert "both lie where" in capsys.readouterr().err


def test_tables_give_the_uid_by_which_a_series_can_be_found(anatomy, series_of, quietct, rows_of, tmp_path):
    a, b = series_of(tmp_path / "a", anatomy[:1]), series_of(tmp_path / "b", anatomy[:1] + 4)
    quietct("evaluate", "--reference", a, "--test", b, "-o", tmp_path)
    quietct("reader-study", "--original", a, "--denoised", b, "-o", tmp_path)
    uid = pydicom.dcmread(next(a.iterdir())).SeriesInstanceUID
    assert [rows_of(tmp_path / name)[0]["series_uid"] for name in ("slices.csv", "cases.csv")] == [uid, uid]
