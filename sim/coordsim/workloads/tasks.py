"""Tasks and the graph of their dependencies."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from coordsim.errors import InputError
from coordsim.kernel.events import Value

if TYPE_CHECKING:
    import networkx as nx

TaskId = str
MOST_TASKS = 1_000_000
MOST_DEPENDENCIES = 20_000_000


class Task(Value):
    """One piece of work, as its source states it. What is left out is drawn for each seed."""

    id: TaskId
    depends_on: tuple[TaskId, ...] = ()
    title: str = ""
    duration_ms: int | None = None
    files: tuple[str, ...] = ()
    module: str = ""
    value: float = 1.0
    priority: int = 2
    """Lower is more urgent."""
    requires: tuple[str, ...] = ()
    """Capabilities that its owner needs."""


def cycle_message(cycle: Iterable[TaskId]) -> str:
    names = list(cycle)
    if len(names) > 200:
        names[100:-100] = [f"({len(names) - 200:,} more)"]
    return f"these tasks form a cycle, in which each waits for the next: {' -> '.join(names)}"


class Workload:
    """Tasks in the order of their source, with unique ids, known dependencies and no cycle."""

    def __init__(
        self,
        tasks: Iterable[Task],
        *,
        source: str = "",
        skipped: Mapping[str, int] | None = None,
        fitted_duration: str | None = None,
        fitted_from: int = 0,
        notes: Iterable[str] = (),
        stated: Mapping[str, int] | None = None,
        format: str = "",
    ) -> None:
        self.source = source
        self.skipped = dict(skipped or {})
        """From a reason to the number of records or edges left out for it."""
        self.fitted_duration = fitted_duration
        """A distribution fitted to the source's own start and close times."""
        self.fitted_from = fitted_from
        """The number of finished tasks behind that fit."""
        self.notes = list(notes)
        """What a user should know about how the source was read."""
        self.stated = dict(stated or {})
        """From a field of `Task` to the number of tasks for which the source gives it."""
        self.format = format
        self.tasks: dict[TaskId, Task] = {}
        for task in tasks:
            if self.tasks.setdefault(task.id, task) is not task:
                raise self._error(f"the task id {task.id!r} is used twice")
        self.dependents: dict[TaskId, list[TaskId]] = {name: [] for name in self.tasks}
        for task in self.tasks.values():
            for needed in task.depends_on:
                if needed not in self.tasks:
                    raise self._error(f"task {task.id!r} depends on {needed!r}, which is not a task")
                self.dependents[needed].append(task.id)
        self.order = self._dependencies_first()

    @cached_property
    def graph(self) -> "nx.DiGraph[TaskId]":
        """The graph, with an edge from each task to every task that waits for it."""
        import networkx as nx

        graph: nx.DiGraph[TaskId] = nx.DiGraph()
        graph.add_nodes_from(self.tasks)
        graph.add_edges_from((needed, task.id) for task in self.tasks.values() for needed in task.depends_on)
        return graph

    def _dependencies_first(self) -> list[TaskId]:
        waiting = {task.id: len(task.depends_on) for task in self.tasks.values()}
        order = [name for name, count in waiting.items() if not count]
        for name in order:
            for dependent in self.dependents[name]:
                waiting[dependent] -= 1
                if not waiting[dependent]:
                    order.append(dependent)
        if len(order) < len(self.tasks):
            raise self._error(cycle_message(self._cycle(waiting)))
        return order

    def _cycle(self, waiting: Mapping[TaskId, int]) -> list[TaskId]:
        """Each task that still waits does so for another that waits, so following them comes round."""
        path: dict[TaskId, int] = {}
        name = next(filter(waiting.get, waiting))
        while name not in path:
            path[name] = len(path)
            name = next(filter(waiting.get, self.tasks[name].depends_on))
        return [*list(path)[path[name] :], name]

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.source}: {cause}" if self.source else cause)
