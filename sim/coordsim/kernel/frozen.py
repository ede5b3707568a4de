"""Frozen copies of state, which are hashable and compare by type and value all the way down.

A frozen form is a `str`, an `int` or None, or else a tuple that starts with the type that it stands for.
Unordered contents are held in a frozenset.
"""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cache
from types import BuiltinFunctionType, FunctionType
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

K = TypeVar("K")
V = TypeVar("V")
Frozen = Any


class Constant:
    """Marks a class whose objects never change. State shares them, and does not copy or compare their contents."""


def in_order(items: Iterable[K]) -> list[K]:
    """Sorted, by their text where they cannot be compared."""
    listed: list[Any] = list(items)
    try:
        return sorted(listed)
    except TypeError:
        return sorted(listed, key=repr)


class Table(dict[K, V]):
    """A dict that iterates in sorted order. Its insertion order is no part of the state, so searches are smaller."""

    def __iter__(self) -> Iterator[K]:
        return iter(in_order(dict.keys(self)))

    def keys(self) -> list[K]:  # type: ignore[override]
        return list(self)

    def values(self) -> list[V]:  # type: ignore[override]
        return [self[key] for key in self]

    def items(self) -> list[tuple[K, V]]:  # type: ignore[override]
        return [(key, self[key]) for key in self]


class SortedSet(set[K]):
    """What a set in a service becomes, so that no run depends on the hash seed."""

    def __iter__(self) -> Iterator[K]:
        return iter(in_order(set.__iter__(self)))

    def pop(self) -> K:
        first = next(iter(self)) if self else super().pop()
        self.remove(first)
        return first


class Unfreezable(TypeError):
    """A value cannot be part of a model's state."""


_ATOMS = frozenset({str, int, type(None)})
_SHARED = (bool, float, bytes, range, Enum, Constant, type, FunctionType, BuiltinFunctionType)
_Parts = Callable[[Any, Any], Any]


def freeze(value: Any, mutables: set[int] | None = None) -> Frozen:
    """The frozen form of a value, which must be immutable unless a set is given to collect the mutable parts."""
    kind: Any = type(value)
    if kind in _ATOMS:
        return value
    mutable, take_apart, _ = _shape(kind)
    if mutable:
        if mutables is None:
            raise Unfreezable(
                f"a {kind.__name__} is mutable; memory, arguments, results and events must be immutable "
                "(use a tuple, a frozenset or a Value)"
            )
        if id(value) in mutables:
            raise Unfreezable(f"one {kind.__name__} is stored in two places; store it once, or copy it")
        mutables.add(id(value))
    return take_apart(value, mutables)


def snapshot(state: object) -> Frozen:
    """The frozen form of a service or a monitor."""
    return freeze(state, set())


def thaw(frozen: Frozen) -> Any:
    """A fresh object equal to the one that was frozen."""
    if type(frozen) is not tuple:
        return frozen
    return _shape(frozen[0])[2](frozen[0], frozen[1:])


@cache
def _shape(kind: Any) -> tuple[bool, _Parts, _Parts]:
    """Whether a type is mutable, how to freeze it and how to build it again."""

    def ordered(parts: Callable[[Any], Iterable[Any]]) -> _Parts:
        return lambda value, seen: (kind, *[x if type(x) in _ATOMS else freeze(x, seen) for x in parts(value)])

    def unordered(tag: type, parts: Callable[[Any], Iterable[Any]]) -> _Parts:
        return lambda value, seen: (tag, frozenset([freeze(x, seen) for x in parts(value)]))

    def from_items(_: Any, parts: Any) -> Any:
        return kind(dict(map(thaw, parts)))

    if issubclass(kind, _SHARED):
        return False, lambda value, _: (Constant, kind, value), lambda _, parts: parts[1]
    if issubclass(kind, Struct):
        return not kind.__struct_config__.frozen, ordered(astuple), lambda _, parts: kind(*map(thaw, parts))
    if issubclass(kind, tuple):
        return False, ordered(iter), lambda _, parts: tuple.__new__(kind, map(thaw, parts))
    if kind is frozenset:
        return False, unordered(kind, iter), lambda _, parts: frozenset(map(thaw, parts[0]))
    if kind in (set, SortedSet):
        return True, unordered(set, set.__iter__), lambda _, parts: SortedSet(map(thaw, parts[0]))
    if kind is Table:
        return True, unordered(kind, dict.items), lambda _, parts: from_items(kind, parts[0])
    if kind is list:
        return True, ordered(iter), lambda _, parts: list(map(thaw, parts))
    if kind in (dict, OrderedDict, Counter):
        return True, ordered(kind.items), from_items
    if kind is deque:
        take = ordered(lambda queue: (queue.maxlen, *queue))
        return True, take, lambda _, parts: deque(map(thaw, parts[1:]), parts[0])
    if kind is defaultdict:
        take = ordered(lambda table: (table.default_factory, *table.items()))
        return True, take, lambda _, parts: defaultdict(thaw(parts[0]), map(thaw, parts[1:]))
    if any(map(_is_native, kind.__mro__[:-1])):
        raise Unfreezable(
            f"a {kind.__module__}.{kind.__name__} cannot be part of the state; use plain data, "
            "or derive data that never changes from Constant"
        )
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    return not is_frozen, ordered(_attributes), _instance


def _is_native(base: type) -> bool:
    """Whether a type is written in C, and so may hold state that no attribute shows."""
    immutable_type = base.__flags__ & 1 << 8 and base.__module__ != "typing"
    return bool(immutable_type) or isinstance(vars(base).get("__new__"), BuiltinFunctionType)


def _attributes(value: Any) -> list[tuple[str, Any]]:
    attributes = dict(getattr(value, "__dict__", {}))
    kind: Any = type(value)
    attributes.update((name, getattr(value, name)) for name in _slots(kind) if hasattr(value, name))
    return sorted(attributes.items())


@cache
def _slots(kind: Any) -> list[str]:
    bases = (vars(base) for base in kind.__mro__ if "slots_are_no_state" not in vars(base))
    return [name for base in bases for name in base.get("__slots__", ()) if not name.startswith("__")]


def _instance(kind: Any, parts: Any) -> Any:
    instance = object.__new__(kind)
    for _, name, value in parts:
        object.__setattr__(instance, name, thaw(value))
    return instance
