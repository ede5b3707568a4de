"""Services hold shared state, and actors reach them only through their operations."""

from collections.abc import Awaitable, Callable, Generator, Hashable, Iterable
from functools import cache
from inspect import getfullargspec, iscoroutinefunction, signature
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from coordsim.errors import unknown
from coordsim.kernel.awaits import awaitable
from coordsim.kernel.durations import Time
from coordsim.kernel.events import Event, Value, dashed
from coordsim.kernel.faults import CALL_FAULTS, MESSAGE_FAULTS
from coordsim.kernel.frozen import Constant, Table
from coordsim.kernel.requests import TIMEOUT, target

if TYPE_CHECKING:
    from coordsim.kernel.world import World

S = TypeVar("S", bound="Service")
P = ParamSpec("P")
R = TypeVar("R")


class Capped(Event):
    """Something that could grow for ever passed the size at which an exhaustive search stops following it."""

    what: str
    limit: int
    says = "{what} passed the cap of {limit}"


class Timer(Value):
    kind: str
    time: Time
    method: str
    arguments: tuple[Any, ...]


class Service:
    """Shared state. Its attributes are the state, and the methods marked `operation` are its interface."""

    __slots__ = ("__dict__", "_name", "_world", "emit")
    slots_are_no_state: ClassVar[bool] = True
    service_name: ClassVar[str] = ""
    """The name that it has by default. A subclass keeps its parent's, so that it can stand in for it."""

    _name: str
    _world: "World"
    _timers: Table[Hashable, Timer]
    emit: Callable[[Event], None]
    """Tell the monitors a fact."""

    def __new__(cls, *_: Any, **__: Any) -> Any:
        service = super().__new__(cls)
        service._timers = Table()
        return service

    def __init_subclass__(cls) -> None:
        cls.service_name = cls.service_name or dashed(cls.__name__)

    def arm(self, key: Hashable, time: Time, method: Callable[..., Any], *arguments: Any, kind: str = TIMEOUT) -> None:
        """Have one of this service's methods called after a while. Arming a key again starts it afresh."""
        if getattr(method, "__self__", None) is not self:
            raise TypeError("a timer runs a method of its own service, as in self.arm(key, '5m', self.expire, task)")
        timer = self._timers[key] = Timer(kind, time, method.__name__, arguments)
        if hasattr(self, "_world"):
            self._world.timer_changed(self._name, key, timer)

    def restart(self, key: Hashable) -> None:
        """Start a timer afresh, if it is armed."""
        self._world.timer_restarted((self._name, key))

    def cancel(self, key: Hashable) -> None:
        """Disarm a timer, if it is armed."""
        if self._timers.pop(key, None) is not None:
            self._world.timer_changed(self._name, key, None)

    def wake(self, key: Hashable) -> None:
        """Say that the `keyed` operations which wait with this first argument may now be able to go on."""
        self._world.woken(self._name, key)

    def peer(self, kind: type[S], name: str = "") -> S:
        """Another service, which the running operation has declared in `uses`."""
        return cast(S, self._world.peer(name or kind.service_name))

    def cap(self, what: str, size: int, limit: int) -> None:
        """Keep an exhaustive search finite: it goes no further once `size` passes `limit`, and says so."""
        if size > limit:
            self.emit(Capped(what, limit))

    def on_crash(self, actor: str) -> None:
        """Override this to drop what dies with an actor, such as its locks."""


class Rules(Value):
    """How a method behaves as an operation; see `operation`."""

    when: Callable[..., object] | None = None
    guarded: int | None = None
    """How many of the arguments `when` takes."""
    keyed: bool = False
    idle: bool = False
    polled: bool = False
    uses: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    quiet: bool = False


class Marker(Protocol):
    def __call__(self, method: Callable[Concatenate[S, P], R], /) -> Callable[Concatenate[S, P], Awaitable[R]]: ...


@overload
def operation(method: Callable[Concatenate[S, P], R], /) -> Callable[Concatenate[S, P], Awaitable[R]]: ...
@overload
def operation(
    *,
    when: Callable[..., object] | None = None,
    keyed: bool = False,
    idle: bool = False,
    polled: bool = False,
    uses: Iterable[type[Service] | str] = (),
    message: bool = False,
    reliable: bool = False,
    quiet: bool = False,
) -> Marker: ...
def operation(
    method: Any = None,
    /,
    *,
    when: Callable[..., object] | None = None,
    keyed: bool = False,
    idle: bool = False,
    polled: bool = False,
    uses: Iterable[type[Service] | str] = (),
    message: bool = False,
    reliable: bool = False,
    quiet: bool = False,
) -> Any:
    """Mark a service's method as an atomic operation, which takes and returns immutable values.

    when: blocks the operation until it is true. It changes nothing, and takes the service and as many of the
        first arguments as it needs.
    keyed: a timed run tests `when` again only after `wake(first argument)`, not after every operation.
    idle: time spent blocked here is idle, not blocked.
    polled: blocked callers stand for actors who look again now and then, and so go on one by one.
    uses: other services, reached through `peer`; the operation is atomic over them all.
    message: it delivers a message and returns None, so it may be lost, repeated, late or reordered.
    reliable: it never raises `CallFailed`.
    quiet: it unblocks nobody, so a timed run need not test any guard after it.
    """
    peers = tuple(each if isinstance(each, str) else each.service_name for each in uses)
    faults = MESSAGE_FAULTS if message else () if reliable else CALL_FAULTS
    guarded = None if when is None or getfullargspec(when).varargs else len(getfullargspec(when).args) - 1

    def mark(method: Any) -> Any:
        if iscoroutinefunction(method):
            raise TypeError(f"the operation {method.__qualname__} is atomic, so write it with def, not async def")
        method.rules = Rules(when, guarded, keyed, idle, polled, peers, faults, quiet)
        return method

    return mark if method is None else mark(method)


class Handle(Constant):
    """What an actor holds in place of a service: its operations and none of its state."""

    def __init__(self, kind: type[Service], name: str) -> None:
        self._kind, self._name = kind, name
        for method in dir(kind):
            if hasattr(getattr(kind, method), "rules"):
                setattr(self, method, _caller(name, method, getattr(kind, method)))

    def __reduce__(self) -> tuple[Any, ...]:
        return handle, (self._kind, self._name)

    def __repr__(self) -> str:
        return self._name

    def _lacks(self, name: str) -> str:
        """Explains an AttributeError. A `__getattr__` could do that too, but would slow down every call."""
        operations = [each for each in vars(self) if not each.startswith("_")]
        return f"{self._name}: {unknown('operation', name, operations)}"


def handle(kind: type[S], name: str = "") -> S:
    """The handle of the service of this class, or of this name, in whichever model is running."""
    return cast(S, _handle(kind, name or kind.service_name))


_handle: Callable[..., Handle] = cache(Handle)


def _caller(service: str, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    called = target(service, name)

    @awaitable
    def call_operation(*arguments: Any, **named: Any) -> Generator[Any, Any, Any]:
        if named:
            bound = signature(method).bind(None, *arguments, **named)
            bound.apply_defaults()
            arguments = bound.args[1:]
        return (yield called, arguments)

    call_operation.__qualname__ = repr(called)
    return call_operation
