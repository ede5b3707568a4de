"""Task graphs of a chosen shape."""

import math
from collections.abc import Sequence
from random import Random
from typing import Literal, get_args

from pydantic import Field, field_validator

from coordsim.errors import unknown
from coordsim.kernel.durations import keyed_seed
from coordsim.settings import Settings, assumed
from coordsim.workloads.tasks import MOST_DEPENDENCIES, MOST_TASKS, Task, Workload

Shape = Literal["independent", "chain", "fork-join", "layered", "random", "modular"]


class Generated(Settings):
    """A made-up task graph. The same settings always give the same graph."""

    shape: Shape = assumed("layered", "The shape of the task graph.")
    tasks: int = assumed(60, "Tasks in the graph.", ge=1, le=MOST_TASKS)
    width: int = assumed(10, "Tasks in a layer (layered), or between two joins (fork-join).", ge=1)
    dependencies: float = assumed(
        1.5,
        "Mean dependencies of a task (layered, random, modular).",
        ge=0,
        le=MOST_DEPENDENCIES / MOST_TASKS,
    )
    modules: int = assumed(6, "Modules that the tasks are dealt into (modular).", ge=1)
    coupling: float = assumed(0.1, "Chance that a dependency is on another module (modular).", ge=0, le=1)
    skew: float = assumed(0, "The value of the nth task is 1 / n to this power.", ge=0, le=10)
    seed: int = Field(0, description="Chooses the edges of the layered, random and modular shapes.")

    @field_validator("shape", mode="before")
    @classmethod
    def _known_shape(cls, shape: object) -> object:
        if (spelt := str(shape).lower()) not in get_args(Shape):
            raise ValueError(unknown("shape", str(shape), get_args(Shape)))
        return spelt

    def workload(self) -> Workload:
        """The graph. Its tasks are t1, t2 and so on, and each waits only for earlier ones."""
        stream = Random(keyed_seed(self.seed, "graph"))
        ids = [f"t{number}" for number in range(1, self.tasks + 1)]
        tasks = (
            Task(
                name,
                tuple([ids[needed] for needed in self._needs(index, stream)]),
                module=f"m{index % self.modules + 1}" if self.shape == "modular" else "",
                value=(index + 1.0) ** -self.skew,
            )
            for index, name in enumerate(ids)
        )
        return Workload(tasks, source=f"generated {self.shape} graph")

    def _needs(self, index: int, stream: Random) -> Sequence[int]:
        if index == 0 or self.shape == "independent":
            return ()
        if self.shape == "chain":
            return (index - 1,)
        if self.shape == "fork-join":
            fork = (index - 1) // (self.width + 1) * (self.width + 1)
            joins = index - fork > self.width or index == self.tasks - 1
            return (range(fork + 1, index) if joins else ()) or (fork,)
        count = math.floor(self.dependencies + stream.random())
        if self.shape == "layered":
            layer = index - index % self.width
            # A task with no dependency would belong to the first layer.
            return _pick(range(max(layer - self.width, 0), layer), max(count, 1), stream)
        if self.shape == "random":
            return _pick(range(index), count, stream)
        own = range(index % self.modules, index, self.modules)
        crossing = sum(stream.random() < self.coupling for _ in range(count)) if self.modules > 1 else 0
        others = self.modules - 1
        steps_back = (n + 1 + n // others for n in _pick(range(index - len(own)), crossing, stream))
        return sorted([*_pick(own, count - crossing, stream), *(index - steps for steps in steps_back)])


def _pick(among: range, count: int, stream: Random) -> list[int]:
    """`count` different numbers, or all of them. Only `random()` gives the same in every Python version."""
    if count >= len(among):
        return list(among)
    picked: set[int] = set()
    while len(picked) < count:
        picked.add(among[int(stream.random() * len(among))])
    return sorted(picked)
