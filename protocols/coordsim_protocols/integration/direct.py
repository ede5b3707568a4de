from coordsim import Agent, Change, IntegrationPolicy, Outcome


class DirectMerge(IntegrationPolicy):
    """Merge at once. Only a textual conflict stops a change."""

    async def integrate(self, agent: Agent, change: Change) -> Outcome:
        return await agent.repo.merge(change)
