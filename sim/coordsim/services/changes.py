"""A change, what can become of it, and the events of its way to main."""

from enum import StrEnum

from coordsim.kernel import Event, Value
from coordsim.services.tracker import Claim
from coordsim.workloads.tasks import TaskId

DEFECT, FALSE_DONE = "defect", "false_done"


class Change(Value, gc=False):
    """An agent's work on a task, written against revision `base` of main, and merged under `claim`."""

    claim: Claim
    author: str
    base: int
    flaw: str | None = None
    """The truth, which no policy may read: DEFECT if it fails tests, FALSE_DONE if it does not do the task."""

    @property
    def task(self) -> TaskId:
        return self.claim.task

    def __str__(self) -> str:
        return f"{self.author}'s {self.task}"


class Outcome(StrEnum):
    """How one attempt to integrate a change ended."""

    LANDED = "landed"
    CONFLICT = "it conflicts with main"
    RED = "its build failed"
    MOVED = "main has moved"
    STALE = "its grant is no longer current"
    DUPLICATE = "its task is already on main"


class Started(Event, gc=False):
    task: TaskId
    agent: str
    says = "{agent} starts work on {task}"


class Submitted(Event, gc=False):
    change: Change
    says = "{change} is offered for integration"


class Landed(Event, gc=False):
    change: Change
    revision: int
    says = "{change} lands on main"


class MergeRefused(Event, gc=False):
    """`head` is main's revision, and `ahead` are the changes of a queue that it was tried on top of."""

    change: Change
    outcome: Outcome
    head: int
    ahead: tuple[Change, ...] = ()
    files: tuple[str, ...] = ()
    """The first file found in conflict."""
    says = "{change} is refused: {outcome}"


class MergedNothing(Event):
    change: Change
    says = "{change} merges, but does not do the task"


class Clashed(Event):
    task: TaskId
    other: TaskId
    says = "{task} merges cleanly with {other}, but they fail together"


class Broke(Event):
    task: TaskId
    repair: TaskId
    says = "{task} breaks main"


class Overwritten(Event):
    task: TaskId
    by: TaskId
    says = "{by} overwrites {task}"
