"""Task graphs from the files that teams already have."""

import gc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coordsim.errors import InputError
from coordsim.files import AnyPath, json_lines, parse_json, read_json, read_text, user_path
from coordsim.workloads.importers import (
    beads,
    claude,
    github,
    graphs,
    plain,
    saved,
    table,
    taskmaster,
    wfformat,
)
from coordsim.workloads.importers.reading import Placed, Reading
from coordsim.workloads.tasks import Workload

if TYPE_CHECKING:
    import networkx as nx

FORMATS = (
    "a CSV table, beads, Task Master, a Claude Code task folder, `gh issue list --json`, WfFormat, "
    "GraphML and node-link JSON"
)
_TRACKERS = (
    (".beads/issues.jsonl", ".beads/beads.jsonl", "issues.jsonl", "beads.jsonl"),
    (".taskmaster/tasks/tasks.json", "tasks/tasks.json", "tasks.json"),
)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Records hold no cycles, and scanning them for some would take half the time of a large import."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def load_tasks(
    source: "AnyPath | nx.Graph[Any]",
    *,
    include_done: bool = False,
    tag: str | None = None,
    subtasks: bool = False,
) -> Workload:
    """Read a task file, a folder that holds one, or a networkx graph. The content tells the format.

    Finished work is left out unless `include_done` is set. `tag` and `subtasks` are for Task Master files.
    """
    if isinstance(source, str | os.PathLike):
        path = _tracker_file(user_path(source))
        reading = Reading(str(path), include_done)
        if path.is_dir():
            files = sorted(path.glob("[!.]*.json"), key=lambda file: (len(file.name), file.name))
            if not files:
                raise reading.error(f"this folder holds no task file; coordsim reads {FORMATS}")
            claude.read(reading, [(str(file), read_json(file)) for file in files])
        else:
            _read_file(reading, path, tag, subtasks)
    else:
        reading = Reading("networkx graph", include_done)
        graphs.read_networkx(reading, source)
    if (tag is not None or subtasks) and reading.format != taskmaster.FORMAT:
        raise reading.error(f"only Task Master files have tags and subtasks, and this is {reading.format}")
    return reading.workload()


def load_document(document: dict[str, Any], source: str) -> Workload:
    """The tasks that a scenario holds: a saved workload, or `tasks` with the columns of the plain table."""
    reading = Reading(source, include_done=False)
    if "format" in document:
        saved.read(reading, document)
    else:
        plain.read(reading, reading.placed("task", document["tasks"]), only_known_keys=True)
    return reading.workload()


def _tracker_file(path: Path) -> Path:
    """The tracker's file if `path` is a project or tracker folder, and otherwise `path`."""
    if not path.is_dir():
        return path
    firsts = (next((path / name for name in names if (path / name).is_file()), None) for names in _TRACKERS)
    found = [file for file in firsts if file]
    if len(found) > 1:
        raise InputError(f"{path}: this folder holds two trackers; name either {found[0]} or {found[1]}")
    if not found and ".beads" in (path.name, *(inner.name for inner in path.glob(".beads"))):
        raise InputError(f"{path}: beads has no export here; make one with `bd export -o issues.jsonl`")
    return found[0] if found else path


def _read_file(reading: Reading, path: Path, tag: str | None, subtasks: bool) -> None:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise reading.error("this is a spreadsheet; save it as CSV (UTF-8)")
    text = read_text(path)
    first = text.lstrip()[:1]
    if not first:
        raise reading.error("the file is empty")
    if marker := re.search(r"\n<{7} ", "\n" + text):
        line = text.count("\n", 0, marker.start()) + 1
        raise InputError(f"{path}, line {line}: the file holds an unresolved git merge conflict")
    if suffix in (".csv", ".tsv") and first != "{":
        table.read(reading, text)
    elif first == "<":
        graphs.read_graphml(reading, text)
    elif (suffix in (".jsonl", ".ndjson") and first != "[") or re.match(r"\s*\{.*\}[ \t\r]*\n\s*\{", text):
        _read_records(reading, list(json_lines(text, reading.source)))
    elif first in "{[" or suffix == ".json":
        _read_document(reading, parse_json(text, reading.source), tag, subtasks)
    else:
        table.read(reading, text)


def _read_document(reading: Reading, document: Any, tag: str | None, subtasks: bool) -> None:
    match document:
        case list():
            _read_records(reading, reading.placed("record", document))
        case {"format": saved.FORMAT}:
            saved.read(reading, document)
        case {"workflow": dict()}:
            wfformat.read(reading, document)
        case {"nodes": list()}:
            graphs.read_node_link(reading, document)
        case {"tasks": list(tasks)} if not taskmaster.describes(tasks):
            plain.read(reading, reading.placed("task", tasks))
        case dict() if tags := taskmaster.tags(document):
            taskmaster.read(reading, tags, tag, subtasks)
        case {"subject": _}:
            raise reading.error("this is one task of a Claude Code list; name the folder that holds it")
        case {"id": _, "title": _}:
            _read_records(reading, [(reading.source, document)])
        case _:
            raise reading.error(f"this JSON is in no known format; coordsim reads {FORMATS}")


def _read_records(reading: Reading, records: list[Placed]) -> None:
    match records:
        case [(_, {"number": _} | {"state": "OPEN" | "CLOSED"}), *_]:
            github.read(reading, records)
        case [(_, {"subject": _}), *_]:
            claude.read(reading, records)
        case [(_, {"activeForm": _}), *_]:
            raise reading.error("this is a TodoWrite list, which has no ids or dependencies")
        case _ if beads.describes(record for _, record in records):
            beads.read(reading, records)
        case _:
            plain.read(reading, records)
