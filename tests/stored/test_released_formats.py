"""What users stored with a release still opens. These files are never written again; a new version adds a folder."""

from pathlib import Path

import coordsim

V1 = Path(__file__).with_name("v1")


def test_a_failure_replays():
    verdict = coordsim.replay(V1 / "failure.json")
    assert (verdict.invariant, len(verdict.trace)) == ("superseded-write-refused", 17)


def test_a_task_file_and_a_scenario_give_their_run():
    assert coordsim.load_tasks(V1 / "tasks.json").tasks["b"] == coordsim.Task("b", ("a",), duration_ms=300_000)
    assert coordsim.run(V1 / "scenario.toml").metrics["makespan_s"] == 900


def test_a_profile_loads():
    assert coordsim.load_profile(V1 / "profile.toml").files_per_change == 1


def test_a_log_audits():
    audit = coordsim.audit(V1 / "log.jsonl")
    assert (audit.findings, set(audit.requests.values())) == ([], {"VERIFIED"})
