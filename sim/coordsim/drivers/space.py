"""A model's state space, in which each step is computed once by the real code and then looked up.

A state is a row of small integers: one for each crew (an actor with its sidecars), then for each service, then
for each invariant, and last the fault budget. Each integer indexes the values that its column has had.
"""

from collections.abc import Hashable, Iterator
from typing import Any

from coordsim.drivers.turns import Local, Turns
from coordsim.errors import ModelError
from coordsim.kernel.blame import blaming
from coordsim.kernel.events import Event, Finally, Recorder, Value
from coordsim.kernel.faults import COMPACTION, CRASH, HALT, Budget
from coordsim.kernel.frozen import Frozen, freeze, snapshot, thaw
from coordsim.kernel.model import Model
from coordsim.kernel.moves import (
    DOWN,
    HALTED,
    RESTART,
    STATUS_AFTER,
    UP,
    Offer,
    crew_offers,
    is_allowed,
    is_busy,
    request_offers,
    timer_offers,
)
from coordsim.kernel.requests import RETIRED
from coordsim.kernel.services import Capped
from coordsim.kernel.world import Finding, Operation, World, rules, unmet

State = tuple[int, ...]
Crew = tuple[str, tuple[Local, ...]]
Events = tuple[Event, ...]
NO_EVENTS = 0
IMPURE_GUARD = (
    "the `when` of {call} changes a service or emits an event, which is hidden state: "
    "it may be tested any number of times. Make the change in the operation itself"
)


class Column:
    """The values that one part of the state has had, numbered in the order in which they were met."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.values: list[Any] = []
        self.ids: dict[Hashable, int] = {}

    def id(self, value: Hashable) -> int:
        number = self.ids.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number


class Effect(Value, gc=False):
    """The new ids of an edge's mover and of its services, and the id of its events."""

    mover: int
    services: tuple[int, ...]
    events: int


class Edge:
    """An offer of the crew or service in `column`, while that has the id `source`."""

    __slots__ = ("busy", "column", "effects", "offer", "services", "source")

    def __init__(self, column: int, source: int, offer: Offer, services: tuple[int, ...]) -> None:
        self.column, self.source, self.offer, self.busy = column, source, offer, is_busy(offer)
        self.services = services
        """The columns that it reads and writes. For a timer, the first is `column` itself."""
        self.effects: dict[tuple[int, ...], Effect | None] = {}
        """By the ids in those columns. None means blocked."""


class Space:
    """The memoised steps of one model."""

    def __init__(self, model: Model) -> None:
        self.model, self.budget = model, Budget(model.faults, model.max_halts)
        self.faults_on = frozenset(self.budget.kinds)
        self.turns = Turns(self.faults_on)
        services, invariants = model.initial
        names = [*(crew[0].name for crew in model.crews), *services, *invariants, "budget"]
        self.columns = [Column(name) for name in names]
        self.movers = range(len(model.crews) + len(services))
        self.service_columns = {name: len(model.crews) + place for place, name in enumerate(services)}
        self.invariant_columns = range(len(self.movers), len(names) - 1)
        self.events: list[Events] = [()]
        self.caps: dict[int, Capped] = {}
        """The ids of events after which an exhaustive search goes no further."""
        self.stepped: list[tuple[Edge, tuple[int, ...]]] = []
        self.watched: list[tuple[int, int, int]] = []
        """The arguments of `effect`, and of `watch`, for which the real code has been run."""
        self._event_ids: dict[Frozen, int] = {freeze(()): NO_EVENTS}
        self._edges: list[dict[int, list[Edge]]] = [{} for _ in self.movers]
        self._applied: dict[Hashable, tuple[Any, tuple[int, ...], Events] | None] = {}
        self._watched: dict[tuple[int, int, int], tuple[int, tuple[Finding, ...]]] = {}
        self._debts: dict[tuple[int, int], Finding | None] = {}

        started = [self._restarted(place) for place in range(len(model.crews))]
        values = [*((UP, crew) for crew, _ in started), *services.values(), *invariants.values(), self.budget.full]
        row = [column.id(value) for column, value in zip(self.columns, values, strict=True)]
        self.initial_events = self.events_id(sum((events for _, events in started), ()))
        self.initial_findings = self.watch_all(row, self.initial_events)
        self.initial: State = tuple(row)

    def successors(self, state: State) -> Iterator[tuple[Edge, Effect, State, tuple[Finding, ...]]]:
        """Every move that a search may make, with the state that it leads to and what the invariants find."""
        edges = [edge for column in self.movers for edge in self.edges(column, state[column])]
        busy = any(edge.busy and self.effect(edge, tuple([state[each] for each in edge.services])) for edge in edges)
        left = self.columns[-1].values[state[-1]]
        for edge in edges:
            # A move that is not allowed is never computed, since the code behind it may be unreachable.
            if is_allowed(edge.offer, busy, self.budget, left) and (
                effect := self.effect(edge, tuple([state[each] for each in edge.services]))
            ):
                row = list(state)
                findings = self.apply(row, edge, effect)
                yield edge, effect, tuple(row), findings

    def apply(self, row: list[int], edge: Edge, effect: Effect) -> tuple[Finding, ...]:
        """Make a move in place."""
        row[edge.column] = effect.mover
        for column, value in zip(edge.services, effect.services, strict=True):
            row[column] = value
        if edge.offer.move.fault:
            row[-1] = self.spend(row[-1], edge.offer.move.fault)
        return self.watch_all(row, effect.events)

    def spend(self, left: int, fault: str) -> int:
        return self.columns[-1].id(self.budget.spend(self.columns[-1].values[left], fault))

    def edges(self, column: int, source: int) -> list[Edge]:
        """The offers of a crew or a service, which depend on its own state alone."""
        known = self._edges[column]
        if source not in known:
            known[source] = list(self._new_edges(column, source))
        return known[source]

    def effect(self, edge: Edge, services: tuple[int, ...]) -> Effect | None:
        """What an edge does when its services have these ids, or None if it is blocked."""
        if services not in edge.effects:
            edge.effects[services] = self._new_effect(edge, services)
            self.stepped.append((edge, services))
        return edge.effects[services]

    def watch(self, column: int, source: int, events: int) -> tuple[int, tuple[Finding, ...]]:
        """An invariant's id after some events, and what it finds in them."""
        key = column, source, events
        if key not in self._watched:
            name = self.columns[column].name
            monitor = self.model.invariants[name]
            if any(monitor.handlers(type(event)) for event in self.events[events]):
                world = World(self.model, frozen=({}, {name: self.columns[column].values[source]}))
                with blaming():
                    for event in self.events[events]:
                        world.publish(event)
                    after = self.columns[column].id(snapshot(world.invariants[name]))
                self._watched[key] = after, tuple(world.findings)
                self.watched.append(key)
            else:
                self._watched[key] = source, ()
        return self._watched[key]

    def debt(self, column: int, source: int) -> Finding | None:
        """What the invariant in a column is still owed, if it is a `Finally`."""
        if (column, source) not in self._debts:
            invariant = thaw(self.columns[column].values[source])
            with blaming():
                self._debts[column, source] = unmet(invariant) if isinstance(invariant, Finally) else None
        return self._debts[column, source]

    def watch_all(self, row: list[int], events: int) -> tuple[Finding, ...]:
        found: tuple[Finding, ...] = ()
        for column in self.invariant_columns if events else ():
            row[column], findings = self.watch(column, row[column], events)
            found += findings
        return found

    def _new_edges(self, column: int, source: int) -> Iterator[Edge]:
        name, value = self.columns[column].name, self.columns[column].values[source]

        def edge(offer: Offer, *services: str) -> Edge:
            return Edge(column, source, offer, tuple(self.service_columns[each] for each in dict.fromkeys(services)))

        if name in self.service_columns:
            timers = thaw(next(part[2] for part in value[1:] if part[1] == "_timers"))
            for offer in timer_offers(name, timers.items(), self.faults_on):
                assert offer.timer
                yield edge(offer, name, *rules(self.model, name, offer.timer[1].method).uses)
            return
        status, crew = value
        for local in crew if status == UP else ():
            with blaming(local.stack.copy):
                for offer in request_offers(self.model, local.actor.name, local.request, self.faults_on):
                    if offer.call:
                        called = offer.call[0]
                        yield edge(offer, called.service, *rules(self.model, called.service, called.method).uses)
                    else:
                        yield edge(offer)
        host = self.model.actors[name]
        forgetful = bool(crew) and crew[0].parent is None and freeze(crew[0].memory) != freeze(host.memory)
        for offer in crew_offers(host, status, crew[0].request if crew else RETIRED, forgetful, self.faults_on):
            yield edge(offer, *(self.model.mourners if offer.move.fault in (CRASH, HALT) else ()))

    def _new_effect(self, edge: Edge, services: tuple[int, ...]) -> Effect | None:
        move, column = edge.offer.move, self.columns[edge.column]
        if edge.offer.timer or isinstance(move.branch, str):
            with blaming():
                applied = self._applied_once(edge, services)
            assert applied
            _, services, events = applied
            if edge.offer.timer:
                return Effect(services[0], services, self.events_id(events))
            crew, announced = self._befall(edge.column, column.values[edge.source], str(move.branch))
            return Effect(column.id(crew), services, self.events_id(events + announced))
        _, locals_ = column.values[edge.source]
        local = next(each for each in locals_ if each.actor.name == move.actor)
        with blaming(local.stack.copy):
            applied = self._applied_once(edge, services) if edge.offer.call else (edge.offer.result, (), ())
            if applied is None:
                return None
            result, services, events = applied
            reached, announced = self.turns.advance(local, edge.offer.answer(result))
            crew = UP, tuple(reached if each is local else each for each in locals_)
            return Effect(column.id(crew), services, self.events_id(events + announced))

    def _applied_once(self, edge: Edge, services: tuple[int, ...]) -> tuple[Any, tuple[int, ...], Events] | None:
        """The part of a step that happens in the services, which is the same whoever calls."""
        offer = edge.offer
        key = freeze(offer.call) if offer.call else offer.move, offer.move.fault, services
        if key not in self._applied:
            self._applied[key] = self._run(offer, [self.columns[each] for each in edge.services], services)
        return self._applied[key]

    def _run(
        self, offer: Offer, columns: list[Column], ids: tuple[int, ...]
    ) -> tuple[Any, tuple[int, ...], Events] | None:
        recorder, result = Recorder(), None
        states = {column.name: column.values[number] for column, number in zip(columns, ids, strict=True)}
        world = World(self.model, [recorder], (states, {}))
        if offer.call:
            operation = Operation(world, offer.call[0])
            ready = world.can(operation, offer.call[1])
            if operation.ready and (recorder.events or any(snapshot(world.services[n]) != states[n] for n in states)):
                raise ModelError(IMPURE_GUARD.format(call=offer.call[0]))
            if not ready:
                return None
            result = world.perform(operation, offer.call[1], offer.move.fault)
        elif offer.timer:
            world.fire(offer.move.actor, offer.timer[0])
        elif offer.move.fault:
            world.strike(offer.move.actor, offer.move.fault)
        after = tuple(column.id(snapshot(world.services[column.name])) for column in columns)
        return result, after, tuple(recorder.events)

    def _befall(self, place: int, crew: Crew, happening: str) -> tuple[Crew, Events]:
        status, locals_ = STATUS_AFTER[happening], crew[1]
        events: Events = ()
        if status in (DOWN, HALTED):
            locals_ = ()
        elif happening == RESTART:
            locals_, events = self._restarted(place)
        elif happening == COMPACTION:
            host, events = self.turns.start(locals_[0].actor, locals_[0].actor.memory)
            locals_ = (host, *locals_[1:])
        return (status, locals_), events

    def _restarted(self, place: int) -> tuple[tuple[Local, ...], Events]:
        started = [self.turns.start(actor, actor.memory) for actor in self.model.crews[place]]
        return tuple(local for local, _ in started), sum((events for _, events in started), ())

    def events_id(self, events: Events) -> int:
        number = self._event_ids.setdefault(freeze(events), len(self.events))
        if number == len(self.events):
            self.events.append(events)
            self.caps.update((number, event) for event in events if isinstance(event, Capped))
        return number
