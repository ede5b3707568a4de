"""Lamport's TwoPhase specification. With N resource managers it has 6^N + 4^N + 2^N states."""

from collections.abc import Awaitable
from functools import partial

from coordsim import (
    Always,
    Cost,
    Event,
    Model,
    Service,
    Sometimes,
    announce,
    on,
    operation,
    retire,
    select,
    work,
)

WORKING, PREPARED, COMMITTED, ABORTED = "working", "prepared", "committed", "aborted"


class Entered(Event):
    manager: str
    phase: str
    says = "{manager} is {phase}"


class Message(Service):
    """A message that is sent at most once, and that can be received any number of times."""

    def __init__(self) -> None:
        self.content: str | None = None

    @operation
    def send(self, content: str) -> None:
        self.content = content

    @operation(when=lambda self: self.content)
    def receive(self) -> str | None:
        return self.content


class Agreement(Always):
    """No resource manager commits while another aborts."""

    def __init__(self) -> None:
        self.outcome: str | None = None

    @on(Entered)
    def entered(self, event: Entered) -> str | None:
        self.outcome = self.outcome or event.phase
        return None if event.phase == self.outcome else f"{event}, but another is {self.outcome}"


class AllCommit(Sometimes):
    """Every resource manager commits."""

    phase = COMMITTED
    required = False

    def __init__(self, managers: int) -> None:
        self.missing = managers

    @on(Entered)
    def entered(self, event: Entered) -> bool:
        self.missing -= event.phase == self.phase
        return not self.missing


class AllAbort(AllCommit):
    """Every resource manager aborts."""

    phase = ABORTED
    required = True


async def manage(name: str, vote: Message, decision: Message, phase: str) -> str:
    branches: list[Awaitable[object]] = [decision.receive()]
    if phase == WORKING:
        branches += [work("exponential(1s)", then=vote.send(PREPARED)), work("exponential(1m)")]
    branch, decided = await select(*branches)
    entered: str = (decided, PREPARED, ABORTED)[branch]
    if entered not in (phase, PREPARED):
        await announce(Entered(name, entered))
    return entered


async def coordinate(votes: dict[str, Message], decision: Message, memory: tuple[bool, frozenset[str]]) -> object:
    decided, heard = memory
    if decided:
        await retire()
    unheard = [name for name in votes if name not in heard]
    branches: list[Awaitable[object]] = [work("exponential(1m)", then=decision.send(ABORTED))]
    branches += [votes[name].receive() for name in unheard] or [decision.send(COMMITTED)]
    branch, _ = await select(*branches)
    return (False, heard | {unheard[branch - 1]}) if branch and unheard else (True, heard)


def two_phase_commit(agents: int = 3) -> Model:
    """Two-phase commit, with `agents` resource managers."""
    model = Model("two-phase-commit", deadline="10m")
    names = tuple(f"rm-{n}" for n in range(1, agents + 1))
    decision = model.service(Message(), "decision", Cost("1s"))
    votes = {name: model.service(Message(), f"{name}/vote", Cost("1s")) for name in names}
    for name in names:
        model.actor(name, partial(manage, name, votes[name], decision), WORKING)
    model.actor("coordinator", partial(coordinate, votes, decision), (False, frozenset()))
    model.invariant(Agreement(), AllCommit(agents), AllAbort(agents))
    model.interchangeable.append(names)
    return model
