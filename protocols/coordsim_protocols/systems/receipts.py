from coordsim import Protocol
from coordsim_protocols.claim.compare_and_swap import CompareAndSwap
from coordsim_protocols.handoff.receipts import Receipts
from coordsim_protocols.integration.direct import DirectMerge

RECEIPTS = Protocol(
    description="Triage, implementation and review lanes that log a receipt for each step, with one owner to a scope.",
    claim=CompareAndSwap(find_and_claim=True),
    handoff=Receipts(),
    # No merge queue is needed: nothing else touches a change's files between its review and its merge.
    integration=DirectMerge(),
)
