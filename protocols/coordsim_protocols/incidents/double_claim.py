"""Two workers claim one task.

Each worker saw that the task was free and then wrote its name, about two minutes apart. The second write was not
refused, and two almost identical pull requests appeared. The fix refuses a claim unless the task is still open.

The two scenarios only pick a claim policy: `read-then-write`, then `compare-and-swap`. The promise is `one-owner`.
A policy that finds and claims in one transaction has no race to lose, so waive `claim-race-is-lost` to try one.

A model of https://github.com/gastownhall/beads/issues/3570, not a claim about that product today.
"""

from coordsim import Sometimes, on
from coordsim.services import ClaimRefused


class ClaimRaceIsLost(Sometimes):
    """An agent tries to claim a task that another has taken since it looked."""

    @on(ClaimRefused)
    def refused(self, event: ClaimRefused) -> bool:
        return True
