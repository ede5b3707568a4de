from random import Random

from coordsim import Agent, Claim, InputError, Plan, Share, TaskId, Team, Worker, assumed, handle, operation, work
from coordsim.services import Repository


class Interfaces(Repository):
    """A repository that also holds the interfaces that authors have announced."""

    def __init__(self, plan: Plan, notice_time: str, prevents: float) -> None:
        super().__init__(plan, notice_time)
        self.prevents = prevents
        self.announced: set[TaskId] = set()

    def clashes(self, task: TaskId, other: TaskId) -> bool:
        if not super().clashes(task, other):
            return False
        if task not in self.announced or other not in self.announced:
            return True
        return Random(f"{self.plan.seed} {sorted((task, other))}").random() >= self.prevents

    @operation
    def declare(self, task: TaskId) -> None:
        self.announced.add(task)


interfaces = handle(Interfaces)


class InterfaceFirst(Worker):
    """Agree a task's interface before writing it, so that changes that merge cleanly less often break each other."""

    share: float = assumed(0.1, "Share of a task's length that agreeing its interface takes.", (0.02, 0.3), ge=0)
    prevents: Share = assumed(0.5, "Share of the clashes between two such tasks that it prevents.", (0.2, 0.9))

    def install(self, team: Team) -> None:
        if type(team.model.services[Repository.service_name]) is not Repository:
            raise InputError(
                "these policies cannot be combined: interface-first and another both replace the repository"
            )
        team.service(Interfaces(team.plan, team.ci.duration, self.prevents))

    async def turn(self, agent: Agent) -> None:
        if agent.claim and agent.change is None:
            await self.agree(agent, agent.claim)
        await super().turn(agent)

    async def agree(self, agent: Agent, claim: Claim) -> None:
        if not await agent.skips_rule():
            await work(agent.effort(claim.task, self.share), "interface")
            await interfaces.declare(claim.task)
