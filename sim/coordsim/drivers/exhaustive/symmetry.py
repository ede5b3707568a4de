"""Symmetry reduction: states that differ only in which interchangeable actor is which get one hash.

The search still expands real states, so its paths need no translation. Only the hash is taken after the members of
each group have been sorted by the parts that they play in the state.

Nothing is taken on trust. A swap and a rotation generate all the permutations of a group, and every step that the
search has used is tried under both, as are the steps that this brings in. If all agree, a state and its renamed form
have the same futures.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import numpy as np

from coordsim.drivers.exhaustive.lanes import Lanes
from coordsim.drivers.exhaustive.numbering import Array, grown, scattered
from coordsim.drivers.exhaustive.renaming import Asymmetry, Renaming
from coordsim.drivers.space import Edge, Effect
from coordsim.errors import ModelError
from coordsim.kernel.world import Finding

Group = tuple[str, ...]


class Generator:
    """A swap or a rotation of one group, and what it does to each part, which is a value in a row of the state."""

    def __init__(self, lanes: Lanes, group: Group, renamed: Group, members: list[str]) -> None:
        self.lanes, self.space, self.group = lanes, lanes.space, group
        names = dict(zip(group, renamed, strict=True))
        self.members = [members.index(names.get(name, name)) for name in members]
        self.images: list[int] = []
        """By the number of the part."""
        with self.trying():
            self.renaming = renaming = Renaming(self.space, names)
            for column, source in enumerate(initial := self.space.initial):
                if renaming.value(column, source) != initial[renaming.columns[column]]:
                    raise Asymmetry(f"{self.space.columns[column].name} tells them apart from the start")

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Where the declaration is wrong, a renamed state may be one that the model's code was never meant for."""
        try:
            yield
        except (Asymmetry, ModelError) as error:
            asymmetry = error if isinstance(error, Asymmetry) else Asymmetry(f"a renamed step fails at {error}")
            asymmetry.group = self.group
            raise asymmetry from None

    def part(self, place: int, source: int) -> tuple[int, int]:
        renaming, monitors = self.renaming, self.lanes.monitors
        if place < monitors.place:
            return renaming.columns[place], renaming.value(place, source)
        if place > monitors.place:
            return place, source
        ids, moved = monitors.column.values[source], {}
        for column, each in enumerate(ids, place):
            moved[renaming.columns[column]] = image = renaming.value(column, each)
            if bool(self.space.debt(column, each)) != bool(self.space.debt(renaming.columns[column], image)):
                raise Asymmetry(f"{self.space.columns[column].name} is owed different things")
        return place, monitors.column.id(tuple(moved[column] for column in self.space.invariant_columns))

    def verify_step(self, edge: Edge, services: tuple[int, ...]) -> None:
        renaming, effect = self.renaming, edge.effects[services]
        image = renaming.edge(edge)
        if effect:
            after = self._services(edge, effect.services, image)
            effect = Effect(renaming.value(edge.column, effect.mover), after, renaming.events(effect.events))
        if self.space.effect(image, self._services(edge, services, image)) != effect:
            what = edge.offer.call[0] if edge.offer.call else "a step"
            raise Asymmetry(f"{what} by {edge.offer.move.actor} turns out differently once they trade names")

    def verify_watch(self, column: int, source: int, events: int) -> None:
        renaming = self.renaming
        ours, found = self.space.watch(column, source, events)
        theirs, seen = self.space.watch(
            renaming.columns[column], renaming.value(column, source), renaming.events(events)
        )
        # Which invariant is reached matters, since each must be reached for itself.
        if renaming.value(column, ours) != theirs or _gist(found) != _gist(seen):
            raise Asymmetry(f"{self.space.columns[column].name} tells them apart")

    def _services(self, edge: Edge, ids: tuple[int, ...], image: Edge) -> tuple[int, ...]:
        renaming = self.renaming
        moved = {renaming.columns[each]: renaming.value(each, i) for each, i in zip(edge.services, ids, strict=True)}
        if len(moved) != len(image.services) or None in (renamed := tuple(map(moved.get, image.services))):
            raise Asymmetry(f"{edge.offer.move.actor} and {image.offer.move.actor} reach different services")
        return renamed  # type: ignore[return-value]


def _gist(findings: tuple[Finding, ...]) -> set[str | None]:
    return {None if finding.violated else finding.invariant for finding in findings}


class Symmetry:
    """Hashes states up to the permutations of some groups. It raises `Asymmetry` if it finds that it must not."""

    def __init__(self, lanes: Lanes, groups: Sequence[Group], pulse: Callable[[], None]) -> None:
        self._lanes, self._groups, self._pulse = lanes, groups, pulse
        self._members = [name for group in groups for name in group]
        self._generators = [
            [Generator(lanes, group, renamed, self._members) for renamed in dict.fromkeys(_swapped_and_rotated(group))]
            for group in groups
        ]
        self._all = [generator for pair in self._generators for generator in pair]
        self._parts: list[tuple[int, int]] = []
        self._numbered: list[dict[int, int]] = [{} for _ in lanes.columns]
        self._numbers: list[Array] = [np.zeros(0, np.intp) for _ in lanes.columns]
        self._roles: Array = np.zeros((len(self._members), 0), np.uint64)
        """What each member is to each part. A renamed member has the same role in the renamed part."""
        self._bits: Array = np.zeros(0, np.uint64)
        self._swaps: dict[int, Array] = {}
        """What becomes of each part when a member trades names with the next."""
        self._personal: set[int] = set()
        """The rows that have had a part which some permutation changes."""
        self._steps_verified = self._watches_verified = 0

    def verify(self) -> None:
        """Try the steps that have been computed since the last call under every generator."""
        space = self._lanes.space
        while self._steps_verified < len(space.stepped) or self._watches_verified < len(space.watched):
            steps, watches = space.stepped[self._steps_verified :], space.watched[self._watches_verified :]
            self._steps_verified, self._watches_verified = len(space.stepped), len(space.watched)
            for generator in self._all:
                with generator.trying():
                    for step in steps:
                        self._pulse()
                        generator.verify_step(*step)
                    for watch in watches:
                        self._pulse()
                        generator.verify_watch(*watch)
        self._number_parts()

    def hashes(self, states: Array) -> Array:
        fixed, parts, _ = self._sorted(states)
        hashes: Array = fixed + self._bits.take(parts).sum(axis=0)
        return hashes

    def possible_hashes(self, state: Array) -> Iterator[int]:
        """Members that play like parts towards different others cannot be sorted, so a state may have several."""
        fixed, parts, roles = self._sorted(state)
        ties = [swap for member, swap in self._swaps.items() if roles[member] == roles[member + 1]]
        queue, seen = [parts], {parts.tobytes()}
        for parts in queue:
            self._pulse()
            yield (fixed + self._bits.take(parts).sum(axis=0)).item()
            for swapped in (np.sort(swap.take(parts), axis=0) for swap in ties):
                if swapped.tobytes() not in seen:
                    seen.add(swapped.tobytes())
                    queue.append(swapped)

    def _sorted(self, states: Array) -> tuple[Array, Array, Array]:
        """The hash of the rows that no name touches; the other parts, with the members sorted; and their roles."""
        self._number_parts()
        fixed, personal = np.zeros(states.shape[1], np.uint64), sorted(self._personal)
        parts = np.empty((len(personal), states.shape[1]), np.intp)
        roles = np.zeros((len(self._members), states.shape[1]), np.uint64)
        for place, ids in enumerate(states):
            numbers = self._numbers[place].take(ids)
            if place in self._personal:
                parts[personal.index(place)] = numbers
                roles += self._roles.take(numbers, axis=1)
            else:
                fixed += self._bits.take(numbers)
        for _ in range(max(map(len, self._groups)) - 1):
            for member, swap in self._swaps.items():
                if len(wrong := np.flatnonzero(roles[member] > roles[member + 1])):
                    parts[:, wrong] = swap.take(parts.take(wrong, axis=1))
                    roles[member : member + 2, wrong] = roles[member : member + 2].take(wrong, axis=1)[::-1]
        return fixed, parts, roles

    def _number_parts(self) -> None:
        """Number each value that is new, with all that renaming makes of it."""
        known = len(self._parts)
        for place, column in enumerate(self._lanes.columns):
            for source in range(len(self._numbers[place]), len(column.values)):
                if source not in self._numbered[place]:
                    self._add_orbit(place, source)
        if len(self._parts) == known:
            return
        for place, numbered in enumerate(self._numbered):
            fresh = [numbered.get(source) for source in range(len(self._numbers[place]), len(numbered))]
            self._numbers[place] = np.append(self._numbers[place], np.array(fresh, np.intp))
        self._bits = scattered(0, np.arange(len(self._parts)))
        self._compose_swaps()

    def _add_orbit(self, place: int, source: int) -> None:
        first = number = self._number(place, source)
        while number < len(self._parts):
            self._pulse()
            place, source = self._parts[number]
            for generator in self._all:
                with generator.trying():
                    generator.images.append(self._number(*generator.part(place, source)))
                    if place < self._lanes.monitors.place:
                        generator.renaming.match_edges(place, source)
            number += 1
        if number > first + 1:
            self._personal.update(place for place, _ in self._parts[first:])
            self._cast(first, number)
        self._roles = grown(self._roles, number)

    def _number(self, place: int, source: int) -> int:
        number = self._numbered[place].setdefault(source, len(self._parts))
        if number == len(self._parts):
            self._parts.append((place, source))
        return number

    def _cast(self, first: int, end: int) -> None:
        """Give one role to all the pairs of a member and a part of this orbit that renaming turns into each other."""
        roles: dict[tuple[int, int], int] = {}
        for member in range(len(self._members)):
            role, queue = first * len(self._members) + member, [(member, first)]
            for pair in queue:
                if pair not in roles:
                    roles[pair] = role
                    queue += [(each.members[pair[0]], each.images[pair[1]]) for each in self._all]
        self._roles = grown(self._roles, end)
        self._roles[tuple(np.array(list(roles)).T)] = scattered(1, np.array(list(roles.values())))

    def _compose_swaps(self) -> None:
        """Rotating, swapping the first two and rotating back swaps any two neighbours."""
        starts = accumulate(map(len, self._groups), initial=0)
        for group, generators, start in zip(self._groups, self._generators, starts, strict=False):
            swap, forth = np.array(generators[0].images), np.array(generators[-1].images)
            back = forth
            for _ in group[2:]:
                back = forth.take(back)
            for member in range(start, start + len(group) - 1):
                self._swaps[member], swap = swap, forth.take(swap.take(back))


def _swapped_and_rotated(group: Group) -> tuple[Group, Group]:
    return (group[1], group[0], *group[2:]), (*group[1:], group[0])
