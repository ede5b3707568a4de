"""Finished assignments are delivered again.

A worker that had finished its subtasks received them all again, as new work. The reporter traced the copies to
several live instances behind one agent name; here they are the fault `repeated_message`. The fix treats a message
as a hint, and reads the task's status before starting.

A model of https://github.com/anthropics/claude-code/issues/68336, not a claim about that product today.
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
    work,
)
from coordsim.services import Mail
from coordsim_protocols.incidents.goal import Finished, WorkFinishes

TASKS = ("subtask-1", "subtask-2")


class Started(Event):
    task: str
    says = "the worker starts {task}"


class Ignored(Event):
    task: str
    says = "the worker sees that {task} is done, and ignores the assignment"


class TaskList(Service):
    def __init__(self) -> None:
        self.done: set[str] = set()

    @operation
    def is_done(self, task: str) -> bool:
        return task in self.done

    @operation
    def finish(self, task: str) -> None:
        self.done.add(task)
        self.emit(Finished("the worker", task))


task_list, mail = handle(TaskList), handle(Mail)


async def lead(_: None) -> None:
    for task in TASKS:
        await mail.send("worker", task)
    await retire()


async def worker(fixed: bool, _: None) -> None:
    task = await mail.receive("worker")
    if fixed and await task_list.is_done(task):
        await announce(Ignored(task))
        return
    await announce(Started(task))
    await work("4m", then=task_list.finish(task))


class FinishedWorkStaysFinished(Always):
    """A finished task is not started again."""

    def __init__(self) -> None:
        self.done: set[str] = set()

    @on(Finished)
    def finished(self, event: Finished) -> None:
        self.done.add(event.task)

    @on(Started)
    def started(self, event: Started) -> str | None:
        return f"the worker starts {event.task} again, though it has finished it" if event.task in self.done else None


class FinishedTaskIsRedelivered(Sometimes):
    """An assignment arrives for a task that is done."""

    @on(Ignored)
    def ignored(self, event: Ignored) -> bool:
        return True


def redelivered_assignment(fixed: bool = False) -> Model:
    """A lead mails a worker its subtasks, and any message may arrive twice."""
    model = Model("redelivered-assignment", Faults(budget={"repeated_message": 2}, rates={"repeated_message": 0.5}))
    model.service(TaskList(), cost=Cost("1s"))
    model.service(Mail(), cost=Cost("1s"))
    model.actor("lead", lead)
    model.actor("worker", partial(worker, fixed))
    model.invariant(FinishedWorkStaysFinished(), FinishedTaskIsRedelivered(), WorkFinishes(*TASKS))
    return model
