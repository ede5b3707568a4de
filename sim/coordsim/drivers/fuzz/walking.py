"""The schedule of a run: who moves when, where faults strike, and how it ends.

A run is a random walk, or follows random priorities that change at a few random steps. That is PCT (Burckhardt
and others, ASPLOS 2010), with two departures: a lane that sleeps drops to the lowest priority, so that pollers
starve nobody, and the length of a run is learnt as the search goes. Then faults stop, the walk is fair, and the
work must finish.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Literal

from coordsim.drivers.fuzz.machines import FOUND, GO_ON, STUCK, Machine
from coordsim.kernel.events import Finally, Value
from coordsim.kernel.faults import Budget
from coordsim.kernel.model import Model
from coordsim.kernel.moves import Move

USUAL_STEPS = 50
POOL = 256
"""Each step takes its order of lanes and its branch from pools of this size, which is quicker than shuffling."""
_CHANGE_POINTS = (0, 1, 1, 2, 2, 3, 5, 9)
_AFTERMATH = 12


class Failure(Value):
    """A run that broke a promise. If it is `doomed`, the work cannot finish after its moves."""

    invariant: str
    moves: tuple[Move, ...]
    doomed: bool
    timing: int | None = None
    """The seed of the run, if it was timed."""

    @property
    def is_timed(self) -> bool:
        return self.timing is not None

    @property
    def faults(self) -> frozenset[str]:
        return frozenset(move.fault for move in self.moves if move.fault)

    @property
    def rank(self) -> tuple[bool, int]:
        """The lower, the more telling: a wrong step before a lack of progress, then few steps and few faults."""
        return self.doomed, len(self.moves) + 3 * sum(bool(move.fault) for move in self.moves)


@dataclass
class Tally:
    """What the runs of a search add up to."""

    runs: int = 0
    steps: int = 0
    exhausted: int = 0
    """Runs that neither finished nor were shown to be unable to."""
    sites: set[str] = field(default_factory=set)
    """The kinds of fault that could have struck somewhere."""
    struck: Counter[str] = field(default_factory=Counter)
    reached: Counter[str] = field(default_factory=Counter)
    """Runs, by the `Sometimes` that they reached or the waived invariant that they broke."""

    @property
    def unstruck(self) -> set[str]:
        return {kind for kind in self.sites if not self.struck[kind]}


class _Ended(Exception):
    def __init__(self, how: Literal["stuck", "violated"], invariant: str = "") -> None:
        self.how, self.invariant = how, invariant


class Walker:
    """Makes runs of one model.

    can_finish: whether the work can finish after some moves, looking at up to so many states.
    steps: the length of a run with no goal to reach, if the scenario states one.
    """

    def __init__(
        self,
        model: Model,
        tally: Tally,
        can_finish: Callable[[Sequence[Move], int], bool | None],
        steps: int | None = None,
    ) -> None:
        self.model, self.tally, self.can_finish, self.steps = model, tally, can_finish, steps
        budget = Budget(model.faults, model.max_halts)
        self.kinds, self.most_faults = frozenset(budget.kinds), budget.full[-1]
        self.length = steps or USUAL_STEPS
        """About how many steps a run takes."""
        self.runs = 0
        self._waives_a_goal = any(isinstance(model.invariants.get(name), Finally) for name in model.waived)
        lanes, dice = len(model.actors) + len(model.services), Random(0)
        self._patience = 200 + 40 * lanes
        self._orders = [dice.sample(range(lanes), lanes) for _ in range(POOL)]
        self._turns = [dice.getrandbits(16) for _ in range(POOL)]
        # Most of a stubborn run's choices go one way, which reaches what needs many of them to agree.
        self._stubborn = [[*self._turns[: POOL // 8], *[turn] * (POOL - POOL // 8)] for turn in range(4)]

    def walk(self, machine: Machine, dice: Random, mix: frozenset[str]) -> Failure | None:
        """One run, in which only faults of the `mix` strike."""
        self._machine, self._dice, self._at = machine, dice, 0
        self._reached: set[str] = set()
        self._priorities: list[int] = []
        with machine.running():
            try:
                self._heed()
                self._roam(mix & self.kinds)
                failure = self._finish()
            except _Ended as ended:
                stuck = ended.how == "stuck"
                self.length = (self.length + self._at + 1) // 2 if stuck else self.length
                failure = self._doomed() if stuck else Failure(ended.invariant, tuple(machine.moves()), False)
        self.runs += 1
        self.tally.runs += 1
        self.tally.steps += self._at
        for name in self._reached:
            self.tally.reached[name] += 1
        return failure

    def _roam(self, mix: frozenset[str]) -> None:
        """The unfair part of a run, with its faults."""
        dice, random = self._dice, self._dice.random
        horizon = self.length if random() < 0.6 else 1 + int(self.length ** (0.4 + 0.6 * random()))
        end = self.steps or (self.length * 8 if random() < 0.03 else self.length)
        turns = self._turns if random() < 0.7 else dice.choice(self._stubborn)
        orders, marks = self._orders, [(end, False)]
        if random() < 0.6:
            self._priorities = list(dice.choice(orders))
            orders = [self._priorities] * POOL
            marks += [(int(random() * horizon), False) for _ in range(dice.choice(_CHANGE_POINTS))]
        if mix and random() < 0.85:
            strikes = self.most_faults if random() < 0.5 else dice.randint(1, self.most_faults)
            marks += [(int(random() * horizon), True) for _ in range(strikes)]
        self._surveying = bool(self.kinds) and self.runs % 16 == 0
        due = sorted(self.tally.unstruck) if mix and random() < 0.5 else []
        eagerness = 1 if not mix else dice.choice((1, 0.5, 0.2))
        for mark, is_fault in sorted(marks):
            while (due or self._surveying) and self._at < min(mark, end):
                if self._surveying and (unseen := self.kinds - self.tally.sites):
                    self.tally.sites.update(kind for kind, _ in self._machine.faults(unseen))
                if not (due and random() < eagerness and self._strike(due)):
                    self._go(self._at + 1, orders, turns, due)
            self._go(min(mark, end), orders, turns, due)
            if is_fault:
                due.append(self._next_fault(mix))
            elif self._priorities and self._at:
                self._demote(self._machine.last_lane())
        self._priorities = []

    def _next_fault(self, mix: frozenset[str]) -> str:
        """Mostly a kind that is known to have a site."""
        known = mix & self.tally.sites if self._dice.random() < 0.95 else ()
        return self._dice.choice(sorted(known or mix))

    def _strike(self, due: list[str]) -> bool:
        if not (possible := self._machine.faults(frozenset(due))):
            return False
        kind, chosen = self._dice.choice(possible)
        due.remove(kind)
        self.tally.sites.add(kind)
        self.tally.struck[kind] += 1
        # Some faults have a site only after another, as a rule can be skipped only once there is a defect.
        self._surveying |= self.tally.struck[kind] <= 8
        self._machine.make(chosen)
        self._at += 1
        self._heed()
        return True

    def _go(self, until: int, orders: list[list[int]], turns: list[int], due: list[str] | None = None) -> None:
        """Take steps without faults, unless only a fault that is due can move things on."""
        advance, bits, at = self._machine.advance, self._dice.getrandbits, self._at
        while at < until:
            signal = advance(orders[bits(8)], turns[bits(8)])
            at += 1
            if signal == GO_ON:
                continue
            if signal == STUCK:
                self._at = at - 1
                if not (due and self._strike(due)):
                    raise _Ended("stuck")
            elif signal == FOUND:
                self._at = at
                self._heed()
            elif self._priorities:
                self._demote(signal)
        self._at = at

    def _demote(self, lane: int) -> None:
        self._priorities.remove(lane)
        self._priorities.append(lane)

    def _heed(self) -> None:
        findings = self._machine.findings
        for finding in findings:
            if finding.violated and finding.invariant not in self.model.waived:
                raise _Ended("violated", finding.invariant)
            self._reached.add(finding.invariant)
        findings.clear()

    def _finish(self) -> Failure | None:
        """The fair part of a run. If the work is slow to finish, a search tells whether it ever can."""
        machine = self._machine
        if machine.owing():
            for patience, states in ((self._patience, 300), (10 * self._patience, 10_000)):
                if self._settles(machine.owing, patience):
                    break
                if (finishes := self.can_finish(machine.moves(), states)) is not None:
                    return None if finishes else self._doomed()
            else:
                self.tally.exhausted += 1
                return None
            self.length = (3 * self.length + self._at) // 4
            self._go(self._at + _AFTERMATH, self._orders, self._turns)
        elif machine.promised:
            self.length = max(USUAL_STEPS, self.length * 9 // 10)
        if self._waives_a_goal and not self._settles(lambda: len(machine.debts()), self._patience):
            self._reached.update(debt.invariant for debt in machine.debts() if debt.invariant in self.model.waived)
        return None

    def _settles(self, owing: Callable[[], int], patience: int) -> bool:
        """Walk fairly until nothing is owed, or until that has come no nearer for a long time."""
        least, since = owing(), self._at
        while (owed := owing()) and self._at - since < patience:
            least, since = (owed, self._at) if owed < least else (least, since)
            self._go(self._at + 1, self._orders, self._turns)
        return not owed

    def _doomed(self) -> Failure | None:
        """The failure, if anything promised is owed as the run ends. Waived debts are counted."""
        promised = None
        for debt in self._machine.debts():
            if debt.invariant in self.model.waived:
                self._reached.add(debt.invariant)
            else:
                promised = promised or debt.invariant
        return Failure(promised, tuple(self._machine.moves()), True) if promised else None
