"""Tasks given as named values: the rows of a table, the nodes of a graph, or JSON objects."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from coordsim.errors import InputError, unknown
from coordsim.workloads.importers import cells
from coordsim.workloads.importers.reading import Placed, Reading, checked

Row = tuple[str, str, Mapping[str, Any]]
"""The place, the id and the named values of a task."""


def read(reading: Reading, records: list[Placed], *, only_known_keys: bool = False) -> None:
    """JSON objects whose keys are the columns of the plain table."""
    reading.format = "a JSON task list"
    tasks = rows(records)
    for place, _, values in tasks if only_known_keys else ():
        if strange := [key for key in values if not cells.column(key)]:
            raise InputError(f"{place}: {unknown('key', strange[0], set(cells.FIELDS.values()))}")
    add_rows(reading, tasks)


def rows(records: list[Placed]) -> list[Row]:
    found: list[Row] = []
    for place, record in records:
        values = checked(record, dict[str, Any], place)
        name = next((value for key, value in values.items() if cells.column(key) == ("id", "")), None)
        found.append((place, "" if name is None else str(name).strip(), values))
    return found


def add_rows(
    reading: Reading,
    rows: Sequence[Row],
    edges: Iterable[tuple[str, str, str]] = (),
    *,
    decimal_comma: bool = False,
) -> None:
    """Add the tasks. Each of `edges` is its place, a task, and a task that waits for that one."""
    needs: dict[str, list[str]] = {name: [] for _, name, _ in rows}
    for place, first, then in edges:
        for name in (first, then):
            if name not in needs:
                raise InputError(f"{place}: the edge names {name!r}, which is not a node")
        needs[then].append(first)
    columns = _columns(reading, {key: None for _, _, values in rows for key in values})
    for place, name, values in rows:
        stated: dict[str, Any] = {}
        for key, cell in values.items():
            if (column := columns.get(key)) is None or column.field == "id":
                continue
            if column.field == "depends_on":
                needs[name] += cells.dependencies(cell, needs)
                continue
            try:
                field, value = cells.stated(column, cell, decimal_comma)
            except InputError as error:
                raise InputError(f"{place}, {key}: {error}") from None
            if value is not None and stated.setdefault(field, value) != value:
                raise InputError(f"{place}: {key!r} contradicts the task's other {column.field}")
        if (status := stated.pop("status", "")) in cells.CANCELLED:
            reading.leave_out(place, name, "cancelled")
        else:
            reading.add(place, name, needs[name], done=status in cells.FINISHED, **stated)


def _columns(reading: Reading, keys: Iterable[str]) -> dict[str, cells.Column]:
    """The keys that are read. The rest are reported, and one that looks misspelt is refused."""
    columns = {key: column for key in keys if (column := cells.column(key))}
    filled = {column.field for column in columns.values()}
    if "title" not in filled:
        titles = [key for key in keys if cells.squashed(key) in ("name", "label", "summary", "task")]
        columns |= dict.fromkeys(titles[:1], cells.Column("title"))
    unread = [key for key in keys if key not in columns]
    unfilled = [spelling for spelling, field in cells.FIELDS.items() if field not in filled and field != "id"]
    for key in unread:
        spelt = cells.squashed(key)
        near = get_close_matches(spelt, unfilled, n=1, cutoff=0.83)
        if near := near or [
            start for start in ("duration", "depends") if spelt.startswith(start) and start in unfilled
        ]:
            raise reading.error(f"unknown column {key!r}; did you mean {cells.FIELDS[near[0]]!r}?")
    if unread:
        reading.notes.append(f"Not read: {', '.join(map(repr, unread[:20]))}{', ...' * (len(unread) > 20)}.")
    return columns
