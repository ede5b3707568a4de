"""The bundled protocols. They use the public API alone, and register as a third party's would."""

_PLACES = {
    "protocol": {
        "ideal": "reference:IDEAL",
        "naive": "reference:NAIVE",
        "safe": "reference:SAFE",
        "receipts": "systems.receipts:RECEIPTS",
    },
    "claim": {
        "read-then-write": "claim.read_then_write:ReadThenWrite",
        "compare-and-swap": "claim.compare_and_swap:CompareAndSwap",
        "lease": "claim.lease:Lease",
        "central": "claim.central:Central",
    },
    "handoff": {
        "none": "handoff.none:NoHandoff",
        "fire-and-forget": "handoff.integrators:FireAndForget",
        "acknowledged": "handoff.integrators:Acknowledged",
        "receipts": "handoff.receipts:Receipts",
        "transfer-of-control": "handoff.relays:TransferOfControl",
        "agents-as-tools": "handoff.relays:AgentsAsTools",
        "chat": "handoff.relays:Chat",
        "scheduled": "handoff.relays:Scheduled",
    },
    "integration": {
        "direct": "integration.direct:DirectMerge",
        "rebase-test-push": "integration.rebase_test_push:RebaseTestPush",
        "serial-queue": "integration.queues:SerialQueue",
        "batch-queue": "integration.queues:BatchQueue",
    },
    "worker": {"standard": "reference:Worker"},
    "model": {"two-phase-commit": "classics.two_phase_commit:two_phase_commit"},
}

CATALOG = {kind: {name: f"{__name__}.{place}" for name, place in places.items()} for kind, places in _PLACES.items()}
