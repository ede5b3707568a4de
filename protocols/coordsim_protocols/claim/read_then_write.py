from coordsim import Agent, Claim, ClaimPolicy, TaskId


class ReadThenWrite(ClaimPolicy):
    """See that a task has no owner, then write your name. Two agents can both see that."""

    async def claim(self, agent: Agent, task: TaskId) -> Claim | None:
        if await agent.tracker.owner(task) is not None:
            return None
        await agent.tracker.assign(task, agent.name)
        return Claim(task)
