"""The rules are those of Perfetto's JSON importer: whole microseconds, and slices of a thread that never overlap."""

import json
from collections import Counter, defaultdict
from itertools import pairwise

import coordsim
from commands import command


def events(run, path):
    coordsim.save_trace(run, path)
    by_phase = defaultdict(list)
    for event in json.loads(path.read_text(encoding="utf-8"))["traceEvents"]:
        by_phase[event["ph"]].append(event)
    return by_phase


def names(by_phase, kind):
    return {(each["pid"], each["tid"]): each["args"]["name"] for each in by_phase["M"] if each["name"] == kind}


def test_slices_lie_on_named_threads_never_overlap_and_add_up(troubled_run, tmp_path):
    trace = events(troubled_run, tmp_path / "trace.json")
    threads, spent = defaultdict(list), Counter()
    for each in trace["X"]:
        assert type(each["ts"]) is type(each["dur"]) is int and each["dur"] > 0
        threads[each["pid"], each["tid"]].append(each)
        spent[each["name"]] += each["dur"]
    assert threads.keys() == names(trace, "thread_name").keys()
    assert all(one["ts"] + one["dur"] <= other["ts"] for own in threads.values() for one, other in pairwise(own))
    assert spent["useful"] / 1e6 == troubled_run.metrics["useful_s"]
    assert {each["args"]["task"] for each in trace["X"] if each["name"] == "useful"} <= {*troubled_run.team.plan.tasks}


def test_violations_are_marked_and_the_score_is_a_counter(troubled_run, tmp_path):
    trace = events(troubled_run, tmp_path / "trace.json")
    marks = [(each["name"], each["ts"]) for each in trace["i"]]
    assert marks == [(f"VIOLATED {each.invariant}", each.at_ms * 1000) for each in troubled_run.violations] != []
    scores = [each["args"]["percent"] for each in trace["C"] if each["name"] == "score"]
    assert scores == [score for _, score in troubled_run.score_over_time]


def test_a_thousand_agents_fold_into_groups_without_their_sidecars(tmp_path):
    trace = events(coordsim.run("tiny", agents=1024, trace=True), tmp_path / "trace.json")
    groups, threads = names(trace, "process_name"), names(trace, "thread_name")
    assert [*groups.values()][:2] == ["whole team", "agent-1 to agent-64"] and len(groups) == 18
    assert len(threads) == 1025 and not {pid for pid, _ in groups} & {tid for _, tid in threads}


def test_the_command_replaces_a_trace_and_no_other_file(tmp_path):
    trace, tasks = tmp_path / "trace.json", tmp_path / "tasks.json"
    for _ in range(2):
        assert command("run", "two-phase-commit", "--trace", trace, "--json").json["steps"]
    assert json.loads(trace.read_text())["metadata"]["generator"] == "coordsim trace, format 1"
    tasks.write_text("[]")
    refused = command("run", "tiny", "--trace", tasks)
    assert (refused.status, refused.out, tasks.read_text()) == (2, "", "[]") and "not a coordsim trace" in refused.err
