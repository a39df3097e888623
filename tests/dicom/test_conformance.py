"""Our objects, as dicom3tools, DCMTK and dcmqi see them."""

import json
import os
import re
import shutil
import subprocess
import sysconfig

import nrrd
import numpy as np
import pytest

from quietct.audit.result import spot_mask
from quietct.dicom import OutputOptions, Provenance, find_series, load_volume, write_results

from .awkward_cases import MADE_CASES
from .making import audit_of

EVERYTHING = OutputOptions.parse("ct,seg,sr,map,slicer-seg,slicer-map")
MADE = (
    *("type-2-attributes-missing", "invalid-values", "all-uids-blank", "enhanced-ct-in-hu", "gantry-tilt"),
    *("non-square-pixels-and-matrix", "gaps-and-mixed-thickness", "character-set-ISO2022IR87", "one-slice"),
)


def run(tool, *arguments):
    program = shutil.which(tool, path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))
    assert program, f"{tool} is not installed: `make test` installs it"
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, errors="replace")


def errors(tool, *paths):
    return {line for line in run(tool, *paths).stderr.splitlines() if re.search("^(Error|Abort)|- Error", line)}


def write(series, folder):
    volume = load_volume(series)
    audit = audit_of(volume)
    made_by = Provenance("ErisNet 1.0", "ab" * 32, "AntiHalluciNet 1.0", "cd" * 32, {"strength": 0.75})
    return audit, write_results(folder, series, audit, made_by, EVERYTHING, volume)


def assert_valid(series, written, allowed):
    for output, each in written.items():
        assert errors("dciodvfy", each.paths[0]) <= allowed, (series.paths[0], output)
    assert not errors("dcentvfy", *(path for each in written.values() for path in each.paths))
    dump = run("dsrdump", written["sr"].paths[0])
    assert dump.returncode == 0
    assert not re.search("^[EF]:", dump.stderr, re.MULTILINE)
    assert "Structure removed by denoising" in dump.stdout


def read_with_dcmqi(tool, path):
    folder = path.with_suffix("")
    folder.mkdir()
    finished = run(tool, "--inputDICOM", path, "--outputDirectory", folder)
    assert finished.returncode == 0, finished.stderr
    return [nrrd.read(str(file)) for file in sorted(folder.glob("*.nrrd"))]


def assert_on_the_right_voxels(image, series, slices):
    """Each slice lies where its own position says, by the image's geometry alone, and all else is empty."""
    (voxels, header), geometry = image, series.geometry
    rows, columns = series.shape[1:]
    expected = np.zeros(voxels.shape)
    for index, pixels in enumerate(slices):
        corners = np.array([geometry.position_mm(index, *corner) for corner in ((0, 0), (rows - 1, columns - 1))])
        first, last = np.floor((corners - header["space origin"]) @ np.linalg.inv(header["space directions"]) + 0.5)
        left, top, level = first.astype(int)
        assert (last - first).tolist() == [columns - 1, rows - 1, 0]
        expected[left : left + columns, top : top + rows, level] = pixels.T
    assert np.abs(voxels - expected).max() <= 0.051


def assert_dcmqi_agrees(series, audit, written):
    (spot,) = audit.findings[0].spots
    found = np.zeros(series.shape, bool)
    found[spot.index] = spot_mask(spot, series.shape[1:], series.geometry.spacing_mm)
    shifts_mm = np.diff(series.geometry.positions_mm, axis=0) @ np.reshape(series.geometry.orientation, (2, 3)).T
    for output in ("slicer-seg", "seg") if np.abs(shifts_mm).sum() < 0.1 else ("slicer-seg",):
        region, findings = read_with_dcmqi("segimage2itkimage", written[output].paths[0])
        assert_on_the_right_voxels(region, series, audit.region)
        assert_on_the_right_voxels(findings, series, 2 * found)
    (heat_map,) = read_with_dcmqi("paramap2itkimage", written["slicer-map"].paths[0])
    assert_on_the_right_voxels(heat_map, series, audit.structure_hu)


@pytest.mark.parametrize("case", [case for case in MADE_CASES if case.name in MADE], ids=lambda case: case.name)
def test_what_we_write_is_valid_even_where_the_source_is_not(case, tmp_path):
    series = find_series(case.build(tmp_path)).series[0]
    audit, written = write(series, tmp_path / "out")
    # Whether an unknown body part has a side is not ours to say.
    assert_valid(
        series, written, allowed={line for line in errors("dciodvfy", series.paths[0]) if "Laterality" in line}
    )
    assert_dcmqi_agrees(series, audit, written)


def test_the_checks_can_fail(tmp_path):
    (case,) = [case for case in MADE_CASES if case.name == "invalid-values"]
    (series,) = find_series(case.build(tmp_path)).series
    assert errors("dciodvfy", series.paths[0])
    assert errors("dcentvfy", series.paths[0], write(series, tmp_path / "out")[1]["sr"].paths[0])


def test_dcmqi_reads_the_findings_in_the_sr(tmp_path, phantom_series):
    (series,) = find_series(phantom_series(tmp_path / "in")).series
    path = write(series, tmp_path / "out")[1]["sr"].paths[0]
    assert run("tid1500reader", "--inputDICOM", path, "--outputMetadata", tmp_path / "sr.json").returncode == 0
    groups = json.loads((tmp_path / "sr.json").read_text())["Measurements"]
    assert [float(each["value"]) for each in groups[1]["measurementItems"]] == [6, -27]


def real_series(shared_ct):
    """One of each kind of header, or with QUIETCT_TEST_ALL_SERIES=1 all of them, whole."""
    folders = [
        *sorted((shared_ct / "awkward").iterdir()),
        *(shared_ct / name for name in ("phantoms", "pairs", "routine")),
    ]
    found = [series for folder in folders for series in find_series(folder).series]
    if os.environ.get("QUIETCT_TEST_ALL_SERIES"):
        return found
    kinds = {}
    for series in found:
        folder = series.paths[0].relative_to(shared_ct)
        is_awkward = folder.parts[0] == "awkward" and not re.search("syntax-(?!big|retired)", str(folder))
        kinds.setdefault(folder.parent if is_awkward else series.facts.scanner.split(" ")[0].upper(), series)
    return [series.subset(range(min(len(series), 5))) for series in kinds.values()]


def test_real_series_gain_no_error_stay_consistent_and_are_placed_rightly_by_dcmqi(shared_ct, tmp_path):
    for series in real_series(shared_ct):
        audit, written = write(series, tmp_path / "out")
        assert_valid(series, written, allowed=errors("dciodvfy", series.paths[0]))
        ours = [path for each in written.values() for path in each.paths]
        assert errors("dcentvfy", *series.paths, *ours) <= errors("dcentvfy", *series.paths), series.paths[0]
        assert_dcmqi_agrees(series, audit, written)
        shutil.rmtree(tmp_path / "out")
