"""The tables and the page of a finished reader study."""

import math

import numpy as np

from quietct.validation import likert
from quietct.validation.output import Output, Rows
from quietct.validation.plots import AFTER, BEFORE, plot
from quietct.validation.questions import HIGHEST, LOWEST, NEUTRAL, QUESTIONS
from quietct.validation.scores import Scores

_SCORE_COLOURS = ("#a5391c", "#eba173", "#d9d9d9", "#85b6e0", "#1f5fa8")


def reader_results(scores: Scores) -> Output:
    means = likert.reader_means(scores, "denoised")
    rows, agreement = likert.t_tests(means, NEUTRAL), likert.agreement(scores)
    gains = likert.t_tests(likert.gains_over_original(scores), 0)
    tables = {
        "readers.csv": (likert.COLUMNS, rows),
        "agreement.csv": (likert.AGREEMENT_COLUMNS, agreement),
        "versus_original.csv": (likert.COLUMNS, gains),
    }
    plots = {
        "Mean scores": _means_plot(rows, means, likert.reader_means(scores, "original")),
        "Shares of each score": _shares_plot(scores),
        "Effect sizes": _effects_plot(rows),
    }
    readers = len({reader for own in means.values() for reader in own})
    topics = {name: question.topic for name, question in QUESTIONS.items()}
    page = {"rows": rows, "gains": gains, "agreement": agreement, "plots": plots, "topics": topics}
    figures = {"lowest_mean_score": min((row["mean"] for row in rows if row["n"]), default=math.nan)}
    subject = f"{readers} reader{'s' * (readers != 1)}"
    return Output("readers", subject, dict(tables), page, figures, scores.notes)


def _means_plot(rows: Rows, means: likert.ReaderMeans, originals: likert.ReaderMeans) -> str:
    with plot(6, 4, title="Mean, 95% confidence interval, and each reader", ylabel="score") as drawing:
        axes = drawing.axes
        axes.axhline(NEUTRAL, color="grey", linestyle="--", linewidth=1)
        for place, own in enumerate(means.values()):
            axes.plot(place + np.linspace(0.12, 0.4, len(own)), sorted(own.values()), ".", color=AFTER, alpha=0.4)
        centres, highs = (np.array([row[column] for row in rows]) for column in ("mean", "ci_high"))
        axes.errorbar(range(len(rows)), centres, highs - centres, fmt="o", color=AFTER, capsize=3, label="denoised")
        if any(originals.values()):
            centres = np.array([row["mean"] for row in likert.t_tests(originals, NEUTRAL)])
            axes.plot(np.arange(len(rows)) - 0.15, centres, "s", color=BEFORE, label="original")
            axes.legend(frameon=False, ncols=2, loc="lower right")
        axes.set(ylim=(LOWEST - 0.5, HIGHEST + 0.6), yticks=range(LOWEST, HIGHEST + 1))
        axes.set_xticks(range(len(rows)), _labels(rows), rotation=0 if max(map(len, means)) < 5 else 60)
    return drawing.uri


def _shares_plot(scores: Scores) -> str:
    counts = {question: np.zeros(HIGHEST) for question in scores.questions}
    for answer, value in scores.values.items():
        counts[answer.question][round(value) - LOWEST] += answer.version == "denoised"
    shares = np.array([100 * own / max(own.sum(), 1) for own in counts.values()])
    with plot(6, 4, title="Scores given to denoised images", xlabel="% of answers") as drawing:
        for step, colour in enumerate(_SCORE_COLOURS):
            left = shares[:, :step].sum(1)
            drawing.axes.barh(range(len(counts)), shares[:, step], left=left, color=colour, label=LOWEST + step)
        drawing.axes.set_yticks(range(len(counts)), _labels([{"question": question} for question in counts]))
        drawing.axes.invert_yaxis()
        drawing.axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return drawing.uri


def _effects_plot(rows: Rows) -> str:
    with plot(6, 4, title="Effect size, with Holm's p", xlabel="Cohen's d") as drawing:
        bars = drawing.axes.barh(range(len(rows)), np.nan_to_num([row["cohens_d"] for row in rows]), color=AFTER)
        labels = ["no test" if math.isnan(row["p_holm"]) else f"p = {row['p_holm']:.2g}" for row in rows]
        drawing.axes.bar_label(bars, labels, padding=3)
        drawing.axes.set_yticks(range(len(rows)), _labels(rows))
        drawing.axes.invert_yaxis()
        drawing.axes.margins(x=0.3)
    return drawing.uri


def _labels(rows: Rows) -> list[str]:
    return [row["question"][:20] for row in rows]
