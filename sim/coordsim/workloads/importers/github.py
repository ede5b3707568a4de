"""The output of `gh issue list --json`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from coordsim.workloads.importers.reading import Placed, Reading, checked

_EXPORT = "gh issue list --state all --limit 10000 --json number,title,state,stateReason,url,body,blockedBy"
_DEFAULT_LIMIT = 30

_NAME = r"[\w.-]{1,100}/[\w.-]{1,100}"
_URL = rf"https?://[\w.:-]{{1,100}}/({_NAME})/(?:issues|pull)/(\d{{1,18}})"
_REFERENCE = re.compile(rf"{_URL}|({_NAME})?#(\d{{1,18}})\b")
_PHRASE = re.compile(
    r"(?P<denied>\b(?:not|longer|never|\w{1,8}n['\u2019]t) )?"
    r"\b(?:blocked[ -](?:by|on)|depends[ -](?:up)?on)\b"
    r"|^[ \t>*_#-]{0,9}(?:(?P<reverse>blocks|blocking)|dependencies|blockers)\b",
    re.IGNORECASE | re.MULTILINE,
)
_BETWEEN = re.compile(r"(?:\([^()#/]{0,200}\)|[\s,;:&*_+\[\]()<>-]|\b(?:and|issues?|x)\b)*+", re.IGNORECASE)
_LIST_ITEM = re.compile(r"\s*+(?:(?:[-*+]|\d+[.)])\s|(?=#\d))")
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|<!--.*?(?:-->|\Z)|~~[^~\n]*~~", re.DOTALL)


class Reference(Struct):
    number: int
    title: str | None = None
    state: str | None = None
    url: str | None = None
    repository: dict[str, Any] | str | None = None

    @property
    def repo(self) -> str:
        named = self.repository.get("nameWithOwner") if isinstance(self.repository, dict) else self.repository
        linked = re.match(_URL, self.url or "")
        return str(named or (linked[1] if linked else "")).lower()

    @property
    def closed(self) -> bool:
        return (self.state or "").upper() in ("CLOSED", "MERGED")


class Connection(Struct, rename="camel"):
    nodes: list[Reference]
    total_count: int = 0


class Issue(Reference, rename="camel"):
    state_reason: str | None = None
    body: str | None = None
    blocked_by: Connection | list[Reference | int] | None = None
    blocking: Connection | list[Reference | int] | None = None


def read(reading: Reading, records: list[Placed]) -> None:
    reading.format, reading.complete = "GitHub issues", False
    issues = [(place, checked(record, Issue, place)) for place, record in records]
    index = _Index([issue for _, issue in issues])
    needs = defaultdict(list)
    written = 0
    for _, issue in issues:
        name = index.name(issue, issue)
        for blocker in _listed(issue.blocked_by):
            if not blocker.closed or reading.include_done or index.name(blocker, issue) in index.titles:
                needs[name].append(index.name(blocker, issue))
        for waiting in _listed(issue.blocking):
            needs[index.name(waiting, issue)].append(name)
        for other, reverse in _written(reading, issue.body or ""):
            first, then = (name, index.name(other, issue)) if reverse else (index.name(other, issue), name)
            needs[then].append(first)
            written += 1
        if isinstance(issue.blocked_by, Connection) and (reading.include_done or not issue.closed):
            cut_off = issue.blocked_by.total_count - len(issue.blocked_by.nodes)
            reading.count("dependency that the export only counts", cut_off)
    for place, issue in issues:
        name, reason = index.name(issue, issue), (issue.state_reason or "").lower().replace("_", " ")
        if issue.closed and reason in ("not planned", "duplicate"):
            reading.leave_out(place, name, f"closed as {reason}", blocks=False)
        else:
            reading.add(place, name, needs[name], done=issue.closed, title=issue.title)
    reading.notes += _notes([record for _, record in records], written)


class _Index:
    """An issue's id is its number, with its repository where the file has several."""

    def __init__(self, issues: list[Issue]) -> None:
        self.repos = {issue.repo for issue in issues}
        self.titles: dict[str, str | None] = {}
        self.titles.update([(self.name(issue, issue), issue.title) for issue in issues])

    def name(self, reference: Reference, within: Issue) -> str:
        repo, number = reference.repo or within.repo, str(reference.number)
        if self.repos == {repo}:
            return number
        # The file does not name its own repository, so only the title can show that this one is in it.
        if self.repos == {""} and reference.title and self.titles.get(number) in (None, reference.title):
            return number
        return f"{repo}#{number}"


def _listed(links: Connection | list[Reference | int] | None) -> list[Reference]:
    nodes = links.nodes if isinstance(links, Connection) else links or []
    return [Reference(node) if isinstance(node, int) else node for node in nodes]


def _written(reading: Reading, body: str) -> Iterator[tuple[Reference, bool]]:
    """The issues after `Blocked by` or `Depends on`, and those after `Blocks`, which are marked True."""
    heading: re.Match[str] | None = None
    for line in filter(str.strip, _NOT_PROSE.sub("", body).splitlines()):
        item = _LIST_ITEM.match(line)
        starts = [(heading, item.end())] if heading and item else []
        heading = heading if item else None
        for phrase in _PHRASE.finditer(line):
            if not phrase["denied"]:
                starts.append((phrase, phrase.end()))
                heading = phrase if _BETWEEN.fullmatch(line, phrase.end()) else heading
        found = [(each, bool(phrase["reverse"])) for phrase, at in starts for each in _references(line, at)]
        if starts and not found and _REFERENCE.search(line, starts[0][1]):
            reading.count("possible dependency in a body, not worded 'Blocked by #12'")
        yield from found


def _references(line: str, at: int) -> Iterator[Reference]:
    """The run of references that starts here. It ends at the first other word."""
    while found := _REFERENCE.match(line, next(_BETWEEN.finditer(line, at)).end()):
        yield Reference(int(found[2] or found[4]), repository=found[1] or found[3])
        at = found.end()


def _notes(records: list[dict[str, Any]], written: int) -> Iterator[str]:
    fields = {field for record in records for field in record}
    if written:
        yield f"Dependencies read from issue bodies, such as 'Blocked by #12': {written}."
    if fields.isdisjoint({"blockedBy", "blocking"}):
        yield f"The export lacks blockedBy, so GitHub's own dependencies are unknown. Use: {_EXPORT}"
    if "state" not in fields:
        yield "The export lacks the state field, so every issue is taken to be open."
    if len(records) == _DEFAULT_LIMIT:
        yield f"The export has {_DEFAULT_LIMIT} issues, which is where gh stops unless it is given --limit."
    if any(record.get("parent") or record.get("subIssues") for record in records):
        yield "A parent does not wait for its sub-issues, as on GitHub."
