"""A dependent starts before its prerequisite has merged.

A worker put its change in the merge queue and closed its task. That made the dependent task ready, so another worker
branched from a main that lacked the code it needed. No fault is needed. The fix closes a task only once it has merged.

A model of https://github.com/gastownhall/gastown/issues/1893, not a claim about that product today.
"""

from coordsim import Agent, Change, Model, Outcome, Sometimes, load_scenario, on
from coordsim.services import MergeRefused
from coordsim_protocols.claim.compare_and_swap import CompareAndSwap
from coordsim_protocols.integration.queues import SerialQueue, queue, verdicts


class CloseOnSubmit(SerialQueue):
    """A merge queue whose authors close their tasks as soon as they have submitted."""

    async def integrate(self, agent: Agent, change: Change) -> Outcome:
        await queue.submit(change, agent.name)
        await agent.tracker.close(change.task)
        return await verdicts.hear(agent.name)


class PrerequisiteIsSentBack(Sometimes):
    """The queue rejects the prerequisite while its dependent waits."""

    @on(MergeRefused)
    def refused(self, event: MergeRefused) -> bool:
        return event.change.task == "schema"


def unblocked_before_merge(fixed: bool = False) -> Model:
    """Two agents, a merge queue, and a task that needs another's code. The promise is `dependencies-first`."""
    team = {
        "agents": 2,
        "task": [{"id": "schema", "duration": "10m"}, {"id": "endpoint", "duration": "10m", "depends_on": ["schema"]}],
        "claim": CompareAndSwap(find_and_claim=True),
        "integration": SerialQueue() if fixed else CloseOnSubmit(),
        "waive": {} if fixed else {"done-is-on-main": "here a closed task is only a submitted one"},
        "budget": {"flaky_ci": 1},
    }
    return load_scenario(team, invariants=[PrerequisiteIsSentBack]).model()
