"""The statistics of a reader study: the ErisNet paper's Table 5, and agreement between readers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from scipy import stats

from quietct.validation.scores import Scores

COLUMNS = ("question", "mean", "median", "sd", "iqr", "se", "ci_low", "ci_high", "t", "p", "p_holm", "cohens_d")
AGREEMENT_COLUMNS = ("question", "same_score", "within_one_point", "krippendorff_alpha")

ReaderMeans = dict[str, dict[str, float]]
"""By question, then reader."""


def reader_means(scores: Scores, version: str) -> ReaderMeans:
    given: dict[str, dict[str, list[float]]] = {question: defaultdict(list) for question in scores.questions}
    for answer, value in scores.values.items():
        if answer.version == version:
            given[answer.question][answer.reader].append(value)
    return {question: {reader: fmean(own) for reader, own in readers.items()} for question, readers in given.items()}


def gains_over_original(scores: Scores) -> ReaderMeans:
    """Denoised minus original, over the cases that a reader scored in both versions."""
    gains = {
        answer: value - scores.values[original]
        for answer, value in scores.values.items()
        if answer.version == "denoised" and (original := answer._replace(version="original")) in scores.values
    }
    return {question: own for question, own in reader_means(Scores(gains, scores.questions), "denoised").items() if own}


def t_tests(means: ReaderMeans, neutral: float) -> list[dict[str, Any]]:
    """A row a question, with `COLUMNS` and `n`. What the scores cannot give is NaN."""
    rows = [_t_test(np.array(list(readers.values())), neutral) for readers in means.values()]
    adjusted = holm(np.array([row["p"] for row in rows]))
    return [{**row, "question": q, "p_holm": float(p)} for q, row, p in zip(means, rows, adjusted, strict=True)]


def holm(p_values: np.ndarray) -> np.ndarray:
    """Over the tests that could be made."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def _t_test(values: np.ndarray, neutral: float) -> dict[str, float]:
    row = dict.fromkeys(COLUMNS[1:], np.nan) | {"n": len(values)}
    if len(values):
        row |= {"mean": fmean(values), "median": float(np.median(values)), "iqr": float(stats.iqr(values))}
    if len(values) < 2:
        return row
    if np.ptp(values) < 1e-9:
        return row | {"sd": 0.0, "se": 0.0}
    test, sd = stats.ttest_1samp(values, neutral), float(values.std(ddof=1))
    low, high = map(float, test.confidence_interval())
    row |= {"sd": sd, "se": sd / len(values) ** 0.5, "ci_low": low, "ci_high": high}
    return row | {"t": float(test.statistic), "p": float(test.pvalue), "cohens_d": (row["mean"] - neutral) / sd}


def agreement(scores: Scores) -> list[dict[str, Any]]:
    """On the denoised images: for each question, then for all together."""
    items: dict[str, dict[str, list[float]]] = {question: defaultdict(list) for question in scores.questions}
    for answer, value in scores.values.items():
        if answer.version == "denoised":
            items[answer.question][answer.case].append(value)
    groups = [(question, list(cases.values())) for question, cases in items.items()]
    groups.append(("all", [item for _, group in groups for item in group]))
    return [{"question": question, **agreement_on(group)} for question, group in groups]


def agreement_on(items: Iterable[Sequence[float]]) -> dict[str, float]:
    """Each item holds the scores that it was given. The shares are of pairs of readers; alpha is the interval form."""
    shared = [np.array(item) for item in items if len(item) > 1]
    if not shared:
        return dict.fromkeys(AGREEMENT_COLUMNS[1:], np.nan)
    pairs = sum(len(item) * (len(item) - 1) for item in shared)
    same, close = (
        sum(int((np.abs(item[:, None] - item) <= gap + 1e-9).sum()) - len(item) for item in shared) / pairs
        for gap in (0, 1)
    )
    pooled = np.concatenate(shared)
    within = sum(len(item) * item.var(ddof=1) for item in shared) / len(pooled)
    alpha = float(1 - within / pooled.var(ddof=1)) if len(shared) > 1 and np.ptp(pooled) > 1e-9 else np.nan
    return {"same_score": same, "within_one_point": close, "krippendorff_alpha": alpha}
