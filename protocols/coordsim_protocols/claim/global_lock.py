from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from coordsim import (
    Agent,
    CallFailed,
    Claim,
    ClaimPolicy,
    Duration,
    Service,
    TaskId,
    Team,
    assumed,
    handle,
    operation,
    work,
)
from coordsim.services import Capabilities, Tracker


class Lock(Service):
    """Waiters are served in the order in which they came. The lock does not notice that its holder has crashed."""

    def __init__(self) -> None:
        self.holder: str | None = None

    @operation(when=lambda self: self.holder is None, reliable=True)
    def acquire(self, agent: str, expiry: str | None) -> None:
        self.holder = agent
        if expiry:
            self.arm("expiry", expiry, self.release, agent)

    @operation(reliable=True)
    def release(self, agent: str) -> None:
        if self.holder == agent:
            self.holder = None
            self.cancel("expiry")

    @operation(uses=[Tracker])
    def read(self, capabilities: Capabilities) -> TaskId | None:
        """The first free task in the file that the lock guards."""
        return self.peer(Tracker).best(capabilities)


lock = handle(Lock)


class GlobalLock(ClaimPolicy):
    """One lock guards the file that says who does what; source files are not locked. An agent holds it while it reads,
    chooses and writes, and again to mark its task as done. A crash or a forgotten release leaves it held."""

    choosing: Duration = assumed("30s", "Thinking about which task to take, with the lock held.", ("0s", "5m"))
    expiry: Duration | None = assumed(
        None, "How long until a lock is broken. By default it never is.", tune=("2m", "10m", "1h")
    )

    def install(self, team: Team) -> None:
        team.service(Lock())

    async def next_claim(self, agent: Agent) -> Claim | None:
        await agent.tracker.next_ready(agent.capabilities)
        async with self.locked(agent):
            if (task := await lock.read(agent.capabilities)) is None:
                return None
            await work(self.choosing, "choosing")
            return await agent.tracker.assign(task, agent.name)

    async def finish(self, agent: Agent, claim: Claim) -> None:
        async with self.locked(agent):
            await agent.tracker.close(claim.task)

    @asynccontextmanager
    async def locked(self, agent: Agent) -> AsyncIterator[None]:
        await lock.acquire(agent.name, self.expiry)
        try:
            yield
        except CallFailed:
            await lock.release(agent.name)
            raise
        if not await agent.skips_rule():
            await lock.release(agent.name)
