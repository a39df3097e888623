import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from scipy import ndimage

from quietct.cli import main
from quietct.demo import demo_volume
from quietct.dicom.synthetic import write_synthetic_series
from quietct.pairing import select_slices


def vendor_denoised(seed, slices=2, size=64):
    """Half of the noise taken out, and nothing else."""
    noisy, clean = demo_volume(slices, size, 1.0, 25.0, seed), demo_volume(slices, size, 1.0, 0)
    return replace(noisy, hu=(noisy.hu + clean.hu) / 2)


def shifted(volume, offset_mm):
    return replace(volume, geometry=replace(volume.geometry, positions_mm=volume.geometry.positions_mm + offset_mm))


def test_each_denoised_series_meets_its_own_original_though_anonymised_apart(quietct, study, tmp_path):
    for name, seed in (("a", 3), ("b", 2)):
        write_synthetic_series(vendor_denoised(seed), tmp_path / "vendor" / name, PatientID=f"anonymous {name}")
    ran = quietct("audit", "--original", study, "--denoised", tmp_path / "vendor", "--denoiser", "Vendor 1")
    partners = {record["series_number"]: record["denoised_files"][0] for record in ran.done}
    assert ran.status == 0 and partners == {2: "b/0001.dcm", 3: "a/0001.dcm"}
    assert {record["denoiser"] for record in ran.done} == {"Vendor 1"}
    assert set(ran.done[0]["outputs"]) == {"seg", "sr", "map"}


def test_series_without_a_partner_are_accounted_for(quietct, study, tmp_path):
    write_synthetic_series(vendor_denoised(3), tmp_path / "vendor/near")
    write_synthetic_series(shifted(vendor_denoised(3), 500), tmp_path / "vendor/far")
    ran = quietct("audit", "--original", study, "--denoised", tmp_path / "vendor")
    entries = {(record["files"][0], record["status"]) for record in ran.result["series"]}
    assert entries == {("s3/0001.dcm", "done"), ("s2/0001.dcm", "skipped"), ("far/0001.dcm", "failed")}
    assert "no original" in ran.cause


def test_a_finding_names_the_original_slice_when_other_slices_have_no_partner(quietct, phantom_series, tmp_path):
    source, denoised = phantom_series(tmp_path / "in", slices=3, size=128), vendor_denoised(0, 3, 128)
    denoised.hu[2] += 70 * (np.hypot(*(np.indices((128, 128)) - [[[60]], [[36]]])) <= 5)
    write_synthetic_series(select_slices(denoised, [1, 2]), tmp_path / "vendor")
    ran = quietct("audit", "--original", source, "--denoised", tmp_path / "vendor")
    uids, (record,) = [pydicom.dcmread(path).SOPInstanceUID for path in sorted(source.iterdir())], ran.done
    assert (ran.status, record["verdict"], record["findings"][0]["source_sop_uid"]) == (0, "review", uids[2])
    assert record["unmatched_slices"] == {"original": [{"source_sop_uid": uids[0], "frame": 1}], "denoised": []}


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: demo_volume(3, 96, 1.0, 25.0, seed=0), "identical"),
        (lambda: demo_volume(3, 96, 1.0, 25.0, seed=9), "acquisition"),
        (lambda: shifted(vendor_denoised(0, 3, 96), 1.2), "shifted"),
    ],
)
def test_series_that_cannot_be_compared_exit_1_with_the_cause(quietct, scan, tmp_path, other, cause):
    write_synthetic_series(other(), tmp_path / "vendor")
    ran = quietct("audit", "--original", scan, "--denoised", tmp_path / "vendor")
    assert [record["verdict"] for record in ran.done] == ["not_auditable"] and cause in ran.cause


def test_a_blur_is_a_result_not_an_error(quietct, scan, tmp_path):
    volume = demo_volume(3, 96, 1.0, 25.0)
    write_synthetic_series(replace(volume, hu=ndimage.gaussian_filter(volume.hu, (0, 1.5, 1.5))), tmp_path / "vendor")
    ran = quietct("audit", "--original", scan, "--denoised", tmp_path / "vendor")
    assert (ran.status, ran.done[0]["verdict"]) == (0, "review")


def test_our_own_output_can_be_audited_and_the_results_monitored(quietct, scan, tmp_path):
    ours = quietct("run", "-i", scan, out=tmp_path / "ours")
    ran = quietct("audit", "--original", scan, "--denoised", ours.out)
    assert ran.status == 0 and ran.done[0]["rsi"] == pytest.approx(ours.done[0]["rsi"], abs=0.02)
    assert main(["monitor", str(ours.out), str(ran.out), "-o", str(tmp_path / "chart")]) == 0


def test_new_pixels_under_the_old_uids_are_audited_again(quietct, scan, tmp_path):
    vendor = shutil.copytree(scan, tmp_path / "vendor")
    assert quietct("audit", "--original", scan, "--denoised", vendor).done[0]["verdict"] == "not_auditable"
    for path, hu in zip(sorted(vendor.iterdir()), vendor_denoised(0, 3, 96).hu, strict=True):
        image = pydicom.dcmread(path)
        image.PixelData = np.rint(hu + 1024).astype("<i2").tobytes()
        image.save_as(path)
    assert quietct("audit", "--original", scan, "--denoised", vendor).done[0]["verdict"] != "not_auditable"


def test_rules_pick_the_denoised_series_out_of_a_folder_that_holds_both(quietct, study, tmp_path):
    both, rules = shutil.copytree(study, tmp_path / "both"), tmp_path / "rules.json"
    write_synthetic_series(vendor_denoised(3), both / "ai", SeriesDescription="Abdomen AI", SeriesNumber=9)
    rules.write_text('{"selections": [{"name": "ai", "conditions": {"SeriesDescription": ".*AI"}}]}')
    ran = quietct("audit", "--original", both, "--denoised", both, "--rules", rules)
    assert ran.status == 0 and [record["series_number"] for record in ran.done] == [3]


def test_an_export_that_lost_its_intercept_is_reported_as_shifted(quietct, phantom_series, tmp_path):
    source, denoised = phantom_series(tmp_path / "in", slices=2, size=128), vendor_denoised(0, 2, 128)
    write_synthetic_series(replace(denoised, hu=denoised.hu.clip(-1024) + 1024), tmp_path / "vendor")
    (record,) = quietct("audit", "--original", source, "--denoised", tmp_path / "vendor").done
    assert record["verdict"] == "review" and "+1024" in record["reason"].replace(",", "")
