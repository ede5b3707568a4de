"""The lines of a receipt log, and what can be wrong with one."""

from typing import Annotated, Any, ClassVar, Literal, get_args

from msgspec import Meta, to_builtins

from coordsim.kernel.events import Event

State = Literal["REQUESTED", "ACKNOWLEDGED", "WORKING", "DONE", "VERIFIED", "DECLINED", "CANCELLED"]
STATES: tuple[State, ...] = get_args(State)

CAPABILITIES = ("read", "edit", "push", "merge", "deploy", "secrets", "message")
"""The usual ones. They belong to an execution environment, and any other name may be used too."""

LONGEST_PATH = 4096
Name = Annotated[str, Meta(min_length=1)]


class Receipt(Event, omit_defaults=True, gc=False):
    """One step of a request. The receipt that says `REQUESTED` holds its contract, with `actor` as sender."""

    request: Name
    state: State
    actor: Name
    receiver: str = ""
    scope: tuple[Annotated[str, Meta(max_length=LONGEST_PATH)], ...] = ()
    source_revision: str = ""
    requires: tuple[str, ...] = ()
    action: str = ""
    deliverable: str = ""
    dependencies: tuple[str, ...] = ()
    acceptance_test: str = ""
    fallback: str = ""
    parent: str = ""
    supersedes: str | tuple[str, ...] = ""
    capabilities: tuple[str, ...] | None = None
    """What the actor's execution environment allows, or None if it does not say."""
    revision: str = ""
    evidence: tuple[str, ...] = ()

    @property
    def replaces(self) -> tuple[str, ...]:
        """The requests that this one supersedes."""
        if isinstance(self.supersedes, str):
            return (self.supersedes,) if self.supersedes else ()
        return self.supersedes

    def logged(self) -> dict[str, Any]:
        return dict(to_builtins(self))

    def __str__(self) -> str:
        to = f" to {self.receiver}" if self.receiver else ""
        at = f" at {revision}" if (revision := self.revision or self.source_revision) else ""
        instead = f", superseding {', '.join(self.replaces)}" if self.replaces else ""
        return f"{self.actor} writes {self.request} {self.state}{to}{at}{instead}"


class HeadMoved(Event):
    """Main is now at this revision."""

    says: ClassVar[str] = "main is at {head}"
    head: Name

    def logged(self) -> dict[str, Any]:
        return {"head": self.head}


class Breach(Event):
    """A rule that the log breaks."""

    says: ClassVar[str] = "{code}: {message}"
    code: str
    request: str
    message: str
    against: tuple[str, str] | None = None
    """The earlier line that it conflicts with: (state, request), or ("head", the revision that main left)."""

    @property
    def rejects(self) -> bool:
        """Whether the offending line changes no state."""
        return self.code in ("skipped-state", "wrong-acknowledger", "wrong-actor", "missing-evidence")
