import pytest

from commands import command
from coordsim.auditing.schema import receipt_schema
from receipts.logs import CLEAN, line, owned, save


@pytest.mark.parametrize(("lines", "status"), [(CLEAN, 0), (CLEAN[2:], 1), ("{", 1), ("", 3)])
def test_the_exit_status_gives_the_verdict(lines, status, tmp_path):
    assert command("audit", save(tmp_path, lines)).status == status


def test_a_missing_log_is_bad_input(tmp_path):
    ended = command("audit", tmp_path / "absent.jsonl", "--json")
    assert (ended.status, ended.out) == (2, "")
    assert "absent.jsonl" in ended.err


def test_json_gives_each_finding_and_each_request(tmp_path):
    lines = owned() + owned("r2", "other", supersedes="r1") + [line("r2", "DONE", "other")]
    result = command("audit", save(tmp_path, lines), "--json").json
    (finding,) = result["findings"]
    assert finding.pop("message")
    assert finding == {"code": "skipped-state", "line": 5, "request": "r2", "earlier_line": 4}
    assert result["requests"] == {"r1": "ACKNOWLEDGED", "r2": "ACKNOWLEDGED"}
    assert (result["owners"], result["superseded"]) == ({"r2": "other"}, {"r1": "r2"})


def test_names_stay_text(tmp_path):
    out = command("audit", save(tmp_path, owned("[red]r1\npassed", "\x1b[2J") + owned("x" * 9999))).out
    assert "[red]r1\\npassed" in out
    assert "\x1b" not in out
    assert len(out) < 600


def test_the_schema_is_printed_without_a_log():
    assert command("audit", "--schema").json == receipt_schema()
