"""Confidence intervals for a mean."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A mean and its interval. With no values there is no mean, and with one there is no interval."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None


def estimate(values: Sequence[float], metric: str) -> Estimate:
    """The mean of a metric, with an interval that stays within the metric's range."""
    return _interval(values, 1 - CONFIDENCE, 0 if min(values, default=0) >= 0 else -math.inf, _ceiling(metric))


def paired(ours: Sequence[float], theirs: Sequence[float], metric: str, comparisons: int = 1) -> Estimate:
    """The mean of `ours - theirs`. The intervals of that many comparisons all hold at once (Bonferroni)."""
    gaps = [one - other for one, other in zip(ours, theirs, strict=True)]
    return _interval(gaps, (1 - CONFIDENCE) / comparisons, -_ceiling(metric), _ceiling(metric))


def _ceiling(metric: str) -> float:
    return 100 if metric == "score" else 1 if metric in ("conflict_rate", "ci_utilisation") else math.inf


def _interval(values: Sequence[float], risk: float, floor: float, ceiling: float) -> Estimate:
    from scipy.special import stdtrit

    if len(values) < 2:
        return Estimate(*values)
    mean = fmean(values)
    reach = float(stdtrit(len(values) - 1, 1 - risk / 2)) * stdev(values) / math.sqrt(len(values))
    return Estimate(mean, max(floor, mean - reach), min(ceiling, mean + reach))
