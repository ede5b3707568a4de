"""Finding the user's own line behind an error or a step."""

import linecache
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_tb

from coordsim.errors import ModelError
from coordsim.kernel.events import Value
from coordsim.kernel.services import Handle

KERNEL = Path(__file__).parent
FRAMEWORK = KERNEL.parent


class Line(Value):
    """A line of source code."""

    file: str
    number: int

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.number).strip()

    def __str__(self) -> str:
        path = Path(self.file)
        return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}:{self.number}"


def closest_to_user(lines: list[Line]) -> Line | None:
    """Of a stack, outermost first: the deepest line that is the user's, or else the least foreign one."""
    paths = sysconfig.get_paths()

    def nearness(line: Line) -> int:
        if line.file.startswith((str(KERNEL), str(FRAMEWORK / "drivers"), "<frozen")):
            return 0
        if Path(line.file).is_relative_to(FRAMEWORK):
            return 2
        if "coordsim_protocols" in line.file:
            return 3
        return 1 if line.file.startswith((paths["stdlib"], paths["purelib"])) else 4

    return max(reversed(lines), key=nearness, default=None)


class Blamed(ModelError):
    """A `ModelError` that already shows its line."""


def blame(cause: str, lines: list[Line]) -> Blamed:
    """An error at the user's line of this stack."""
    line = closest_to_user(lines)
    return Blamed(f"{line}: {cause}\n    {line.text}".rstrip() if line else cause)


@contextmanager
def blaming(caller: Callable[[], list[Line]] = list) -> Iterator[None]:
    """Turn an exception in a model's code into a `ModelError` that shows the user's line.

    `caller` gives the stack of the actor on whose behalf the code runs.
    """
    try:
        yield
    except (Blamed, MemoryError):
        raise
    except Exception as error:
        raised = [Line(frame.f_code.co_filename, number) for frame, number in walk_tb(error.__traceback__)]
        cause = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
        if isinstance(error, AttributeError) and isinstance(error.obj, Handle):
            cause = error.obj._lacks(str(error.name))
        raise blame(cause, caller() + raised) from error
