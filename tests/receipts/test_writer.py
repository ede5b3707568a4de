import json
import subprocess
import sys

import pytest

from coordsim import InputError, ReceiptWriter, Refused, audit
from receipts.logs import CLEAN, asked, found, save, text
from receipts.test_rules import BROKEN


def write_all(writer, lines):
    for each in lines:
        writer.head(each["head"]) if "head" in each else writer.write(**each)


def test_what_it_writes_audits_clean_and_keeps_unknown_keys(tmp_path):
    writer = ReceiptWriter(tmp_path / "log.jsonl")
    write_all(writer, [*CLEAN, asked("r2", ticket=7)])
    audit(writer.path).assert_passed()
    assert json.loads(writer.path.read_text().splitlines()[-1])["ticket"] == 7
    assert ReceiptWriter(writer.path).requests()["r1"].state == "VERIFIED"


@pytest.mark.parametrize("name", [name for name in BROKEN if name != "superseded but active"])
def test_it_refuses_what_the_audit_would_find(name, tmp_path):
    lines, finding, _ = BROKEN[name]
    path = save(tmp_path, lines[:-1])
    with pytest.raises(Refused) as refusal:
        ReceiptWriter(path).write(**lines[-1])
    assert found(refusal.value) == [finding]
    assert path.read_text() == text(lines[:-1])


def test_a_retry_is_not_written_twice(tmp_path):
    writer = ReceiptWriter(tmp_path / "log.jsonl")
    assert [writer.write(**asked()), writer.write(**asked())] == [True, False]
    assert audit(writer.path).lines == 1


@pytest.mark.parametrize(
    "keys",
    [{"state": "finished"}, {"state": "finished", "event": "x"}, {"receiver": ""}, {"scope": object()}],
)
def test_an_unreadable_receipt_is_bad_input(keys, tmp_path):
    with pytest.raises(InputError, match="not written"):
        ReceiptWriter(tmp_path / "log.jsonl").write(**(asked() | keys))
    assert not (tmp_path / "log.jsonl").exists()


def test_half_a_line_does_not_spoil_the_next(tmp_path):
    path = save(tmp_path, text(CLEAN[:3])[:-20])
    write_all(ReceiptWriter(path), CLEAN[2:])
    result = audit(path)
    assert (found(result), result.requests) == ([("malformed", 3, None)], {"r1": "VERIFIED"})


def test_a_rotated_log_is_read_afresh(tmp_path):
    writer = ReceiptWriter(tmp_path / "log.jsonl")
    write_all(writer, CLEAN[:3])
    save(tmp_path, [asked(f"q{number}") for number in range(20)])
    assert list(writer.requests()) == [f"q{number}" for number in range(20)]


RACER = """
import sys
from coordsim import ReceiptWriter, Refused
log, me = ReceiptWriter(sys.argv[1]), sys.argv[2]
print(flush=True)
sys.stdin.read()
for n in range(30):
    log.write(f"{me}{n}", "REQUESTED", "triage", receiver=me, scope=[f"file{n}"])
    try:
        log.write(f"{me}{n}", "ACKNOWLEDGED", me)
    except Refused:
        log.write(f"{me}{n}", "DECLINED", me)
"""


def test_racing_processes_leave_one_owner_for_each_scope(tmp_path):
    path, pipes = tmp_path / "log.jsonl", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, "-c", RACER, path, name], **pipes) for name in "abc"]
    for racer in racers:
        with racer.stdout:
            racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    result = audit(path)
    result.assert_passed()
    assert (result.lines, sorted(int(name[1:]) for name in result.owners)) == (180, list(range(30)))


@pytest.mark.parametrize(("key", "meant"), [("scopes", "scope"), ("capabilites", "capabilities")])
def test_it_refuses_a_misspelt_key(key, meant, tmp_path):
    path = save(tmp_path, CLEAN)
    with pytest.raises(InputError, match=f"did you mean '{meant}'"):
        ReceiptWriter(path).write(**asked("r2"), **{key: ["src"]})
    assert path.read_text() == text(CLEAN)


def test_it_leaves_a_log_in_utf16_untouched(tmp_path):
    content = text(CLEAN).encode("utf-16")
    with pytest.raises(InputError, match="UTF-16"):
        ReceiptWriter(save(tmp_path, content)).head("a2")
    assert (tmp_path / "log.jsonl").read_bytes() == content
