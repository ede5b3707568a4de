"""The audit's findings as invariants. Each is a view of the breaches that the ledger finds, under the same name."""

from collections.abc import Collection

from coordsim.kernel import Always, Finally, Invariant, Table, on
from coordsim.services.receipts.ledger import ACTIVE
from coordsim.services.receipts.records import Breach, Receipt


class ReceiptRule(Always):
    @on(Breach)
    def breached(self, breach: Breach) -> str | None:
        return breach.message if breach.code == self.name else None


class SkippedState(ReceiptRule):
    """No request enters a state without the one before it."""


class WrongAcknowledger(ReceiptRule):
    """Only its receiver acknowledges a request."""


class WrongActor(ReceiptRule):
    """Only its owner works on a request, and only someone else verifies it."""


class MissingEvidence(ReceiptRule):
    """No request is verified without evidence."""


class OverlappingOwners(ReceiptRule):
    """No two agents own overlapping scopes at once."""


class StaleRevision(ReceiptRule):
    """No request names a revision that main has left, and what is verified is what was delivered."""


class MissingCapability(ReceiptRule):
    """Whoever takes a request has the capabilities that it requires."""


class DuplicateAction(ReceiptRule):
    """No request repeats an active external action without superseding it."""


class SupersededActive(ReceiptRule):
    """No superseded request advances."""


class RequestsEnd(Finally):
    """Every request ends up verified, declined, cancelled or replaced, so no superseded one stays active."""

    def __init__(self) -> None:
        self.open: Table[str, tuple[str, ...]] = Table()
        """From each request to those that it supersedes."""

    def owed(self) -> Collection[str]:
        return self.open

    @on(Receipt)
    def written(self, receipt: Receipt) -> None:
        # Rejected lines count too: a run that broke a rule has been reported, and should still come to an end.
        if receipt.state == "REQUESTED":
            self.open[receipt.request] = receipt.replaces
        elif receipt.state == "ACKNOWLEDGED":
            replaced = list(self.open.get(receipt.request, ()))
            for request in replaced:
                replaced += self.open.pop(request, ())
        elif receipt.state not in ACTIVE:
            self.open.pop(receipt.request, None)


def receipt_invariants() -> list[Invariant]:
    return [
        SkippedState(),
        WrongAcknowledger(),
        WrongActor(),
        MissingEvidence(),
        OverlappingOwners(),
        StaleRevision(),
        MissingCapability(),
        DuplicateAction(),
        SupersededActive(),
        RequestsEnd(),
    ]
