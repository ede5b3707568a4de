"""The command, its limits and what it says it covered."""

import pytest

import coordsim
from check.small import counter, model_of
from commands import command
from coordsim.drivers.exhaustive import limits


def test_safe_passes_on_tiny_and_says_what_was_covered():
    ended = command("check", "tiny", "--protocol", "safe", "--json")
    said = ended.json
    assert (ended.status, said["verdict"], said["agents"], said["tasks"]) == (0, "passed", 2, 3)
    assert (said["budget"]["crash"], said["budget"]["total"], said["symmetry"]) == (1, 1, [["agent-1", "agent-2"]])
    assert said["progress_checked"]
    assert said["collision_chance"] == pytest.approx(said["states"] ** 2 / 2**65, rel=0.01, abs=0)


def test_a_failure_is_saved_and_replays(tmp_path):
    ended = command("check", "tiny", "--protocol", "naive", "--save", tmp_path / "failure.json", "--json")
    assert (ended.status, ended.json["invariant"], len(ended.json["trace"])) == (1, "one-owner", 6)
    assert command("replay", tmp_path / "failure.json", "--json").json["trace"] == ended.json["trace"]


def test_no_reduce():
    assert command("check", "two-phase-commit", "--no-reduce", "--json").json["states"] == 288


@pytest.mark.parametrize(
    ("limit", "words"), [(["--max-states", 50], "limit of 50 states"), (["--seconds", 1e-9], "time limit")]
)
def test_a_limit_is_inconclusive(limit, words):
    ended = command("check", "two-phase-commit", *limit)
    assert (ended.status, ended.out.split(":")[0]) == (3, "INCONCLUSIVE")
    assert words in ended.out


def test_a_limit_of_memory_is_inconclusive():
    async def turn(memory):
        return "x" * 10_000_000 * await counter.add()

    verdict = coordsim.check(model_of(turn), max_memory=50)
    assert (verdict.verdict, verdict.reason) == ("inconclusive", "the search reached its memory limit of 50 MB")


def test_a_scenario_that_is_far_too_big_ends_with_advice():
    assert "`tiny`" in command("check", "demo", "--max-states", 2).out


def test_ctrl_c_is_inconclusive_with_what_was_reached(monkeypatch):
    monkeypatch.setattr(limits, "_LOOK_EVERY_S", 0)

    def interrupt(reached):
        if "3 steps deep" in reached:
            raise KeyboardInterrupt

    verdict = coordsim.check("two-phase-commit", progress=interrupt)
    assert (verdict.verdict, verdict.details["depth"]) == ("inconclusive", 3)
    assert 1 < verdict.states < 80


@pytest.mark.parametrize("option", ["--seconds", "--max-states", "--max-memory"])
def test_a_limit_must_be_positive(option):
    ended = command("check", "tiny", option, 0)
    assert ended.status == 2
    assert "above 0" in ended.err
