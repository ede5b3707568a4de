"""Whether a comparison's winner survives the ends of the ranges of its assumptions, taken one at a time."""

from typing import TYPE_CHECKING, NamedTuple

from coordsim.studies.batches.pool import Pool
from coordsim.studies.comparison.grid import Variant
from coordsim.studies.comparison.knees import find_knee
from coordsim.studies.comparison.ranking import speed_goal

if TYPE_CHECKING:
    from coordsim.studies.comparison.result import Comparison


class Shift(NamedTuple):
    """What happens at one team size when one assumption takes one end of its range."""

    key: str
    value: object
    agents: int | None
    was: str
    """The winner under the scenario as it stands."""
    winner: str | None
    """The best mean now. None if all stall."""
    changed: bool
    """Whether the old winner is now clearly beaten, or stalls, or violates an invariant that it kept."""
    effect: float | None
    """The relative change in the old winner's mean."""
    knee: int | None
    """The old winner's knee now."""


def shifts(study: "Comparison", pool: Pool) -> list[Shift]:
    ends = [(each.key, value) for each in study.assumptions for value in each.sweep]
    cells = {
        (end, variant.label, size): (variant.at(size).but({key: value}), variant.seeds(len(study.seeds)))
        for end, (key, value) in enumerate(ends)
        for variant in study.contenders
        if _assumes(variant, key)
        for size in study.agents
    }
    moved = dict(zip(cells, pool.trials(list(cells.values()), "sensitivity"), strict=True))
    goal, labels, found = study.goal, [each.label for each in study.contenders], []
    for end, (key, value) in enumerate(ends):
        now = {cell: moved.get((end, *cell), runs) for cell, runs in study.trials.items()}
        for size in study.agents:
            for was in study.leaders(size, labels)[:1]:
                leaders = goal.leaders({label: now[label, size] for label in labels}, study.comparisons * len(ends))
                before, after = study.trials[was, size], now[was, size]
                breaks = any(each.violations for each in after) and not study.safety[was].broken
                effect = (
                    goal.loss(after) / goal.loss(before) - 1 if goal.can_rank(after) and goal.loss(before) else None
                )
                knee = find_knee({n: now[was, n] for n in study.agents if n}, speed_goal([study.variant(was).scenario]))
                changed, winner = breaks or was not in leaders, next(iter(leaders), None)
                found.append(Shift(key, value, size, was, winner, changed, effect, knee.agents if knee else None))
    return found


def _assumes(variant: Variant, key: str) -> bool:
    return any(each.key == key and each.basis == "assumed" for each in variant.scenario.parameters())
