"""The kernel: actors, services, events and invariants. It knows nothing of tasks, git or any driver."""

from coordsim.kernel.durations import Time, milliseconds
from coordsim.kernel.events import Always, Event, Finally, Invariant, Observer, Sometimes, Value, on
from coordsim.kernel.faults import Faults, Struck
from coordsim.kernel.frozen import Constant, Table
from coordsim.kernel.model import Cost, Model
from coordsim.kernel.requests import (
    BLOCKED,
    IDLE,
    SLEEP,
    TIMEOUT,
    WORK,
    CallFailed,
    RateLimited,
    Unconfirmed,
    announce,
    chance,
    choose,
    every,
    fault,
    retire,
    select,
    sleep,
    timeout,
    work,
)
from coordsim.kernel.services import Service, handle, operation

__all__ = [
    "BLOCKED",
    "IDLE",
    "SLEEP",
    "TIMEOUT",
    "WORK",
    "Always",
    "CallFailed",
    "Constant",
    "Cost",
    "Event",
    "Faults",
    "Finally",
    "Invariant",
    "Model",
    "Observer",
    "RateLimited",
    "Service",
    "Sometimes",
    "Struck",
    "Table",
    "Time",
    "Unconfirmed",
    "Value",
    "announce",
    "chance",
    "choose",
    "every",
    "fault",
    "handle",
    "milliseconds",
    "on",
    "operation",
    "retire",
    "select",
    "sleep",
    "timeout",
    "work",
]
