"""Late mail makes the lead duplicate a busy worker.

Workers read mail only between turns. One was in a long turn, so the lead's pings went unread (four over twelve
minutes; two here), and the lead started a second worker on the same task.

Silence cannot tell a busy worker from a dead one, so the fix makes the lead's guess true: it stops the old worker
through the runtime, not by mail, before it starts another. That worker's progress is the price.

A model of https://github.com/anthropics/claude-code/issues/39699, not a claim about that product today.
"""

from functools import partial

from coordsim import (
    Always,
    Cost,
    Event,
    Faults,
    Model,
    Service,
    Sometimes,
    announce,
    handle,
    on,
    operation,
    retire,
    select,
    timeout,
    work,
)
from coordsim.services import Mail
from coordsim_protocols.incidents.goal import Finished, WorkFinishes

TASK, FIRST, SECOND, PINGS = "the task", "worker-1", "worker-2", 2


class Started(Event):
    worker: str
    says = "the lead starts {worker} on the task; it reads no mail until its turn ends"


class Unanswered(Event):
    ping: int
    says = "ping {ping} goes unanswered"


class Stopped(Event):
    worker: str
    says = "the lead stops {worker}"


class Runtime(Service):
    def __init__(self) -> None:
        self.active: set[str] = set()
        self.done = False

    @operation
    def start(self, worker: str) -> None:
        if not self.done:
            self.active.add(worker)
            self.emit(Started(worker))

    @operation
    def stop(self, worker: str) -> None:
        if worker in self.active:
            self.active.remove(worker)
            self.emit(Stopped(worker))

    @operation(when=lambda self, worker: worker in self.active, idle=True)
    def begin_turn(self, worker: str) -> None:
        """Blocks until the worker is started."""

    @operation(when=lambda self, worker: worker in self.active)
    def finish(self, worker: str) -> None:
        """A worker that was stopped never gets this far."""
        self.active.remove(worker)
        self.done = True
        self.emit(Finished(worker, TASK))


runtime, mail = handle(Runtime), handle(Mail)


async def lead(fixed: bool, _: None) -> None:
    await runtime.start(FIRST)
    for ping in range(1, PINGS + 1):
        await mail.send(FIRST, "are you there?")
        timed_out, _ = await select(mail.receive("lead"), timeout("6m"))
        if not timed_out:
            await retire()
        await announce(Unanswered(ping))
    if fixed:
        await runtime.stop(FIRST)
    await runtime.start(SECOND)
    await retire()


async def worker(name: str, _: None) -> None:
    await runtime.begin_turn(name)
    await work("lognormal(20m, 0.7)", then=runtime.finish(name))
    await mail.receive(name)
    await mail.send("lead", "yes, and I am done")
    await retire()


class OneActiveWorker(Always):
    """A task has one active worker at a time."""

    def __init__(self) -> None:
        self.active: str | None = None

    @on(Started)
    def started(self, event: Started) -> str | None:
        rival, self.active = self.active, event.worker
        return f"{event.worker} is started on the task while {rival} is still at work on it" if rival else None

    @on(Stopped, Finished)
    def ended(self, event: Stopped | Finished) -> None:
        self.active = None


class BusyWorkerIsReplaced(Sometimes):
    """The lead gives up on a worker that is only busy."""

    @on(Started)
    def started(self, event: Started) -> bool:
        return event.worker == SECOND


def late_mail_duplicate(fixed: bool = False) -> Model:
    """A lead, a worker and a spare. `early_timer` stands for patience that is shorter than the worker's turn."""
    model = Model("late-mail-duplicate", Faults(budget={"early_timer": PINGS}))
    model.service(Runtime(), cost=Cost("1s"))
    model.service(Mail(), cost=Cost("1s"))
    model.actor("lead", partial(lead, fixed))
    for name in (FIRST, SECOND):
        model.actor(name, partial(worker, name))
    model.invariant(OneActiveWorker(), BusyWorkerIsReplaced(), WorkFinishes(TASK))
    return model
