"""SimPy's environment, and the events that a timed run puts into it."""

from collections.abc import Callable
from heapq import heappush
from typing import Any

import simpy


class Clock(simpy.Environment):
    """Opens SimPy's queue to the engine, which takes actors' alarms from it itself: `step` would double their cost."""

    def __init__(self) -> None:
        super().__init__()
        self.queue: list[tuple[int, int, int, Any]] = self._queue  # type: ignore[assignment]
        self.serial = self._eid.__next__

    def at(self, due: int, priority: int, event: "Signal") -> None:
        heappush(self.queue, (due, priority, self.serial(), event))


class Signal(simpy.Event):
    """An event that can be scheduled again and again, and that does nothing once its callbacks are cleared."""

    _ok = True

    def __init__(self, callback: Callable[[Any], None] | None = None) -> None:
        self.callbacks = [callback] if callback else []
        self.runner: Any = None
        """Set only on an actor's alarm, while that is live."""
