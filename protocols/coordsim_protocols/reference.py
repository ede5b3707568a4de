"""The three protocols that the others are measured against."""

from coordsim import Protocol, Worker
from coordsim_protocols.claim.compare_and_swap import CompareAndSwap
from coordsim_protocols.claim.lease import Lease
from coordsim_protocols.claim.read_then_write import ReadThenWrite
from coordsim_protocols.handoff.none import NoHandoff
from coordsim_protocols.integration.direct import DirectMerge
from coordsim_protocols.integration.queues import BatchQueue

__all__ = ["IDEAL", "NAIVE", "SAFE", "Worker"]

IDEAL = Protocol(
    description="Free, instant and faultless coordination with no conflicts, as a reference.",
    claim=CompareAndSwap(find_and_claim=True),
    handoff=NoHandoff(),
    integration=DirectMerge(),
    ideal=True,
)
NAIVE = Protocol(
    description="Read-then-write claims and direct merges.",
    claim=ReadThenWrite(),
    handoff=NoHandoff(),
    integration=DirectMerge(),
)
SAFE = Protocol(
    description="Leases with heartbeats and fencing tokens, and a merge queue that tests in batches.",
    claim=Lease(),
    handoff=NoHandoff(),
    integration=BatchQueue(),
)
