from coordsim import Agent, Claim, ClaimPolicy, Service, Team, handle, operation
from coordsim.services import Capabilities, Tracker


class Entries(Service):
    """Counts the entries that the lead has written. Which task each one stands for is left to the tracker."""

    def __init__(self, tasks: int) -> None:
        self.unwritten, self.unclaimed = tasks, 0

    def is_short(self) -> bool:
        """Whether the plan, or a task that was filed since, still needs an entry."""
        return self.unwritten > 0 or (not self.unclaimed and self.peer(Tracker).has_ready(None))

    def has_ready(self, capabilities: Capabilities) -> bool:
        return self.unclaimed > 0 and self.peer(Tracker).has_ready(capabilities)

    @operation(when=is_short, uses=[Tracker], idle=True)
    def write(self) -> None:
        self.unwritten, self.unclaimed = max(self.unwritten - 1, 0), self.unclaimed + 1

    @operation(when=has_ready, uses=[Tracker], idle=True, polled=True)
    def take(self, capabilities: Capabilities, agent: str) -> Claim:
        self.unclaimed -= 1
        tracker = self.peer(Tracker)
        return tracker.grant(Claim(str(tracker.best(capabilities)), agent))


entries = handle(Entries)


class TaskList(ClaimPolicy):
    """A lead writes the tasks into a locked list, one call each, and idle teammates take the next free one. Claims
    never expire, and only the prompt asks a teammate to mark its task as completed."""

    def install(self, team: Team) -> None:
        team.service(Entries(len(team.plan.tasks)))
        team.helper("lead", self.write)

    async def write(self, lead: Agent) -> None:
        await entries.write()

    async def next_claim(self, agent: Agent) -> Claim | None:
        return await entries.take(agent.capabilities, agent.name)

    async def finish(self, agent: Agent, claim: Claim) -> None:
        if not await agent.skips_rule():
            await super().finish(agent, claim)
