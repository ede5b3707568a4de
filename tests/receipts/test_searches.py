import pytest

from coordsim import check, fuzz
from receipts.test_handoffs import BREAKS

ONE_TASK = {"protocol": "receipts", "agents": 2, "task": [{"id": "api", "files": ["app.py:1-5"]}]}
FAULTS = ("lost_message", "repeated_message", "late_message", "reordered_message", "crash", "compaction")
WHERE = {"capabilities": "tiny-lanes"}


@pytest.mark.parametrize("settings", [{}, {"handoff.recover": False}], ids=["all rules", "no recovery"])
def test_receipts_survive_a_message_fault_a_crash_and_compaction_in_any_pair(settings):
    check(ONE_TASK | {"budget": dict.fromkeys(FAULTS, 1) | {"total": 2}}, settings=settings).assert_passed()


def test_receipts_pass_the_check_of_tiny():
    check("tiny", protocol="receipts", settings={"budget": dict.fromkeys(FAULTS, 1) | {"total": 1}}).assert_passed()


def test_receipts_pass_the_fuzzer():
    fuzz("tiny", protocol="receipts", settings={"budget": dict.fromkeys(FAULTS, 1)}).assert_passed()


@pytest.mark.parametrize("rule", [*BREAKS, "fallback"])
def test_each_rule_but_recovery_is_needed(rule):
    budget = {"lost_message": 1} if rule == "fallback" else {"late_message": 1, "early_timer": 1, "total": 1}
    settings = {f"handoff.{rule}": False, "budget": budget}
    verdict = check(WHERE.get(rule, "tiny"), protocol="receipts", settings=settings).to_json()
    assert (verdict["verdict"], verdict["invariant"]) == ("violated", BREAKS.get(rule, "all-work-finishes"))
