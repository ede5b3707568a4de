"""What a timed run keeps for each actor and each operation."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from coordsim.drivers.timed.clock import Signal
from coordsim.kernel.durations import samples
from coordsim.kernel.events import Event, Value
from coordsim.kernel.model import Actor, Cost
from coordsim.kernel.moves import UP
from coordsim.kernel.requests import BLOCKED, IDLE, Target
from coordsim.kernel.threads import Thread
from coordsim.kernel.world import Operation, World

if TYPE_CHECKING:
    from coordsim.drivers.timed.waiting import Line, Room


class Span(Value, gc=False):
    """A stretch of one actor's time."""

    actor: str
    label: Hashable
    start_ms: int
    end_ms: int


class TimedOperation(Operation):
    """An operation with its cost to one kind of caller."""

    def __init__(self, world: World, called: Target, cost: Cost, seed: int, rooms: list["Room"]) -> None:
        super().__init__(world, called)
        self.cost, self.tokens, self.rooms = cost, cost.tokens, [] if self.rules.quiet else rooms
        self.latency = samples(cost.latency, seed, "latency", repr(called)).__next__
        self.waiting_label = IDLE if self.rules.idle else BLOCKED
        self.faults = [kind for kind in self.rules.faults if world.model.faults.rates.get(kind)]


class Alarm(Signal):
    """The end of one branch of an actor's request. While its call is blocked, it stands in a `line`."""

    def __init__(self, runner: "Runner", branch: int = 0) -> None:
        self.callbacks = []
        self.runner: Runner | None = runner
        self.branch = branch
        self.operation: TimedOperation | None = None
        self.arguments: tuple[Any, ...] = ()
        self.due = 0
        self.line: Line | None = None


class Runner(Thread):
    """An actor with its place in the event queue and the account of its time."""

    __slots__ = (
        "alarm",
        "label",
        "ledger",
        "operations",
        "period",
        "rank",
        "selecting",
        "since",
        "status",
        "tokens",
        "watched",
    )

    def __init__(self, actor: Actor, faults_on: frozenset[str], publish: Callable[[Event], None], rank: int) -> None:
        super().__init__(actor, faults_on, publish)
        self.rank = rank
        """Its priority among events at one instant."""
        self.alarm = Alarm(self)
        self.period: Callable[[], int] | None = None
        """Set while it repeats one request for ever."""
        self.selecting: list[Alarm] | None = None
        self.operations: dict[Target, TimedOperation] = {}
        self.status = UP
        self.watched = False
        """Whether its steps need more than the fast path: they are traced, or compaction may strike it."""
        self.label: Hashable = IDLE
        self.since = self.tokens = 0
        self.ledger: defaultdict[Hashable, int] = defaultdict(int)
        """Milliseconds by label, up to `since`."""
