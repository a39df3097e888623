from dataclasses import replace

import highdicom as hd
import numpy as np
import pydicom
import pytest
from pydicom import uid

from quietct.audit.result import Audit, spot_mask
from quietct.dicom import OutputOptions, Provenance, find_series, load_volume, parametric_map, write_results
from quietct.errors import QuietCTError

from .expectations import hu_of
from .making import audit_of, compress, enhanced, item, outside_circle, save, scan, store

MADE_BY = Provenance("ErisNet 1.0", "ab" * 32, "AntiHalluciNet 1.0", "cd" * 32, {"strength": 0.75, "backend": "cpu"})


class Job:
    """Writes the results for some images, with any change to their pixels in place of a denoiser."""

    def __init__(self, images, folder, change=lambda hu: hu, findings=1, audit=None, made_by=MADE_BY, **options):
        save(images, folder / "in")
        (self.series,) = find_series(folder / "in").series
        volume = load_volume(self.series)
        self.hu = np.array(list(volume.hu))
        self.audit = audit or audit_of(volume, findings)
        denoised = replace(volume, hu=change(self.hu))
        self.written = write_results(
            folder / "out", self.series, self.audit, made_by, OutputOptions.parse(**options), denoised
        )

    def read(self, output):
        return [pydicom.dcmread(path) for path in self.written[output].paths]

    def uids(self):
        return {key: [(each.SeriesInstanceUID, each.SOPInstanceUID) for each in self.read(key)] for key in self.written}


def test_a_denoised_slice_says_what_it_is_and_where_it_came_from(tmp_path):
    inherited = [item(ReferencedSOPClassUID=uid.RawDataStorage, ReferencedSOPInstanceUID="1.2.3")]
    sources = scan(SourceImageSequence=inherited)
    for source, image in zip(sources, Job(sources, tmp_path, findings=0).read("ct"), strict=True):
        for keyword in ("StudyInstanceUID", "FrameOfReferenceUID", "ImagePositionPatient", "PixelSpacing", "PatientID"):
            assert image[keyword] == source[keyword]
        assert image.SeriesInstanceUID != source.SeriesInstanceUID
        assert image.file_meta.MediaStorageSOPInstanceUID == image.SOPInstanceUID != source.SOPInstanceUID
        assert image.ImageType[:3] == ["DERIVED", "SECONDARY", "AXIAL"]
        assert [code.CodeValue for code in image.DerivationCodeSequence] == ["113087"]
        assert [each.ReferencedSOPInstanceUID for each in image.SourceImageSequence] == [source.SOPInstanceUID]
        (equipment,) = image.ContributingEquipmentSequence
        assert equipment.PurposeOfReferenceCodeSequence[0].CodeValue == "109102"
        assert MADE_BY.denoiser_sha256 in equipment.SoftwareVersions
        assert image.SeriesDescription == "DENOISED - Abdomen low dose"
        assert "read with the original" in image.ImageComments


def test_a_series_that_could_not_be_audited_is_marked_for_review_and_has_no_seg_or_map(tmp_path):
    job = Job(scan(), tmp_path, audit=Audit("not_auditable", ("The series are identical.",)))
    assert set(job.written) == {"ct", "sr"}
    assert job.read("ct")[0].SeriesDescription.startswith("DENOISED REVIEW")
    assert "The series are identical." in [element.value for element in job.read("sr")[0].iterall()]


def test_attributes_that_describe_the_old_pixels_are_gone(tmp_path):
    nested = item(RequestedProcedureID="7")
    nested.add_new(0x00291001, "LO", "private")
    sources = scan(slices=1, IconImageSequence=[item(Rows=8)], RequestAttributesSequence=[nested])
    sources[0].add_new("LargestImagePixelValue", "SS", 7)
    sources[0].add_new(0x00291010, "OB", b"old image")
    sources[0].add_new(0x60003000, "OW", bytes(8))
    job = Job(sources, tmp_path)
    for output in job.written:
        tags = [element.tag for element in job.read(output)[0].iterall()]
        assert not [tag for tag in tags if tag.is_private or tag in (0x00880200, 0x00280107, 0x60003000)]
    assert job.read("ct")[0].RequestAttributesSequence[0].RequestedProcedureID == "7"


@pytest.mark.parametrize(("signed", "lowest", "highest"), [(True, -33792, 31743), (False, -1024, 64511)])
def test_stored_values_are_rounded_and_never_wrapped(signed, lowest, highest, tmp_path):
    sources = scan(slices=1)
    store(sources[0], sources[0].hu, signed=signed, bits=12)
    values = np.resize(np.float32([-1e6, -0.6, 0.4, 0.6, 5000.2, 1e6]), (1, 64, 64))
    (image,) = Job(sources, tmp_path, lambda _: values).read("ct")
    assert hu_of(image).flat[:6].tolist() == [lowest, -1, 0, 1, 5000, highest]


def test_padding_stays_padding_and_no_measurement_becomes_it(tmp_path):
    sources, fill = scan(slices=1), outside_circle((64, 64))
    store(sources[0], np.where(fill, -1024, np.maximum(sources[0].hu, -1020)), signed=False)
    sources[0].add_new("PixelPaddingValue", "US", 0)
    (image,) = Job(sources, tmp_path, lambda hu: np.where(fill, hu, hu - 40.3)).read("ct")
    assert np.array_equal(image.pixel_array == image.PixelPaddingValue, fill)


def test_a_mapping_to_hu_is_kept_as_multi_energy_ct_requires_it(tmp_path):
    mapping = item(MeasurementUnitsCodeSequence=[item(CodeValue="[hnsf'U]")])
    (image,) = Job(scan(slices=1, RealWorldValueMappingSequence=[mapping]), tmp_path).read("ct")
    assert image.RealWorldValueMappingSequence[0] == mapping


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_never_written(value, tmp_path):
    with pytest.raises(QuietCTError, match="not finite"):
        Job(scan(), tmp_path, lambda hu: np.where(np.arange(4)[:, None, None] == 3, value, hu))
    assert not list(tmp_path.glob("out/**/*.dcm"))


def test_no_file_is_ever_replaced(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "seg.dcm").write_text("someone else's")
    with pytest.raises(FileExistsError):
        Job(scan(), tmp_path)
    assert (tmp_path / "out" / "seg.dcm").read_text() == "someone else's"


def test_a_resend_gets_the_same_uids_from_another_folder_order_and_syntax(tmp_path):
    again = scan()[::-1]
    for image in again:
        compress(image, uid.JPEGLSLossless)
    assert Job(scan(), tmp_path / "a").uids() == Job(again, tmp_path / "b").uids()


def test_a_resend_with_blank_uids_gets_the_same_uids_and_another_scan_gets_another_study(tmp_path):
    def anonymised(add_hu):
        images = scan(add_hu=add_hu, StudyInstanceUID="", SeriesInstanceUID="", SOPInstanceUID="")
        for image in images:
            image.file_meta.MediaStorageSOPInstanceUID = ""
        return images

    first, again, other = (Job(anonymised(hu), tmp_path / name) for name, hu in (("a", 0), ("b", 0), ("c", 1)))
    assert first.uids() == again.uids()
    assert first.series.key == again.series.key != other.series.key
    assert first.read("sr")[0].StudyInstanceUID == first.read("ct")[0].StudyInstanceUID
    assert first.read("ct")[0].StudyInstanceUID != other.read("ct")[0].StudyInstanceUID


def test_other_content_or_settings_never_share_a_uid(tmp_path):
    def one_pixel(values):
        changed = values.copy()
        changed[2, 30, 30] = not changed[2, 30, 30]
        return changed

    usual = Job(scan(), tmp_path / "usual")
    audit, uids = usual.audit, usual.uids()
    variants = {
        ("ct",): {"change": one_pixel},
        ("seg",): {"audit": replace(audit, region=one_pixel(audit.region))},
        ("map",): {"audit": replace(audit, structure_hu=one_pixel(audit.structure_hu))},
        ("sr",): {"audit": replace(audit, rsi=0.09)},
        ("ct", "seg", "sr", "map"): {"made_by": replace(MADE_BY, settings={"backend": "cuda"})},
    }
    for index, (changed, variant) in enumerate(variants.items()):
        others = Job(scan(), tmp_path / str(index), **variant).uids()
        assert tuple(key for key in uids if set(np.ravel(uids[key])).isdisjoint(np.ravel(others[key]))) == changed


def test_the_administrator_chooses_outputs_root_and_numbers(tmp_path):
    root = "1.2.826.0.1.3680043.10.1234567890"
    job = Job(scan(), tmp_path, outputs=" SR; ct,", uid_root=f"{root}.", series_numbers="SR = 77")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["ct", "sr.dcm"]
    assert (job.read("sr")[0].SeriesNumber, job.read("ct")[0].SeriesNumber) == (77, 1002)
    assert all(each.startswith(f"{root}.") and uid.UID(each).is_valid for each in np.ravel(job.uids()["ct"]).tolist())
    assert OutputOptions.parse(series_numbers="5,6,7,8").series_numbers == {"ct": 5, "seg": 6, "sr": 7, "map": 8}


@pytest.mark.parametrize(
    "options",
    [
        {"outputs": "ct,pdf"},
        {"uid_root": "1.02"},
        {"uid_root": "1" + ".2" * 20},
        {"series_numbers": "7"},
        {"series_numbers": "ct=9999999999"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(QuietCTError):
        OutputOptions.parse(**options)


@pytest.mark.parametrize("findings", [0, 2])
def test_the_seg_holds_the_region_and_only_existing_findings_even_when_frames_end_inside_a_byte(findings, tmp_path):
    sources = scan(slices=3)
    for source in sources:
        store(source, source.hu[:59, :61])
    job = Job(sources, tmp_path, findings=findings)
    seg = hd.seg.segread(job.written["seg"].paths[0])
    masks = seg.get_pixels_by_source_instance([source.SOPInstanceUID for source in sources])
    assert masks.shape[-1] == (2 if findings else 1)
    assert np.array_equal(masks[..., 0], job.audit.region)
    for finding in job.audit.findings:
        assert np.array_equal(masks[finding.index, ..., 1], spot_mask(finding.spots[0], (59, 61), (1, 1)))


def test_the_map_holds_hu_in_16_bits_and_a_long_one_is_divided(tmp_path, monkeypatch):
    monkeypatch.setattr(parametric_map, "MOST_INSTANCE_BYTES", 3 * 2 * 64 * 64)
    job = Job(scan(slices=5), tmp_path)
    parts = [hd.imread(path) for path in job.written["map"].paths]
    assert [(part.NumberOfFrames, part.BitsAllocated) for part in parts] == [(3, 16), (2, 16)]
    assert np.abs(np.concatenate([part.get_frames() for part in parts]) - job.audit.structure_hu).max() <= 0.0501


def test_the_sr_holds_the_verdict_the_figures_and_each_finding_on_its_frame(tmp_path):
    job = Job([enhanced(scan()[::-1])], tmp_path, findings=3, made_by=replace(MADE_BY, denoiser="Débruit 降噪"))
    report = hd.sr.srread(job.written["sr"].paths[0]).content
    summary, *groups = report.get_planar_roi_measurement_groups()
    figures = {each.name.value: each.value for each in summary.get_measurements()}
    assert figures == {"RSI": 0.08, "NOISE_BEFORE": 25, "NOISE_AFTER": 10, "FINDINGS": 3}
    assert summary.get_qualitative_evaluations()[0].value.meaning == "Review"
    for finding, group in zip(job.audit.findings, groups, strict=True):
        centre, edge = group.roi.value
        assert (*centre, np.linalg.norm(edge - centre)) == (finding.column + 0.5, finding.row + 0.5, 3)
        assert group.roi.ContentSequence[0].ReferencedSOPSequence[0].ReferencedFrameNumber == 4 - finding.index
        assert [each.value for each in group.get_measurements()] == [6, -27]
    assert [image.SourceImageSequence[0].ReferencedFrameNumber for image in job.read("ct")] == [4, 3, 2, 1]


def test_identifiers_are_never_shortened(tmp_path):
    job = Job(scan(slices=1, PatientID="7" * 70, AccessionNumber="8" * 20), tmp_path)
    for output in job.written:
        assert (job.read(output)[0].PatientID, job.read(output)[0].AccessionNumber) == ("7" * 70, "8" * 20)
