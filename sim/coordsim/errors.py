"""Errors that are the user's to mend. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, name or setting cannot be used. The message gives the file, the place and the cause."""


class ModelError(InputError):
    """A policy, service or invariant raised an exception or broke a rule of the kernel."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and suggest the nearest one."""
    names = sorted(known)
    if nearest := get_close_matches(name.lower(), names, n=1):
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {kind} {name!r}; the choices are {', '.join(names) or 'none'}"
