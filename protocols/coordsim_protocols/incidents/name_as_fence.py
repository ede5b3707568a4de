"""The owner's name is not a fencing token.

A worker claimed runs under a stable name, and a write to a run was accepted if the name matched. One attempt stalled
and was reaped, and the same worker claimed the run again. The first attempt then woke, passed the name check, and
wrote over the live one. The fix gives each claim a fresh token and checks that too.

A model of https://github.com/aegra/aegra/pull/547, not a claim about that product today.
"""

from coordsim import Always, Cost, Event, Faults, Model, Service, Sometimes, handle, on, operation, work
from coordsim_protocols.incidents.goal import Finished, WorkFinishes

RUN, NAME = "the run", "worker-a"


class Claimed(Event):
    attempt: int
    name: str
    says = "attempt {attempt} claims the run under the name {name}"


class Reaped(Event):
    attempt: int
    says = "attempt {attempt}'s lease expires, and the reaper queues the run again"


class Accepted(Event):
    attempt: int
    name: str
    says = "attempt {attempt} writes its result as {name}, and the write is accepted"


class Refused(Event):
    attempt: int
    owner: str | None
    says = "attempt {attempt} writes its result, and the write is refused"


class Runs(Service):
    """One row of a table of runs."""

    def __init__(self, fixed: bool) -> None:
        self.fixed = fixed
        self.queued = True
        self.owner: str | None = None
        self.attempt = 0

    @operation(when=lambda self: self.queued, idle=True)
    def claim(self, name: str) -> int:
        self.queued, self.owner = False, name
        self.attempt += 1
        self.arm("lease", "15m", self.reap)
        self.emit(Claimed(self.attempt, name))
        return self.attempt

    def reap(self) -> None:
        self.queued, self.owner = True, None
        self.emit(Reaped(self.attempt))

    @operation
    def finish(self, name: str, attempt: int) -> None:
        if name != self.owner or (self.fixed and attempt != self.attempt):
            self.emit(Refused(attempt, self.owner))
            return
        self.owner = None
        self.cancel("lease")
        self.emit(Accepted(attempt, name))
        self.emit(Finished(name, RUN))


runs = handle(Runs)


async def slot(_: None) -> None:
    attempt = await runs.claim(NAME)
    await work("10m", then=runs.finish(NAME, attempt))


class OnlyCurrentAttemptWrites(Always):
    """Only the current attempt may change a run."""

    def __init__(self) -> None:
        self.current = 0

    @on(Claimed)
    def claimed(self, event: Claimed) -> None:
        self.current = event.attempt

    @on(Accepted)
    def accepted(self, event: Accepted) -> str | None:
        if event.attempt != self.current:
            return f"attempt {event.attempt} finishes a run that belongs to attempt {self.current}"
        return None


class StaleAttemptHasTheRightName(Sometimes):
    """A reaped attempt tries to write while a later one holds the run under the same name."""

    @on(Refused)
    def refused(self, event: Refused) -> bool:
        return event.owner == NAME


class RunFinishes(WorkFinishes):
    """The run is finished in the end."""

    ends_run = True


def name_as_fence(fixed: bool = False) -> Model:
    """One worker with two slots, either of which may stall."""
    model = Model("name-as-fence", Faults(budget={"pause": 2}, rates={"pause": 6}, pause_time="10m"))
    model.service(Runs(fixed), cost=Cost("1s"))
    for number in (1, 2):
        model.actor(f"{NAME}/slot-{number}", slot)
    model.invariant(OnlyCurrentAttemptWrites(), StaleAttemptHasTheRightName(), RunFinishes(RUN))
    return model
