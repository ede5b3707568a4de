"""Where a report or a trace may be written."""

from pathlib import Path

from coordsim.errors import InputError
from coordsim.files import AnyPath, user_path

FORMAT = 1
_HEAD = 400


def stamp(kind: str) -> str:
    """What a `report` or a `trace` says of itself in its first bytes."""
    return f"coordsim {kind}, format {FORMAT}"


def output_path(path: AnyPath, kind: str) -> Path:
    """A report replaces an earlier report and no other file, so a slip of the hand never costs a task list."""
    target = user_path(path)
    if target.is_dir():
        raise InputError(f"{path}: this is a folder; name a file for the {kind}")
    if target.is_file() and target.stat().st_size:
        try:
            with target.open("rb") as file:
                head = file.read(_HEAD)
        except OSError as error:
            raise InputError(f"{path}: cannot be replaced: {error.strerror}") from None
        if f"coordsim {kind}, format".encode() not in head:
            raise InputError(f"{path}: this file exists and is not a coordsim {kind}; choose another")
    return target
