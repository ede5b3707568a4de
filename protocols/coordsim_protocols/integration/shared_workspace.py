from coordsim import Agent, Change, IntegrationPolicy, Outcome


class SharedWorkspace(IntegrationPolicy):
    """Everyone edits one working directory, so nothing is merged and nothing is refused. A change overwrites any
    concurrent change to the same lines, whose task is filed again once the loss is noticed."""

    async def integrate(self, agent: Agent, change: Change) -> Outcome:
        return await agent.repo.overwrite(change)
