import base64
import io

import numpy as np
import pytest
from PIL import Image

LEVELS_HU = (-100, 0, 100)  # Each case is known by its level, and its denoised version by its lower noise.


@pytest.fixture(scope="module")
def study(series_of, quietct, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    noise = np.random.default_rng(0).normal(0, 20, (5, 32, 32))
    originals = [series_of(folder / f"a{level}", level + noise) for level in LEVELS_HU]
    denoised = [series_of(folder / f"b{level}", level + noise / 4) for level in LEVELS_HU]
    assert quietct("reader-study", "--original", *originals, "--denoised", *denoised, "--slices", 3, "-o", folder) == 0
    return folder / "scoring.html"


@pytest.fixture
def page(chromium):
    context = chromium.new_context(offline=True)
    page, errors = context.new_page(), []
    page.on("pageerror", errors.append)
    yield page
    context.close()
    assert errors == []


def start(page, study, reader):
    page.goto(study.as_uri())
    page.fill("#reader", reader)
    page.press("#reader", "Enter")


def shown(page):
    """(case, whether denoised) for each image on screen, read from its pixels."""
    sources = page.eval_on_selector_all("#images img", "images => images.map(image => image.src)")
    images = [np.asarray(Image.open(io.BytesIO(base64.b64decode(source.split(",")[1])))) for source in sources]
    return [(round((grey.mean() * 400 / 255 - 60) / 100), bool(grey.std() < 7)) for grey in images]


def answer(page, score):
    page.eval_on_selector_all(f"input[type=radio][value='{score}']", "choices => choices.forEach(one => one.click())")
    page.dispatch_event("#next", "click")


def test_blinded_scores_reach_the_statistics_under_the_right_version(page, study, quietct, rows_of, tmp_path):
    for reader, original_score in (("R1", 1), ("Ünal", 2)):
        start(page, study, reader)
        seen = []
        for _ in range(6):
            text = page.inner_text("main").casefold()
            assert not any(word in text for word in ("original", "denoised", "processed"))
            assert page.locator("fieldset").count() == 8
            seen += shown(page)
            case, denoised = seen[-1]
            answer(page, 3 + case if denoised else original_score)
        assert sorted(seen) == [(case, denoised) for case in range(3) for denoised in (False, True)]
        assert page.is_disabled("#back")
        for _ in range(3):
            (case, left), right = shown(page)
            assert (left, right, page.locator("fieldset").count()) == (False, (case, True), 1)
            answer(page, 3 + original_score)
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(tmp_path / download.value.suggested_filename)

    own = [(row["case"], row["version"], row["Q8"], row["Q9"]) for row in rows_of(tmp_path / "scores-R1.csv")]
    assert own[2:4] == [(2, "original", 1, None), (2, "denoised", 4, 4)]
    assert quietct("readers", *tmp_path.glob("scores-*.csv"), "-o", tmp_path / "out") == 0
    assert [row["mean"] for row in rows_of(tmp_path / "out/readers.csv")] == [4] * 8 + [4.5]
    assert [row["mean"] for row in rows_of(tmp_path / "out/versus_original.csv")] == [2.5] * 8
    assert rows_of(tmp_path / "out/agreement.csv")[0]["krippendorff_alpha"] == 1


def test_orders_vary_and_never_show_a_case_twice_running(page, study):
    start(page, study, "R1")
    orders = page.evaluate("Array.from({length: 200}, () => drawTasks().slice(0, 6).map(t => [t.index, t.stacks[0]]))")
    cases, versions = np.moveaxis(orders, 2, 0)
    assert len({str(order) for order in orders}) > 50
    assert np.diff(cases).all()
    assert 0.3 < versions[:, 0].mean() < 0.7


def test_a_reader_cannot_skip_questions_and_can_scroll_go_back_and_resume(page, study):
    start(page, study, "R1")
    first, middle = shown(page), page.get_attribute("#images img", "src")
    page.click("#next")
    assert page.inner_text("#progress") == "Part 1: series 1 of 6"
    page.hover("#images img")
    page.mouse.wheel(0, 100)
    page.locator("#images img").and_(page.locator(f"img:not([src='{middle}'])")).wait_for()
    answer(page, 2)
    start(page, study, "r1")
    assert page.inner_text("#progress") == "Part 1: series 2 of 6"
    page.click("#back")
    assert shown(page) == first
    assert page.locator("input[value='2']:checked").count() == 8


def test_a_study_of_one_series_against_itself_is_refused(phantom_series, quietct, tmp_path, capsys):
    scan = phantom_series(tmp_path / "a", slices=1)
    assert quietct("reader-study", "--original", scan, "--denoised", scan, "-o", tmp_path / "out") == 1
    assert "identical" in capsys.readouterr().err
