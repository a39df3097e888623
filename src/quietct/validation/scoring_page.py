"""Makes the page on which readers score cases, blinded and offline."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from quietct.errors import QuietCTError
from quietct.metrics.window import Window
from quietct.report.pages import write_page
from quietct.report.tables import write_csv
from quietct.validation.inputs import Case, spread
from quietct.validation.output import TEMPLATES
from quietct.validation.plots import slice_uri
from quietct.validation.questions import QUESTIONS, SIDE_BY_SIDE

LARGEST_BYTES = 300_000_000


def write_scoring_page(folder: Path, cases: Iterable[Case], slices: int, window: Window) -> tuple[Path, list[str]]:
    """Writes the page, and beside it the key that says which series each case is. Returns the page and warnings."""
    shown: list[dict[str, Any]] = []
    key, warnings, size, digest = [], [], 0, hashlib.sha256()
    for number, case in enumerate(cases, 1):
        indices = spread(len(case), slices)
        stacks = [[slice_uri(volume.measured_hu(index), window) for index in indices] for volume in case.volumes]
        if stacks[0] == stacks[1]:
            raise QuietCTError(f"{case.name}: the original and the denoised images are identical")
        encoded = json.dumps(stacks).encode()
        digest.update(encoded)
        if (size := size + len(encoded)) > LARGEST_BYTES:
            raise QuietCTError(f"the page would pass the limit of {LARGEST_BYTES // 10**6} MB; lower --slices")
        (rows, columns), (row_mm, column_mm) = case.volumes[0].hu.shape[1:], case.geometry.spacing_mm
        shown.append({"stacks": stacks, "aspect": columns * column_mm / (rows * row_mm)})
        numbers = " ".join(str(case.indices[index] + 1) for index in indices)
        key.append({"case": number, "series": case.name, "series_uid": case.series_uid, "slices": numbers})
        warnings += case.warnings
    questions = {name: question._asdict() for name, question in QUESTIONS.items()}
    study = {"id": "s" + digest.hexdigest()[:8], "cases": shown, "questions": questions, "last": SIDE_BY_SIDE}
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "cases.csv", ("study", *key[0]), ({"study": study["id"], **row} for row in key))
    write_page(folder / "scoring.html", TEMPLATES / "scoring.html", study=study, window=window)
    return folder / "scoring.html", warnings
