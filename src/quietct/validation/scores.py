"""Reads readers' scores: the scoring page's CSV, or a plain table with a row a reader and a column a question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from quietct.errors import QuietCTError
from quietct.validation.questions import HIGHEST, LOWEST
from quietct.validation.spreadsheet import SUMMARY, Row, Table, read_table, refuse_overflow, words

_QUESTION = re.compile(r"(?:q|question) ?0?(\d{1,2})\b.*")
_READER = r"(reader|radiologist|rater|observer|reviewer)s?( ?(id|name|no|number|code))?"
_CASE = r"(case|patient|scan)( ?(id|no|number|code))?"
_REMARK = r"(comment|note|remark)s?|date|time|timestamp|"
_LABEL = r"(image|series|slice|exam)( ?(id|no|number))?|id"
_UNANSWERED = {"", "na", "n a", "nan", "null", "none"}
_VERSIONS = ("original", "denoised")
_MOST_READERS = 200


class Answer(NamedTuple):
    version: str
    question: str
    case: str
    reader: str


@dataclass
class Scores:
    values: dict[Answer, float] = field(default_factory=dict)
    questions: dict[str, None] = field(default_factory=dict)
    """An ordered set."""
    notes: list[str] = field(default_factory=list)
    """What was left out, or assumed."""


def read_scores(paths: Sequence[Path]) -> Scores:
    scores = Scores()
    for path in dict.fromkeys(paths):
        table = read_table(path, _fit, "columns Q1, Q2... or a `reader` column")
        refuse_overflow(table)
        _add_table(scores, table)
    if not any(answer.version == "denoised" for answer in scores.values):
        raise QuietCTError(f"{paths[0]}: no scores of denoised images")
    if len({answer.reader for answer in scores.values}) > _MOST_READERS:
        raise QuietCTError(f"{paths[0]}: more than the limit of {_MOST_READERS} readers")
    if all(re.fullmatch(r"Q\d+", question) for question in scores.questions):
        scores.questions = dict.fromkeys(sorted(scores.questions, key=lambda question: int(question[1:])))
    return scores


def _fit(headings: list[str]) -> float:
    numbered = sum(bool(_QUESTION.fullmatch(heading)) for heading in headings)
    named = any(re.fullmatch(f"{_READER}|name", heading) for heading in headings)
    return numbered + 2 * named * (1 - 1 / len(headings))  # Outweighs a title or a cell that starts with Q1.


def _question_columns(table: Table, taken: set[int | None]) -> dict[str, int]:
    """Those numbered as questions; where none is, every column that has no other role."""
    free = {index: words(heading) for index, heading in enumerate(table.header) if index not in taken}
    named = [(f"Q{match[1]}", index) for index, heading in free.items() if (match := _QUESTION.fullmatch(heading))]
    if not named and "question" in free.values():
        raise QuietCTError(f"{table.path}: has a `question` column; give each question a column of its own")
    other = f"{_REMARK}|{_LABEL}|{SUMMARY}"
    named = named or [(heading, index) for index, heading in free.items() if not re.fullmatch(other, heading)]
    if not named:
        raise QuietCTError(f"{table.path}: no column holds scores")
    columns: dict[str, int] = {}
    for question, index in named:
        if columns.setdefault(question, index) != index:
            raise QuietCTError(f"{table.path}: two columns are {question}; remove or rename one")
    return columns


def _add_table(scores: Scores, table: Table) -> None:
    reader, case, study = (table.column(pattern) for pattern in (_READER, _CASE, "study"))
    reader, version = table.column("name") if reader is None else reader, _version_column(table)
    questions = _question_columns(table, {reader, case, version, study})
    used = {reader, case, version, study, *questions.values()}
    unused = [i for i in range(len(table.header)) if i not in used and any(row[i] for row in table.rows)]
    if reader is None:
        reader = _unnamed_reader_column(table, unused, min(questions.values()), case)
        source = "each row" if reader is None else f"column {table.header[reader] or reader + 1}"
        scores.notes.append(f"{table.path.name}: no `reader` column, so {source} gives a reader.")
    if ignored := [table.header[index] or str(index + 1) for index in unused if index != reader]:
        scores.notes.append(f"{table.path.name}: columns not used: {', '.join(ignored)}.")
    scores.questions |= dict.fromkeys(questions)
    summaries = table.summary_rows(reader) | table.summary_rows(case)
    rows_of_reader: dict[tuple[str, str], int] = {}
    above: list[dict[str, float]] = []
    for row in table.rows:
        if row.number in summaries or _are_means(given := _scores_in(row, questions), above):
            scores.notes.append(f"{table.path.name}: row {row.number} is a summary, and was left out.")
            continue
        if not given:
            continue
        above.append(given)
        if reader is not None and not row[reader]:
            raise row.error(reader, "scores without a reader")
        name = f"{table.path} row {row.number}" if reader is None else row[reader].casefold()
        shown = "denoised" if version is None else words(row[version])
        if version is not None and shown not in _VERSIONS:
            raise row.error(version, f"{row[version][:40]!r} is neither original nor denoised")
        # Without a case column, a reader's rows are the cases, in order.
        position = rows_of_reader[name, shown] = rows_of_reader.get((name, shown), 0) + 1
        case_name = f"{row[study]} {row[case] or position}".casefold()
        for question, value in given.items():
            if scores.values.setdefault(Answer(shown, question, case_name, name), value) != value:
                raise row.error(questions[question], "this reader has already given this case another score")


def _version_column(table: Table) -> int | None:
    """Whatever its heading, since pooling the scores of both versions would give false means."""
    columns = range(len(table.header))
    by_content = (i for i in columns if {words(row[i]) for row in table.rows} >= set(_VERSIONS))
    return next(by_content, table.column("version"))


def _are_means(given: dict[str, float], above: list[dict[str, float]]) -> bool:
    """A row of averages under whole scores, in whatever words it is labelled."""
    if not any(value % 1 for value in given.values()) or any(
        value % 1 for row in reversed(above) for value in row.values()
    ):
        return False
    columns = {question: [row[question] for row in above if question in row] for question in given}
    return all(own and abs(fmean(own) - given[question]) < 0.051 for question, own in columns.items())


def _unnamed_reader_column(table: Table, unused: list[int], first_question: int, case: int | None) -> int | None:
    """Taking a reader's cases for readers would inflate n, so only a lone leading column of labels is trusted."""
    labels = [i for i in unused if i < first_question and not re.fullmatch(_REMARK, words(table.header[i]) or "label")]
    if case is not None or len(labels) > 1:
        raise QuietCTError(f"{table.path}: cannot tell which column names the reader; head it `reader`")
    return labels[0] if labels else None


def _scores_in(row: Row, questions: dict[str, int]) -> dict[str, float]:
    return {question: _score(row, i) for question, i in questions.items() if words(row[i]) not in _UNANSWERED}


def _score(row: Row, column: int) -> float:
    value = row.decimal(column)
    if not LOWEST <= value <= HIGHEST:
        raise row.error(column, f"the score {row[column]} is outside {LOWEST} to {HIGHEST}")
    return value
