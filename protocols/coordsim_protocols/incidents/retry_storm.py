"""Synchronised retries exhaust a shared rate limit.

Subagents that started together were refused together. Each waited 2, 4 and 8 seconds, ignored the server's hint of
how long to wait, and gave up after three retries, all within one spell of throttling.

Jitter would spread the retries, but no fixed back-off is sure to outlast the limit. The fix honours the hint. Models
read no clock, so waiting as long as the hint says is written as waiting for the limit to reset.

A model of https://github.com/Astro-Han/pawwork/issues/1348, not a claim about that product today.
"""

from functools import partial

from coordsim import SLEEP, Always, Event, Model, Service, Sometimes, announce, handle, on, operation, retire, sleep
from coordsim_protocols.incidents.goal import Finished, WorkFinishes

SUBAGENTS = ("subagent-1", "subagent-2", "subagent-3")
BACK_OFF = ("2s", "4s", "8s")
OK, TOO_MANY_REQUESTS = 200, 429


class Throttled(Event):
    subagent: str
    says = "{subagent} is throttled"


class Reset(Event):
    says = "the rate limit resets"


class Answered(Finished):
    says = "{actor} gets its answer"


class GaveUp(Finished):
    says = "{actor} is out of retries"


class Provider(Service):
    """It serves one call a minute, and the lead has just made one."""

    def __init__(self) -> None:
        self.throttle()

    def throttle(self) -> None:
        self.open = False
        self.arm("rate limit", "1m", self.reset, kind=SLEEP)

    def reset(self) -> None:
        self.open = True
        self.emit(Reset())

    @operation
    def call(self, subagent: str) -> int:
        if not self.open:
            self.emit(Throttled(subagent))
            return TOO_MANY_REQUESTS
        self.throttle()
        return OK

    @operation(when=lambda self: self.open)
    def wait_for_reset(self) -> None:
        """Blocks for as long as the hint says."""


provider = handle(Provider)


async def subagent(fixed: bool, name: str, _: None) -> None:
    status = await provider.call(name)
    for delay in BACK_OFF:
        if status == OK:
            break
        if fixed:
            await provider.wait_for_reset()
        status = await sleep(delay, label=delay, then=provider.call(name))
    await announce(Answered(name, name) if status == OK else GaveUp(name, name))
    await retire()


class ThrottlingOnlyDelays(Always):
    """Throttling that passes does not fail all of the work."""

    def __init__(self) -> None:
        self.failed = 0

    @on(GaveUp)
    def gave_up(self, event: GaveUp) -> str | None:
        self.failed += 1
        return f"all {self.failed} subagents give up before the limit resets" if self.failed == len(SUBAGENTS) else None


class AllAreThrottled(Sometimes):
    """Every subagent is refused in one spell of throttling."""

    def __init__(self) -> None:
        self.refused: set[str] = set()

    @on(Reset)
    def reset(self, event: Reset) -> None:
        self.refused.clear()

    @on(Throttled)
    def throttled(self, event: Throttled) -> bool:
        self.refused.add(event.subagent)
        return len(self.refused) == len(SUBAGENTS)


class EverySubagentEnds(WorkFinishes):
    """Every subagent gets its answer or gives up."""


def retry_storm(fixed: bool = False) -> Model:
    """Three subagents share one rate limit."""
    model = Model("retry-storm")
    model.service(Provider())
    for name in SUBAGENTS:
        model.actor(name, partial(subagent, fixed, name))
    model.invariant(ThrottlingOnlyDelays(), AllAreThrottled(), EverySubagentEnds(*SUBAGENTS))
    return model
