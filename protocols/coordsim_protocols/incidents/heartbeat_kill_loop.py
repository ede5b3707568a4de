"""A healthy agent cannot heartbeat while it thinks.

An agent renewed its 15-minute lease by calling a tool, which it cannot do during a model call. One call took longer
than the lease, so the dispatcher killed the worker. Its replacement met the same slow call, and so on, with no output.

The fix extends a lease whose process is still alive. The report's fix also caps the total run time, for workers that
hang; none does here. "The task finishes" is a promise about time, so the model promises a bound on kills instead.

A model of https://github.com/NousResearch/hermes-agent/pull/23071, not a claim about that product today.
"""

from coordsim import Always, Cost, Event, Faults, Model, Service, Sometimes, handle, on, operation, select, work
from coordsim_protocols.incidents.goal import Finished, WorkFinishes

TASK, LEASE = "the task", "15m"


class Launched(Event):
    says = "a worker takes the lease and starts a long model call, during which it cannot heartbeat"


class Killed(Event):
    says = "the lease runs out, so the dispatcher kills the healthy worker"


class Extended(Event):
    says = "the lease runs out, but the worker's process is alive, so the dispatcher extends it"


class Reclaimed(Event):
    says = "the lease runs out, and the dispatcher takes the task back from a dead worker"


class Dispatcher(Service):
    def __init__(self, fixed: bool) -> None:
        self.fixed = fixed
        self.claimed = self.alive = False

    @operation(when=lambda self: not self.claimed, idle=True)
    def launch(self) -> None:
        self.claimed = self.alive = True
        self.arm("lease", LEASE, self.expire)
        self.emit(Launched())

    def expire(self) -> None:
        if self.fixed and self.alive:
            self.arm("lease", LEASE, self.expire)
            self.emit(Extended())
            return
        self.emit(Killed() if self.alive else Reclaimed())
        self.claimed = self.alive = False

    @operation(when=lambda self: not self.alive)
    def is_killed(self) -> None:
        """Blocks until the worker is killed."""

    @operation(when=lambda self: self.alive)
    def finish(self) -> None:
        self.cancel("lease")
        self.emit(Finished("the worker", TASK))

    def on_crash(self, actor: str) -> None:
        self.alive = False


dispatcher = handle(Dispatcher)


async def worker(_: None) -> None:
    await dispatcher.launch()
    await select(work("20m", then=dispatcher.finish()), dispatcher.is_killed())


class KilledAtMostTwice(Always):
    """A task's healthy workers are killed at most twice."""

    def __init__(self) -> None:
        self.kills = 0

    @on(Killed)
    def killed(self, event: Killed) -> str | None:
        self.kills += 1
        return f"{self.kills} healthy workers are killed in the same slow model call" if self.kills > 2 else None


class CallOutlastsLease(Sometimes):
    """The lease runs out while a healthy worker is in its model call."""

    @on(Killed, Extended)
    def ran_out(self, event: Killed | Extended) -> bool:
        return True


def heartbeat_kill_loop(fixed: bool = False) -> Model:
    """One task with a slow model call. `early_timer` stands for a lease that is shorter than the call."""
    model = Model("heartbeat-kill-loop", Faults(budget={"early_timer": 3, "crash": 1}))
    model.service(Dispatcher(fixed), cost=Cost("1s"))
    model.actor("worker", worker)
    model.invariant(KilledAtMostTwice(), CallOutlastsLease(), WorkFinishes(TASK))
    return model
