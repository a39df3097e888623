"""Sorts audited series into streams of studies, and charts each stream."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quietct.monitor.chart import LEAST_BASELINE, Alarm, Chart, Tuning, control_chart
from quietct.monitor.history import Entry

LABELS = {"rsi": "RSI", "noise_reduction": "Noise reduction"}
# Both have heavier tails than a normal distribution, so the allowance is wide.
_RSI = Tuning(signs=(1,), allowance=1.5, least_sd=0.02)
_NOISE_REDUCTION = Tuning(signs=(1, -1), allowance=1.5, least_sd=0.025)


class Setup(NamedTuple):
    scanner: str
    protocol: str
    kernel: str
    denoiser: str

    @property
    def name(self) -> str:
        return ", ".join(filter(None, self)) or "Scanner and denoiser not stated"


@dataclass(frozen=True)
class Study:
    """A study's series count once, since they share a patient."""

    uid: str
    time: str
    series_count: int
    rsi: float
    noise_reduction: float
    noise_before_hu: float


@dataclass(frozen=True)
class Stream:
    setup: Setup
    studies: list[Study]
    charts: dict[str, Chart]
    """By the keys of LABELS."""
    left_out: int
    """Series without an RSI, such as those that were not auditable."""

    @property
    def alarms(self) -> dict[str, Alarm]:
        """The first of each measure."""
        return {measure: chart.alarms[0] for measure, chart in self.charts.items() if chart.alarms}

    @property
    def state(self) -> str:
        return "alarm" if self.alarms else "steady" if len(self.studies) > LEAST_BASELINE else "learning"

    def sentences(self) -> Iterator[str]:
        for measure, chart in self.charts.items():
            for alarm in chart.alarms:
                change = f"{LABELS[measure]} {'rose' if alarm.rising else 'fell'}"
                since = "" if alarm.ongoing else " It then went back."
                began = self._named(alarm.began)
                yield f"{change}. The change began at {began}; the alarm came at study {alarm.raised + 1}.{since}"
        if self.left_out:
            yield f"Not charted: {self.left_out} series could not be audited."

    def _named(self, index: int) -> str:
        study = self.studies[index]
        return f"study {index + 1} ({', '.join(filter(None, (study.uid, study.time))) or 'no UID'})"


def chart_streams(entries: Iterable[Entry]) -> list[Stream]:
    """Alarms first."""
    by_setup = defaultdict(list)
    for entry in entries:
        by_setup[Setup(entry.scanner, entry.protocol, entry.kernel, entry.denoiser)].append(entry)
    streams = [_stream(setup, members) for setup, members in by_setup.items()]
    return sorted(streams, key=lambda stream: (not stream.alarms, stream.setup))


def _stream(setup: Setup, entries: list[Entry]) -> Stream:
    measured = [entry for entry in entries if entry.rsi is not None and entry.verdict != "not_auditable"]
    by_study = defaultdict(list)
    for number, entry in enumerate(measured):
        by_study[entry.study_uid or entry.source_series_uid or number, entry.study_time].append(entry)
    # The sort is stable: undated studies go last, in the order in which they were added.
    studies = sorted(map(_study, by_study.values()), key=lambda study: (not study.time, study.time))
    rsi, reduction, noise_hu = np.reshape([(s.rsi, s.noise_reduction, s.noise_before_hu) for s in studies], (-1, 3)).T
    charts = {
        # RSI is skewed to the right, and its logarithm to the left. Its square root is close to normal.
        "rsi": control_chart(np.sqrt(rsi), noise_hu, _RSI),
        "noise_reduction": control_chart(reduction, noise_hu, _NOISE_REDUCTION),
    }
    return Stream(setup, studies, charts, len(entries) - len(measured))


def _study(entries: Sequence[Entry]) -> Study:
    def mean(name: str) -> float:
        stated = [(getattr(entry, name), entry.slice_count) for entry in entries if getattr(entry, name) is not None]
        values, weights = np.reshape(sorted(stated), (-1, 2)).T
        return round(float(np.average(values, weights=weights)), 6) if stated else np.nan

    first = entries[0]
    uid = first.study_uid or first.source_series_uid
    return Study(uid, first.study_time, len(entries), mean("rsi"), mean("noise_reduction"), mean("noise_before_hu"))
