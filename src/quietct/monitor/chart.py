"""A self-starting CUSUM chart: each study is scored against the ones before it, and the scores are summed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

Values = NDArray[np.float64]

LEAST_BASELINE = 8
LONGEST_BASELINE = 100  # It then stops growing, or it would follow a slow drift.
DECISION_LIMIT = 6.0
_LONGEST_STEP = 2.4  # So that it takes three studies to raise an alarm, however odd one patient is.
_LAG = 3  # The latest studies are not in the baseline, since a change may have begun among them.
_OUTLIER_SDS = 4.0
_SLOPE_PRIOR = 0.05  # Shrinks the dependence on noise while the baseline's noise has hardly varied.


@dataclass(frozen=True)
class Tuning:
    signs: tuple[int, ...]
    """1 watches for a rise, -1 for a fall."""
    allowance: float
    """In standard deviations: scores below this lower the sum. The chart is best at shifts twice as large."""
    least_sd: float
    """Keeps a trifling change in a very steady stream from being an alarm."""


@dataclass(frozen=True)
class Alarm:
    rising: bool
    began: int
    raised: int
    ongoing: bool
    """Whether this is the last alarm, and the sum is still over the limit at the last study."""


@dataclass(frozen=True)
class Chart:
    """One entry a study: NaN for those that set the baseline, and for those without a value."""

    scores: Values
    sums: Values
    """The larger of the sums that are watched."""
    alarms: tuple[Alarm, ...]
    """Another can come once the sums have gone back to zero."""

    @property
    def over_limit(self) -> list[int]:
        return np.flatnonzero(self.sums > DECISION_LIMIT).tolist()


def control_chart(values: Values, noise_hu: Values, tuning: Tuning) -> Chart:
    """`noise_hu` is each study's noise before denoising, or NaN. It stands for dose and patient size."""
    stated = np.flatnonzero(np.isfinite(values))
    known, log_noise = values[stated], np.log(noise_hu[stated])
    scores, sums = np.full(len(values), np.nan), np.full((len(values), len(tuning.signs)), np.nan)
    deviations = np.zeros(len(stated))
    running, baseline, armed = np.zeros(len(tuning.signs)), LEAST_BASELINE, True
    raised: list[int] = []
    for count, index in enumerate(stated[LEAST_BASELINE:].tolist(), LEAST_BASELINE):
        if not raised and running.max() < DECISION_LIMIT / 2:
            baseline = min(max(count - _LAG, baseline), LONGEST_BASELINE)
        gap = _deviation(known[count], log_noise[count], known[:baseline], log_noise[:baseline], tuning.least_sd)
        # A short baseline gives Student's heavy tails; the limits assume a normal score.
        deviations[count], score = (
            gap,
            -np.sign(gap) * special.ndtri(max(special.stdtr(baseline - 2, -abs(gap)), 1e-15)),
        )
        step = np.minimum(np.multiply(tuning.signs, score) - tuning.allowance, _LONGEST_STEP)
        # The ceiling lets the chart show a recovery soon after it happens.
        running = np.clip(running + step, 0, 2 * DECISION_LIMIT)
        scores[index], sums[index] = score, running
        if armed and running.max() > DECISION_LIMIT:
            raised.append(count)
        armed = running.max() <= (DECISION_LIMIT if armed else 0)

    def alarm(count: int) -> Alarm:
        side = int(sums[stated[count]].argmax())
        began = _change_point(tuning.signs[side] * deviations, sums[stated, side], count)
        ongoing = count == raised[-1] and bool(running.max() > DECISION_LIMIT)
        return Alarm(tuning.signs[side] > 0, int(stated[began]), int(stated[count]), ongoing)

    return Chart(scores, sums.max(1), tuple(map(alarm, raised)))


def _deviation(value: float, log_noise: float, known: Values, known_log_noise: Values, least_sd: float) -> float:
    """How far the value lies from what the baseline predicts for a study this noisy, in standard errors."""
    # A study that does not state its noise counts as typical.
    stated = np.isfinite(known_log_noise)
    centre = known_log_noise[stated].mean() if stated.any() else np.nan
    known_offsets, offset = np.nan_to_num(known_log_noise - centre), np.nan_to_num(log_noise - centre)
    spread = known_offsets @ known_offsets + _SLOPE_PRIOR

    def fit(targets: Values) -> tuple[Values, float]:
        slope = known_offsets @ targets / spread
        return targets.mean() + slope * known_offsets, targets.mean() + slope * offset

    # Odd studies in the baseline are drawn in, so that they do not blind the chart.
    fitted, _ = fit(known)
    errors = known - fitted
    middle = np.median(errors)
    reach = _OUTLIER_SDS * max(1.4826 * np.median(np.abs(errors - middle)), least_sd)
    tamed = fitted + np.clip(errors, middle - reach, middle + reach)
    fitted, expected = fit(tamed)

    sd = max(np.sqrt(np.square(tamed - fitted).sum() / (len(known) - 2)), least_sd)
    return float((value - expected) / (sd * np.sqrt(1 + 1 / len(known) + offset**2 / spread)))


def _change_point(deviations: Values, sums: Values, raised: int) -> int:
    """The likeliest first study of a step, among those since the sum last stood at zero."""
    first, last = int(np.flatnonzero(~(sums[:raised] > 0))[-1]) + 1, min(raised + _LAG, len(deviations))
    evidence = [deviations[start:last].sum() / np.sqrt(last - start) for start in range(first, raised + 1)]
    return first + int(np.argmax(evidence))
