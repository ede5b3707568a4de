"""The bundled protocols. They use the public API alone, and register as a third party's would."""

_PLACES = {
    "protocol": {
        "ideal": "reference:IDEAL",
        "naive": "reference:NAIVE",
        "safe": "reference:SAFE",
        "receipts": "systems.receipts:RECEIPTS",
        "agent-team": "systems.orchestrated:AGENT_TEAM",
        "subagents": "systems.orchestrated:SUBAGENTS",
        "swarm": "systems.orchestrated:SWARM",
        "planner-workers": "systems.orchestrated:PLANNER_WORKERS",
    },
    "claim": {
        "read-then-write": "claim.read_then_write:ReadThenWrite",
        "compare-and-swap": "claim.compare_and_swap:CompareAndSwap",
        "lease": "claim.lease:Lease",
        "central": "claim.central:Central",
        "planners": "claim.supervised:Planners",
        "waves": "claim.supervised:Waves",
        "wide-waves": "claim.supervised:WideWaves",
        "task-list": "claim.task_list:TaskList",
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
        "shared-workspace": "integration.shared_workspace:SharedWorkspace",
    },
    "worker": {"standard": "reference:Worker"},
    "model": {"two-phase-commit": "classics.two_phase_commit:two_phase_commit"},
}

CATALOG = {kind: {name: f"{__name__}.{place}" for name, place in places.items()} for kind, places in _PLACES.items()}
