"""The export of beads, read by the rules of `bd ready`."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from coordsim.files import DEEPEST, parse_json
from coordsim.kernel.durations import LONGEST, MINUTE, SECOND
from coordsim.workloads.importers import cells
from coordsim.workloads.importers.reading import Need, Placed, Reading, checked

_NOT_WORK = {"merge-request", "gate", "molecule", "message", "agent", "role", "rig"}
_OWN_KEYS = {"issue_type", "created_at", "_type", "status"}


class Dependency(Struct):
    depends_on_id: str
    type: str = "blocks"
    metadata: str | dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self.type = self.type.strip().lower().replace("_", "-")


class Issue(Struct):
    id: str
    title: str | None = None
    status: str | None = None
    issue_type: str | None = None
    priority: int | None = None
    estimated_minutes: Annotated[float, Meta(ge=0, le=LONGEST // MINUTE)] | None = None
    dependencies: list[Dependency] | None = None
    dependency_count: int | None = None
    updated_at: str | None = None
    started_at: str | None = None
    closed_at: str | None = None
    defer_until: str | None = None
    pinned: bool | None = None
    ephemeral: bool | None = None
    wisp: bool | None = None
    is_template: bool | None = None

    def __post_init__(self) -> None:
        self.status = (self.status or "open").strip().lower()

    def why_not_work(self) -> str:
        if self.status == "tombstone":
            return "deleted"
        if self.pinned or self.status == "pinned":
            return "pinned"
        if self.ephemeral or self.wisp:
            return "ephemeral"
        if self.is_template:
            return "template"
        kind = (self.issue_type or "").lower()
        return f"not work: {kind}" if kind in _NOT_WORK else ""


def describes(records: Iterable[object]) -> bool:
    """Whether these are beads issues, and no plain list of tasks."""
    keys: set[str] = set()
    for record in records:
        if isinstance(record, dict):
            keys.update(record)
            if isinstance(edges := record.get("dependencies"), list) and edges:
                return isinstance(edges[0], dict)
    others = cells.fields(keys - {"dependencies", "estimated_minutes", "value"}) - cells.TRACKED
    return not others and not keys.isdisjoint(_OWN_KEYS)


def read(reading: Reading, records: list[Placed]) -> None:
    reading.format, reading.complete = "beads", False
    places, issues = _newest(reading, records)
    rules = _Readiness(reading, issues, places)
    deferred = 0
    for name, issue in issues.items():
        reason, live = issue.why_not_work(), rules.live(issue)
        needs = rules.needs(issue) if live else []
        if reason:
            blocks = live or issue.status == "tombstone"
            reading.leave_out(places[name], name, reason, needs, blocks=blocks)
            continue
        estimate = round(issue.estimated_minutes * MINUTE) if issue.estimated_minutes else None
        done = issue.status == "closed"
        reading.add(
            places[name],
            name,
            needs,
            done=done,
            title=issue.title,
            priority=issue.priority,
            duration_ms=estimate,
        )
        deferred += not done and (issue.status == "deferred" or bool(issue.defer_until))
        if done and (start := _seconds(issue.started_at)) and (close := _seconds(issue.closed_at)):
            reading.timings_ms.append(min((close - start) * SECOND, LONGEST / 2))
    if deferred:
        reading.notes.append(f"Deferred issues are simulated as open work: {deferred}.")


def _newest(reading: Reading, records: list[Placed]) -> tuple[dict[str, str], dict[str, Issue]]:
    """The place and the latest version of each issue."""
    places: dict[str, str] = {}
    issues: dict[str, Issue] = {}
    for place, record in records:
        if isinstance(record, dict) and record.get("_type", "issue") != "issue":
            reading.count(f"not an issue: {record['_type']}")
            continue
        issue = checked(record, Issue, place)
        if earlier := issues.get(issue.id):
            reading.count("older version of a repeated id")
            if _seconds(earlier.updated_at) > _seconds(issue.updated_at):
                continue
        places[issue.id], issues[issue.id] = place, issue
    return places, issues


def _seconds(stamp: str | None) -> float:
    """Seconds since 1970, or 0 for a time that is absent, unreadable or Go's zero time."""
    try:
        time = datetime.fromisoformat(stamp or "")
        return max(time.replace(tzinfo=time.tzinfo or UTC).timestamp(), 0)
    except ValueError:
        return 0


class _Readiness:
    """What each issue waits for."""

    def __init__(self, reading: Reading, issues: dict[str, Issue], places: dict[str, str]) -> None:
        self.reading, self.issues, self.places = reading, issues, places
        self.children: defaultdict[str, list[Issue]] = defaultdict(list)
        self.parents: defaultdict[str, list[str]] = defaultdict(list)
        for issue in issues.values():
            for edge in issue.dependencies or ():
                if edge.type == "parent-child" and issue.status != "tombstone":
                    self.children[edge.depends_on_id].append(issue)
                    self.parents[issue.id].append(edge.depends_on_id)

    def live(self, issue: Issue) -> bool:
        """Whether it can block others and be blocked."""
        if issue.status == "closed":
            return self.reading.include_done
        return issue.status not in ("pinned", "tombstone")

    def needs(self, issue: Issue) -> list[Need]:
        needs: list[Need] = []
        for edge in issue.dependencies or ():
            if edge.type in ("blocks", "conditional-blocks"):
                needs.append(edge.depends_on_id)
            elif edge.type == "waits-for":
                needs += self._awaited_children(issue, edge)
            elif edge.type == "parent-child":
                # A child is blocked while its parent is. It does not wait for the parent itself.
                needs.append(("blockers", edge.depends_on_id))
        if issue.dependencies is None:
            self.reading.count("dependency that the export only counts", issue.dependency_count or 0)
        if issue.id in self.children:
            inherited = [need for need in needs if not self._descends(need, issue.id)]
            self.reading.count("dependency of children on their own family", len(needs) - len(inherited))
            self.reading.groups["blockers", issue.id] = inherited
        return needs

    def _awaited_children(self, issue: Issue, edge: Dependency) -> list[str]:
        if edge.depends_on_id not in self.issues:
            return [edge.depends_on_id]
        children = [child for child in self.children.get(edge.depends_on_id, ()) if child is not issue]
        live = [child.id for child in children if self.live(child)]
        metadata = edge.metadata
        if metadata and isinstance(metadata, str):
            metadata = parse_json(metadata, f"{self.places[issue.id]}, metadata of a dependency")
        if not (isinstance(metadata, dict) and metadata.get("gate") == "any-children"):
            return live
        if any(child.status == "closed" and not self.live(child) for child in children):
            return []
        self.reading.count("dependency on any one child, other than the first", len(live) - 1)
        return live[:1]

    def _descends(self, need: Need, ancestor: str) -> bool:
        """An epic that waits for its own children must not pass that wait down to them."""
        generation = {need} if isinstance(need, str) else set()
        for _ in range(DEEPEST):
            generation = {parent for name in generation for parent in self.parents.get(name, ())}
            if not generation or ancestor in generation:
                break
        return ancestor in generation
