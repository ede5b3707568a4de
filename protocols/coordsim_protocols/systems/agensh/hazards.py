"""Two promises that the router seems to make. Prompts that fail break both."""

from coordsim import Always, Table, on
from coordsim_protocols.systems.agensh.router import PassedOver, Prompted

FAILED_PROMPT = "failed_prompt"
"""The fault, which is off unless `faults.custom` or `budget.custom` names it."""


class SnapshotsArrive(Always):
    """Notes that are fetched for a prompt reach the worker, if only with a later prompt."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.first_owed: Table[str, int] = Table()

    @on(Prompted)
    def prompted(self, event: Prompted) -> str | None:
        agent, snapshot = event.agent, event.snapshot
        if event.failed:
            if snapshot:
                self.first_owed.setdefault(agent, snapshot.start)
            return None
        # What has left the window since is lost whether or not a prompt failed.
        first = max(self.first_owed.pop(agent, snapshot.start), snapshot.stop - self.window)
        lost = snapshot.start - first
        return f"{agent} never sees {lost} of the notes, which went with a prompt that failed" if lost > 0 else None


class IdleWorkersNudged(Always):
    """The watchdog nudges an idle worker unless an event is on its way to it."""

    @on(PassedOver)
    def passed_over(self, event: PassedOver) -> str | None:
        return None if event.queued else f"{event.agent} is idle with nothing on its way, and gets no more nudges"
