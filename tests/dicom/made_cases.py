"""Each kind of awkward input that users of similar tools report, made from the demo phantom."""

import copy
import os
import struct
from functools import partial

import numpy as np
from pydicom import uid
from pydicom.dataset import FileMetaDataset
from pydicom.fileset import FileSet

from .expectations import Case, Expected, truths
from .making import (
    NAME,
    compress,
    enhanced,
    new_uid,
    outside_circle,
    save,
    scan,
    set_codestream,
    set_raw,
    store,
    words,
)

MADE_CASES = []


def case(make, name=None):
    MADE_CASES.append(Case(name or make.__name__.replace("_", "-"), lambda folder, _shared: make(folder)))
    return make


def done(folder, images, fill=None, **expected):
    save(images, folder)
    return Expected([truths(images, fill)], **expected)


def other_object(label, sop_class, **attributes):
    images = scan(label, slices=1, SOPClassUID=sop_class, **attributes)
    images[0].file_meta.MediaStorageSOPClassUID = sop_class
    return images


# Whole studies


@case
def cd_export(folder):
    first = scan("a")
    second = scan("b", add_hu=100, PatientID="other", PatientName="Other", StudyInstanceUID=new_uid("study"))
    files = FileSet()
    for image in [*first, *second, *scan("c", slices=1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])]:
        files.add(image)
    files.write(folder)
    save(other_object("pet", uid.PositronEmissionTomographyImageStorage, Modality="PT"), folder / "pet")
    save(other_object("mr", uid.MRImageStorage, Modality="MR"), folder / "mr")
    save(other_object("page", uid.SecondaryCaptureImageStorage), folder / "page")
    dose = other_object("dose", uid.XRayRadiationDoseSRStorage, Modality="SR")
    del dose[0].PixelData
    save(dose, folder / "dose")
    (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1" + bytes(4000))
    (folder / "task.json").write_text("{}")
    (folder / "empty").touch()
    skipped = ["localizer", "is PT", "is MR", "is SR", "Secondary Capture"]
    return Expected([truths(first), truths(second)], skipped, ignored=["DICOMDIR", *["not DICOM"] * 3])


@case
def side_files_beside_slices(folder):
    expected = done(folder, scan(), ignored=[*["not DICOM"] * 4, "regular file", "broken link"])
    for name in ("._0001.dcm", "0001.json", "0001.tags", "notes.dcm"):
        (folder / name).write_text("\0\5\x16\7 something else")
    os.mkfifo(folder / "pipe")
    (folder / "link").symlink_to("nowhere")
    (folder / "loop").symlink_to(".")
    return expected


@case
def slice_sent_twice(folder):
    images = scan()
    again = copy.deepcopy(images[1:3])
    compress(again[0], uid.JPEGLSLossless)
    again[1].SOPInstanceUID, again[1].InstanceNumber = new_uid("given on the way"), 99
    save(again, folder / "resent")
    return done(folder, images, ignored=["sent twice"] * 2)


@case
def broken_transfer_that_was_repeated(folder):
    (path,) = save(scan()[2:3], folder, "first-try")
    path.write_bytes(path.read_bytes()[:-500])
    return done(folder, scan(), ignored=["sent twice"])


@case
def undecodable_copy_beside_a_sound_one(folder):
    broken = scan()[1:2]
    set_codestream(broken[0], b"\xff\xd8 lost")
    broken[0].file_meta.TransferSyntaxUID = uid.JPEGLSLossless
    save(broken, folder, "0000.dcm")
    return done(folder, scan(), ignored=["sent twice"])


@case
def no_preamble(folder):
    images = scan()
    for image in images:
        image.preamble = None
    images[0].file_meta = FileMetaDataset()
    return done(folder, images)


@case
def odd_paths(folder):
    images = scan(SeriesDescription=f"for {NAME}")
    save(images, folder / f"{NAME.replace('^', '_')} [1] ü 頭 %s 'q'" / os.fsdecode(b"caf\xe9"), "-i *{}")
    return Expected([truths(images)])


def named(charset, name, folder):
    images = scan(SpecificCharacterSet=charset, PatientName=name, SeriesDescription=name.split("^")[0] * 16)
    return done(folder, images, each_image={"PatientName": name, "SeriesDescription": name.split("^")[0]})


for _charset, _name in [
    ("ISO_IR 100", "Müß^Zoë"),
    ("ISO_IR 144", "Тест^Имя"),
    ("GB18030", "测试^名"),
    (["", "ISO 2022 IR 87"], "試験^名前"),
    (["", "ISO 2022 IR 149"], "시험^이름"),
]:
    case(partial(named, _charset, _name), f"character-set-{''.join(_charset).replace(' ', '')}")


@case
def valid_text_of_more_than_64_bytes(folder):
    text = "Компьютерная томография органов брюшной полости"
    images = scan(slices=1, SpecificCharacterSet="ISO_IR 192", StudyDescription=text)
    return done(folder, images, each_image={"StudyDescription": text})


# Order and geometry


def numbered(numbers, folder):
    images = scan()
    for image, number in zip(images, numbers, strict=True):
        image.InstanceNumber = number
    return done(folder, [images[index] for index in (2, 0, 3, 1)])


case(partial(numbered, [None] * 4), "instance-numbers-missing")
case(partial(numbered, [4, 3, 2, 1]), "instance-numbers-reversed")
case(partial(numbered, [1, 1, 2, 2]), "instance-numbers-repeated")


@case
def gantry_tilt(folder):
    return done(folder, scan(ImageOrientationPatient=[1, 0, 0, 0, 0.9483237, -0.3173047], GantryDetectorTilt=-18.5))


@case
def gaps_and_mixed_thickness(folder):
    images = scan()
    for image, depth_mm, thickness_mm in zip(images, (0, 5, 7.5, 20), (5, 2.5, 2.5, 5), strict=True):
        image.ImagePositionPatient[2], image.SliceThickness = depth_mm, thickness_mm
    return done(folder, images)


@case
def orientation_differs_in_sixth_decimal(folder):
    images = scan()
    for index, image in enumerate(images):
        image.ImageOrientationPatient = [1, f"{(index - 2) * 1e-6:.6f}", 0, 0, f"{1 - index * 1e-6:.6f}", 0]
    return done(folder, images)


@case
def acquisition_number_changes_with_each_step(folder):
    images = scan()
    for index, image in enumerate(images):
        image.AcquisitionNumber = index // 2
    return done(folder, images)


@case
def non_square_pixels_and_matrix(folder):
    images = scan(size=96, PixelSpacing=[0.7, 1.1])
    for image in images:
        store(image, image.hu[11:84, :91])
    return done(folder, images)


case(lambda folder: done(folder, scan(slices=1, size=768)), "matrix-768")
case(lambda folder: done(folder, scan(slices=1, size=1024)), "matrix-1024")
case(lambda folder: done(folder, scan(slices=1)), "one-slice")


def phases(distinguish, folder):
    stacks = [scan(phase, add_hu=100 * phase, SeriesInstanceUID=new_uid()) for phase in range(2)]
    for phase, images in enumerate(stacks):
        for index, image in enumerate(images):
            distinguish(image, phase, index)
    save([image for pair in zip(stacks[0], stacks[1][::-1], strict=True) for image in pair], folder)
    return Expected([truths(images) for images in stacks])


def _at_shifted_positions(image, phase, _index):
    image.AcquisitionNumber = phase
    image.ImagePositionPatient[2] += 0.5 * phase


def _only_time_and_position_differ(image, phase, _index):
    image.AcquisitionTime = f"120{phase}00"
    image.ImagePositionPatient[2] += 0.5 * phase


def _over_another_range(image, phase, index):
    image.InstanceNumber, image.ImagePositionPatient[2] = 4 * phase + index, 3 * (index + 2 * phase)


for _name, _distinguish in {
    "acquisition-number": lambda image, phase, _: image.update({"AcquisitionNumber": phase}),
    "time": lambda image, phase, index: image.update({"AcquisitionTime": f"120{phase}0{index}"}),
    "kernel": lambda image, phase, _: image.update({"ConvolutionKernel": f"K{phase}"}),
    "passes": lambda image, phase, index: image.update({"InstanceNumber": 4 * phase + index}),
    "passes-there-and-back": lambda image, phase, index: image.update(
        {"InstanceNumber": 7 - index if phase else index}
    ),
    "turns-at-each-place": lambda image, phase, index: image.update({"InstanceNumber": 2 * index + phase}),
    "acquisition-at-shifted-positions": _at_shifted_positions,
    "time-at-shifted-positions": _only_time_and_position_differ,
    "passes-over-another-range": _over_another_range,
}.items():
    case(partial(phases, _distinguish), f"phases-by-{_name}")


@case
def phases_that_nothing_tells_apart(folder):
    phases(lambda *_: None, folder)
    return Expected(failed=["which phase"])


@case
def new_pixels_under_old_uids(folder):
    stacks = [scan(), scan(add_hu=100)]
    save(stacks[0], folder / "low")
    save(stacks[1], folder / "processed")
    return Expected([truths(images) for images in stacks])


@case
def stray_localizer(folder):
    localizer = scan(
        "l", slices=1, size=96, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], SeriesInstanceUID=new_uid("")
    )
    save(localizer, folder, "9999.dcm")
    return done(folder, scan(), skipped=["localizer"])


@case
def two_planes_under_one_uid(folder):
    coronal = scan(
        "c", add_hu=100, slices=1, ImageOrientationPatient=[1, 0, 0, 0, 0, -1], SeriesInstanceUID=new_uid("")
    )
    save(scan() + coronal, folder)
    return Expected([truths(scan()), truths(coronal)])


# Values


def rescaled(rescales, folder):
    images = scan()
    for image, rescale in zip(images, rescales, strict=True):
        store(image, image.hu, *rescale)
    return done(folder, images)


case(partial(rescaled, [(1, -1024), (0.5, 0), (2, -2048, False), (0.25, -1000.5)]), "rescale-differs-by-slice")
case(partial(rescaled, [(0.37, -1100.1, False)] * 4), "slope-other-than-one")
case(partial(rescaled, [(1, -32768, False)] * 4), "unsigned-using-the-top-bit")


def junk_above_12_bits(signed, folder):
    images = scan()
    for image in images:
        store(image, image.hu, intercept=0 if signed else -1024, signed=signed, bits=12)
        junk = np.random.default_rng(0).integers(0, 16, image.hu.shape, np.uint16) << 12
        image.PixelData = (words(image) & 0x0FFF | junk).tobytes()
    return done(folder, images)


case(partial(junk_above_12_bits, True), "junk-above-12-bits-signed")
case(partial(junk_above_12_bits, False), "junk-above-12-bits-unsigned")


def padded(fill_hu, declared, folder, signed=True):
    images, fill = scan(size=96), outside_circle((96, 96))
    for image in images:
        store(image, np.where(fill, fill_hu, image.hu), signed=signed)
        if declared is not None:
            image.add_new("PixelPaddingValue", "SS" if declared < 0 else "US", declared)
    return done(folder, images, fill)


case(partial(padded, -3024, -2000), "padding-declared-rightly")
case(partial(padded, -3024, 63536), "padding-declared-as-unsigned")
case(partial(padded, -3024, 1064), "padding-declared-as-soft-tissue")
case(partial(padded, -3024, None), "padding-not-declared")
case(partial(padded, -1024, None, signed=False), "padding-like-clipped-air")
case(partial(padded, 64511, 65535, signed=False), "padding-at-the-top")
case(partial(padded, 0, None), "padding-of-zero")


@case
def padding_range_declared_over_anatomy(folder):
    images = scan(slices=1)
    images[0].add_new("PixelPaddingValue", "SS", -2000)
    images[0].add_new("PixelPaddingRangeLimit", "SS", 1300)
    return done(folder, images)


@case
def stored_values_labelled_as_hu(folder):
    images = scan(slices=1)
    store(images[0], images[0].hu.clip(-1024) + 1024, intercept=0)
    save(images, folder)
    return Expected(skipped=["not HU"])


@case
def extended_scale_with_metal(folder):
    images = scan(size=96)
    for image in images:
        image.hu[44:50, 44:50] = 28000
        store(image, image.hu, 10, -10240, signed=False, bits=12)
    return done(folder, images, notes=["metal"])


def skipped(reason, attributes, folder):
    save(scan(**attributes), folder)
    return Expected(skipped=[reason])


for _name, _reason, _attributes in [
    ("iodine-map", "not HU", {"RescaleType": "MGML"}),
    ("iodine-map-by-type", "not HU", {"ImageType": ["DERIVED", "SECONDARY", "AXIAL", "MAT_SPECIFIC"]}),
    ("perfusion-map", "not HU", {"ImageType": ["DERIVED", "SECONDARY", "OTHER"], "SeriesDescription": "CTP CBF"}),
    ("iodine-map-by-name", "not HU", {"ImageType": ["DERIVED", "SECONDARY"], "SeriesDescription": "DE Iodine"}),
    ("8-bits-stored", "not HU", {"BitsStored": 8, "HighBit": 7}),
    ("localizer-by-name", "localizer", {"ImageType": None, "SeriesDescription": "Topogram 0.6"}),
    ("mip-in-a-word", "projection", {"ImageType": ["DERIVED", "SECONDARY"], "SeriesDescription": "CorMIP"}),
    ("screenshot", "not HU", {"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}),
    ("colour-picture", "not HU", {"SamplesPerPixel": 3, "PhotometricInterpretation": "RGB"}),
    ("mip", "projection", {"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED", "MIP"]}),
    ("mip-by-name", "projection", {"ImageType": ["DERIVED", "PRIMARY", "AXIAL"], "SeriesDescription": "Cor mip_5"}),
]:
    case(partial(skipped, _reason, _attributes), _name)


def in_syntax(syntax, folder):
    images, is_lossy = scan(slices=2), syntax in (uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)
    for image in images:
        store(image, image.hu, *((1, -1024, False, 12) if is_lossy else (1, 0)))
        compress(image, syntax)
    lossy = {"each_image": {"LossyImageCompression": "01"}, "tolerance_hu": 3} if is_lossy else {}
    return done(folder, images, **lossy)


for _syntax in [
    *(uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless),
    *(uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit, uid.JPEGLSLossless, uid.JPEGLSNearLossless),
    *(uid.JPEG2000Lossless, uid.HTJ2KLossless),
]:
    case(partial(in_syntax, _syntax), f"syntax-{_syntax.keyword}")


@case
def unknown_syntax(folder):
    images = scan(slices=1)
    set_codestream(images[0], bytes(100))
    images[0].file_meta.TransferSyntaxUID = uid.MPEG2MPML
    save(images, folder)
    return Expected(failed=["MPEG2"])


@case
def enhanced_ct_in_hu(folder):
    stacks = [scan(add_hu=100 * phase, AcquisitionNumber=phase + 1) for phase in range(2)]
    store(stacks[0][1], stacks[0][1].hu, 0.5, 0)
    save([enhanced(stacks[1][::-1] + stacks[0])], folder)
    return Expected([truths(images) for images in stacks], each_image={"ConvolutionKernel": "SOFT"})


# Anonymised headers


@case
def type_2_attributes_missing(folder):
    images = scan()
    for image in images:
        for keyword in """PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber
            ReferringPhysicianName SeriesNumber Manufacturer SliceThickness KVP AcquisitionNumber InstanceNumber
            PositionReferenceIndicator PatientPosition ImageType FrameOfReferenceUID BodyPartExamined""".split():  # noqa: SIM905
            delattr(image, keyword)
    return done(folder, images)


@case
def type_2_attributes_empty(folder):
    keywords = ("PatientName", "PatientID", "PatientSex", "StudyDate", "SeriesNumber", "SliceThickness", "Modality")
    return done(folder, scan(**dict.fromkeys(keywords)))


@case
def class_and_instance_uids_only_in_the_file_meta(folder):
    return done(folder, scan(SOPClassUID="", SOPInstanceUID=""))


@case
def all_uids_blank(folder):
    blank = dict.fromkeys(("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID"), "")
    stacks = [scan(add_hu=100 * index, SeriesNumber=min(index, 1), **blank) for index in range(3)]
    for image in stacks[1]:
        image.ImagePositionPatient[2] += 100
    for image in (image for images in stacks for image in images):
        image.file_meta.MediaStorageSOPInstanceUID = ""
    save(stacks[0] + stacks[1], folder / "a")
    save(stacks[2], folder / "b")
    return Expected([truths(images) for images in stacks])


def two_scans(series_uid, differing, folder):
    first, second = (scan(n, add_hu=100 * n, SeriesInstanceUID=series_uid, **{differing: n}) for n in range(2))
    for image in second:
        image.ImagePositionPatient[2] += 100
    save(first + second, folder)
    return Expected([truths(first), truths(second)])


case(partial(two_scans, "", "AcquisitionNumber"), "scans-in-one-folder-with-no-series-uid")
case(partial(two_scans, "0", "SeriesNumber"), "one-placeholder-for-every-series-uid")


@case
def one_instance_uid_for_every_slice(folder):
    return done(folder, scan(SOPInstanceUID=new_uid()))


@case
def invalid_values(folder):
    images = scan()
    for image in images:
        set_raw(image, "StudyDate", b"2024-02-31")
        set_raw(image, "PatientBirthDate", b"ANONYMOUS")
        set_raw(image, "StudyTime", b"12:30:00")
        set_raw(image, "PatientSex", b"unknown")
        set_raw(image, "PatientAge", b"adult")
        set_raw(image, "PatientWeight", b"n/a")
        set_raw(image, "SeriesNumber", b"2.0")
        set_raw(image, "SliceThickness", b"2,5")
        set_raw(image, "SliceLocation", b"1.2345678901234567890123")
        set_raw(image, "StudyDescription", "long ü ".encode() * 40)
        set_raw(image, "SeriesDescription", b"<b>\xff\xfe" * 30)
        set_raw(image, "StationName", b"x" * 40)
        set_raw(image, "BodyPartExamined", b"abdomen & pelvis with contrast")
    return done(folder, images, each_image={"StudyTime": "123000", "SliceThickness": "2.5"})


@case
def broken_private_tags(folder):
    images = scan()
    for image in images:
        image.add_new(0x00191001, "OB", b"\xfe\xff\x00\xe0\xff\xff\xff\x7f no item")
        image.add_new(0x00191002, "LO", "odd")
    for path in save(images, folder):
        content = path.read_bytes().replace(b"\x19\x00\x01\x10OB", b"\x19\x00\x01\x10SQ")
        path.write_bytes(content.replace(b"\x19\x00\x02\x10LO", b"\x19\x00\x02\x10FD"))
    return Expected([truths(images)])


# Uses on which the model was not tested

for _word, _attributes in {
    "head": {"BodyPartExamined": "HEAD"},
    "child": {"PatientAge": "007Y"},
    "calcium": {"ProtocolName": "Cardiac^CaScore"},
    "perfusion": {"SeriesDescription": "Liver perfusion"},
}.items():
    case(lambda folder, w=_word, a=_attributes: done(folder, scan(slices=1, **a), notes=[w]), f"untested-{_word}")


# Damage


def damaged(damage, folder, syntax=uid.ExplicitVRLittleEndian):
    images, good = scan(), scan("good", add_hu=100)
    for image in images:
        compress(image, syntax)
    path = save(images, folder / "bad")[2]
    path.write_bytes(damage(path.read_bytes()))
    save(good, folder / "good")
    return Expected([truths(good)], failed=["0003.dcm"])


def _claim(tag_and_vr, layout, value):
    def damage(content):
        start = content.rindex(tag_and_vr) + len(tag_and_vr)
        return content[:start] + struct.pack(layout, *value) + content[start + struct.calcsize(layout) :]

    return damage


for _name, _damage, _syntax in [
    ("cut-in-the-pixels", lambda content: content[:-100], uid.ExplicitVRLittleEndian),
    ("cut-in-the-header", lambda content: content[:500], uid.ExplicitVRLittleEndian),
    ("cut-in-the-file-meta", lambda content: content[:180], uid.ExplicitVRLittleEndian),
    ("emptied", lambda _: b"", uid.ExplicitVRLittleEndian),
    ("overwritten", lambda content: content[::-1], uid.ExplicitVRLittleEndian),
    ("cut-while-compressed", lambda content: content[:-100], uid.JPEG2000Lossless),
    ("cut-while-deflated", lambda content: content[:-100], uid.DeflatedExplicitVRLittleEndian),
    ("with-a-broken-codestream", lambda content: content[:-900] + b"\xff" * 800 + content[-100:], uid.JPEGLSLossless),
    ("with-a-huge-matrix", _claim(b"\x28\x00\x10\x00US\x02\x00", "<H", [65535]), uid.RLELossless),
    ("with-a-wrong-matrix", _claim(b"\x28\x00\x10\x00US\x02\x00", "<H", [32]), uid.ExplicitVRLittleEndian),
    ("with-a-huge-codestream", _claim(b"\xff\x4f\xff\x51", ">4xLL", [2**30] * 2), uid.JPEG2000Lossless),
]:
    case(partial(damaged, _damage, syntax=_syntax), f"slice-{_name}")
