"""Where the tasks of a graph are drawn: each to the right of all that it waits for."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import networkx as nx
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from coordsim.workloads.tasks import TaskId, Workload

Places = dict[TaskId, tuple[float, float]]
_SWEEPS = 3


def arrange(workload: Workload, first: TaskId | None) -> tuple[Places, list[TaskId]]:
    """The place of every task, and the lone tasks, which are packed at the bottom. `first`'s group is on top."""
    rank = {task: place for place, task in enumerate(workload.order)}
    groups = [sorted(group, key=rank.__getitem__) for group in nx.weakly_connected_components(workload.graph)]
    groups.sort(key=lambda group: (first not in group, -len(group)))
    lone = [group[0] for group in groups if len(group) == 1 and first not in group]
    blocks = [_layered(workload, group) for group in groups if len(group) > 1 or first in group]
    sizes = [(int(max(x for x, _ in block.values())) + 1, max(y for _, y in block.values()) + 1.5) for block in blocks]
    area = sum(width * height for width, height in sizes) + len(lone) / 4
    columns = max([round(math.sqrt(area / 4)), 2, *(width for width, _ in sizes)])

    places: Places = {}
    filled = np.zeros(columns)
    for block, (width, height) in zip(blocks, sizes, strict=True):
        tops = sliding_window_view(filled, width).max(axis=1)
        left, top = int(tops.argmin()), float(tops.min())
        places |= {task: (left + x, top + y) for task, (x, y) in block.items()}
        filled[left : left + width] = top + height
    bottom = float(filled.max())
    across = max(4, math.ceil(math.sqrt(len(lone) * (7 if len(blocks) > 1 else 2))))
    top = bottom * 1.06
    step = max(1, bottom / 50)
    places |= {
        task: (n % across * (columns - 1) / (across - 1), top + n // across * step) for n, task in enumerate(lone)
    }
    return places, lone


def _layered(workload: Workload, tasks: list[TaskId]) -> Places:
    """Columns by depth. Each is sorted by where its tasks' neighbours are, which untangles the edges."""
    depth: dict[TaskId, int] = {}
    for task in tasks:
        depth[task] = max((depth[needed] + 1 for needed in workload.tasks[task].depends_on), default=0)
    for task in reversed(tasks):
        if not workload.tasks[task].depends_on:
            depth[task] = min((depth[dependent] - 1 for dependent in workload.dependents[task]), default=0)
    layers = defaultdict(list)
    for task in tasks:
        layers[depth[task]].append(task)
    height = max(map(len, layers.values()))
    rows: dict[TaskId, float] = {}

    def pull(task: TaskId, neighbours: Iterable[TaskId]) -> float:
        return fmean([rows[each] for each in neighbours if each in rows] or [rows.get(task, height / 2)])

    for sweep in range(_SWEEPS):
        backwards = sweep % 2 == 1
        for column in sorted(layers, reverse=backwards):
            pulls = {
                task: pull(task, workload.dependents[task] if backwards else workload.tasks[task].depends_on)
                for task in layers[column]
            }
            for place, task in enumerate(sorted(pulls, key=pulls.__getitem__)):
                rows[task] = (place + 0.5) * height / len(pulls) - 0.5
    return {task: (depth[task], rows[task]) for task in tasks}
