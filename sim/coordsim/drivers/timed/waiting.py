"""Blocked calls. They stand in lines and are woken, so that a step costs the same however many wait."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from random import Random
from typing import TYPE_CHECKING, Any

from coordsim.drivers.timed.clock import Signal
from coordsim.drivers.timed.runners import Alarm, TimedOperation

if TYPE_CHECKING:
    from coordsim.drivers.timed.world import TimedWorld

Room = dict[tuple[TimedOperation, tuple[Any, ...]], "Line"]
"""The lines that one change may unblock: those of a service, or of one key of a service."""

FIRST = -1
"""A priority ahead of every actor's, so that no newcomer jumps a line."""


class Line(Signal):
    """Callers that wait for the same condition, first come first served."""

    def __init__(self, operation: TimedOperation, arguments: tuple[Any, ...], room: Room) -> None:
        self.callbacks = None  # type: ignore[assignment]  # SimPy's mark of an event that is not in the queue
        self.runner = None
        self.operation, self.arguments, self.room = operation, arguments, room
        self.alarms: OrderedDict[Alarm, None] = OrderedDict()


class Waiting:
    """All the lines of one run."""

    def __init__(self, run: "TimedWorld", ties: Random) -> None:
        self.run, self.clock, self.ties = run, run.clock, ties
        self.rooms: dict[str, Room] = {name: {} for name in run.services}
        self.keyed: dict[tuple[str, Hashable], Room] = {}
        self._serving: list[Callable[[Any], None]] = [self._serve]

    def join(self, alarm: Alarm, operation: TimedOperation) -> None:
        arguments, service = alarm.arguments[: operation.guarded], operation.target.service
        keyed = operation.rules.keyed
        room = (
            self.keyed.setdefault((service, arguments[0] if arguments else None), {}) if keyed else self.rooms[service]
        )
        line = room.get((operation, arguments))
        if line is None:
            line = room[operation, arguments] = Line(operation, arguments, room)
            # An unkeyed guard may read its peers, so their changes must reach it too.
            for peer in () if keyed else operation.rules.uses:
                self.rooms[peer][operation, arguments] = line
        line.alarms[alarm] = None
        alarm.line = line

    def leave(self, alarm: Alarm) -> None:
        line, alarm.line = alarm.line, None
        if line is None:
            return
        del line.alarms[alarm]
        if not line.alarms:
            operation, arguments = line.operation, line.arguments
            del line.room[operation, arguments]
            if not operation.rules.keyed:
                for peer in operation.rules.uses:
                    del self.rooms[peer][operation, arguments]
            elif not line.room:
                del self.keyed[operation.target.service, arguments[0] if arguments else None]

    def stir(self, room: Room) -> None:
        """Call the lines of a room that are no longer blocked."""
        for line in room.values():
            if line.callbacks is None and self.run.can(line.operation, line.arguments):
                self._call(line)

    def overlooked(self) -> TimedOperation | None:
        """An operation that could go on but was never woken."""
        rooms = (*self.keyed.values(), *self.rooms.values())
        lines = (line for room in rooms for line in room.values() if line.callbacks is None)
        return next((line.operation for line in lines if self.run.can(line.operation, line.arguments)), None)

    def _call(self, line: Line) -> None:
        line.callbacks = self._serving
        period = line.operation.cost.poll_ms if line.operation.rules.polled else 0
        # Of n callers who each look once a period at random times, the next looks after period / n on average.
        delay = round(self.ties.expovariate(len(line.alarms) / period)) if period else 0
        self.clock.at(self.run.now + delay, FIRST, line)

    def _serve(self, line: Any) -> None:
        """Let the first caller go on at once. The line is served again after that step."""
        if line.alarms and self.run.can(line.operation, line.arguments):
            alarm = next(iter(line.alarms))
            self.leave(alarm)
            self.clock.at(self.run.now, FIRST - 1, alarm)
            if line.alarms:
                self._call(line)
