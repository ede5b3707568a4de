"""The receipt log as a service. It is canonical state: no crash or compaction touches it."""

from coordsim.kernel import Service, operation
from coordsim.services.receipts.ledger import Ledger, Request
from coordsim.services.receipts.records import Breach, HeadMoved, Receipt


class ReceiptLog(Service):
    """Its lines are the events that it emits, each followed by its breaches. Its state is only their ledger."""

    def __init__(self) -> None:
        self.ledger = Ledger()

    def record(self, receipt: Receipt) -> None:
        self.emit(receipt)
        for breach in self.ledger.record(receipt) or ():
            self.emit(breach)

    def record_head(self, revision: str) -> None:
        self.ledger.move(revision)
        self.emit(HeadMoved(revision))

    def forget(self, request: str) -> None:
        """Keep a search small by dropping a request that has ended and that no later line will name."""
        if not self.ledger.requests[request].active:
            del self.ledger.requests[request]

    @operation
    def append(self, receipt: Receipt) -> None:
        """Write a receipt, whatever it breaks, as a plain file would."""
        self.record(receipt)

    @operation
    def write(self, receipt: Receipt) -> tuple[Breach, ...]:
        """Write a receipt only if it breaks nothing, as `ReceiptWriter` does. Gives the reasons for a refusal."""
        if self.ledger.repeats(receipt):
            return ()
        breaches = tuple(self.ledger.judge(receipt))
        if not breaches:
            self.record(receipt)
        return breaches

    @operation
    def head(self, revision: str) -> None:
        """Write that main has moved."""
        self.record_head(revision)

    @operation
    def read(self, request: str) -> Request | None:
        """A request's contract, state and owner."""
        return self.ledger.requests.get(request)
