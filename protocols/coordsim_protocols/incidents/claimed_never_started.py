"""Claimed but never started.

A dispatcher marked a task as running, spawned a worker and recorded its process id. Crash recovery looked only at
recorded ids. A spawn died before its id was recorded, so recovery skipped the task, which sat until a fallback timeout
of four to six hours. The model leaves that fallback out. The fix is a short deadline for the launch.

A model of https://github.com/NousResearch/hermes-agent/issues/82622, not a claim about that product today.
"""

from collections.abc import Collection

from coordsim import Cost, Event, Faults, Finally, Model, Service, Sometimes, handle, on, operation, work
from coordsim_protocols.incidents.goal import Finished, WorkFinishes

TASK, NO_PID = "the task", "no process id was recorded in time"


class MarkedRunning(Event):
    says = "the dispatcher marks the task as running"


class Spawned(Event):
    says = "the dispatcher spawns a worker"


class Recorded(Event):
    says = "the worker's process id is recorded"


class Released(Event):
    reason: str
    says = "the task is released: {reason}"


class Board(Service):
    """A task's row, and whether a process for it is really alive."""

    def __init__(self, fixed: bool) -> None:
        self.fixed = fixed
        self.status = "ready"
        self.has_pid = self.alive = False

    @operation(when=lambda self: self.status == "ready", idle=True)
    def mark_running(self) -> None:
        self.status = "running"
        self.emit(MarkedRunning())
        if self.fixed:
            self.arm("launch deadline", "2m", self.release, NO_PID)

    @operation
    def spawn(self) -> None:
        self.alive = True
        self.emit(Spawned())

    @operation(when=lambda self: self.status == "running" and self.alive, idle=True)
    def record_pid(self) -> None:
        self.has_pid = True
        self.cancel("launch deadline")
        self.emit(Recorded())

    @operation
    def finish(self) -> None:
        self.status, self.has_pid = "done", False
        self.emit(Finished("the worker", TASK))

    @operation(when=lambda self: self.has_pid and not self.alive, idle=True)
    def recover(self) -> None:
        self.release("its recorded process is dead")

    def release(self, reason: str) -> None:
        self.status, self.has_pid, self.alive = "ready", False, False
        self.emit(Released(reason))

    def on_crash(self, actor: str) -> None:
        if actor == "worker":
            self.alive = False


board = handle(Board)


async def dispatcher(_: None) -> None:
    await board.mark_running()
    await work("1m", then=board.spawn())


async def worker(_: None) -> None:
    await board.record_pid()
    await work("3m", then=board.finish())


async def recovery(_: None) -> None:
    await board.recover()


class ClaimStartsOrIsReleased(Finally):
    """A task that is marked as running gets a live worker or is released."""

    ends_run = True

    def __init__(self) -> None:
        self.launching = False

    @on(MarkedRunning, Recorded, Released)
    def changed(self, event: Event) -> None:
        self.launching = isinstance(event, MarkedRunning)

    def owed(self) -> Collection[str]:
        return ["a worker for the task, which is marked as running but has no process id"] if self.launching else []


class LaunchFails(Sometimes):
    """A launch ends before a process id is recorded."""

    @on(Released)
    def released(self, event: Released) -> bool:
        return event.reason == NO_PID


def claimed_never_started(fixed: bool = False) -> Model:
    """A dispatcher, a worker and crash recovery, any of which may crash."""
    model = Model("claimed-never-started", Faults(budget={"crash": 2}, rates={"crash": 20}, restart_time="10s"))
    model.service(Board(fixed), cost=Cost("1s"))
    model.actor("dispatcher", dispatcher)
    model.actor("worker", worker)
    model.actor("recovery", recovery)
    model.invariant(ClaimStartsOrIsReleased(), LaunchFails(), WorkFinishes(TASK))
    return model
