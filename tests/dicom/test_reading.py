import os
import pickle
import struct
import subprocess
import sys
import tracemalloc
import zlib
from dataclasses import asdict

import pytest
from pydicom import uid

from quietct import parallel
from quietct.dicom import Provenance, find_series, limits, load_volume, write_results
from quietct.errors import QuietCTError
from quietct.privacy import PatientMask

from .making import audit_of, compress, enhanced, save, scan

UNDER_A_MEMORY_CAP = """
import resource, sys
from pathlib import Path
from quietct.dicom import find_series
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, used + 2**30))
print(*(each.reason for each in find_series(Path(sys.argv[1])).left_out), sep="\\n")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set through /proc")
def test_headers_that_claim_too_much_are_refused_under_a_memory_cap(tmp_path):
    save(scan("matrix", slices=1, Rows=60000, Columns=60000), tmp_path / "matrix")
    save(scan("frames", slices=1, NumberOfFrames=2**31 - 1), tmp_path / "frames")
    (path,) = save(scan("element", slices=1), tmp_path / "element")
    rows = b"\x28\x00\x10\x00US"
    path.write_bytes(path.read_bytes().replace(rows, b"\x27\x00\x10\x10OB\0\0" + struct.pack("<L", 2**32 - 2) + rows))
    (path,) = save(scan("file", slices=1), tmp_path / "file")
    os.truncate(path, limits.MOST_FILE_BYTES + 1)
    images = scan("deflated", slices=1)
    compress(images[0], uid.DeflatedExplicitVRLittleEndian)
    (path,) = save(images, tmp_path / "deflated")
    content, deflater = path.read_bytes(), zlib.compressobj(wbits=-15)
    block = deflater.compress(bytes(2**20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    path.write_bytes(content[: 144 + struct.unpack_from("<L", content, 140)[0]] + block * 4096)

    finished = subprocess.run([sys.executable, "-c", UNDER_A_MEMORY_CAP, tmp_path], capture_output=True, text=True)
    assert ["limit" in line for line in finished.stdout.splitlines()] == [True] * 5, finished


@pytest.mark.parametrize(("limit", "value"), [("MOST_SLICES", 3), ("MOST_SERIES_PIXELS", 4 * 64 * 64 - 1)])
def test_a_series_over_a_limit_fails(limit, value, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    save(scan(), tmp_path)
    (failed,) = find_series(tmp_path).left_out
    assert (failed.status, len(failed.paths), "limit" in failed.reason) == ("failed", 4, True)


@pytest.mark.parametrize("is_enhanced", [False, True])
def test_reading_and_writing_never_hold_a_whole_series(is_enhanced, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "worker_count", lambda: 2)
    images = [scan(slices=1, size=256)[0] for _ in range(96)]
    for index, image in enumerate(images):
        image.ImagePositionPatient = [0, 0, index]
    save([enhanced(images)] if is_enhanced else images, tmp_path / "in")
    (series,) = find_series(tmp_path / "in").series
    audit = audit_of(load_volume(series))
    tracemalloc.start()
    write_results(tmp_path / "out", series, audit, Provenance("x"), denoised=load_volume(series))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 96 * 256 * 256 * 2


def test_facts_serve_the_monitor_and_hold_no_patient_data(tmp_path):
    protocol = "Liver zzfamily_19611224\r\nID7734210"
    save(scan(ProtocolName=protocol, StudyDate="2024.03.07", StudyTime="09:05", StationName="CT2"), tmp_path)
    (series,) = find_series(tmp_path).series
    facts = asdict(pickle.loads(pickle.dumps(series)).facts)
    assert (facts["study_time"], facts["protocol"]) == ("2024-03-07T09:05:00", "Liver *_* *")
    assert (facts["scanner"], facts["kernel"], facts["slice_count"]) == ("quietct Digital phantom CT2", "SOFT", 4)
    assert "ID7734210" not in repr(series)


@pytest.mark.parametrize(
    ("attributes", "uses"),
    [
        ({}, []),
        ({"ProtocolName": "PET CT PELVIS TO HEAD, head first", "PatientAge": "000Y"}, []),
        ({"PatientBirthDate": "20060101"}, []),
        ({"PatientBirthDate": "20060102"}, ["child"]),
        ({"BodyPartExamined": "HEADNECK"}, ["head"]),
        ({"ProtocolName": "01_HeadSeq"}, ["head"]),
        ({"ProtocolName": "HeadFirst overhead"}, []),
        ({"ProtocolName": "Paediatric CaScSeq"}, ["child", "calcium"]),
        ({"StudyDescription": "CT head and abdomen"}, []),
        ({"BodyPartExamined": "", "StudyDescription": "Brain^Perfusion"}, ["head", "perfusion"]),
    ],
)
def test_untested_uses_are_noted_only_where_the_header_shows_them(attributes, uses, tmp_path):
    save(scan(slices=1, **attributes), tmp_path)
    notes = find_series(tmp_path).series[0].notes
    assert all(use in note for use, note in zip(uses, notes, strict=True))


def test_a_damaged_file_among_two_series_fails_only_the_one_that_lacks_a_slice(tmp_path):
    paths = save(scan("whole") + scan("holed", SeriesNumber=7), tmp_path)
    paths[5].write_bytes(paths[5].read_bytes()[:400])
    inventory = find_series(tmp_path)
    assert [series.paths for series in inventory.series] == [tuple(paths[:4])]
    assert [(each.facts.series_number, set(each.paths)) for each in inventory.left_out] == [(7, set(paths[4:]))]


def test_what_is_left_of_a_header_says_whose_slice_it_was(tmp_path):
    thinned = scan("thinned", PatientID="other")
    thinned[3].InstanceNumber = 9
    paths = save(scan() + thinned, tmp_path)
    content = paths[3].read_bytes()
    paths[3].write_bytes(content[: content.index(b"\x18\x00\x50\x00DS")])
    inventory = find_series(tmp_path)
    assert [series.paths for series in inventory.series] == [tuple(paths[4:])]
    assert [set(each.paths) for each in inventory.left_out] == [set(paths[:4])]


def test_an_emptied_slice_is_missed_whatever_its_name(tmp_path):
    for path, letter in zip(save(scan(), tmp_path), "wxyz", strict=True):
        path.rename(path.with_stem(letter))
    (tmp_path / "x.dcm").write_bytes(b"")
    inventory = find_series(tmp_path)
    assert not inventory.series
    assert "x.dcm" in inventory.left_out[0].reason


def test_two_patients_are_never_copies_of_each_other(tmp_path):
    blank = {"StudyInstanceUID": "", "SeriesInstanceUID": ""}
    save(scan(**blank) + scan(PatientID="other", **blank), tmp_path / "blank")
    save(scan() + scan(PatientID="other"), tmp_path / "same")
    assert len({series.facts.study_uid for series in find_series(tmp_path / "blank").series}) == 2
    assert len({series.key for series in find_series(tmp_path / "same").series}) == 2


def test_thickness_that_alternates_makes_no_phases(tmp_path):
    images = scan()
    images[0].SliceThickness = images[2].SliceThickness = 7
    save(images, tmp_path)
    assert len(find_series(tmp_path).series) == 1


@pytest.mark.parametrize(
    ("name", "typed", "shown"),
    [
        ("Müller^José", "MULLER_JOSE abdomen", "*_* abdomen"),
        ("Müller^José", "Mueller Jose\u0301", "* *\u0301"),
        ("Smith-Jones^Ann", "Jones annular", "* annular"),
        ("Li^Wu", "LiWu chest", "* chest"),
        ("李^明", "李明胸部", "*胸部"),
        ("A^B", "xID7734210 1961-12-24 24121961", "x* *-*-* *"),
    ],
)
def test_other_spellings_of_the_patient_are_masked(name, typed, shown, tmp_path):
    save(scan(slices=1, SpecificCharacterSet="ISO_IR 192", PatientName=name, SeriesDescription=typed), tmp_path)
    inventory = find_series(tmp_path)
    assert inventory.series[0].facts.description == PatientMask(inventory.identifiers)(typed) == shown


def test_a_stored_network_command_is_passed_over(tmp_path):
    (path,) = save(scan(slices=1), tmp_path)
    content = path.read_bytes()
    start = 144 + struct.unpack_from("<L", content, 140)[0]
    path.write_bytes(content[:start] + struct.pack("<4xLL HHLH", 4, 10, 0, 0x100, 2, 1) + content[start:])
    assert load_volume(find_series(tmp_path).series[0]).hu.shape == (1, 64, 64)


def test_a_file_that_changes_or_goes_after_the_scan_is_named(tmp_path):
    paths = save(scan(), tmp_path)
    (series,) = find_series(tmp_path).series
    paths[2].write_text("other")
    with pytest.raises(QuietCTError, match=r"0003\.dcm changed"):
        load_volume(series)
    paths[1].unlink()
    with pytest.raises(QuietCTError, match=r"0002\.dcm cannot be read"):
        load_volume(series)


def test_excluded_files_and_folders_are_passed_over_and_a_missing_folder_is_an_error(tmp_path):
    save(scan(), tmp_path / "out" / "series")
    (tmp_path / "result.json").touch()
    inventory = find_series(tmp_path, exclude=[tmp_path / "out", tmp_path / "result.json"])
    assert not inventory.series + inventory.left_out + inventory.ignored
    with pytest.raises(QuietCTError, match="no such"):
        find_series(tmp_path / "missing")
