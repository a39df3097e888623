import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quietct.errors import QuietCTError
from quietct.metrics.regions import uniform_regions
from quietct.metrics.window import SOFT_TISSUE
from quietct.validation.inputs import Case
from quietct.validation.positions import Position, read_positions
from quietct.validation.region_study import measure_regions

FCSV = "# Markups fiducial file version = 5.4\n# CoordinateSystem = {}\n# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n1,{},{},-1211.5,0,0,0,1,1,1,0,liver,,,2,0\n"  # noqa: E501


def markups(system, position, **others):
    points = [
        {"label": "liver", "position": position},
        {"label": "unplaced", "position": "", "positionStatus": "undefined"},
    ]
    markup = {"type": "Fiducial", "coordinateSystem": system, "controlPoints": points, **others}
    return json.dumps({"markups": [markup]})


@pytest.mark.parametrize(
    "text",
    [
        "name,x,y,z\nliver,-50.5,33,-1211.5\n",
        "\ufeffLiver study\r\n\r\nOrgan;X (mm);Y (mm);Z (mm)\r\n"
        ";mm;mm;mm\r\nliver;−50,5;33 mm;-1.211,5\r\n;;;\r\nMean;1;2;3",
        "label,r,a,s,defined,selected\nliver,50.5,-33,-1211.5,1,1\nunplaced,0,0,0,0,1\n",
        "label\tl\tp\ts\nliver\t-50.5\t33\t-1,211.5\n",
        FCSV.format("LPS", -50.5, 33),
        FCSV.format("0", 50.5, -33),
        markups("LPS", [-50.5, 33, -1211.5]),
        markups("LPS", [-50.5, 33, -1211.5], coordinateUnits=["mm", "UCUM", "millimeter"]),
        "\ufeff" + markups("RAS", [50.5, -33, -1211.5]),
    ],
)
def test_every_form_of_positions_gives_the_same_point(text, tmp_path):
    (tmp_path / "points").write_text(text, encoding="utf-8")
    [position] = read_positions(tmp_path / "points")
    assert (position.name, position.lps_mm.tolist(), position.radius_mm) == ("liver", [-50.5, 33, -1211.5], 8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,x,y,z\nliver,1,,3", "row 2, column y"),
        ("name,x,y,z\nliver,1,5,2,5,3,5", "row 2 has more cells"),
        ("name;x;y;z\nliver;1,5;2;-1.211", "row 2, column z: '-1.211' may be a decimal or thousands"),
        ("name,x,y,z,radius\nliver,1,2,3,0", "row 2, column radius"),
        ("name,row,column\nliver,1,2", "no header row"),
        (FCSV.format("2", 1, 2), "neither LPS nor RAS"),
        (markups("LPS", [1, None, 3]), "not a 3D Slicer markups file"),
    ],
)
def test_unclear_positions_are_refused_with_their_cause(text, cause, tmp_path):
    (tmp_path / "points").write_text(text)
    with pytest.raises(QuietCTError, match=cause):
        read_positions(tmp_path / "points")


@given(st.floats(0.6, 1.5), st.floats(0.6, 1.5), st.floats(0, 6.28), st.floats(15, 30), st.floats(15, 48))
def test_a_position_lands_on_its_pixels_in_any_geometry(volume_of, row_mm, column_mm, angle, row, column):
    orientation = (np.cos(angle), np.sin(angle), 0, -np.sin(angle), np.cos(angle), 0)
    index, rows, columns = np.indices((3, 48, 64))
    ramps = [volume_of(hu, (row_mm, column_mm), orientation=orientation) for hu in (rows + 100 * index, columns)]
    position = Position("here", np.add(ramps[0].geometry.position_mm(1, row, column), (0, 0, 1)))
    [found] = measure_regions(Case("", ramps, range(3), []), [position], SOFT_TISSUE).page["rows"]
    assert (found["mean_before_hu"], found["mean_after_hu"]) == pytest.approx((100 + row, column), abs=0.3)
    assert found["sd_after_hu"] == pytest.approx(8 / 2 / column_mm, rel=0.05)


def test_automatic_regions_avoid_structure_and_favour_neither_image():
    rng, ratios = np.random.default_rng(0), []
    clean = np.full((128, 128), 50.0)
    clean[:, 64:], clean[:30] = 110, -1000
    for _ in range(20):
        images = [clean + rng.normal(0, 25, clean.shape) for _ in range(2)]
        circles = uniform_regions(images, (1, 1))
        assert len(circles) == 5
        assert circles == uniform_regions(images[::-1], (1, 1))
        assert all(circle.mean_and_sd(clean, (1, 1))[1] == 0 and circle.row > 30 for circle in circles)
        ratios += [circle.mean_and_sd(images[0], (1, 1))[1] / 25 for circle in circles]
    assert np.mean(ratios) == pytest.approx(1, abs=0.02)
    assert uniform_regions([np.full((64, 64), -1000.0)], (1, 1)) == []


@pytest.fixture
def scans(series_of, tmp_path):
    noise = np.random.default_rng(0).normal(0, 20, (2, 64, 64))
    return "--original", series_of(tmp_path / "a", 50 + noise), "--denoised", series_of(tmp_path / "b", 52 + noise / 4)


def test_automatic_regions_can_be_measured_again_from_their_own_table(scans, quietct, rows_of, tmp_path, capsys):
    assert quietct("regions", *scans, "-o", tmp_path / "first") == 0
    [summary] = rows_of(tmp_path / "first/regions_by_name.csv")
    assert (summary["shift_hu"], summary["noise_reduction_percent"]) == pytest.approx((2, 75), abs=1)
    again = "regions", *scans, "--positions", tmp_path / "first/regions.csv", "-o"
    assert quietct(*again, tmp_path / "second") == 0
    assert rows_of(tmp_path / "second/regions.csv") == rows_of(tmp_path / "first/regions.csv")
    assert quietct(*again, tmp_path / "first") == 1
    assert "would be overwritten" in capsys.readouterr().err


def test_names_stay_text_in_the_page_and_the_table(scans, quietct, rows_of, tmp_path):
    (tmp_path / "points.csv").write_text("name,x,y,z\n=1+1<b>,-10,-30,3\n")
    assert quietct("regions", *scans, "--positions", tmp_path / "points.csv", "-o", tmp_path) == 0
    page = (tmp_path / "regions.html").read_text()
    assert "<b>" not in page
    assert page.count('<circle cx="30.5" cy="30.5" r="8.0"/>') == 2
    assert rows_of(tmp_path / "regions.csv")[0]["name"] == "'=1+1<b>"


@pytest.mark.parametrize(("point", "cause"), [("-10,-30,9", "6.0 mm from the nearest slice"), ("-35,-30,0", "outside")])
def test_a_position_off_the_scan_is_named(scans, quietct, tmp_path, capsys, point, cause):
    (tmp_path / "points.csv").write_text(f"name,x,y,z\nspleen,{point}\n")
    assert quietct("regions", *scans, "--positions", tmp_path / "points.csv", "-o", tmp_path / "out") == 1
    message = capsys.readouterr().err
    assert "'spleen'" in message
    assert cause in message
