"""What came back to Orthanc, in OHIF in Chromium. `make viewer-test` runs it and keeps screenshots in build/viewer."""

import io
import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from quietct import cli
from quietct.dicom.synthetic import write_synthetic_series

ORIGIN, STUDY = "http://127.0.0.1:8042", "2.25.1234"
IDENTITY = {"StudyInstanceUID": STUDY, "FrameOfReferenceUID": "2.25.5678"}
PATIENCE_MS = 180_000
SLICES, SIZE = 9, 256
DICOMWEB = {"Plugins": ["/usr/share/orthanc/plugins/libOrthancDicomWeb.so"], "DicomWeb": {"Enable": True}}


@pytest.fixture
def page(private_network, repository):
    dist = Path(os.environ["QUIETCT_OHIF"])

    def serve(route):
        name = urlsplit(route.request.url).path.lstrip("/")
        if not route.request.url.startswith(f"{ORIGIN}/"):
            route.abort()
        elif name == "app-config.js":
            route.fulfill(path=repository / "examples/orthanc/ohif-config.js")
        elif name == "init-service-worker.js":
            # OHIF's own fetches a library from the internet.
            route.fulfill(body="", content_type="text/javascript")
        else:
            route.fulfill(path=dist / name if (dist / name).is_file() else dist / "index.html")

    flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1400, "height": 900}, service_workers="block")
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        page.route(lambda url: not url.startswith(f"{ORIGIN}/dicom-web/"), serve)
        page.add_init_script("localStorage.setItem('shownTours', '[\"basicViewerTour\"]')")
        yield page
        browser.close()


def test_the_denoised_series_scrolls_the_seg_lies_on_the_finding_and_the_sr_opens(
    page, pacs, tmp_path, repository, erased_lesion, wait_until
):
    original, other, (index, row, column) = erased_lesion(SLICES, SIZE)
    write_synthetic_series(original, tmp_path / "scan", SeriesNumber=2, **IDENTITY)
    write_synthetic_series(other, tmp_path / "other", **IDENTITY)
    pacs.start_server(**DICOMWEB)
    pacs.start_router()
    pacs.send(tmp_path / "scan")
    pacs.wait_for("already denoised")
    # ErisNet keeps the lesion, so the finding comes from auditing a denoiser that does not.
    audit = ["audit", "--original", tmp_path / "scan", "--denoised", tmp_path / "other", "-o", tmp_path / "audit"]
    assert cli.main([*map(str, audit), "--series-numbers", "seg=7000,sr=7001", "--outputs", "seg,sr"]) == 0
    pacs.send(tmp_path / "audit")

    errors, viewport = [], page.locator("[data-cy=viewport-grid]")
    page.on("pageerror", lambda error: errors.append(str(error)))
    canvas = viewport.locator("canvas.cornerstone-canvas")

    def open_series(number):
        page.goto(f"{ORIGIN}/viewer?StudyInstanceUIDs={STUDY}")
        expect(viewport).to_contain_text(f"(1/{SLICES})")
        page.get_by_text(f"S:{number}", exact=True).dblclick()

    def scroll_to_the_lesion():
        expect(viewport).to_contain_text(f"(1/{SLICES})")
        canvas.hover()
        for step in range(index):
            page.mouse.wheel(0, 100)
            expect(viewport).to_contain_text(f"({step + 2}/{SLICES})")

    def shown():
        return np.asarray(Image.open(io.BytesIO(canvas.screenshot())).convert("RGB"), int)

    def in_image(x, y):
        """Row and column at a point of the canvas. The image is centred, and fills its height."""
        box = canvas.bounding_box()
        scale = SIZE / box["height"]
        return (y - box["height"] / 2) * scale + (SIZE - 1) / 2, (x - box["width"] / 2) * scale + (SIZE - 1) / 2

    def red_pixels():
        image = shown()
        return np.argwhere(image[..., 0] - image[..., 2] > 60).tolist()

    def keep(name):
        page.screenshot(path=repository / "build" / "viewer" / f"{name}.png")

    open_series(1002)
    expect(viewport).to_contain_text("DENOISED")
    wait_until(lambda: shown().mean() > 20, "the first slice was drawn")
    first = shown()
    scroll_to_the_lesion()
    wait_until(lambda: (np.abs(shown() - first) > 30).mean() > 0.01, "another slice was drawn")
    keep("denoised")

    open_series(7000)
    page.locator("[data-cy=yes-hydrate-btn]").click()
    expect(viewport).not_to_contain_text("AUDIT SEG")
    scroll_to_the_lesion()
    y, x = np.mean(wait_until(red_pixels, "the finding was drawn"), axis=0)
    keep("seg")
    assert in_image(x, y) == pytest.approx((row, column), abs=3)

    def open_report(number, text):
        open_series(number)
        page.locator("[data-cy=no-hydrate-btn]").click()
        expect(viewport).to_contain_text(f"({index + 1}/{SLICES})")
        # If the report loads before its image, OHIF draws it only at the next scroll.
        canvas.hover()
        for step, shown_slice in ((100, index + 2), (-100, index + 1)):
            page.mouse.wheel(0, step)
            expect(viewport).to_contain_text(f"({shown_slice}/{SLICES})")
        expect(viewport).to_contain_text(text)

    open_report(7001, "Diameter")
    keep("sr-review")

    open_report(3002, "Residual structure index")
    keep("sr-pass")
    assert not errors
