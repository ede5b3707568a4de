"""An untimed run on real objects, one move at a time. It replays, and confirms what the searches find."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

from coordsim.kernel.blame import Line, blaming, closest_to_user
from coordsim.kernel.events import Event, Monitor, Recorder, Value
from coordsim.kernel.faults import COMPACTION, Budget
from coordsim.kernel.frozen import freeze
from coordsim.kernel.model import Model
from coordsim.kernel.moves import (
    DOWN,
    HALTED,
    RESTART,
    STATUS_AFTER,
    UP,
    Move,
    Offer,
    crew_offers,
    is_allowed,
    is_busy,
    request_offers,
    timer_offers,
)
from coordsim.kernel.requests import TIMEOUT, Request, Target
from coordsim.kernel.threads import Thread
from coordsim.kernel.world import Finding, Operation, World


class Step(Value):
    """What one move did."""

    offer: Offer
    request: Request | None
    """What the actor was waiting for, unless a timer fired or a fault hit the actor itself."""
    result: Any
    events: tuple[Event, ...]
    findings: tuple[Finding, ...]
    stack: tuple[Line, ...]

    @property
    def line(self) -> Line | None:
        return closest_to_user(list(self.stack))


class Stepwise:
    """A run that goes where it is told. `faults_on` overrides the kinds that the model's budget turns on."""

    def __init__(self, model: Model, faults_on: Iterable[str] | None = None, observers: Iterable[Monitor] = ()) -> None:
        self.model, self.budget = model, Budget(model.faults, model.max_halts)
        self.left = self.budget.full
        self.faults_on = frozenset(self.budget.kinds if faults_on is None else faults_on)
        self._recorder = Recorder()
        self.events = self._recorder.events
        self.world = World(model, [self._recorder, *observers])
        self.threads = {name: Thread(actor, self.faults_on, self.world.publish) for name, actor in model.actors.items()}
        self.crews = {crew[0].name: [self.threads[actor.name] for actor in crew] for crew in model.crews}
        self.status = dict.fromkeys(self.crews, UP)
        self._operations: dict[Target, Operation] = {}
        with blaming():
            for crew in self.crews.values():
                for thread in crew:
                    thread.start(thread.actor.memory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for thread in self.threads.values():
            thread.discard()

    def unblocked(self, mover: str) -> list[Offer]:
        """What one actor or service could do now, whatever the budget."""
        if mover in self.world.services:
            return list(timer_offers(mover, self.world.services[mover]._timers.items(), self.faults_on))
        if mover not in self.threads:
            return []
        thread = self.threads[mover]
        with blaming(thread.stack):
            return [
                offer
                for offer in self._offers(thread)
                if offer.call is None or self.world.can(self._operation(offer.call[0]), offer.call[1])
            ]

    def allowed(self) -> list[Offer]:
        """Every move that a search may make now."""
        offers = [offer for mover in (*self.threads, *self.world.services) for offer in self.unblocked(mover)]
        busy = any(map(is_busy, offers))
        return [offer for offer in offers if is_allowed(offer, busy, self.budget, self.left)]

    def may_take(self, offer: Offer) -> bool:
        """Whether a search may take an offer that is not blocked."""
        movers = self.threads.keys() | self.world.services.keys() if offer.kind == TIMEOUT else ()
        busy = any(is_busy(other) for mover in movers for other in self.unblocked(mover))
        return is_allowed(offer, busy, self.budget, self.left)

    def find(self, move: Move) -> Offer | None:
        """The offer of a move, unless the move cannot be made now."""
        return next((offer for offer in self.unblocked(move.actor) if offer.move == move), None)

    def take(self, offer: Offer) -> Step:
        """Make a move that is not blocked."""
        move, world = offer.move, self.world
        events, findings = len(self.events), len(world.findings)
        request, result, stack = None, None, []
        if move.fault in self.budget.place:
            self.left = self.budget.spend(self.left, move.fault)
        if offer.timer:
            with blaming():
                world.fire(move.actor, offer.timer[0])
        else:
            thread = self.threads[move.actor]
            stack = thread.stack()
            with blaming(lambda: stack):
                if isinstance(move.branch, str):
                    self._befall(move.actor, move.branch)
                else:
                    request, result = thread.request, offer.result
                    if offer.call:
                        result = world.perform(self._operation(offer.call[0]), offer.call[1], move.fault)
                    thread.resume(offer.answer(result))
        return Step(offer, request, result, tuple(self.events[events:]), tuple(world.findings[findings:]), tuple(stack))

    def _offers(self, thread: Thread) -> Iterator[Offer]:
        actor = thread.actor
        status = self.status[actor.host or actor.name]
        if status == UP:
            yield from request_offers(self.model, actor.name, thread.request, self.faults_on)
        if not actor.host:
            forgetful = thread.at_checkpoint and freeze(thread.memory) != freeze(actor.memory)
            yield from crew_offers(actor, status, thread.request, forgetful, self.faults_on)

    def _befall(self, name: str, happening: str) -> None:
        status = self.status[name] = STATUS_AFTER[happening]
        crew = self.crews[name]
        if happening in self.threads[name].actor.faults:
            self.world.strike(name, happening)
        for thread in crew:
            if status in (DOWN, HALTED):
                thread.discard()
            elif happening == RESTART or (happening == COMPACTION and thread is crew[0]):
                thread.start(thread.actor.memory)

    def _operation(self, called: Target) -> Operation:
        if called not in self._operations:
            self._operations[called] = Operation(self.world, called)
        return self._operations[called]
