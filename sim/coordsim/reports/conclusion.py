"""What a comparison shows, in sentences."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from coordsim.reports.text import counted

if TYPE_CHECKING:
    from coordsim.studies.comparison.result import Comparison


def conclude(study: "Comparison") -> list[str]:
    refusals = (f"{each.label} was refused: {each.refusal.rstrip('.')}." for each in study.refused)
    return [*_winners(study), *_safety(study), *_stalls(study), *_knees(study), *refusals]


def listed(items: Iterable[object], most: int = 6) -> str:
    """`a, b and c`, with semicolons if the items hold commas."""
    words = list(map(str, items))
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    comma = "; " if any(", " in word for word in words) else ", "
    return " and ".join(filter(None, (comma.join(words[:-1]), *words[-1:])))


def with_agents(sizes: Iterable[int | None]) -> str:
    known = [size for size in sizes if size]
    return f" with {listed(known, 12)} agent{'' if known == [1] else 's'}" if known else ""


def _winners(study: "Comparison") -> Iterator[str]:
    if len(study.variants) < 2:
        return
    if len(study.seeds) < 2:
        yield "One seed gives no interval, so nothing is ranked."
        return
    for words, sizes in groupby(study.agents, lambda size: _standing(study, size)):
        yield words[0] + with_agents(sizes) + words[1]


def _standing(study: "Comparison", size: int | None) -> tuple[str, str]:
    """The words before and after the team size."""
    labels = [each.label for each in study.variants]
    ranked = [label for label in labels if study.goal.can_rank(study.trials[label, size])]
    if len(ranked) < 2:
        return (f"Only {ranked[0]}" if ranked else "No variant") + f" has a {study.metric} for every seed", "."
    best = f"the {'highest' if study.goal.maximize else 'lowest'} {study.metric}"
    best = "the fastest" if best == "the lowest makespan_s" else best
    verb = "is" if best == "the fastest" else "has"
    leaders = sorted(study.leaders(size), key=labels.index)
    unbroken = [label for label in ranked if not study.safety[label].broken]
    after = "."
    if all(study.safety[label].broken for label in leaders):
        after = f", but {'it is' if len(leaders) == 1 else 'they are'} unsafe."
        if len(unbroken) > 1:
            rest = sorted(study.leaders(size, unbroken), key=labels.index)
            after += f" Of those with no violation, {listed(rest)} {'leads' if len(rest) == 1 else 'lead'}."
    if len(leaders) == 1:
        return f"{leaders[0]} {verb} {best}", after
    if len(leaders) == len(ranked):
        return f"There is no clear difference in {study.metric} between {listed(leaders)}", "."
    return f"{listed(leaders)} lead on {study.metric}, with no clear difference from the best of them,", after


def _safety(study: "Comparison") -> Iterator[str]:
    for label, safety in study.safety.items():
        if safety.violated:
            counts = (f"{name} in {runs}" for name, runs in safety.violated.items())
            yield f"{label} is UNSAFE: it violated {listed(counts)} of {counted(safety.runs, 'timed run')}."


def _stalls(study: "Comparison") -> Iterator[str]:
    for variant in study.variants:
        stalled = {size: [t for t in study.trials[variant.label, size] if not t.finished] for size in study.agents}
        if sizes := [size for size, runs in stalled.items() if runs]:
            first, count = stalled[sizes[0]][0], sum(map(len, stalled.values()))
            yield (
                f"{variant.label} STALLED in {count} of {counted(len(sizes) * len(study.seeds), 'run')}"
                f"{with_agents(sizes)}, so it is not ranked there, and its means are of the finished runs alone. "
                f"Seed {first.seed} is the first{f' ({first.stall})' if first.stall else ''}."
            )


def _knees(study: "Comparison") -> Iterator[str]:
    for label, knee in study.knees.items():
        doubt = "" if knee.clear else " (on the means; more seeds would tell)"
        if not knee.reached:
            yield f"{label} still gains from more agents at {knee.agents}, the largest team ranked{doubt}."
        else:
            limit = f" The limit is {knee.resource}: {knee.evidence}." if knee.resource else ""
            yield (
                f"{label} has its knee at {counted(knee.agents, 'agent')}: beyond it, doubling the team "
                f"gains under 10%{doubt}.{limit}"
            )
