"""How figures name a study's variants. What is unsafe or stalls says so wherever it is named."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from coordsim.errors import InputError
from coordsim.reports.figures.style import clipped, look
from coordsim.reports.text import counted
from coordsim.studies.parts import policy_label

if TYPE_CHECKING:
    from coordsim.studies.comparison.result import Comparison, Size
    from coordsim.studies.running import Run

Cell = tuple[str, "Size"]
"""A variant's label and a team size."""


def marked(name: str, unsafe: bool, stalled: int = 0, runs: int = 0) -> str:
    marks = ["UNSAFE"] * unsafe + [f"STALLED {stalled}/{runs}" if runs else "STALLED"] * bool(stalled)
    # A no-break space keeps the mark and its count on one line.
    return f"{name} ({', '.join(mark.replace(' ', chr(0xA0)) for mark in marks)})" if marks else name


def cells_name(study: "Comparison", name: str, cells: Iterable[Cell]) -> str:
    """A name for some cells of a study, with their marks."""
    cells = list(cells)
    runs = [each for cell in cells for each in study.trials[cell]]
    unsafe = any(study.safety[label].broken for label, _ in cells)
    return marked(name, unsafe, sum(not each.finished for each in runs), len(runs))


def cell_name(study: "Comparison", cell: Cell, with_size: bool) -> str:
    label, size = cell
    parts = [label] * (len(study.variants) > 1 or not with_size) + [counted(size or 0, "agent")] * with_size
    return cells_name(study, ", ".join(parts), [cell])


def variant_look(study: "Comparison", label: str) -> dict[str, Any]:
    return look([each.label for each in study.variants].index(label), bool(study.safety[label].broken))


def run_name(run: "Run") -> str:
    agents = f", {counted(run.scenario.agents, 'agent')}" if run.scenario.agents else ""
    policies = run.scenario.protocol.policies if run.scenario.protocol else {}
    changed = "".join(
        f" + {policy_label(slot, each)}" for slot, each in policies.items() if slot in run.scenario.config
    )
    protocol = clipped(run.scenario.protocol_name.rpartition(":")[2] + changed, 60)
    return marked(f"{protocol}{agents}, seed {run.seed}", bool(run.violations), not run.finished)


def sizes_shown(study: "Comparison", agents: int | None) -> "list[Size]":
    """The one team size that was asked for, or else all."""
    if agents is not None and agents not in study.agents:
        raise InputError(f"the study has no team of {agents}; its sizes are {', '.join(map(str, study.agents))}")
    return study.agents if agents is None else [agents]


def at_size(sizes: "list[Size]") -> str:
    """The end of a title, if the figure is of one team size."""
    return f" with {counted(sizes[0], 'agent')}" if len(sizes) == 1 and sizes[0] else ""
