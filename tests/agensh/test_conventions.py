"""The conventions that emerged, under Agensh and under another protocol."""

import pytest

import coordsim
from coordsim import Observer, on
from coordsim.services import Landed
from coordsim.team import Claimed, LetGo

TEAM = {"agents": 8, "tasks": {"shape": "independent", "tasks": 60}, "repo": {"files": 20}}
HANDOFFS = [
    {"handoff": "peer-review", "handoff.by_experience": True},
    {"handoff": "hand-over"},
    {"handoff": "hand-over", "handoff.scope": "cycle"},
    {"handoff": "first-integrator"},
    {"handoff": "take-over"},
]


def total(metric, protocol, settings):
    return sum(coordsim.run(TEAM, protocol=protocol, seed=seed, settings=settings).metrics[metric] for seed in range(3))


@pytest.mark.parametrize("protocol", ["agensh", "safe"])
@pytest.mark.parametrize("settings", HANDOFFS, ids=str)
def test_each_handoff_finishes_the_work_despite_faults(protocol, settings):
    faults = {"faults.crash": "1h", "faults.compaction": "1h", "faults.unconfirmed": 0.05, "faults.defect": 0.2}
    done = coordsim.run(TEAM, protocol=protocol, settings=settings | faults | {"work.duration": "5m"})
    assert (done.outcome, done.violations, done.metrics["score"]) == ("finished", [], 100)


def test_review_keeps_defects_off_main():
    careless = {"faults.defect": 0.5, "faults.skipped_rule": 1, "work.clash": 0}
    assert total("waived_main_stays_green", "agensh", careless) > 0
    assert total("waived_main_stays_green", "agensh", careless | {"handoff": "peer-review", "handoff.catches": 1}) == 0


def test_approvals_that_survive_a_counterexample_break_the_promise():
    settings = {"handoff": "peer-review", "faults.defect": 0.5, "faults.skipped_rule": 1, "handoff.withdraws": False}
    assert [each.invariant for each in coordsim.run(TEAM, settings=settings).violations] == ["approvals-stand"]


def test_reviewers_chosen_by_experience_are_quicker():
    review = {"handoff": "peer-review", "handoff.approvals": 1, "handoff.agents_per_peer": 1, "handoff.familiar": 0}
    assert total("coordination_s", "safe", review | {"handoff.by_experience": True}) < total(
        "coordination_s", "safe", review
    )


def test_all_requests_but_the_first_answered_are_cancelled():
    settings = {"handoff": "first-integrator", "handoff.agents_per_peer": 2}
    assert total("requests_cancelled", "safe", settings) == 3 * 60 * 2


def test_only_a_failed_attempt_is_taken_over():
    class Holders(Observer):
        def __init__(self):
            self.roles = []

        @on(Landed)
        def landed(self, event):
            self.roles.append(event.change.claim.agent.partition("-")[0])

    holders = Holders()
    settings = {"handoff": "take-over", "integration": "direct", "work.clash": 0}
    conflicts = coordsim.run(TEAM, settings=settings, observers=[holders]).metrics["conflicts"]
    assert 0 < holders.roles.count("integrator") <= conflicts < 60


@pytest.mark.parametrize(
    ("protocol", "switch"), [("safe", {"worker": "interface-first"}), ("agensh", {"worker.interface_first": True})]
)
def test_an_agreed_interface_prevents_clashes(protocol, switch):
    clashing = {"work.clash": 0.5}
    assert total("semantic_conflicts", protocol, clashing | switch) < 0.8 * total(
        "semantic_conflicts", protocol, clashing
    )


def test_rescoping_spares_the_worker_who_yields_a_probe():
    crowded = {"worker.board.window": 3, "work.experiment": "1m", "claim.probe": "1m"}

    class Starts(Observer):
        def __init__(self):
            self.left, self.gaps = {}, []

        @on(LetGo, Claimed)
        def moved(self, event):
            if isinstance(event, LetGo):
                self.left[event.agent] = self.now()
            elif event.agent in self.left:
                self.gaps.append(self.now() - self.left[event.agent])

    for rescope in (False, True):
        starts = Starts()
        coordsim.run(TEAM, protocol="agensh", settings=crowded | {"claim.rescope": rescope}, observers=[starts])
        assert (min(starts.gaps) < 60_000) == rescope
