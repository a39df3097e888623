"""Adds results to a folder's history, and writes its page and table."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from filelock import FileLock

from quietct.errors import QuietCTError
from quietct.monitor.chart import DECISION_LIMIT, LEAST_BASELINE
from quietct.monitor.history import read_history, read_results, write_history
from quietct.monitor.streams import LABELS, Setup, Stream, chart_streams
from quietct.report.pages import write_page
from quietct.report.tables import write_csv

PAGE_NAME, _TABLE_NAME, _HISTORY_NAME = "monitor.html", "monitor.csv", "history.json"
_COLUMNS = (
    *Setup._fields,
    *("study", "study_uid", "study_time", "series", "noise_before_hu"),
    *(measure + suffix for measure in LABELS for suffix in ("", "_score", "_cusum")),
    *("change_began", "alarm"),
)


def monitor(results: Sequence[Path], folder: Path, since: date | None = None) -> list[Stream]:
    """`since` leaves earlier and undated studies out of the charts, but not out of the history."""
    added = read_results(results)
    folder.mkdir(parents=True, exist_ok=True)
    history = folder / _HISTORY_NAME
    with FileLock(folder / ".monitor.lock"):
        for name in (PAGE_NAME, _TABLE_NAME):
            if (folder / name).exists() and not history.exists():
                raise QuietCTError(f"{folder / name}: is in the way, with no {_HISTORY_NAME} beside it")
        entries = list(dict.fromkeys([*read_history(history), *added]))
        streams = chart_streams(entry for entry in entries if not since or entry.study_time >= since.isoformat())
        if not any(stream.studies for stream in streams):
            raise QuietCTError(f"the results hold no series with an RSI{f' since {since}' if since else ''}")
        write_history(history, entries)
        write_csv(folder / _TABLE_NAME, _COLUMNS, (row for stream in streams for row in _rows(stream)))
        write_page(
            folder / PAGE_NAME,
            Path(__file__).parent / "templates" / "monitor.html",
            streams=streams,
            since=since,
            labels=LABELS,
            decision_limit=DECISION_LIMIT,
            least_baseline=LEAST_BASELINE,
        )
    return streams


def _rows(stream: Stream) -> Iterator[dict[str, object]]:
    for index, study in enumerate(stream.studies):
        row = stream.setup._asdict() | vars(study)
        row |= {"study": index + 1, "study_uid": study.uid, "study_time": study.time, "series": study.series_count}
        for measure, chart in stream.charts.items():
            row[f"{measure}_score"] = round(float(chart.scores[index]), 3)
            row[f"{measure}_cusum"] = round(float(chart.sums[index]), 3)
        row["change_began"] = " ".join(
            measure for measure, chart in stream.charts.items() for alarm in chart.alarms if alarm.began == index
        )
        row["alarm"] = " ".join(
            measure for measure, chart in stream.charts.items() if chart.sums[index] > DECISION_LIMIT
        )
        yield row
