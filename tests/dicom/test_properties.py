import json

import numpy as np
import pydicom
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.valuerep import format_number_as_ds
from scipy.spatial.transform import Rotation

from quietct.cli import main
from quietct.dicom import Provenance, find_series, load_volume, write_results
from quietct.errors import QuietCTError

from .expectations import hu_of
from .making import audit_of, compress, enhanced, save, scan, store

SYNTAXES = [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.JPEGLSLossless, uid.ExplicitVRLittleEndian]


def decimals(values):
    return [format_number_as_ds(round(float(value), 7)) for value in values]


@st.composite
def any_series(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    images, (rows, columns) = scan(slices=draw(st.integers(1, 4))), rng.integers(33, 65, 2)
    axes, spacing_mm = Rotation.random(rng=rng).as_matrix(), rng.uniform(0.3, 2, 2)
    origin_mm, step = rng.uniform(-500, 500, 3), axes[2] + rng.uniform(-0.4, 0.4) * axes[1]
    for image, depth_mm in zip(images, np.cumsum(rng.uniform(0.3, 9, len(images))), strict=True):
        slope = draw(st.sampled_from([1, 0.1, 0.37, 1.218, 2, 10]))
        intercept = draw(st.sampled_from([-1024, -1000.25, -3000, -1100.123]))
        store(image, image.hu[:rows, :columns], slope, intercept, draw(st.booleans()), draw(st.sampled_from([14, 16])))
        if draw(st.booleans()):
            value = int(rng.choice(image.pixel_array.ravel()))
            image.add_new("PixelPaddingValue", "SS" if image.PixelRepresentation else "US", value)
        image.ImageOrientationPatient, image.PixelSpacing = decimals(axes[:2].ravel()), decimals(spacing_mm)
        image.ImagePositionPatient = decimals(origin_mm + depth_mm * step)
        image.InstanceNumber = int(rng.integers(1, 4))
        compress(image, draw(st.sampled_from(SYNTAXES)))
    return draw(st.permutations(images))


@given(any_series())
def test_strength_zero_returns_the_input_exactly_with_each_slice_at_its_own_position(tmp_path_factory, sources):
    folder = tmp_path_factory.mktemp("strength")
    save(sources, folder / "in")
    main(["run", "-i", str(folder / "in"), "-o", str(folder / "out"), "--strength", "0"])
    (record,) = json.loads((folder / "out" / "result.json").read_text())["series"]
    written = map(pydicom.dcmread, (folder / "out" / record["folder"] / "ct").iterdir())
    by_source = {image.SourceImageSequence[0].ReferencedSOPInstanceUID: image for image in written}
    assert len(by_source) == len(sources)
    for source in sources:
        image = by_source[source.SOPInstanceUID]
        assert np.array_equal(hu_of(image), source.hu)
        for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"):
            assert image[keyword].value == source[keyword].value


@settings(max_examples=200)
@given(st.sampled_from([*SYNTAXES, uid.JPEGLosslessSV1, uid.JPEG2000Lossless, uid.RLELossless, None]), st.integers(0))
def test_damaged_bytes_are_accounted_for_and_never_crash_the_job(tmp_path_factory, syntax, seed):
    folder, rng = tmp_path_factory.mktemp("damage"), np.random.default_rng(seed)
    images = scan(slices=2) if syntax else [enhanced(scan(slices=2))]
    if syntax:
        compress(images[0], syntax)
    paths = save(images, folder / "in")
    content = np.fromfile(paths[0], np.uint8)
    places = rng.integers(128, 1700, rng.integers(1, 5))
    content[places] = rng.integers(0, 256, len(places))
    content[: rng.integers(len(content)) if rng.random() < 0.15 else None].tofile(paths[0])

    inventory = find_series(folder / "in")
    listed = [path for each in (*inventory.series, *inventory.left_out) for path in each.paths]
    assert {*listed, *(file.path for file in inventory.ignored)} == set(paths)
    for series in inventory.series:
        try:
            volume = load_volume(series)
        except QuietCTError as error:
            assert paths[0].name in str(error)
        else:
            written = write_results(folder / series.key, series, audit_of(volume), Provenance("x"), denoised=volume)
            assert np.allclose(hu_of(pydicom.dcmread(written["ct"].paths[0])), volume.hu[0], atol=0.01)
