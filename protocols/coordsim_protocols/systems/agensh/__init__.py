"""Agensh: equal workers who find their own tasks, claim them in notes, and merge their own changes."""

from coordsim import Protocol
from coordsim_protocols.handoff.none import NoHandoff
from coordsim_protocols.integration.direct import DirectMerge
from coordsim_protocols.systems.agensh.advisory import Advisory
from coordsim_protocols.systems.agensh.worker import AgenshWorker

AGENSH = Protocol(
    description="Agensh: workers discover tasks, claim them in advisory notes, share findings and merge directly.",
    claim=Advisory(),
    handoff=NoHandoff(),
    integration=DirectMerge(),
    worker=AgenshWorker(),
    waives={
        "one-owner": "a claim is a note that the board admits whatever else is claimed",
        "lands-once": "nothing consults claims before a merge, so two workers may land one task",
        "main-stays-green": "there is no CI and no review; only a textual conflict stops a merge",
        "all-work-finishes": "it ships what has merged by a deadline, and a worker whose prompts fail may never wake",
    },
)
