"""The right result of a job, and its check. Outputs are read with pydicom alone."""

import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pydicom

from .making import BIRTH_DATE, NAME, PATIENT_ID


@dataclass
class Truth:
    """One slice of the input."""

    position_mm: np.ndarray
    hu: np.ndarray
    fill: np.ndarray | None = None


@dataclass
class Expected:
    done: list[list[Truth]] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Part of each reason; so too for the next two."""
    failed: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Words that result.json, the SR and the report must all hold."""
    each_image: dict[str, str] = field(default_factory=dict)
    """Text that an attribute of each denoised image must hold."""
    tolerance_hu: float = 1e-3
    """Of the truth itself: larger where the input was compressed with loss."""


def truths(images, fill=None):
    return [Truth(np.array(image.ImagePositionPatient, float), image.hu, fill) for image in images]


def hu_of(image):
    return image.pixel_array * float(image.RescaleSlope) + float(image.RescaleIntercept)


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable
    """Takes the input folder and the folder of real CT, fills the first, and returns what is expected."""

    def build(self, tmp_path, shared_ct=None):
        folder = tmp_path / "input"
        folder.mkdir(parents=True)
        (tmp_path / "expected.pickle").write_bytes(pickle.dumps(self.make(folder, shared_ct)))
        return folder

    def expected(self, folder):
        return pickle.loads((folder.parent / "expected.pickle").read_bytes())

    def check(self, folder, out, exit_status, gateway=False):
        """With `gateway`, input that is all skipped is no error."""
        expected, text = self.expected(folder), (out / "result.json").read_text()
        result = json.loads(text)
        by_status = {
            name: [s for s in result["series"] if s["status"] == name] for name in ("done", "skipped", "failed")
        }
        assert_reasons(by_status["failed"], expected.failed)
        assert_reasons(by_status["skipped"], expected.skipped)
        assert_reasons(result["ignored_files"], expected.ignored)
        assert exit_status == (1 if expected.failed or not (expected.done or gateway) else 0), result
        listed = {name for series in result["series"] for name in series["files"]}
        assert len(listed) + len(result["ignored_files"]) == sum(not path.is_dir() for path in folder.rglob("*"))
        names = text + " ".join(str(path.relative_to(out)) for path in out.rglob("*"))
        assert not [secret for secret in (*NAME.split("^"), PATIENT_ID, BIRTH_DATE) if secret in names]

        assert len(by_status["done"]) == len(expected.done)
        written = [[pydicom.dcmread(path) for path in (out / s["folder"] / "ct").iterdir()] for s in by_status["done"]]
        assert len(list(out.rglob("*.dcm"))) == sum(len(images) + 3 for images in written)
        uids = [pydicom.dcmread(path, stop_before_pixels=True).SOPInstanceUID for path in out.rglob("*.dcm")]
        assert len(set(uids)) == len(uids)
        for stack in expected.done:
            assert any(is_denoised_from(images, stack) for images in written)
        for images, series in zip(written, by_status["done"], strict=True):
            assert len({image.SeriesInstanceUID for image in images}) == 1
            assert all(part in str(image[key].value) for image in images for key, part in expected.each_image.items())
            pages = [" ".join(series["notes"]), (out / "report.html").read_text()]
            pages.append((out / series["folder"] / "sr.dcm").read_text("latin-1"))
            assert all(word in page.lower() for word in expected.notes for page in pages)


def assert_reasons(entries, parts):
    reasons = [entry["reason"] for entry in entries]
    assert len(reasons) == len(parts), reasons
    for part in parts:
        assert sum(part in reason for reason in reasons) >= parts.count(part), (part, reasons)


def is_denoised_from(images, stack):
    """Each slice at its own position, its fill untouched, and changed by nothing but noise."""
    for truth in stack:
        here = [image for image in images if np.allclose(image.ImagePositionPatient, truth.position_mm, 0, 1e-4)]
        if len(images) != len(stack) or len(here) != 1 or here[0].pixel_array.shape != truth.hu.shape:
            return False
        change = hu_of(here[0]) - truth.hu
        if truth.fill is not None and np.abs(change[truth.fill]).max() > 1e-3:
            return False
        metal = truth.hu > 3000
        if abs(change[truth.hu > -500].mean()) > 4 or change.std() > 35 or np.any(np.abs(change[metal]) > 400):
            return False
    return True
