"""Fuzzing a model whose promises depend on how long things take. Its runs are timed, each on a seed of its own."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import islice
from random import Random

from coordsim.drivers.fuzz.fuzzer import Fuzzer
from coordsim.drivers.fuzz.machines import REAL_START, REAL_STEP
from coordsim.drivers.fuzz.walking import Failure, Tally
from coordsim.drivers.replay import Replayed, replay
from coordsim.drivers.timed import TimedRun
from coordsim.kernel.events import Event, Finally, Recorder
from coordsim.kernel.faults import Faults
from coordsim.kernel.model import Model
from coordsim.kernel.moves import Move

_SURVEY_RUNS = 20


def rated(model: Model) -> frozenset[str]:
    """The kinds of fault that strike a timed run."""
    return frozenset(kind for kind, rate in model.faults.rates.items() if rate)


class TimedFuzzer:
    """Stands in for a `Fuzzer`. Faults strike at the model's own rates, whatever the mix."""

    def __init__(self, model: Model, tally: Tally, observe: Callable[[list[Event]], None] | None = None) -> None:
        self.model, self.tally, self._observe = model, tally, observe
        self.effort = 0.0
        if kinds := rated(model) - tally.sites:
            # A rare fault that never struck and one that has no site look alike in timed runs.
            untimed, survey = copy(model), Tally()
            untimed.faults, untimed.waived = Faults(dict.fromkeys(kinds, 1)), dict.fromkeys(model.invariants, "")
            list(islice(Fuzzer(untimed, survey).runs(Random(0), kinds), _SURVEY_RUNS))
            tally.sites |= survey.sites

    def runs(self, dice: Random, mix: frozenset[str]) -> Iterator[Failure | None]:
        model, tally = self.model, self.tally
        while True:
            recorder, seed = Recorder(), dice.getrandbits(32)
            run = _Stamped(model, seed, [recorder] if self._observe else [])
            self.effort += REAL_STEP * run.steps + 4 * REAL_START * (len(model.actors) + len(model.services))
            tally.runs += 1
            tally.steps += run.steps
            tally.sites.update(run.faults)
            tally.struck.update(run.faults)
            tally.reached.update([*run.reached, *(name for name in run.violations if name in model.waived)])
            if self._observe:
                self._observe(recorder.events)
            yield run.failure()


def replay_timed(
    model: Model, seed: int, moves: Sequence[Move], invariant: str, actions: Sequence[str] = ()
) -> Replayed:
    """Time a run again. Moves say nothing of lengths, so only the clock can tell whether they are still made."""
    run = _Stamped(model, seed, [])
    if failure := run.failure(invariant):
        result = replay(
            model, failure.moves, invariant=failure.invariant, doomed=failure.doomed, faults_on=rated(model)
        )
        if found := result.counterexample:
            steps = tuple(step.but(at_ms=at_ms) for step, at_ms in zip(found.steps, run.times, strict=False))
            return result.but(counterexample=found.but(steps=steps, timing=seed))
        return result.but(doubt=f"the timed run breaks {failure.invariant}, but its moves do not do so again")
    same = next(
        (at for at, pair in enumerate(zip(moves, run.moves, strict=False)) if pair[0] != pair[1]), len(run.moves)
    )
    if same < len(moves):
        doubt = f"the code no longer follows the saved decisions: step {same + 1} is no longer the next in time"
        return Replayed(None, doubt, same)
    return replay(model, moves, actions=actions, faults_on=rated(model)).but(counterexample=None)


class _Stamped(TimedRun):
    """A finished run that knows the time of each of its moves."""

    def __init__(self, model: Model, seed: int, observers: list[Recorder]) -> None:
        super().__init__(model, seed, observers, trace=True)
        self.times: list[int] = []
        self.run()

    def count(self, move: Move) -> None:
        self.times.append(self.now)
        super().count(move)

    def failure(self, preferred: str = "") -> Failure | None:
        broken = [each for name, each in self.violations.items() if name not in self.model.waived]
        if not broken:
            return None
        first = min(broken, key=lambda each: (each.step, each.invariant != preferred))
        doomed = isinstance(self.model.invariants[first.invariant], Finally)
        return Failure(first.invariant, tuple(self.moves[: first.step + 1]), doomed, self.dice.seed)
