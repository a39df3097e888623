"""Writes a command's tables, its page, and the figures that the acceptance report reads."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from quietct import __version__
from quietct.errors import QuietCTError
from quietct.report.atomic import replacing
from quietct.report.pages import write_page
from quietct.report.tables import write_csv

TEMPLATES = Path(__file__).with_name("templates")
Rows = Sequence[Mapping[str, Any]]


@dataclass
class Output:
    command: str
    subject: str
    """What was measured, with no patient data."""
    tables: dict[str, tuple[Sequence[str], Rows]]
    """By file name: the columns and the rows."""
    page: dict[str, Any]
    figures: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def write(self, folder: Path, inputs: Sequence[Path] = ()) -> Path:
        """Returns the page. Refuses to replace one of the inputs."""
        page, record = folder / f"{self.command}.html", folder / f"{self.command}.json"
        for path in (page, record, *(folder / name for name in self.tables)):
            if path.exists() and any(path.samefile(source) for source in inputs):
                raise QuietCTError(f"{path}: this input would be overwritten; choose another output folder")
        folder.mkdir(parents=True, exist_ok=True)
        record.unlink(missing_ok=True)  # It comes last, so it never vouches for an older run's tables.
        for name, (columns, rows) in self.tables.items():
            write_csv(folder / name, columns, rows)
        about = {"subject": self.subject, "warnings": self.warnings, "version": __version__}
        write_page(page, TEMPLATES / page.name, **about, **self.page)
        figures = {name: float(value) for name, value in self.figures.items() if math.isfinite(value)}
        with replacing(record) as partial:
            partial.write_text(json.dumps({"format": 1, **about, "figures": figures}, indent=1) + "\n")
        return page


def fall(before: float, after: float) -> float:
    """As a percentage of `before`."""
    return 100 * (1 - after / before) if before > 1e-3 else math.nan
