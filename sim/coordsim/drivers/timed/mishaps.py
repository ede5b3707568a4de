"""The faults that come with time: crashes, halts, pauses, compaction and spells of rate limiting."""

from functools import partial
from typing import TYPE_CHECKING

from coordsim.drivers.timed.runners import Alarm, Runner
from coordsim.kernel.faults import COMPACTION, CRASH, PAUSE, RATE_LIMIT
from coordsim.kernel.moves import DOWN, HALTED, PAUSED, RESTART, RESUME, UP, Move
from coordsim.kernel.requests import DOWNTIME, IDLE, RETIRED

if TYPE_CHECKING:
    from coordsim.drivers.timed.engine import TimedRun


class Mishaps:
    def __init__(self, run: "TimedRun") -> None:
        self.run, self.faults = run, run.model.faults
        self.halts = self.limited_until = 0
        self.forgetting: set[Runner] = set()
        for actors in run.model.crews:
            crew = [run.runners[actor.name] for actor in actors]
            for fault in actors[0].faults:
                if self.faults.rates.get(fault):
                    self._plan(fault, crew)
                    crew[0].watched |= fault == COMPACTION
        if self.faults.rates.get(RATE_LIMIT):
            run.after(run.dice.until(RATE_LIMIT), self._limit)

    def compact_if_due(self, runner: Runner) -> None:
        """Compaction waits for the actor's next checkpoint."""
        if runner in self.forgetting and runner.at_checkpoint:
            self.forgetting.remove(runner)
            if runner.memory != runner.actor.memory and runner.request is not RETIRED:
                self._strike(runner, COMPACTION)
                runner.start(runner.actor.memory)

    def _plan(self, fault: str, crew: list[Runner]) -> None:
        self.run.after(self.run.dice.until(fault, crew[0].actor.name), partial(self._arrive, fault, crew))

    def _arrive(self, fault: str, crew: list[Runner]) -> None:
        self.run.end_if_quiet()
        host = crew[0]
        if host.status == HALTED or host.request is RETIRED:
            return
        self._plan(fault, crew)
        if host.status != UP:
            return
        if fault == COMPACTION:
            # An idle actor is between turns already. Waiting would make every task that it takes the one it forgets.
            if not (host.at_checkpoint and host.label is IDLE):
                self.forgetting.add(host)
            elif host.memory != host.actor.memory:
                self.run.withdraw(host)
                self._strike(host, COMPACTION)
                self.run.begin(host)
        elif fault == PAUSE:
            self._pause(crew)
        elif fault == CRASH or self.halts != self.run.model.max_halts:
            self._crash(crew, fault)

    def _strike(self, host: Runner, fault: str) -> None:
        self.run.count(Move(host.actor.name, fault, fault))
        self.run.strike(host.actor.name, fault)

    def _crash(self, crew: list[Runner], fault: str) -> None:
        for runner in crew:
            self.run.withdraw(runner)
            self.run.book(runner, DOWNTIME)
            runner.discard()
            runner.status = DOWN if fault == CRASH else HALTED
        self.forgetting.discard(crew[0])
        self._strike(crew[0], fault)
        if fault == CRASH:
            self.run.after(self.run.dice.length(self.faults.restart_time), partial(self._restart, crew))
        else:
            self.halts += 1

    def _restart(self, crew: list[Runner]) -> None:
        self.run.count(Move(crew[0].actor.name, RESTART))
        for runner in crew:
            runner.status = UP
            self.run.begin(runner)

    def _pause(self, crew: list[Runner]) -> None:
        frozen = [(runner, runner.label, runner.selecting is not None, self.run.withdraw(runner)) for runner in crew]
        began = self.run.now
        for runner in crew:
            self.run.book(runner, DOWNTIME)
            runner.status = PAUSED
        self._strike(crew[0], PAUSE)

        def resume() -> None:
            self.run.count(Move(crew[0].actor.name, RESUME))
            for runner, label, selecting, alarms in frozen:
                runner.status = UP
                self.run.book(runner, label)
                again = [Alarm(runner, old.branch) if selecting else runner.alarm for old in alarms]
                runner.selecting = again if selecting else None
                for old, new in zip(alarms, again, strict=True):
                    new.operation, new.arguments = old.operation, old.arguments
                    new.due = self.run.now + max(0, old.due - began)
                    self.run.clock.at(new.due, runner.rank, new)

        self.run.after(self.run.dice.length(self.faults.pause_time), resume)

    def _limit(self) -> None:
        self.limited_until = self.run.now + self.run.dice.length(self.faults.rate_limit_time)
        self.run.after(self.run.dice.until(RATE_LIMIT), self._limit)
