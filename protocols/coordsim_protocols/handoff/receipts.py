"""Handoffs with receipts: sending a request moves nothing, and saying "done" proves nothing."""

from coordsim import Agent, Duration, Outcome, Team, assumed, handle, select
from coordsim.services import receipt_invariants
from coordsim_protocols.handoff.desk import COUNTERS, MERGED, RETURNED, REVIEWING, Desk, Job, Terms
from coordsim_protocols.handoff.lanes import FAILED, REVIEW, TRIAGE, Lanes, can, needs

BUILT, APPROVED = "BUILT", "APPROVED"
"""Stages that exist only in an agent's context, so that a call which fails does not repeat the work before it."""
IDLE = Job("")

desk = handle(Desk)


class Receipts(Lanes):
    """Triage, implementation and review write each step of a request to a durable log. Each rule is a setting."""

    acknowledge: bool = assumed(True, "Only the receiver acknowledges. If not, the sender does so on sending.")
    every_state: bool = assumed(True, "No state is skipped. If not, the owner never writes WORKING.")
    evidence: bool = assumed(True, "VERIFIED needs a passing build. If not, the reviewer takes DONE at its word.")
    independent_review: bool = assumed(True, "Another agent verifies. If not, an owner that can merge does so itself.")
    exclusive_scope: bool = assumed(True, "A task waits while another request holds one of its files.")
    fresh_revision: bool = assumed(True, "Requests name main's present revision, and reviews the delivered one.")
    capabilities: bool = assumed(True, "A receiver declines what its environment cannot do, before it starts.")
    supersede: bool = assumed(True, "A fallback supersedes the old request. If not, it repeats the action beside it.")
    stop_superseded: bool = assumed(True, "A superseded request is cancelled, and its receipts are refused.")
    fallback: bool = assumed(True, "A request that misses its deadline goes to the next free agent.")
    recover: bool = assumed(True, "An agent that has lost its context reads the log to find its request.")
    timeout: Duration = assumed(
        "10m", "How long a receiver has to acknowledge.", ("2m", "2h"), tune=("2m", "10m", "30m")
    )
    allowance: float = assumed(
        3, "An owner has `timeout` and this many task lengths to deliver.", (2, 10), ge=0, le=1000, tune=(1.5, 3, 6)
    )

    def install(self, team: Team) -> None:
        super().install(team)
        team.service(Desk(Terms(self, team)))
        team.helper("courier", self._send_request, program=True)
        team.model.invariant(*receipt_invariants())
        team.counters += COUNTERS

    async def _send_request(self, courier: Agent) -> None:
        job = await desk.request()
        await courier.mail.send(job.receiver, job.request)

    async def act(self, role: str, agent: Agent) -> None:
        if role == TRIAGE:
            return await self._triage(agent)
        job = agent.recall(self)
        if job is None:
            job = await desk.resume(agent.name)
        elif job != IDLE:
            job = await self._advance(agent, job)
        elif role == REVIEW:
            # Should the call fail, it may hold a review without knowing, which `resume` then frees.
            agent.remember(self, None)
            job = await desk.next_review(agent.name)
        else:
            _, request = await select(agent.mail.receive(agent.name), desk.report_free(agent.name))
            job = request and Job(request)
        agent.remember(self, job or IDLE)
        if job is None:
            await agent.let_go()
        elif role != REVIEW and job.claim and agent.claim is None:
            await agent.take(job.claim)
        return None

    async def _triage(self, agent: Agent) -> None:
        if agent.claim is None:
            await self.triage(agent)
        else:
            await desk.file(agent.claim)
            await agent.let_go()

    async def _advance(self, agent: Agent, job: Job) -> Job | None:
        """Take a job one stage further."""
        if job.stage == "REQUESTED":
            return await desk.answer(job.request, agent.capabilities)
        if job.stage in ("ACKNOWLEDGED", RETURNED):
            return await desk.start(job.request) if self.every_state else job.but(stage="WORKING")
        if job.stage in ("WORKING", BUILT):
            return await self._deliver(agent, job)
        if job.stage == "DONE":
            return await desk.verdict(job.request)
        return await self._review(agent, job)

    async def _deliver(self, agent: Agent, job: Job) -> Job | None:
        assert job.claim
        if job.stage != BUILT:
            if job.change:
                change = await self.mend(agent, job.change) or job.change
            else:
                change = await agent.verify(await agent.implement(job.claim))
            agent.remember(self, job := job.but(stage=BUILT, change=change))
        if not can(agent.capabilities, needs(agent.team.plan, job.task)):
            await desk.give_up(job.request)
            return None
        return await desk.deliver(job, not self.independent_review and can(agent.capabilities, ("merge",)))

    async def _review(self, agent: Agent, job: Job) -> Job | None:
        assert job.change
        change, outcome = job.change, Outcome.DUPLICATE if job.stage == MERGED else None
        # An author that checks its own work has only its prompt to make it do so.
        if job.stage == REVIEWING and self.evidence and not (agent.name == job.receiver and await agent.skips_rule()):
            outcome = await self.examine(agent, change)
        if outcome is None:
            agent.remember(self, job := job.but(stage=APPROVED))
            outcome = await self.merge(agent, change)
        if outcome is Outcome.MOVED:
            return job
        if outcome in FAILED and self.reviewer_patches and (patched := await self.mend(agent, change)):
            job = job.but(change=patched)
            if not self.fresh_revision:
                return job.but(stage=REVIEWING, version=job.version + 1)
        return await desk.conclude(agent.name, job, outcome)


RULES = tuple(name for name, field in Receipts.model_fields.items() if field.default is True)
