"""The faults that can strike any model: a rate when it is timed, a budget when it is searched."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from coordsim.kernel.durations import Time
from coordsim.kernel.events import Event

CRASH, HALT, PAUSE, COMPACTION = "crash", "halt", "pause", "compaction"
EARLY_TIMER, UNCONFIRMED, RATE_LIMIT = "early_timer", "unconfirmed", "rate_limit"
LOST, REPEATED, LATE, REORDERED = "lost_message", "repeated_message", "late_message", "reordered_message"

ACTOR_FAULTS = (CRASH, HALT, PAUSE, COMPACTION)
CALL_FAULTS = (UNCONFIRMED, RATE_LIMIT)
MESSAGE_FAULTS = (LOST, REPEATED, LATE, REORDERED)
HOURLY = (*ACTOR_FAULTS, RATE_LIMIT)
"""Faults whose rate counts strikes an hour. Every other rate is a chance at each opportunity."""


class Struck(Event):
    """A fault hit an actor itself."""

    actor: str
    fault: str

    wording: ClassVar[dict[str, str]] = {
        CRASH: "crashes",
        HALT: "crashes and never comes back",
        PAUSE: "freezes for a long time",
        COMPACTION: "loses its memory to compaction",
    }

    def __str__(self) -> str:
        return f"{self.actor} {self.wording[self.fault]}"


@dataclass(frozen=True)
class Faults:
    """Which faults are on. A model may name kinds of its own, with `await fault(KIND)`."""

    budget: Mapping[str, int] = field(default_factory=dict)
    """How often each kind may strike in one run of a search."""
    total: int | None = None
    """How many faults of all kinds may strike in one run of a search."""
    rates: Mapping[str, float] = field(default_factory=dict)
    """How often each kind strikes in a timed run; see HOURLY."""
    restart_time: Time = "1m"
    pause_time: Time = "20m"
    late_time: Time = "10m"
    reorder_time: Time = "30s"
    rate_limit_time: Time = "1m"


class Budget:
    """Arithmetic on what is left of a fault budget, which is a tuple with one count for each kind, then the total."""

    def __init__(self, faults: Faults, max_halts: int | None = None) -> None:
        counts = dict(faults.budget)
        if max_halts is not None and HALT in counts:
            counts[HALT] = min(counts[HALT], max_halts)
        self.kinds = tuple(sorted(kind for kind, count in counts.items() if count and faults.total != 0))
        self.place = {kind: place for place, kind in enumerate(self.kinds)}
        full = [counts[kind] for kind in self.kinds]
        self.full = self._clipped(full, sum(full) if faults.total is None else faults.total)

    def allows(self, left: tuple[int, ...], kind: str) -> bool:
        return left[self.place[kind]] > 0

    def spend(self, left: tuple[int, ...], kind: str) -> tuple[int, ...]:
        *counts, total = left
        counts[self.place[kind]] -= 1
        return self._clipped(counts, total - 1)

    @staticmethod
    def _clipped(counts: list[int], total: int) -> tuple[int, ...]:
        # Budgets that allow the same futures become one state.
        return (*[min(count, total) for count in counts], min(total, sum(counts)))
