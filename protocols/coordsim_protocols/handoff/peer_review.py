from typing import ClassVar

from coordsim import Agent, Always, Change, Event, Outcome, Table, TaskId, Team, announce, assumed, on
from coordsim.services import Submitted
from coordsim_protocols.handoff.peers import ToPeers, requests


class Reviewed(Event):
    change: Change
    reviewer: str
    approved: bool

    def __str__(self) -> str:
        return f"{self.reviewer} {'approves' if self.approved else 'has a counterexample to'} {self.change}"


class ApprovalsStand(Always):
    """A change is offered for merging only with enough approvals given since its last counterexample."""

    def __init__(self, needed: int) -> None:
        self.needed = needed
        self.approvals: Table[tuple[TaskId, str], int] = Table()

    @on(Reviewed)
    def reviewed(self, event: Reviewed) -> None:
        key = event.change.task, event.change.author
        self.approvals[key] = min(self.approvals.get(key, 0) + 1, self.needed) if event.approved else 0

    @on(Submitted)
    def submitted(self, event: Submitted) -> str | None:
        change = event.change
        count = self.approvals.get((change.task, change.author), 0)
        return None if count == self.needed else f"{change} is offered with {count} of {self.needed} approvals standing"


class PeerReview(ToPeers):
    """Reviewers approve a change one after another, and then its author merges it. A counterexample sends it back."""

    role: ClassVar[str] = "reviewer"
    approvals: int = assumed(2, "Approvals that a change needs.", ge=1, le=100)
    withdraws: bool = assumed(True, "A counterexample withdraws the approvals given so far.")

    def install(self, team: Team) -> None:
        super().install(team)
        team.model.invariant(ApprovalsStand(self.approvals))

    async def deliver(self, agent: Agent, change: Change) -> None:
        task, approvers = agent.recall(self, (None, ()))
        approvers = approvers if task == change.task else ()
        if len(approvers) == self.approvals:
            await agent.integrate(change)
        else:
            answer = await self.request(agent, change, approvers)
            await announce(Reviewed(change, answer.peer, answer.outcome is None))
            if answer.outcome is None:
                agent.remember(self, (change.task, (*approvers, answer.peer)))
            else:
                agent.remember(self, None if self.withdraws else (change.task, approvers))
                await agent.act_on(change, answer.outcome)
        if agent.claim is None:
            agent.remember(self, None)

    async def serve(self, peer: Agent) -> None:
        refuted = await self.finds_counterexample(peer, await requests.accept(peer.name))
        await requests.answer(peer.name, Outcome.RED if refuted else None)
