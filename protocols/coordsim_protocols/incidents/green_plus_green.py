"""Two green changes combine into a broken main.

One pull request added a capability and another recorded it as absent. They did not conflict and merged 21 seconds
apart, and a consistency test then failed on main. That each passed alone is inferred. The fix lands a change only on
the revision that it was tested on. The model ends at the break; the report goes on to overlapping repairs.

A model of https://github.com/macanderson/stella/issues/6193, not a claim about that product today.
"""

from coordsim import Agent, Change, Event, IntegrationPolicy, Model, Outcome, Sometimes, announce, load_scenario, on
from coordsim.services import MergeRefused
from coordsim_protocols.claim.compare_and_swap import CompareAndSwap


class Passed(Event):
    change: Change
    head: int
    says = "{change} passes CI on revision {head} of main"


class MergeWhenGreen(IntegrationPolicy):
    """Run CI on top of main, and merge if it passes."""

    same_head: bool

    async def integrate(self, agent: Agent, change: Change) -> Outcome:
        build = await agent.test(change)
        if not build.green:
            return Outcome.RED
        await announce(Passed(change, build.head))
        return await agent.repo.merge(change, head=build.head if self.same_head else None)


class MainMovesAfterTheTest(Sometimes):
    """A change passes CI, and another lands before it can."""

    @on(MergeRefused)
    def refused(self, event: MergeRefused) -> bool:
        return event.outcome is Outcome.MOVED


def green_plus_green(fixed: bool = False) -> Model:
    """Two agents whose changes merge cleanly but fail together. The promise is `main-stays-green`."""
    team = {
        "agents": 2,
        "task": [
            {"id": "add-feature", "duration": "10m", "files": ["features.py:1-5"]},
            {"id": "list-as-absent", "duration": "10m", "files": ["features.py:40-45"]},
        ],
        "work": {"clash": 1},
        "claim": CompareAndSwap(find_and_claim=True),
        "integration": MergeWhenGreen(same_head=fixed),
        "budget": {"total": 0},
    }
    return load_scenario(team, invariants=[MainMovesAfterTheTest]).model()
