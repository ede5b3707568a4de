from coordsim import Agent, Claim, ClaimPolicy, TaskId, assumed


class CompareAndSwap(ClaimPolicy):
    """Take a task only if it is still free, in one atomic write. A claim outlives an agent that is gone for good."""

    find_and_claim: bool = assumed(
        False, "Find the task in the same transaction, so that no claim is ever lost.", tune=(False, True)
    )

    async def next_claim(self, agent: Agent) -> Claim | None:
        if self.find_and_claim:
            return await agent.tracker.claim_next(agent.capabilities, agent.name)
        return await super().next_claim(agent)

    async def claim(self, agent: Agent, task: TaskId) -> Claim | None:
        return await agent.tracker.claim(task, agent.name)

    async def recover(self, agent: Agent) -> None:
        await agent.tracker.release_all(agent.name)
