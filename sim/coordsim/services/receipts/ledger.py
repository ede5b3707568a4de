"""The state that a receipt log implies, and the rules that judge its next line.

The simulator, the audit and the writer all use this one class. It holds no line number and no time,
so that it can be part of a model checker's state.
"""

from collections.abc import Iterable, Iterator

from coordsim.kernel.events import Value
from coordsim.services.receipts.records import Breach, HeadMoved, Receipt, State
from coordsim.services.receipts.scopes import Scopes

OWNED = ("ACKNOWLEDGED", "WORKING", "DONE")
ACTIVE = ("REQUESTED", *OWNED)
FOLLOWS: dict[State, tuple[str, ...]] = {
    "REQUESTED": (),
    "ACKNOWLEDGED": ("REQUESTED",),
    "WORKING": ("ACKNOWLEDGED", "DONE"),
    "DONE": ("WORKING",),
    "VERIFIED": ("DONE",),
    "DECLINED": ACTIVE,
    "CANCELLED": ACTIVE,
}


class Request(Value, gc=False):
    """A request as the log has it: its contract, and the receipt that set its present state."""

    contract: Receipt
    latest: Receipt
    superseded_by: tuple[str, ...] = ()
    replaced: bool = False
    """Whether a request that supersedes it was acknowledged, which ends this one."""

    @property
    def id(self) -> str:
        return self.contract.request

    @property
    def state(self) -> State:
        return self.latest.state

    @property
    def active(self) -> bool:
        return self.latest.state in ACTIVE and not self.replaced

    @property
    def owner(self) -> str | None:
        return self.contract.receiver if self.latest.state in OWNED and not self.replaced else None


class Ledger:
    """Every request's contract, state and owner. `Ledger(lines)` rebuilds it from a log."""

    def __init__(self, lines: Iterable[Receipt | HeadMoved] = ()) -> None:
        self.requests: dict[str, Request] = {}
        self.head = ""
        self.left: set[str] = set()
        """The revisions that main has moved on from."""
        self.scopes = Scopes()
        self.actions: dict[str, dict[str, None]] = {}
        """The active requests for each external action. One that supersedes another takes its place."""
        for line in lines:
            if isinstance(line, HeadMoved):
                self.move(line.head)
            else:
                self.record(line)

    def move(self, head: str) -> None:
        if self.head:
            self.left.add(self.head)
        self.left.discard(head)
        self.head = head

    def record(self, receipt: Receipt) -> list[Breach] | None:
        """Take the next line, unless a breach rejects it. A mere repeat gives None."""
        if self.repeats(receipt):
            return None
        breaches = self.judge(receipt)
        if not (breaches and breaches[0].rejects):
            self._apply(receipt)
        return breaches

    def repeats(self, receipt: Receipt) -> bool:
        request = self.requests.get(receipt.request)
        return request is not None and request.latest == receipt

    def judge(self, receipt: Receipt) -> list[Breach]:
        """What this receipt would break, were it the next line."""
        request = self.requests.get(receipt.request)
        if request is not None:
            return list(_rejections(receipt, request)) or list(self._faults_of_step(receipt, request))
        if receipt.state == "REQUESTED":
            return list(self._faults_of_contract(receipt))
        message = f"{receipt.request!r} is {receipt.state} but was never REQUESTED"
        return [Breach("skipped-state", receipt.request, message)]

    def dangling(self) -> Iterator[Breach]:
        """The superseded requests that are still active, as none may be when the log ends."""
        for name, request in self.requests.items():
            if request.superseded_by and request.active:
                heir = request.superseded_by[0]
                message = f"{name!r} is still {request.state}: {heir!r} supersedes it but was not acknowledged"
                yield Breach("superseded-active", name, message, ("REQUESTED", name))

    def _faults_of_contract(self, contract: Receipt) -> Iterator[Breach]:
        name, source = contract.request, contract.source_revision
        if source in self.left:
            message = f"{name!r} is based on {source!r}, but main had moved on to {self.head!r}"
            yield Breach("stale-revision", name, message, ("head", source))
        for other in self.actions.get(contract.action, ()):
            if other not in contract.replaces:
                message = f"{name!r} repeats the action {contract.action!r} while {other!r} is active"
                yield Breach("duplicate-action", name, message, ("REQUESTED", other))
                break

    def _faults_of_step(self, receipt: Receipt, request: Request) -> Iterator[Breach]:
        name, state, contract = receipt.request, receipt.state, request.contract
        if state == "ACKNOWLEDGED" and not request.replaced:
            yield from self._overlap(contract)
        if state == "VERIFIED":
            checked, done = receipt.revision, request.latest.revision
            if checked and done and checked != done:
                message = f"{name!r} is VERIFIED at {checked!r} but was DONE at {done!r}"
                yield Breach("stale-revision", name, message, ("DONE", name))
        elif state not in OWNED:
            return
        elif receipt.capabilities is not None:
            lacking = [repr(each) for each in contract.requires if each not in receipt.capabilities]
            if lacking:
                message = f"{name!r} requires {', '.join(lacking)}, which {receipt.actor!r} lacks"
                yield Breach("missing-capability", name, message, ("REQUESTED", name))
        if request.superseded_by:
            heir = request.superseded_by[0]
            message = f"{name!r} advances to {state} although {heir!r} supersedes it"
            yield Breach("superseded-active", name, message, ("REQUESTED", heir))

    def _overlap(self, contract: Receipt) -> Iterator[Breach]:
        name = contract.request
        exempt: set[str] | None = None
        for path, other, theirs in self.scopes.overlaps(contract.scope, contract.receiver):
            if other == contract.parent:
                continue  # The usual case needs no walk up a chain of parents, which may be long.
            exempt = exempt or {*self._lineage(name), *self._ended_by(contract)}
            if other not in exempt and name not in self._lineage(other):
                message = (
                    f"{contract.receiver!r} takes {path!r} for {name!r} "
                    f"while {self.requests[other].owner!r} owns {theirs!r} for {other!r}"
                )
                yield Breach("overlapping-owners", name, message, ("ACKNOWLEDGED", other))
                return

    def _lineage(self, name: str) -> set[str]:
        """A request and its ancestors."""
        line: set[str] = set()
        while name in self.requests and name not in line:
            line.add(name)
            name = self.requests[name].contract.parent
        return line

    def _superseded(self, contract: Receipt) -> list[Request]:
        """The active requests that this one supersedes."""
        named = (self.requests.get(name) for name in dict.fromkeys(contract.replaces))
        return [old for old in named if old and old.active and contract.request in old.superseded_by]

    def _ended_by(self, contract: Receipt) -> dict[str, Request]:
        """What acknowledging this request ends: those it supersedes, and those that they were to end."""
        ended: dict[str, Request] = {}
        heirs = [contract]
        for heir in heirs:
            for old in self._superseded(heir):
                if old.id not in ended:
                    ended[old.id] = old
                    heirs.append(old.contract)
        return ended

    def _apply(self, receipt: Receipt) -> None:
        name, state = receipt.request, receipt.state
        if state == "REQUESTED":
            self._open(receipt)
            return
        request = self.requests[name]
        contract = request.contract
        self.requests[name] = Request(contract, receipt, request.superseded_by, request.replaced)
        if request.replaced:
            return
        if state == "ACKNOWLEDGED":
            self.scopes.take(contract.scope, contract.receiver, name)
            for old in self._ended_by(contract).values() if contract.supersedes else ():
                self._release(old)
                self.requests[old.id] = old.but(replaced=True)
        elif state not in OWNED:
            self._release(request)
            for old in self._superseded(contract) if contract.supersedes else ():
                self._reinstate(old, name)

    def _open(self, contract: Receipt) -> None:
        name = contract.request
        for old_name in dict.fromkeys(contract.replaces):
            old = self.requests.get(old_name)
            if old and old.active:
                self.requests[old_name] = old.but(superseded_by=(*old.superseded_by, name))
                if old.contract.action == contract.action:
                    self._drop_action(old.contract)
        self.requests[name] = Request(contract, contract)
        self._add_action(contract)

    def _reinstate(self, old: Request, heir: str) -> None:
        """A request that ended unacknowledged supersedes nothing."""
        heirs = tuple(other for other in old.superseded_by if other != heir)
        self.requests[old.id] = old.but(superseded_by=heirs)
        self._add_action(old.contract)

    def _release(self, request: Request) -> None:
        if request.owner:
            self.scopes.release(request.contract.scope, request.owner, request.id)
        self._drop_action(request.contract)

    def _add_action(self, contract: Receipt) -> None:
        if contract.action:
            self.actions.setdefault(contract.action, {})[contract.request] = None

    def _drop_action(self, contract: Receipt) -> None:
        if contract.action in self.actions:
            self.actions[contract.action].pop(contract.request, None)
            if not self.actions[contract.action]:
                del self.actions[contract.action]


def _rejections(receipt: Receipt, request: Request) -> Iterator[Breach]:
    name, state, actor = receipt.request, receipt.state, receipt.actor
    present, receiver = request.latest.state, request.contract.receiver
    intruder = None
    if state == "ACKNOWLEDGED" and actor != receiver:
        message = f"{actor!r} acknowledges {name!r}, which was sent to {receiver!r}"
        intruder = Breach("wrong-acknowledger", name, message, ("REQUESTED", name))
    elif present in OWNED and state in ("WORKING", "DONE") and actor != receiver:
        message = f"{actor!r} writes {state} on {name!r}, which {receiver!r} acknowledged"
        intruder = Breach("wrong-actor", name, message, ("ACKNOWLEDGED", name))
    elif present in OWNED and state == "VERIFIED" and actor == receiver:
        message = f"{actor!r} verifies its own work on {name!r}"
        intruder = Breach("wrong-actor", name, message, ("ACKNOWLEDGED", name))
    # An intruder who names the present state has skipped nothing.
    if present not in FOLLOWS[state] and not (intruder and state == present):
        yield Breach("skipped-state", name, _skip(name, present, state), (present, name))
    if intruder:
        yield intruder
    if state == "VERIFIED" and not any(map(str.strip, receipt.evidence)):
        yield Breach("missing-evidence", name, f"{name!r} is VERIFIED with no evidence", (present, name))


def _skip(name: str, present: State, state: State) -> str:
    if state == "REQUESTED":
        return f"{name!r} is REQUESTED anew while {present}; a new request needs a new id"
    if present not in ACTIVE:
        return f"{name!r} goes to {state} after it ended as {present}"
    return f"{name!r} goes from {present} to {state}, which must follow {FOLLOWS[state][0]}"
