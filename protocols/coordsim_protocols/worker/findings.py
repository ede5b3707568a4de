from functools import cached_property
from typing import Any

from coordsim import Agent, Claim, Share, Team, Worker, announce, handle, work
from coordsim.services import Board, BoardSettings, Note
from coordsim.team import Counted, Implementing
from coordsim_protocols.systems.agensh.worker import AgenshWorker

_AS_IN_AGENSH: dict[str, Any] = AgenshWorker.model_fields
board = handle(Board)


class Findings(Worker):
    """Search a board before an experiment that others may have made, and post a FACT or FAIL after one that nobody
    had. Notes arrive only with the replies to its own posts. Findings are worth as much as to the `agensh` worker."""

    board: BoardSettings = BoardSettings.model_construct()
    common: Share = _AS_IN_AGENSH["common"]
    questions: int = _AS_IN_AGENSH["questions"]
    saving: Share = _AS_IN_AGENSH["saving"]

    @cached_property
    def _experimenter(self) -> AgenshWorker:
        return AgenshWorker(common=self.common, questions=self.questions)

    def install(self, team: Team) -> None:
        team.service(Board(self.board))
        team.counters += [*Board.counters, "experiments_shortened"]

    async def turn(self, agent: Agent) -> None:
        if agent.claim and agent.change is None:
            await agent.protocol.claim.keep(agent, agent.claim)
            await self.experiment(agent, agent.claim)
        else:
            await super().turn(agent)

    async def experiment(self, agent: Agent, claim: Claim) -> None:
        questions, change = self._experimenter.experiments(agent.team.plan, claim.task), None
        for question in questions:
            known = question is not None and await board.search(*question) is not None
            share = (1 - self.saving * known) / len(questions)
            if change is None:
                change = await agent.implement(claim, share)
            else:
                await work(agent.effort(claim.task, share), Implementing(claim.task))
            if known:
                await announce(Counted("experiments_shortened"))
            elif question and (unread := await board.post(Note(question[0], agent.name, question[1]))):
                await self.board.take_in(len(unread))
        agent.change = change and await agent.verify(change)
