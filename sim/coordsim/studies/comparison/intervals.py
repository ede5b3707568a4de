"""Confidence intervals for a mean.

Makespans and counts have long right tails, on which Student's interval misses far more often than it claims. So it
is corrected for skewness by Hall's transformation (Willink, "A confidence interval and test for the mean of an
asymmetric distribution", 2005).
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

CONFIDENCE = 0.95
_CEILINGS = {"score": 100, "conflict_rate": 1, "ci_utilisation": 1}
_FEWEST_FOR_SHAPE = 5


class Estimate(NamedTuple):
    """A mean and its interval. With no values there is no mean, and with one there is no interval."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def reach(self) -> float:
        """Half the interval's width."""
        return math.inf if self.low is None or self.high is None else (self.high - self.low) / 2


def estimate(values: Sequence[float], metric: str = "", ceiling: float = math.inf) -> Estimate:
    """The mean of a metric, with an interval that stays within the metric's range."""
    floor = 0 if min(values, default=0) >= 0 else -math.inf
    return _interval(values, 1 - CONFIDENCE, floor, _CEILINGS.get(metric, ceiling))


def paired(ours: Sequence[float], theirs: Sequence[float], metric: str = "", comparisons: int = 1) -> Estimate:
    """The mean of `ours - theirs`. The intervals of that many comparisons all hold at once (Bonferroni)."""
    gaps, widest = [one - other for one, other in zip(ours, theirs, strict=True)], _CEILINGS.get(metric, math.inf)
    return _interval(gaps, (1 - CONFIDENCE) / comparisons, -widest, widest)


def _interval(values: Sequence[float], risk: float, floor: float, ceiling: float) -> Estimate:
    if len(values) < 2:
        return Estimate(*values)
    if min(values) == max(values):
        return Estimate(values[0], values[0], values[0])
    from scipy.special import stdtrit

    count, mean = len(values), fmean(values)
    spread = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (count - 1))
    student = float(stdtrit(count - 1, 1 - risk / 2))
    cubes = math.fsum(((value - mean) / spread) ** 3 for value in values)
    skew = cubes * count / ((count - 1) * (count - 2)) if count > 2 else 0
    implied = _implied_skew(mean, spread, ceiling) if floor == 0 else 0
    if skew * implied < 0 and abs(skew) > 2 * math.sqrt(6 / count):
        implied = 0  # The sample clearly leans the other way.
    # A sample that missed the tail looks symmetric, and one outlier makes symmetric values look skewed. So the
    # skewness that the range implies comes first, and the sample's own may only widen the interval.
    skews = [implied, *([skew] if abs(skew) > abs(implied) and skew * implied >= 0 else [])]
    skews += [0] if count < _FEWEST_FOR_SHAPE else []
    below = max(_hall(student, each, count) for each in skews)
    above = max(-_hall(-student, each, count) for each in skews)
    error = spread / math.sqrt(count)
    return Estimate(mean, max(floor, mean - below * error), min(ceiling, mean + above * error))


def _implied_skew(mean: float, spread: float, ceiling: float) -> float:
    """That of a beta distribution with this mean and spread or, with no ceiling, of a gamma distribution."""
    share = mean / ceiling
    return 2 * (1 - 2 * share) * spread / (mean * (1 - share) + spread**2 / ceiling)


def _hall(quantile: float, skew: float, count: int) -> float:
    """The quantile of the studentised mean of skewed values, from Student's."""
    bend = skew / (6 * math.sqrt(count))
    return (math.cbrt(1 + 6 * bend * (quantile - bend)) - 1) / (2 * bend) if abs(bend) > 1e-9 else quantile
