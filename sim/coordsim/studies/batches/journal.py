"""A study's folder, and the file in it to which each result is added as it ends."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from coordsim.errors import InputError
from coordsim.files import AnyPath, user_path

FORMAT = 1
RESULTS = Path("coordsim-results")
JOURNAL, SUMMARY = "journal.jsonl", "study.json"
"""The summary is written last, so a study without one was cut short."""
_OURS = ("journal.*", "study.*", "rows.*", "runs.*", "differences.*", "report.*", "tuned.*", "candidates.*", "*.png")


class Journal:
    """Results by a key that names everything which decided them. A line cut off by a kill is skipped."""

    def __init__(self, out: AnyPath | bool, name: str, study: str) -> None:
        """Take the folder in which this study was begun, or else one that holds no other.

        out: a folder, or True for one under `coordsim-results` that holds no finished study.
        """
        header = json.dumps({"format": FORMAT, "study": study}).encode()
        top = RESULTS if isinstance(out, bool) else user_path(out)
        self.results: dict[str, msgspec.Raw] = {}
        try:
            self.folder = next(each for each in _folders(top, name, out is True) if _take(each, header, out is True))
            # Another study in the folder that the user named may have made some of the same runs.
            others = [] if out is True else [*top.glob(JOURNAL), *top.glob(f"*/{JOURNAL}")]
            for journal in {self.folder / JOURNAL, *others}:
                self._read(journal)
        except OSError as error:
            raise InputError(f"{top}: cannot be written: {error.strerror}") from None

    def get(self, key: str, kind: Any) -> Any:
        """The saved result, or None."""
        with suppress(KeyError, msgspec.DecodeError):
            return msgspec.json.decode(self.results[key], type=kind)

    def add(self, key: str, result: object) -> None:
        # The newline goes first, so that a cut-off line cannot swallow the next.
        try:
            with (self.folder / JOURNAL).open("ab", buffering=0) as file:
                file.write(b"\n" + msgspec.json.encode((key, result)))
        except OSError as error:
            raise InputError(f"{self.folder / JOURNAL}: cannot be written: {error.strerror}") from None

    def _read(self, journal: Path) -> None:
        with journal.open("rb") as lines:
            for line in lines:
                with suppress(msgspec.DecodeError):
                    key, result = msgspec.json.decode(line, type=tuple[str, msgspec.Raw])
                    self.results[key] = result


def _folders(top: Path, name: str, below: bool) -> Iterator[Path]:
    if not below:
        yield top
    stem = re.sub(r"[^\w-]+", "-", Path(name).stem).strip("-")[:40] or "study"
    yield from (top / f"{stem}-{number}" for number in count(1))


def _take(folder: Path, header: bytes, fresh: bool) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    if not any(any(folder.glob(pattern)) for pattern in _OURS):
        with suppress(FileExistsError), (folder / JOURNAL).open("xb") as file:
            file.write(header)
    if not (folder / JOURNAL).is_file() or (fresh and (folder / SUMMARY).exists()):
        return False
    with (folder / JOURNAL).open("rb") as file:
        return file.read(len(header)) == header
