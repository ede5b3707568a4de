"""When the services' armed timers are due."""

from collections.abc import Callable, Hashable
from typing import Any

from coordsim.drivers.timed.clock import Clock, Signal


class Countdown(Signal):
    """In the queue for the time `queued`, which may be before it is `due`. The engine then moves it back."""

    def __init__(self, name: tuple[str, Hashable], length: Callable[[], int], due: int) -> None:
        self.runner, self.name, self.length = None, name, length
        self.due = self.queued = due


class Timers:
    """Putting a timer off leaves the queue alone, since a lease is renewed far more often than it expires."""

    def __init__(self, clock: Clock, fire: Callable[[str, Hashable], None], priority: int) -> None:
        self.clock, self.fire, self.priority = clock, fire, priority
        self.armed: dict[tuple[str, Hashable], Countdown] = {}
        self._ringing: list[Callable[[Any], None]] = [self._ring]

    def set(self, name: tuple[str, Hashable], length: Callable[[], int], due: int) -> None:
        self.cancel(name)
        countdown = self.armed[name] = Countdown(name, length, due)
        countdown.callbacks = self._ringing
        self.clock.at(due, self.priority, countdown)

    def cancel(self, name: tuple[str, Hashable]) -> None:
        if countdown := self.armed.pop(name, None):
            countdown.callbacks, countdown.due = [], 0

    def _ring(self, countdown: Any) -> None:
        del self.armed[countdown.name]
        self.fire(*countdown.name)
