import gzip
from dataclasses import replace
from itertools import permutations

import nibabel
import nrrd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quietct import api
from quietct.demo import demo_volume
from quietct.errors import QuietCTError
from quietct.formats import ImageFile, find_scans, grid, write_nifti

VOLUME = demo_volume(3, 96, 1.0, 25.0)
AFFINE = np.array([[-1, 0, 0, 47.5], [0, -1, 0, 47.5], [0, 0, 3, -3], [0, 0, 0, 1.0]])
orientations = st.builds(
    lambda axes, signs: np.column_stack([axes, signs]),
    st.sampled_from(list(permutations(range(3)))),
    st.tuples(*[st.sampled_from([1, -1])] * 3),
)


def as_nifti(hu=VOLUME.hu, orientation=((0, 1), (1, 1), (2, 1)), dtype=np.int16, affine=AFFINE):
    return nibabel.Nifti1Image(hu.T.astype(dtype), affine).as_reoriented(np.array(orientation))


def save(image, path):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".nrrd":
        fields = {"space": "RAS", "space directions": image.affine[:3, :3].T, "space origin": image.affine[:3, 3]}
        nrrd.write(str(path), np.asarray(image.dataobj), fields)
    else:
        image.to_filename(path)
    return path


def load(path):
    """Voxels and the affine to RAS, by the formats' own libraries."""
    if path.suffix != ".nrrd":
        return nibabel.load(path).get_fdata(), nibabel.load(path).affine
    voxels, fields = nrrd.read(str(path))
    assert fields["space"] == "RAS"
    return voxels, np.vstack([np.column_stack([fields["space directions"].T, fields["space origin"]]), [0, 0, 0, 1]])


@given(orientations, st.sampled_from([".nii", ".nii.gz", ".nrrd"]))
def test_any_axis_order_loads_as_the_scanner_made_it_and_is_written_back_unchanged(tmp_path_factory, order, suffix):
    folder, image = tmp_path_factory.mktemp("file"), as_nifti(orientation=order)
    file = ImageFile(save(image, folder / f"scan{suffix}"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grid, "_BLOCK_BYTES", 10_000)
        volume = file.load()
        file.write(volume.hu, folder / f"copy{suffix}")
    np.testing.assert_array_equal(list(volume.hu), VOLUME.hu)
    np.testing.assert_allclose(volume.geometry.positions_mm, VOLUME.geometry.positions_mm)
    assert volume.geometry.orientation == VOLUME.geometry.orientation
    assert image.dataobj[tuple(file.grid.voxel(2, 50, 30))] == VOLUME.hu[2, 50, 30]
    voxels, affine = load(folder / f"copy{suffix}")
    np.testing.assert_array_equal(voxels, image.dataobj)
    np.testing.assert_array_equal(affine, image.affine)


@pytest.mark.parametrize(
    ("spacings", "axis"),
    [((0.7, 0.7, 3), 2), ((0.7, 3, 0.7), 1), ((0.5, 0.7, 0.7), 0), ((1, 1, 1), 2), ((5, 0.7, 0.8), 0)],
)
def test_the_acquisition_plane_is_the_one_with_square_pixels(spacings, axis):
    assert grid.Grid.of((9, 9, 9), np.diag([*spacings, 1])).axes[0] == axis


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_run_writes_the_same_format_and_affine_and_the_pixels_of_dicom(quietct, scan, read_hu, tmp_path, suffix):
    order = np.array([[2, -1], [0, 1], [1, -1]])
    path = save(image := as_nifti(orientation=order), tmp_path / "in" / f"scan{suffix}")
    expected = as_nifti(read_hu(quietct("run", "-i", scan, out=tmp_path / "dicom").output("ct")), order)
    ran = quietct("run", "-i", path)
    assert ran.status == 0 and ran.output("ct").name == f"scan_denoised{suffix}"
    for kind in ("ct", "seg", "map"):
        voxels, affine = load(ran.output(kind))
        assert voxels.shape == image.shape and voxels.any() and np.array_equal(affine, image.affine)
    denoised = load(ran.output("ct"))[0]
    np.testing.assert_allclose(denoised, expected.dataobj, atol=0.501)
    np.testing.assert_array_equal(denoised, api.denoise(image.dataobj, affine=image.affine).denoised)
    again = quietct("run", "-i", ran.out, out=tmp_path / "again")
    assert [record["status"] for record in again.result["series"]] == ["skipped"] * 3


def test_audit_takes_one_format_against_another_and_locates_findings_in_the_file(quietct, tmp_path):
    denoised = (VOLUME.hu + demo_volume(3, 96, 1.0, 0).hu) / 2
    denoised[2] += 80 * (np.hypot(*(np.indices((96, 96)) - [[[45]], [[27]]])) <= 5)
    original = save(as_nifti(orientation=[[1, 1], [2, -1], [0, -1]]), tmp_path / "a.nii")
    ran = quietct("audit", "--original", original, "--denoised", save(as_nifti(denoised), tmp_path / "b.nrrd"))
    voxel = ran.done[0]["findings"][0]["voxel"]
    assert (ran.status, ran.done[0]["verdict"], voxel[0]) == (0, "review", 0)
    assert voxel[1:] == pytest.approx([27, 95 - 45], abs=3) and load(ran.output("seg"))[0][tuple(voxel)] == 2


def test_scaling_byte_order_units_and_spare_axes_change_nothing(tmp_path):
    header = nibabel.Nifti2Header(endianness=">")
    header.set_data_dtype(">u2")
    header.set_xyzt_units("meter")
    image = nibabel.Nifti2Image(((VOLUME.hu.T + 1024) * 2)[..., None], np.diag([1e-3] * 3 + [1]) @ AFFINE, header)
    image.header.set_slope_inter(0.5, -1024)
    save(image, tmp_path / "scan.nii").rename(tmp_path / "SCAN.NII")
    (file,) = find_scans(tmp_path)
    volume = file.load()
    np.testing.assert_array_equal(list(volume.hu), VOLUME.hu)
    assert volume.geometry.spacing_mm == pytest.approx((1, 1))
    file.write_nifti(volume, tmp_path / "copy.nii.gz")
    voxels, affine = load(tmp_path / "copy.nii.gz")
    assert np.array_equal(voxels, VOLUME.hu.T[..., None]) and np.array_equal(affine, image.affine)


@pytest.mark.parametrize(
    ("hu", "status", "cause"),
    [
        (VOLUME.hu + 1024, "skipped", "not in HU"),
        ((VOLUME.hu - VOLUME.hu.mean()) / VOLUME.hu.std(), "skipped", "not in HU"),
        (((VOLUME.hu + 160) / 400).clip(0, 1) * 255, "skipped", "not in HU"),
        (np.stack([VOLUME.hu] * 2), "skipped", "not one volume"),
        (np.where(VOLUME.hu > 300, np.nan, VOLUME.hu), "failed", "not finite"),
    ],
)
def test_a_volume_that_is_plainly_not_ct_in_hu_is_refused(quietct, tmp_path, hu, status, cause):
    ran = quietct("run", "-i", save(as_nifti(hu, dtype=np.float32), tmp_path / "scan.nii"))
    assert cause in ran.cause and "scan.nii" in ran.cause and ran.result["series"][0]["status"] == status


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
@pytest.mark.parametrize("length", [0, 100, -100])
def test_a_file_cut_short_fails_by_name(quietct, tmp_path, suffix, length):
    path = save(as_nifti(), tmp_path / "in" / f"scan{suffix}")
    path.write_bytes(path.read_bytes()[:length])
    ran = quietct("run", "-i", path.parent)
    assert f"scan{suffix}" in ran.cause and [record["status"] for record in ran.result["series"]] == ["failed"]


def test_a_flipped_bit_in_a_gzipped_file_is_noticed(quietct, tmp_path):
    packed = bytearray(gzip.compress(as_nifti().to_bytes(), compresslevel=0))
    packed[len(packed) // 2] ^= 1
    (tmp_path / "scan.nii.gz").write_bytes(packed)
    assert "damaged" in quietct("run", "-i", tmp_path / "scan.nii.gz").cause


def test_a_header_past_the_limits_is_refused_unread(quietct, tmp_path):
    header = as_nifti().header
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "scan.nii").write_bytes(header.binaryblock + bytes(4))
    assert "limits" in quietct("run", "-i", tmp_path / "scan.nii").cause


def test_a_tilted_volume_keeps_each_pixels_place_in_nifti(tmp_path):
    tilted = replace(VOLUME, geometry=replace(VOLUME.geometry, orientation=(1, 0, 0, 0, 0.96, -0.28)))
    write_nifti(tilted, tmp_path / "scan.nii.gz")
    voxels, affine = load(tmp_path / "scan.nii.gz")
    np.testing.assert_array_equal(voxels, VOLUME.hu.T)
    assert (affine @ [30, 50, 2, 1])[:3] * [-1, -1, 1] == pytest.approx(
        tilted.geometry.position_mm(2, 50, 30), abs=1e-4
    )


def test_find_scans_lists_both_kinds_and_refuses_an_empty_folder(phantom_series, tmp_path):
    with pytest.raises(QuietCTError, match="holds no CT"):
        find_scans(tmp_path)
    phantom_series(tmp_path / "dicom", slices=3)
    for folder in "ab":
        save(as_nifti(), tmp_path / folder / "ct.nii")
    scans = find_scans(tmp_path)
    assert len({scan.name for scan in scans}) == 3
    for scan in scans:
        np.testing.assert_array_equal(list(scan.load().hu), VOLUME.hu)
