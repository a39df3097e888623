"""The report of a whole job, put together from its series' pages."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from quietct.report.filmstrip import HU_OF_LEVEL
from quietct.report.pages import TEMPLATES, write_page
from quietct.report.series import Detail, Record, read_detail

_PAGE_NAME = "report.html"
_WORST_FIRST = ("failed", "not_auditable", "review", "pass", "skipped")
_BUDGET_BYTES = 23_000_000
_MOST_SECTIONS = 150
_MOST_IGNORED_FILES = 200
_SUMMARY_ROW_BYTES, _SECTION_BYTES, _FINDING_BYTES = 1_000, 12_000, 1_200  # Of markup, at most.


def write_report(path: Path, result: Mapping[str, Any]) -> None:
    """`result` is result.json's content. What does not fit stays on the series' own pages, which the report links."""
    records = sorted(result["series"], key=_urgency)
    pages = {
        number: page
        for number, record in enumerate(records)
        if record.get("folder") and (page := path.parent / record["folder"] / _PAGE_NAME).is_file()
    }
    shown = [number for number, record in enumerate(records) if record["status"] == "done"][:_MOST_SECTIONS]
    spare_bytes = _BUDGET_BYTES - _SUMMARY_ROW_BYTES * len(records) - _SECTION_BYTES * len(shown)
    shares = _shares(
        {number: pages[number].stat().st_size for number in shown if number in pages},
        {number: 1 if _outcome(records[number]) == "pass" else 4 for number in shown},
        max(spare_bytes, 0),
    )

    def sections() -> Iterator[tuple[int, Record, Detail | None]]:
        for number in shown:
            detail = read_detail(pages[number]) if number in pages else None
            if detail and shares[number] < pages[number].stat().st_size:
                detail = _cut_down(detail, shares[number])
            yield number, records[number], detail

    counts = Counter(map(_outcome, records))
    ignored = result.get("ignored_files", [])
    write_page(
        path,
        TEMPLATES / "job.html",
        records=records,
        counts=counts,
        worst=next(iter(counts), "skipped"),
        shown=shown,
        pages=pages,
        sections=sections(),
        ignored=ignored[:_MOST_IGNORED_FILES],
        ignored_count=len(ignored),
        hu_of_level=HU_OF_LEVEL,
    )


def _outcome(record: Record) -> str:
    return str(record["verdict"] if record["status"] == "done" else record["status"])


def _urgency(record: Record) -> tuple[int, int, float]:
    return _WORST_FIRST.index(_outcome(record)), -len(record.get("findings") or ()), -(record.get("rsi") or 0)


def _shares(needs: dict[int, int], weights: dict[int, int], budget: int) -> dict[int, int]:
    """Splits the budget by weight. What a small page does not need goes to the others."""
    shares, weight_left = {}, sum(weights[number] for number in needs)
    for number in sorted(needs, key=lambda number: needs[number] / weights[number]):
        shares[number] = min(needs[number], budget * weights[number] // weight_left)
        budget, weight_left = budget - shares[number], weight_left - weights[number]
    return shares


def _cut_down(detail: Detail, budget_bytes: int) -> Detail:
    """Keeps the worst findings and their crops first, then slices: those with findings, then an even spread."""

    def first_that_fit(sizes: list[int], limit: float) -> int:
        return int(np.searchsorted(np.cumsum(sizes), limit, "right"))

    film = detail["film"]
    budget_bytes -= 40 * len(detail["slice_rsi"])  # The chart, and each slice's figures.
    sizes = [len(json.dumps(finding)) + _FINDING_BYTES for finding in detail["findings"]]
    findings = detail["findings"][: first_that_fit(sizes, budget_bytes / 4)]
    budget_bytes -= sum(sizes[: len(findings)])
    sizes = [len(crop["hu"]) for crop in detail["crops"][: len(findings)]]
    crops = detail["crops"][: first_that_fit(sizes, budget_bytes / 2)]
    budget_bytes -= sum(sizes[: len(crops)])
    if film:
        count = len(film["frames"])
        spread = sorted(range(count), key=lambda index: (index * 0.618034) % 1 if index != count // 2 else -1)
        wanted = list(dict.fromkeys([*(finding["index"] for finding in findings), *spread]))
        kept = sorted(wanted[: first_that_fit([len(film["frames"][index]) for index in wanted], budget_bytes)])
        film = film | {"indices": kept, "frames": [film["frames"][index] for index in kept]} if kept else None
    return detail | {"findings": findings, "crops": crops, "film": film}
