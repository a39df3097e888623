"""Reads a table as people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from quietct.errors import QuietCTError

LARGEST_BYTES = 5_000_000
_MOST_COLUMNS = 1000
_HEADER_WITHIN_ROWS = 50
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?\d{1,3}([., ])\d{3}(?!\1)[.,]\d+")
SUMMARY = r"(mean|average|avg|median|(grand |sub)?totals?)( scores?)?|std|stdev|standard deviation|iqr|sum|count"
_SUMMARY_OR_NAME = ("sd", "se", "min", "max")


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(LARGEST_BYTES + 1)
    if len(content) > LARGEST_BYTES:
        raise QuietCTError(f"{path}: larger than the limit of {LARGEST_BYTES // 10**6} MB")
    text = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if text is None or "\0" in str(text):
        raise QuietCTError(f"{path}: not text; save it as CSV (UTF-8)")
    return str(text)


def words(text: str) -> str:
    """What is left of a heading without case and punctuation: `X (mm)` and `x_mm` are both `x mm`."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


@dataclass(frozen=True)
class Row:
    path: Path
    header: list[str]
    number: int
    """As a spreadsheet counts, from the top of the file."""
    cells: list[str]
    grouping_marks: str
    """Which of the point and the comma may group thousands in this file."""

    def __getitem__(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def error(self, column: int, cause: str) -> QuietCTError:
        return QuietCTError(f"{self.path}: row {self.number}, column {self.header[column] or column + 1}: {cause}")

    def decimal(self, column: int) -> float:
        """With a decimal point or comma."""
        text = self[column].replace("\N{MINUS SIGN}", "-").lstrip("'").removesuffix("mm").strip()
        if _MAYBE_THOUSANDS.fullmatch(text) and text[-4] in self.grouping_marks:
            raise self.error(column, f"{text!r} may be a decimal or thousands; write it as the other numbers are")
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        if len(text) > 40 or not _NUMBER.fullmatch(text):
            raise self.error(column, f"{self[column][:40]!r} is not a plain number")
        return float(text.replace(",", "."))


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: list[Row]

    def summary_rows(self, label: int | None) -> set[int]:
        """Rows such as `Mean` and `Total`. `SD` and `Max` could be people, so they count only below one of those."""
        found: set[int] = set()
        for row in self.rows:
            if any(
                re.fullmatch(SUMMARY, text) or (found and text in _SUMMARY_OR_NAME)
                for text in map(words, (row[0], row[label]))
            ):
                found.add(row.number)
        return found

    def column(self, pattern: str) -> int | None:
        """The one column whose heading's words match."""
        found = [index for index, heading in enumerate(self.header) if re.fullmatch(pattern, words(heading))]
        if len(found) > 1:
            first, second = (self.header[index] for index in found[:2])
            raise QuietCTError(f"{self.path}: columns {first!r} and {second!r} mean the same; remove or rename one")
        return found[0] if found else None


def read_table(path: Path, fit: Callable[[list[str]], float], expected: str) -> Table:
    """The header and the separator are those whose headings `fit` best; 0 means that a row is no header."""
    text = unicodedata.normalize("NFKC", read_text(path)).replace("\ufeff", "")
    best_fit, separator, header_number, header = 0.0, "", 0, [""]
    for candidate in ",;\t|":
        for number, cells in _records(path, text[:100_000], candidate, strict=False):
            if number > _HEADER_WITHIN_ROWS:
                break
            if (own_fit := fit([words(cell) for cell in cells])) > best_fit:
                best_fit, separator, header_number, header = own_fit, candidate, number, cells
    if not best_fit:
        raise QuietCTError(f"{path}: no header row with {expected}")
    if len(header) > _MOST_COLUMNS:
        raise QuietCTError(f"{path}: more than the limit of {_MOST_COLUMNS} columns")
    records = _records(path, text, separator, strict=True)
    body = {number: cells for number, cells in records if number > header_number and cells != header}
    marks = _grouping_marks([cell for cells in body.values() for cell in cells], separator)
    return Table(path, header, [Row(path, header, number, cells, marks) for number, cells in body.items()])


def _grouping_marks(cells: list[str], separator: str) -> str:
    plain = "".join(
        cell for cell in cells if len(cell) < 40 and _NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell)
    )
    return "." if "," in plain else "," if "." in plain or separator == "," else ""


def refuse_overflow(table: Table) -> None:
    """A cell past the last heading means that a row's cells have slipped."""
    for row in table.rows:
        if len(row.cells) > len(table.header):
            raise QuietCTError(f"{table.path}: row {row.number} has more cells than the header; is a comma unquoted?")


def _records(path: Path, text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    number = 0
    try:
        for number, record in enumerate(
            csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict), 1
        ):
            cells = [" ".join(cell.split()) for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, cells
    except csv.Error as error:
        raise QuietCTError(f"{path}: row {number + 1} has a misplaced quotation mark ({error})") from None
