"""A handoff arrives as the worker goes idle.

A worker reported that it was done, and the lead sent the next task at once. Mail woke only a worker that was already
idle, and this one was still ending its turn. The send succeeded, the worker slept, and each waited for the other.
That cause is inferred. The fix is the report's workaround: ask for a receipt, and send again if none comes.

A model of https://github.com/anthropics/claude-code/issues/83788, not a claim about that product today.
"""

from collections.abc import Collection
from functools import partial

from coordsim import (
    Cost,
    Event,
    Finally,
    Model,
    Service,
    Sometimes,
    handle,
    on,
    operation,
    retire,
    select,
    timeout,
    work,
)


class Reported(Event):
    says = "the worker reports that its task is done"


class Accepted(Event):
    wakes: bool

    def __str__(self) -> str:
        effect = "which wakes the worker" if self.wakes else "but the worker is not idle yet, so nothing wakes it"
        return f"the lead sends the next task and is told of success, {effect}"


class WentIdle(Event):
    says = "the worker ends its turn and goes idle"


class Acknowledged(Event):
    says = "the worker wakes and acknowledges the next task"


class Runtime(Service):
    """The worker's mailbox, and apart from it the signal that wakes the worker."""

    def __init__(self) -> None:
        self.reported = self.idle = self.signalled = self.acknowledged = False

    @operation
    def report_done(self) -> None:
        self.reported = True
        self.emit(Reported())

    @operation(when=lambda self: self.reported, idle=True)
    def hear_report(self) -> None:
        """Blocks until the worker has reported."""

    @operation
    def send_task(self) -> None:
        self.signalled = self.idle
        self.emit(Accepted(wakes=self.idle))

    @operation
    def go_idle(self) -> None:
        self.idle = True
        self.emit(WentIdle())

    @operation(when=lambda self: self.signalled, idle=True)
    def wake_and_read(self) -> None:
        self.acknowledged = True
        self.emit(Acknowledged())

    @operation(when=lambda self: self.acknowledged)
    def receipt(self) -> None:
        """Blocks until the worker has acknowledged."""


runtime = handle(Runtime)


async def worker(_: None) -> None:
    await work("10m", then=runtime.report_done())
    await work("exponential(10s)", "ending its turn", then=runtime.go_idle())
    await runtime.wake_and_read()
    await retire()


async def lead(fixed: bool, _: None) -> None:
    await runtime.hear_report()
    await runtime.send_task()
    if fixed:
        timed_out, _ = await select(runtime.receipt(), timeout("5m"))
        if timed_out:
            return  # The next turn sends the task again.
    await retire()


class HandoffIsAcknowledged(Finally):
    """The handoff is acknowledged in the end."""

    def __init__(self) -> None:
        self.acknowledged = False

    @on(Acknowledged)
    def heard(self, event: Acknowledged) -> None:
        self.acknowledged = True

    def owed(self) -> Collection[str]:
        return [] if self.acknowledged else ["the worker to acknowledge the task in its mailbox"]


class WakeupIsMissed(Sometimes):
    """The task arrives between the worker's report and its going idle."""

    @on(Accepted)
    def accepted(self, event: Accepted) -> bool:
        return not event.wakes


def missed_wakeup(fixed: bool = False) -> Model:
    """A lead hands a worker its next task. No fault is needed."""
    model = Model("missed-wakeup")
    model.service(Runtime(), cost=Cost("exponential(3s)"))
    model.actor("lead", partial(lead, fixed))
    model.actor("worker", worker)
    model.invariant(HandoffIsAcknowledged(), WakeupIsMissed())
    return model
