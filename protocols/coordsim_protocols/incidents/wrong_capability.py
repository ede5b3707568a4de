"""The wrong kind of agent wins the claim.

An idle teammate took the next free task under a lock. The lock worked, but a read-only reviewer was idle first, and
took an implementation task that it could not do. The fix offers an agent only the tasks that it is equipped for.

A model of https://github.com/anthropics/claude-code/issues/93668, not a claim about that product today.
"""

from coordsim import Agent, Always, Claim, ClaimPolicy, Model, Sometimes, load_scenario, on
from coordsim.services import Granted

NEEDS = {"implement-login": "edit", "review-design": "read"}
TOOLS = {"reviewer": ["read"], "coder": ["read", "edit"]}


class FirstIdleAgent(ClaimPolicy):
    """Take the next free task in one transaction."""

    filtered: bool

    async def next_claim(self, agent: Agent) -> Claim:
        return await agent.tracker.claim_next(agent.capabilities if self.filtered else None, agent.name)


class OwnerIsCapable(Always):
    """A task's owner has every capability that the task needs."""

    @on(Granted)
    def granted(self, event: Granted) -> str | None:
        lane, need = event.agent.rpartition("-")[0], NEEDS[event.task]
        return None if need in TOOLS[lane] else f"{event.agent} owns {event.task}, but cannot {need}"


class ReviewerAsksFirst(Sometimes):
    """The reviewer asks for work while the implementation task is free and first in line."""

    def __init__(self) -> None:
        self.taken = False

    @on(Granted)
    def granted(self, event: Granted) -> bool:
        first, self.taken = not self.taken, True
        return first and event.agent == "reviewer-1"


def wrong_capability(fixed: bool = False) -> Model:
    """A coder and a read-only reviewer share one task list. No fault is needed."""
    team = {
        "agents": 2,
        "team": {"lanes": {lane: {"capabilities": tools} for lane, tools in TOOLS.items()}},
        "task": [{"id": task, "duration": "10m", "requires": [need]} for task, need in NEEDS.items()],
        "claim": FirstIdleAgent(filtered=fixed),
        "integration": "direct",
        "budget": {"total": 0},
    }
    return load_scenario(team, invariants=[OwnerIsCapable, ReviewerAsksFirst]).model()
