"""The schedule of a run: who moves when, where faults strike, and how it ends.

A run is a random walk, or follows random priorities that change at a few random steps. That is PCT (Burckhardt
and others, ASPLOS 2010), with two departures: a lane that sleeps drops to the lowest priority, so that pollers
starve nobody, and the length of a run is learnt as the search goes. Then faults stop, the walk is fair, and the
work must finish.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Literal

from coordsim.drivers.fuzz.machines import FOUND, GO_ON, STUCK, Machine
from coordsim.kernel.events import Value
from coordsim.kernel.faults import CALL_FAULTS, MESSAGE_FAULTS, Budget
from coordsim.kernel.model import Model
from coordsim.kernel.moves import Move
from coordsim.kernel.requests import Target
from coordsim.kernel.world import rules

USUAL_STEPS = 50
POOL = 256
"""Each step takes its order of lanes and its branch from pools of this size, which is quicker than shuffling."""
_CHANGE_POINTS = (0, 1, 1, 2, 2, 3, 5, 9)
_LONGER = (100, 100, 100, 100, 400, 400, 400, 3000)
"""A few runs go on for this many more steps, in case something wears out."""
_AFTERMATH = 12
_STALL = 10_000
_CALL_FAULTS = frozenset((*CALL_FAULTS, *MESSAGE_FAULTS))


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
        strikes = [place for place, move in enumerate(self.moves, 1) if move.fault]
        if self.doomed and self.is_timed:
            # Every stall is long, and its story ends soon after its last fault.
            return True, _STALL + max(strikes, default=0)
        return self.doomed, len(self.moves) + 3 * len(strikes)


@dataclass
class Tally:
    """What the runs of a search add up to."""

    runs: int = 0
    steps: int = 0
    exhausted: int = 0
    """Runs that neither finished nor were shown to be unable to."""
    endless_loop: str = ""
    """The loop that kept a search from telling whether such runs can finish."""
    sites: set[str] = field(default_factory=set)
    """The kinds of fault that could have struck somewhere."""
    preludes: dict[str, list[str]] = field(default_factory=dict)
    """The faults that came before a kind first struck. It may have no site without them."""
    struck: Counter[str] = field(default_factory=Counter)
    reached: Counter[str] = field(default_factory=Counter)
    """Runs, by the `Sometimes` that they reached or the waived invariant that they broke."""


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
        self._called: set[Target] = set()
        self.leads: dict[str, list[Move]] = {}
        """For each kind of fault that has a site and has yet to strike, the moves of a run up to such a strike."""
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
                if self.leads:
                    self._follow_lead()
                else:
                    self._roam(mix & self.kinds)
                failure = self._finish()
            except _Ended as ended:
                stuck = ended.how == "stuck"
                self.length = (self.length + self._at + 1) // 2 if stuck else self.length
                failure = self._doomed() if stuck else Failure(ended.invariant, tuple(machine.moves()), False)
        self.runs += 1
        self.tally.runs += 1
        self.tally.steps += self._at
        if not self.kinds.isdisjoint(_CALL_FAULTS - self.tally.sites):
            self._survey_calls()
        for kind in [kind for kind in self.leads if self.tally.struck[kind]]:
            del self.leads[kind]
        for name in self._reached:
            self.tally.reached[name] += 1
        return failure

    def _roam(self, mix: frozenset[str]) -> None:
        """The unfair part of a run, with its faults."""
        dice, random = self._dice, self._dice.random
        horizon = self.length if random() < 0.6 else 1 + int(self.length ** (0.4 + 0.6 * random()))
        end = self.steps or self.length + (dice.choice(_LONGER) if random() < 0.03 else 0)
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
        due: list[str] = []
        eagerness = 1 if not mix else dice.choice((1, 0.5, 0.2))
        for mark, is_fault in sorted(marks):
            while (due or self._surveying) and self._at < min(mark, end):
                if self._surveying:
                    self._survey()
                if not (due and random() < eagerness and self._strike(due)):
                    self._go(self._at + 1, orders, turns, due)
            self._go(min(mark, end), orders, turns, due)
            if is_fault:
                due.append(kind := self._next_fault(mix))
                due += self.tally.preludes.get(kind, ()) if random() < 0.5 else ()
            elif self._priorities and self._at:
                self._demote(self._machine.last_lane())
        self._priorities = []

    def _survey(self) -> None:
        if unseen := self.kinds - self.tally.sites:
            for kind, _ in self._machine.faults(unseen):
                self.tally.sites.add(kind)
                self.leads[kind] = list(self._machine.moves())

    def _survey_calls(self) -> None:
        """Surveys are samples and would miss a rare call, so every call is looked at when it is first made."""
        offers, left = self._machine.taken(), self.most_faults
        if {offer.call[0] for offer in offers if offer.call} <= self._called:
            return
        for place, offer in enumerate(offers):
            if left and offer.call and (called := offer.call[0]) not in self._called:
                self._called.add(called)
                kinds = self.kinds.intersection(rules(self.model, called.service, called.method).faults)
                self.leads |= {kind: self._machine.moves()[:place] for kind in sorted(kinds - self.tally.sites)}
            left -= bool(offer.move.fault)

    def _follow_lead(self) -> None:
        """Go back to where a fault could have struck, so that none depends on luck to strike at all."""
        kind, moves = self.leads.popitem()
        for move in moves:
            self._machine.repeat(move)
            self.tally.struck.update([move.fault] if move.fault else [])
        self._at, self._surveying = len(moves), False
        if self._strike([kind]):
            self.tally.preludes[kind] = [move.fault for move in moves if move.fault]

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
        machine, roamed = self._machine, self._at
        if machine.owing():
            for patience, states in ((self._patience, 300), (10 * self._patience, 10_000)):
                if self._settles(machine.owing, patience):
                    break
                if (finishes := self.can_finish(machine.moves(), states)) is not None:
                    return None if finishes else self._doomed()
                if self.tally.endless_loop:
                    self.tally.exhausted += 1
                    return None
            else:
                self.tally.exhausted += 1
                return None
            self._go(self._at + _AFTERMATH, self._orders, self._turns)
        if machine.goals != machine.promised and not self._settles(
            partial(machine.owing, waived_too=True), self._patience
        ):
            self._reached.update(debt.invariant for debt in machine.debts() if debt.invariant in self.model.waived)
        if self._at > roamed:
            self.length = (3 * self.length + self._at) // 4
        elif machine.goals:
            self.length = max(USUAL_STEPS, self.length * 9 // 10)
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
