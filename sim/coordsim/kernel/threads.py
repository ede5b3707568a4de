"""Stepping an actor: the one place where its coroutines are started, resumed and thrown away."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from coordsim.errors import ModelError
from coordsim.kernel.blame import Line, blame
from coordsim.kernel.events import Event
from coordsim.kernel.model import Actor
from coordsim.kernel.requests import CallFailed, Choice, Failure, FaultPoint, Request, Select, Wait

MOST_WITHOUT_A_STEP = 100_000


class _Discarded(BaseException):
    """Unwinds a turn that will not go on."""


class Thread:
    """One actor in one run. `request` is what it waits for, and `memory` is from its last checkpoint."""

    __slots__ = ("_faults_on", "_publish", "_turn", "actor", "at_checkpoint", "memory", "request")

    request: Request

    def __init__(self, actor: Actor, faults_on: frozenset[str], publish: Callable[[Event], None]) -> None:
        self.actor, self.memory = actor, actor.memory
        self._faults_on, self._publish = faults_on, publish
        self._turn: Any = None
        self.at_checkpoint = True

    def start(self, memory: Any) -> Request:
        """Drop the present turn, and begin another with this memory."""
        self.discard()
        self.memory = memory
        self._turn = self.actor.turn(memory)
        if not isinstance(self._turn, Coroutine):
            self._turn = None
            raise ModelError(f"the turn of {self.actor.name} must be an `async def`")
        self.resume(None)
        self.at_checkpoint = True
        return self.request

    def resume(self, result: Any) -> Request:
        """Hand over the result of the request, and run up to the next one that is a step."""
        self.at_checkpoint = False
        passed = 0
        while True:
            try:
                request = self._turn.send(result) if type(result) is not Failure else self._turn.throw(result.error)
            except StopIteration as stop:
                self.memory = stop.value
                self._turn, self.at_checkpoint = self.actor.turn(stop.value), True
            except CallFailed:
                self._turn, self.at_checkpoint = self.actor.turn(self.memory), True
            else:
                kind = type(request)
                if kind is tuple or kind is Wait or kind is Select or kind is Choice:
                    break
                if kind is FaultPoint:
                    if not self._faults_on.isdisjoint(request.kinds):
                        break
                elif isinstance(request, Event):
                    self._publish(request)
                else:
                    raise blame("an actor may await only operations, waits and choices", self.stack())
            result = None
            passed += 1
            if passed > MOST_WITHOUT_A_STEP:
                raise blame(
                    f"{self.actor.name} loops without awaiting a step; await an operation or retire()", self.stack()
                )
        self.request = request
        return request  # type: ignore[no-any-return]

    def discard(self) -> None:
        """End the present turn. What its `finally` blocks await is not performed."""
        turn, self._turn = self._turn, None
        if turn is not None:
            with suppress(_Discarded, Exception):
                for _ in range(MOST_WITHOUT_A_STEP):
                    turn.throw(_Discarded)

    def stack(self) -> list[Line]:
        """The lines at which the actor waits, outermost first."""
        lines, awaiting = [], self._turn
        while (frame := getattr(awaiting, "cr_frame", None)) is not None:
            lines.append(Line(frame.f_code.co_filename, frame.f_lineno))
            awaiting = awaiting.cr_await
        return lines
