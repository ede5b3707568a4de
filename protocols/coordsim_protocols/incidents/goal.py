"""The goal that the incidents share, so that no fix can pass by doing nothing."""

from collections.abc import Collection

from coordsim import Event, Finally, on


class Finished(Event):
    actor: str
    task: str
    says = "{actor} finishes {task}"


class WorkFinishes(Finally):
    """Every task is finished in the end."""

    def __init__(self, *tasks: str) -> None:
        self.unfinished = set(tasks)

    @on(Finished)
    def finished(self, event: Finished) -> None:
        self.unfinished.discard(event.task)

    def owed(self) -> Collection[str]:
        return self.unfinished
