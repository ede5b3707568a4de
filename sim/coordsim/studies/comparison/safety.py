"""What is known of a variant's safety."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from coordsim.studies.batches.trials import Trial


class Safety(NamedTuple):
    """The evidence. Finding no violation is not a proof; `check` gives one."""

    runs: int
    violated: dict[str, int]
    """From each promised invariant that timed runs violated to the number of those runs."""
    waived: dict[str, str]

    @property
    def broken(self) -> list[str]:
        return list(self.violated)

    @property
    def verdict(self) -> str:
        return "UNSAFE" if self.broken else "not fuzzed"


def judge(trials: Sequence[Trial], waived: dict[str, str]) -> Safety:
    violated = Counter(name for each in trials for name in each.violations)
    return Safety(len(trials), dict(violated.most_common()), waived)
