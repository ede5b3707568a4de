import random
from itertools import product

import pytest

from coordsim import Ledger, audit
from coordsim.auditing.lines import parse
from receipts.logs import CLEAN, asked, done, found, line, owned, save, text, verified

SRC = {"scope": ["src"]}
DEPLOY = {"action": "deploy:prod"}

# The log, its one finding as (code, line, earlier line), and the state that r1 is left in.
BROKEN = {
    "two owners of a scope": (
        owned(**SRC) + owned("r2", "other", scope=["docs", "src/api/x.py"]),
        ("overlapping-owners", 4, 2),
        "ACKNOWLEDGED",
    ),
    "done work is still owned": (
        done(**SRC) + owned("r2", "other", **SRC),
        ("overlapping-owners", 6, 2),
        "DONE",
    ),
    "siblings overlap": (
        owned(**SRC) + owned("r2", "a", parent="r1", **SRC) + owned("r3", "b", parent="r1", **SRC),
        ("overlapping-owners", 6, 4),
        "ACKNOWLEDGED",
    ),
    "REQUESTED to WORKING": ([asked(), line("r1", "WORKING", "impl")], ("skipped-state", 2, 1), "REQUESTED"),
    "REQUESTED to DONE": ([asked(), line("r1", "DONE", "cron")], ("skipped-state", 2, 1), "REQUESTED"),
    "ACKNOWLEDGED to DONE": ([*owned(), line("r1", "DONE", "impl")], ("skipped-state", 3, 2), "ACKNOWLEDGED"),
    "never requested": ([line("r1", "ACKNOWLEDGED", "impl")], ("skipped-state", 1, None), None),
    "an id used twice": ([asked(), asked(receiver="other")], ("skipped-state", 2, 1), "REQUESTED"),
    "a repeat of an older line": ([*owned(), asked()], ("skipped-state", 3, 2), "ACKNOWLEDGED"),
    "going on after the end": (
        [*owned(), line("r1", "CANCELLED", "triage"), line("r1", "WORKING", "impl")],
        ("skipped-state", 4, 3),
        "CANCELLED",
    ),
    "acknowledged by another": (
        [asked(), line("r1", "ACKNOWLEDGED", "triage")],
        ("wrong-acknowledger", 2, 1),
        "REQUESTED",
    ),
    "acknowledged again by another": (
        [*owned(), line("r1", "ACKNOWLEDGED", "other")],
        ("wrong-acknowledger", 3, 1),
        "ACKNOWLEDGED",
    ),
    "worked on by another": (
        [*owned(), line("r1", "WORKING", "other")],
        ("wrong-actor", 3, 2),
        "ACKNOWLEDGED",
    ),
    "reopened by the reviewer": ([*done(), line("r1", "WORKING", "review")], ("wrong-actor", 5, 2), "DONE"),
    "verified by its owner": ([*done(), verified(actor="impl")], ("wrong-actor", 5, 2), "DONE"),
    "no evidence": ([*done(), line("r1", "VERIFIED", "review")], ("missing-evidence", 5, 4), "DONE"),
    "blank evidence": ([*done(), verified(evidence=[" ", None])], ("missing-evidence", 5, 4), "DONE"),
    "stale source": (
        [{"head": "a1"}, {"head": "a2"}, {"head": "a3"}, asked(source_revision="a1")],
        ("stale-revision", 4, 2),
        "REQUESTED",
    ),
    "verified at another revision": (
        [*done(), verified(revision="b1")],
        ("stale-revision", 5, 4),
        "VERIFIED",
    ),
    "missing capability": (
        [asked(requires=["merge"]), line("r1", "ACKNOWLEDGED", "impl", capabilities=["read", "edit"])],
        ("missing-capability", 2, 1),
        "ACKNOWLEDGED",
    ),
    "the same agent in a poorer environment": (
        [*owned(requires=["push"]), line("r1", "WORKING", "impl", capabilities=[])],
        ("missing-capability", 3, 1),
        "WORKING",
    ),
    "duplicate action": ([*done(**DEPLOY), asked("r2", **DEPLOY)], ("duplicate-action", 5, 1), "DONE"),
    "an action whose successor was declined": (
        [
            *owned(**DEPLOY),
            asked("r2", supersedes="r1", **DEPLOY),
            line("r2", "DECLINED", "impl"),
            asked("r3", **DEPLOY),
        ],
        ("duplicate-action", 5, 1),
        "ACKNOWLEDGED",
    ),
    "superseded but active": (
        [*owned(), asked("r2", supersedes="r1")],
        ("superseded-active", 3, 1),
        "ACKNOWLEDGED",
    ),
    "superseded but advancing": (
        [*owned(**SRC), *owned("r2", "other", supersedes="r1", **SRC), line("r1", "WORKING", "impl")],
        ("superseded-active", 5, 3),
        "WORKING",
    ),
}

FINE = {
    "the five states": CLEAN,
    "each line sent twice": [each for each in CLEAN for _ in range(2)],
    "a retry with a new time": [asked(time="09:00"), asked(time="09:01", attempt=2)],
    "a failed review": [
        *done(),
        line("r1", "WORKING", "impl"),
        line("r1", "DONE", "impl", revision="b3"),
        verified(revision="b3"),
    ],
    "whole segments": owned(scope=["src/api"]) + owned("r2", "other", scope=["src/api2"]),
    "one agent, two requests": owned(**SRC) + owned("r2", **SRC),
    "asking is not owning": [*owned(**SRC), asked("r2", "other", **SRC)],
    "verified frees both": [*done(**SRC, **DEPLOY), verified(), *owned("r2", "other", **SRC, **DEPLOY)],
    "cancelled frees both": [
        *done(**SRC, **DEPLOY),
        line("r1", "CANCELLED", "triage"),
        *owned("r2", "other", **SRC, **DEPLOY),
    ],
    "a grandchild": [*owned(**SRC), asked("r2", parent="r1"), *owned("r3", "other", parent="r2", **SRC)],
    "a child that starts first": [
        asked(**SRC),
        *owned("r2", "other", parent="r1", **SRC),
        line("r1", "ACKNOWLEDGED", "impl"),
    ],
    "parents in a circle": owned(parent="r2", **SRC) + owned("r2", "other", parent="r1", **SRC),
    "a takeover": owned(**SRC, **DEPLOY) + owned("r2", "other", supersedes="r1", **SRC, **DEPLOY),
    "a takeover at the second try": [
        *owned(**SRC, **DEPLOY),
        asked("r2", supersedes="r1", **DEPLOY),
        *owned("r3", "other", supersedes="r2", **SRC, **DEPLOY),
    ],
    "two into one": owned(**SRC) + owned("r2", **SRC) + owned("r3", "other", supersedes=["r1", "r2"], **SRC),
    "superseded, then cancelled": [*owned(), asked("r2", supersedes="r1"), line("r1", "CANCELLED", "triage")],
    "a declined takeover": [
        *owned(),
        asked("r2", supersedes="r1"),
        line("r2", "DECLINED", "impl"),
        line("r1", "WORKING", "impl"),
    ],
    "superseding itself or a stranger": owned(supersedes="r1") + owned("r2", supersedes="r0"),
    "a revision never seen": [{"head": "a1"}, asked(source_revision="zz")],
    "main moves afterwards": [
        {"head": "a1"},
        asked(source_revision="a1"),
        {"head": "a2"},
        line("r1", "ACKNOWLEDGED", "impl"),
    ],
    "main comes back": [
        {"head": "a1"},
        {"head": "a2"},
        {"head": "a1"},
        {"head": "a1"},
        asked(source_revision="a1"),
    ],
    "capabilities not stated": owned(requires=["merge"]),
    "declining for want of a capability": [
        asked(requires=["merge"]),
        line("r1", "DECLINED", "impl", capabilities=[]),
    ],
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_log_is_caught(name, tmp_path):
    lines, finding, state = BROKEN[name]
    result = audit(save(tmp_path, lines))
    assert (found(result), result.requests.get("r1"), result.verdict) == ([finding], state, "violated")


@pytest.mark.parametrize("name", FINE)
def test_a_clean_log_passes(name, tmp_path):
    audit(save(tmp_path, FINE[name])).assert_passed()


def test_a_rejected_line_can_be_written_properly_later(tmp_path):
    result = audit(save(tmp_path, [*done(), verified(actor="impl", evidence=[]), verified()]))
    assert [each.code for each in result.findings] == ["wrong-actor", "missing-evidence"]
    assert result.requests == {"r1": "VERIFIED"}


def test_ownership_starts_at_the_acknowledgement_and_moves_with_the_next(tmp_path):
    lines = owned() + owned("r2", "other", supersedes="r1")
    owners = [audit(save(tmp_path, lines[:end])).owners for end in (1, 2, 3, 4)]
    assert owners == [{}, {"r1": "impl"}, {"r1": "impl"}, {"r2": "other"}]


def test_state_is_rebuilt_from_the_log_alone(tmp_path):
    lines = CLEAN + FINE["a takeover at the second try"][2:]
    rebuilt = Ledger(map(parse, text(lines).encode().splitlines()))
    assert {name: (each.state, each.owner) for name, each in rebuilt.requests.items()} == {
        "r1": ("VERIFIED", None),
        "r2": ("REQUESTED", None),
        "r3": ("ACKNOWLEDGED", "other"),
    }
    assert rebuilt.requests == audit(save(tmp_path, lines)).ledger.requests


def test_scopes_overlap_when_one_path_starts_with_the_segments_of_the_other(tmp_path):
    spellings = {
        (): ["", ".", "/", "**"],
        ("a",): ["a", "./a/", "/a", "a/**", "b/../a"],
        ("a", "b"): ["a/b", "a//b/", "a\\b"],
        ("ab",): ["ab"],
        ("a", "bc"): ["a/bc"],
    }
    paths = [(segments, path) for segments, forms in spellings.items() for path in forms]
    for (first, mine), (second, theirs) in product(paths, repeat=2):
        result = audit(save(tmp_path, owned(scope=[mine]) + owned("r2", "other", scope=[theirs])))
        assert bool(result.findings) == all(map(str.__eq__, first, second)), (mine, theirs)


@pytest.mark.parametrize("seed", range(10))
def test_the_indexes_agree_with_a_scan_of_every_request(seed):
    rng, ledger = random.Random(seed), Ledger()
    for number in range(1500):
        name, agent = f"r{number // 5 + rng.randrange(6)}", rng.choice("abc")
        request = ledger.requests.get(name)
        if request is None:
            scope = rng.choices(["x", "x/y", "x/z", "w", "v", "u/t", "s"], k=2)
            old = rng.choice(["", "", *list(ledger.requests)[-2:]])
            keys = asked(name, agent, scope=scope, action=rng.choice("pq"), supersedes=old)
        else:
            state = rng.choice(["ACKNOWLEDGED", "ACKNOWLEDGED", "WORKING", "DONE", "CANCELLED"])
            keys = line(name, state, request.contract.receiver)
            if number % 50 == 0:
                for each in list(ledger.requests):
                    ledger.record(parse(text([line(each, "CANCELLED", "triage")]).encode()))
        codes = [each.code for each in ledger.record(parse(text([keys]).encode())) or ()]
        mine = ledger.requests[name]
        if keys["state"] == "ACKNOWLEDGED" and request.state == "REQUESTED" and mine.owner:
            rivals = [each for each in ledger.requests.values() if each.owner not in (None, mine.owner)]
            pairs = [(f"{a}/", f"{b}/") for each in rivals for a in each.contract.scope for b in mine.contract.scope]
            assert ("overlapping-owners" in codes) == any(a.startswith(b) or b.startswith(a) for a, b in pairs)
    for name in list(ledger.requests):
        ledger.record(parse(text([line(name, "CANCELLED", "triage")]).encode()))
    assert (ledger.scopes.filed, ledger.actions) == ({}, {})
