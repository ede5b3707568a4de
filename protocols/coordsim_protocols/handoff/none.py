from coordsim import Agent, Change, HandoffPolicy


class NoHandoff(HandoffPolicy):
    """The author integrates its own change."""

    async def deliver(self, agent: Agent, change: Change) -> None:
        await agent.integrate(change)
