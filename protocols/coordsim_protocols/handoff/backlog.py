"""Tasks that wait for their scope or for a receiver, and receivers that wait for a task."""

from collections import deque

from coordsim import Table, TaskId
from coordsim.services import Capabilities, Scopes
from coordsim_protocols.handoff.lanes import can


class Backlog:
    """A task keeps its scope from the moment that it is free until the task is removed, however often it is retried."""

    def __init__(self) -> None:
        self.tasks: Table[TaskId, tuple[tuple[str, ...], tuple[str, ...]]] = Table()
        """What each needs, and its scope."""
        self.scopes = Scopes()
        self.behind: Table[TaskId, list[TaskId]] = Table()
        """The tasks that wait for each task's scope."""
        self.ready: Table[tuple[str, ...], deque[TaskId]] = Table()
        """By the capabilities that they need."""
        self.free: dict[str, None] = {}
        self.known: Table[str, Capabilities] = Table()
        """The environments that agents have described by declining."""

    def add(self, task: TaskId, needs: tuple[str, ...], scope: tuple[str, ...]) -> None:
        self.tasks[task] = needs, scope
        self._admit(task)

    def retry(self, task: TaskId) -> None:
        self.ready.setdefault(self.tasks[task][0], deque()).appendleft(task)

    def remove(self, task: TaskId) -> None:
        needs, scope = self.tasks.pop(task)
        if task in self.ready.get(needs, ()):
            self._unqueue(needs, task)
        self.scopes.release(scope, task, task)
        for waiting in self.behind.pop(task, ()):
            self._admit(waiting)

    def match(self) -> tuple[tuple[str, ...], str] | None:
        """A queue, and the longest idle agent that is not known to lack what its tasks need."""
        pairs = ((needs, agent) for needs in self.ready for agent in self.free if can(self.known.get(agent), needs))
        return next(pairs, None)

    def pop(self) -> tuple[TaskId, str]:
        match = self.match()
        assert match
        needs, agent = match
        task = self.ready[needs][0]
        self._unqueue(needs, task)
        del self.free[agent]
        return task, agent

    def _unqueue(self, needs: tuple[str, ...], task: TaskId) -> None:
        self.ready[needs].remove(task)
        if not self.ready[needs]:
            del self.ready[needs]

    def _admit(self, task: TaskId) -> None:
        needs, scope = self.tasks[task]
        if overlap := next(self.scopes.overlaps(scope, task), None):
            self.behind.setdefault(overlap[1], []).append(task)
        else:
            self.scopes.take(scope, task, task)
            self.ready.setdefault(needs, deque()).append(task)
