"""Hidden state and endless loops would make a pass false or a search endless, so they are reported by their line."""

import os
import random
import time

import pytest
from pydantic import PrivateAttr

from check.small import Counter, NeverWrong, counter, model_of
from coordsim import Claim, ClaimPolicy, ModelError, check, operation, retire, work

CALLS = []


async def uses_a_global(_):
    CALLS.append(await counter.read())


def with_a_closure():
    seen = []

    async def turn(_):
        seen.append(await counter.read())

    return turn


async def uses_random(_):
    await counter.say(random.choice("ab"))


async def uses_a_clock(_):
    await counter.say(time.time() > 0)


@pytest.mark.parametrize(
    ("turn", "cause"),
    [(uses_a_global, "global"), (with_a_closure(), "closure"), (uses_random, "random"), (uses_a_clock, "clock")],
)
def test_hidden_state_is_refused(turn, cause):
    with pytest.raises(ModelError, match=rf"test_refusals.py:\d+: .*{cause}.*hidden state"):
        check(model_of(turn))


def test_a_policy_attribute_is_refused():
    class Counting(ClaimPolicy):
        _tried: set = PrivateAttr(default_factory=set)

        async def claim(self, agent, task):
            self._tried.add(task)
            return await agent.tracker.claim(task, agent.name)

    with pytest.raises(ModelError, match=r"attribute `Counting._tried`.*hidden state"):
        check("tiny", claim=Counting(), integration="direct", settings={"budget.total": 0})


@pytest.mark.parametrize("opens", [False, True])
def test_a_guard_that_changes_state_is_refused(opens):
    class Nosy(Counter):
        def looked(self):
            self.count += 1
            return opens

        @operation(when=looked)
        def read(self):
            pass

    async def turn(_):
        await counter.read()

    with pytest.raises(ModelError, match=r"`when` of counter.read .* hidden state"):
        check(model_of(turn, services=[Nosy()]))


def test_state_outside_python_is_caught_by_the_runs_on_fresh_objects(tmp_path):
    path = tmp_path / "log"

    class Logging(Counter):
        @operation
        def add(self):
            with path.open("a") as log:
                log.write("x")
            self.count = min(os.stat(path).st_size, 2)  # noqa: PTH116

    async def turn(_):
        await counter.add()
        await retire()

    with pytest.raises(ModelError, match=r"test_refusals.py:\d+: a fresh run went differently"):
        check(model_of(turn, services=[Logging()]))


def test_an_endless_retry_loop_is_reported_with_its_line_and_a_rewrite():
    class Spinning(ClaimPolicy):
        async def claim(self, agent, task):
            while await agent.tracker.owner(task) is not None:
                pass
            return await agent.tracker.claim(task, agent.name) and Claim(task)

    verdict = check("tiny", claim=Spinning(), integration="rebase-test-push", settings={"budget.total": 0})
    assert verdict.verdict == "inconclusive"
    assert "test_refusals.py:" in verdict.reason
    assert "while await agent.tracker.owner(task) is not None:" in str(verdict)
    assert "Return from the turn" in str(verdict)


def test_a_loop_that_never_sees_the_same_result_is_reported_too():
    async def turn(_):
        while await counter.add():
            pass

    assert "passes no checkpoint" in check(model_of(turn)).reason


def test_loops_that_end_are_checked_to_the_end():
    async def turn(_):
        for _ in range(150):
            await work("1s")
        while await counter.add() < 20:
            pass
        await counter.say("wrong")

    assert len(check(model_of(turn, invariants=[NeverWrong()])).trace) == 150 + 20 + 1
