import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from quietct.audit.result import Audit, Finding, Spot
from quietct.cli import main
from quietct.demo import demo_volume
from quietct.pairing import SliceView
from quietct.report import write_report, write_series_page
from quietct.report.series import read_detail
from quietct.report.tables import write_csv
from quietct.volume import Geometry, Volume

MARKUP = "</script><img src=x onerror=alert(1)> {{ 7*7 }}"


def finding(index, row=40, column=30, **others):
    spots = (Spot(index, row, column, 8.0),)
    return Finding(index, row, column, (1.0, 2.0, 3.0), 8.0, -30.0, "removed", 12.0, spots, **others)


def audit_of(volume, findings=()):
    return Audit(
        "review" if findings else "pass",
        reasons=("Denoising changed structure.",) if findings else (),
        rsi=0.02,
        rsi_limit=0.1,
        slice_rsi=tuple(0.01 + 0.001 * (index % 5) for index in range(len(volume))),
        noise_before_hu=25.0,
        noise_after_hu=10.0,
        findings=tuple(findings),
        detection_limit_hu={5.0: 31.0, 8.0: 17.0},
        region=SliceView(volume.hu.shape, lambda index: volume.hu[index] > -900),
        structure_hu=SliceView(volume.hu.shape, lambda index: np.abs(volume.hu[index]) % 7),
    )


def stored(out, folder, audit, original, denoised, **facts):
    record = {"status": "done", "verdict": audit.verdict, "rsi": audit.rsi, "folder": folder, "notes": []}
    record |= {"findings": [{}] * len(audit.findings), "noise_reduction": audit.noise_reduction} | facts
    (out / folder).mkdir()
    write_series_page(out / folder / "report.html", record, audit, original, denoised)
    return record


@pytest.fixture
def page(chromium):
    """Offline, and with no script error or request for anything else."""
    context = chromium.new_context(offline=True)
    page, problems = context.new_page(), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url.endswith("report.html") or problems.append(request.url))
    yield page
    context.close()
    assert not problems


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """Slice n is flat at 20 n HU, and 20 HU lower once denoised. One pixel of slice 5 is marked."""
    out = tmp_path_factory.mktemp("steps")
    hu = np.repeat(20 * np.arange(8, dtype=np.float32), 96 * 96).reshape(8, 96, 96)
    hu[5, 40, 30] = 1234
    original = Volume(hu, Geometry((1.0, 1.0), np.outer(np.arange(8), [0, 0, 2.5])))
    audit = audit_of(original, [finding(5), finding(2, 0, 95, restored=True), *[finding(1)] * 198])
    record = stored(out, "a b#c", audit, original, replace(original, hu=hu - 20))
    write_report(out / "report.html", {"series": [record]})
    return out / "report.html"


def grey(page, selector, number):
    script = "c => c.getContext('2d').getImageData(c.width * 0.8, c.height * 0.8, 1, 1).data[0]"
    return page.locator(selector).nth(number).evaluate(script)


def shown(hu, width=400, level=40):
    return pytest.approx(255 * ((hu - level) / width + 0.5), abs=3)


def opened(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector("[data-drawn]")
    return page


def wait_for_slice(page, number):
    page.wait_for_selector(f".where:has-text('Slice {number} of')")


def test_the_verdict_and_the_worst_place_are_on_the_first_screen(page, steps):
    opened(page, steps)
    assert page.inner_text("main").startswith("REVIEW")
    worst = page.locator(".place").first
    assert "1. Removed: 8 mm, -30 HU" in worst.inner_text()
    box = worst.bounding_box()
    assert box["y"] + box["height"] < page.viewport_size["height"]
    assert "restored" in page.locator(".place").nth(1).inner_text()
    assert "17 HU at 8 mm" in page.inner_text(".limits")
    assert page.inner_text(".where").startswith("Slice 6 of 8, at 12.5 mm")


def test_the_images_scroll_in_step_by_wheel_key_chart_and_finding(page, steps):
    opened(page, steps).hover(".film")
    page.mouse.wheel(0, 100)
    wait_for_slice(page, 7)
    assert [grey(page, ".film canvas", panel) for panel in range(2)] == [shown(120), shown(100)]
    assert grey(page, ".film canvas", 2) == pytest.approx(128 + 127 * 20 / 90, abs=3)
    page.locator(".place .go").nth(1).click()
    wait_for_slice(page, 3)
    page.keyboard.press("ArrowLeft")
    wait_for_slice(page, 2)
    assert [grey(page, ".film canvas", panel) for panel in range(2)] == [shown(20), shown(0)]
    page.locator(".chart .point").last.click(force=True)
    wait_for_slice(page, 8)


def test_a_window_preset_applies_to_slices_and_findings(page, steps):
    opened(page, steps).click("text=Liver")
    page.wait_for_selector("[data-drawn='150/80']")
    assert grey(page, ".film canvas", 0) == shown(100, 150, 80)
    assert grey(page, ".place canvas", 1) == shown(80, 150, 80)


def test_enlarged_findings_hold_the_exact_ct_numbers(page, steps):
    canvas = opened(page, steps).locator(".place canvas").first
    middle = canvas.bounding_box()["width"] * 24.5 / 48
    canvas.hover(position={"x": middle, "y": middle})
    assert page.inner_text(".probe") == "Row 40, column 30: original 1234 HU, denoised 1214 HU"


def test_hundreds_of_findings_are_folded_away_but_all_there(page, steps):
    opened(page, steps)
    assert page.locator(".place:visible").count() == 6
    assert page.locator(".list tr").count() == 1 + 200
    page.click(".more summary")
    page.locator(".place").last.scroll_into_view_if_needed()
    page.wait_for_selector(".place[data-finding='199'] canvas[width]")


def test_every_outcome_is_listed_worst_first_and_text_stays_text(page, tmp_path):
    volume = demo_volume(2, 64, 1.0)
    unauditable = Audit("not_auditable", (MARKUP,))
    series = [
        {"status": "skipped", "reason": "a localizer", "verdict": None},
        stored(tmp_path, "good", replace(audit_of(volume), notes=("Metal.",)), volume, volume, kernel=MARKUP),
        stored(tmp_path, "apart", unauditable, None, None),
        stored(tmp_path, "same", unauditable, volume, volume, series_description=MARKUP),
        stored(tmp_path, "lost", audit_of(volume, [finding(0)]), volume, volume),
        {"status": "failed", "reason": "7.dcm is cut short", "verdict": None},
    ]
    (tmp_path / "lost/report.html").write_text("damaged")
    write_report(tmp_path / "report.html", {"series": series, "ignored_files": [{"path": MARKUP, "reason": "?"}]})

    opened(page, tmp_path / "report.html")

    assert page.inner_text("h1") == "FAILED 1 series failed, 2 not auditable, 1 to review, 1 passed, 1 skipped"
    badges = page.locator("#summary td .badge").all_text_contents()
    assert badges == ["Failed", "Not auditable", "Not auditable", "Review", "Pass", "Skipped"]
    for words in ("7.dcm is cut short", "a localizer", "Metal.", "No images", MARKUP, "What a pass does not cover"):
        assert words in page.inner_text("main")
    assert page.locator("img").count() == 0


def test_a_job_with_nothing_audited_does_not_read_as_a_pass(tmp_path):
    write_report(tmp_path / "report.html", {"series": []})
    assert "No series was audited" in (tmp_path / "report.html").read_text()


def test_a_thousand_slices_and_a_dozen_such_series_stay_under_25_mb(page, tmp_path):
    noisy = demo_volume(2, 512, 0.7, noise_hu=80.0).hu
    geometry = Geometry((0.7, 0.7), np.outer(np.arange(1000), [0, 0, 1.0]))
    original = Volume(SliceView((1000, 512, 512), lambda index: noisy[index % 2]), geometry)
    other = replace(original, hu=SliceView(original.hu.shape, lambda index: noisy[1 - index % 2]))
    audit = replace(audit_of(original, [finding(5 * n, 250, 200) for n in range(200)]), structure_hu=None)
    record = stored(tmp_path, "long #1", audit, original, other)
    report = tmp_path / "report.html"

    write_report(report, {"series": [record]})
    assert report.stat().st_size < 25e6
    assert len(read_detail(report)["film"]["frames"]) == 1000
    assert "reduced to one pixel in" in report.read_text()

    write_report(report, {"series": [record] * 12})
    assert report.stat().st_size < 25e6
    opened(page, report)
    assert page.inner_text(".where").startswith("Slice 1 of 1000")
    page.locator(".abridged a").first.click()
    page.wait_for_selector("input[type=range][max='999']", state="attached")


def test_a_real_jobs_report_works_with_nothing_beside_it(page, tmp_path, phantom_series):
    assert main(["run", "-i", str(phantom_series(tmp_path / "in")), "-o", str(tmp_path / "out")]) == 0
    (record,) = json.loads((tmp_path / "out/result.json").read_text())["series"]
    opened(page, shutil.copy(tmp_path / "out/report.html", tmp_path / "report.html"))
    assert page.inner_text("h1").startswith(record["verdict"].upper())
    assert f"{record['rsi']:.3f}" in page.inner_text(".figures")
    assert " of 4," in page.inner_text(".where")


def test_csv_text_is_defused_and_numbers_are_not(tmp_path):
    values = ["=1+1", " @sum", "-x", 'a,"b"\nc', -1.5, np.float32("nan"), None]
    write_csv(tmp_path / "t.csv", ["value"], ({"value": value} for value in values))
    with (tmp_path / "t.csv").open(newline="") as file:
        cells = [row["value"] for row in csv.DictReader(file)]
    assert cells == ["'=1+1", "' @sum", "'-x", 'a,"b"\nc', "-1.5", "", ""]


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    write_csv(tmp_path / "t.csv", ["old"], [])
    with pytest.raises(ZeroDivisionError):
        write_csv(tmp_path / "t.csv", ["new"], ({"new": 1 / n} for n in (1, 0)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old\n"]


@pytest.mark.parametrize(("hu", "width", "level", "name"), [(-800, 1500, -600, "lung"), (700, 1800, 400, "bone")])
def test_a_finding_has_a_window_that_shows_it_until_one_is_chosen(page, tmp_path, hu, width, level, name):
    original = Volume(np.full((1, 96, 96), hu, np.float32), Geometry((1.0, 1.0), np.array([[0, 0, -12.5]])))
    stored(tmp_path, "a", audit_of(original, [finding(0)]), original, original)
    text = opened(page, tmp_path / "a/report.html").inner_text(".place")
    assert "Slice 1, at -12.5 mm" in text and f"{name} window" in text
    assert grey(page, ".place canvas", 1) == shown(hu, width, level)
    page.click("text=Liver")
    page.wait_for_selector("[data-drawn='150/80']")
    assert grey(page, ".place canvas", 1) in (0, 255)
