"""Task Master, Claude Code and GitHub."""

import json

import pytest

from coordsim.errors import InputError
from coordsim.workloads.importers import load_tasks


def task(name, *dependencies, status="pending", **fields):
    return {"id": name, "title": f"Do {name}", "status": status, "dependencies": dependencies} | fields


PLAN = [
    task(1, status="done", subtasks=[task(1)]),
    task(2, "1", priority="high", subtasks=[task(1, status="done"), task(2, 1), task(10, "2.2")]),
    task(3, "2.10", 9, subtasks=[task(1), task(2, 1, "5.1")]),
    task(4, status="cancelled"),
    task(5, 4, subtasks=[task(1)]),
    task(6, 2, relevantFiles=[{"path": "a.py", "action": "modify"}, {"path": "b.md", "action": "reference"}]),
]


@pytest.mark.parametrize("document", [{"tasks": PLAN}, {"master": {"tasks": PLAN}}, {"v2": {"tasks": PLAN}}])
def test_task_master_gives_the_open_top_level(load, waits, document):
    workload = load(document)
    assert waits(workload) == {"2": "", "3": "2", "5": "", "6": "2"}
    assert (workload.tasks["2"].priority, workload.tasks["6"].files) == (1, ("a.py",))
    assert workload.skipped == {
        "finished": 1,
        "cancelled": 1,
        "subtask (simulate them with --subtasks)": 7,
        "dependency on a record that is not in the file": 1,
        "dependency on a skipped record (cancelled)": 1,
        "dependency of a subtask on another task (kept with --subtasks)": 1,
    }


def test_subtasks_stand_in_for_their_task(load, waits):
    workload = load({"tasks": PLAN}, subtasks=True)
    assert waits(workload) == {
        "2.2": "",
        "2.10": "2.2",
        "3.1": "2.10",
        "3.2": "2.10 3.1 5.1",
        "5.1": "",
        "6": "2.10 2.2",
    }
    assert workload.tasks["2.2"].priority == 1
    assert waits(load({"tasks": PLAN}, subtasks=True, include_done=True))["2.2"] == "1.1 2.1"


def test_untidy_subtasks_matter_only_when_they_are_simulated(load, waits):
    cyclic = {"tasks": [task(1, subtasks=[task(1, 2), task(2, 1)])]}
    assert list(load(cyclic).tasks) == ["1"]
    with pytest.raises(InputError, match=r"1.1 -> 1.2 -> 1.1"):
        load(cyclic, subtasks=True)
    repeated = {"tasks": [task(100), task(1, subtasks=[task(1, 100), task(1), task(2, 1)])]}
    assert waits(load(repeated, subtasks=True)) == {"100": "", "1.1": "100", "1.1#2": "", "1.2": "1.1"}


def test_tags(load):
    document = {"next": {"tasks": [task(7), task(8)]}, "master": {"tasks": [task(1)]}}
    assert load(document).skipped == {"in the tag 'next' (choose it with --tag)": 2}
    assert list(load(document, tag="next").tasks) == ["7", "8"]
    with pytest.raises(InputError, match="did you mean 'next'"):
        load(document, tag="nxt")
    with pytest.raises(InputError, match="only Task Master"):
        load("id\na\n", tag="next")


def test_a_claude_code_folder_takes_each_edge_from_either_end(tmp_path, waits):
    items = {
        "1": {"status": "completed", "blocks": ["2"]},
        "2": {"status": "in_progress", "blocks": ["10"]},
        "3": {"status": "pending", "blockedBy": ["2", "77"]},
        "10": {"status": "pending", "blockedBy": []},
    }
    for name, fields in items.items():
        (tmp_path / f"{name}.json").write_text(json.dumps({"id": name, "subject": name} | fields))
    (tmp_path / ".lock").touch()
    assert list(waits(load_tasks(tmp_path)).items()) == [("2", ""), ("3", "2"), ("10", "2")]
    assert load_tasks(tmp_path).skipped == {
        "finished": 1,
        "dependency on a record that is not in the file": 1,
    }
    assert waits(load_tasks(tmp_path, include_done=True))["2"] == "1"
    with pytest.raises(InputError, match="name the folder"):
        load_tasks(tmp_path / "1.json")


def issue(number, repo="o/r", state="OPEN", **fields):
    return {"number": number, "state": state, "url": f"https://github.com/{repo}/issues/{number}"} | fields


def test_github_relations_in_either_shape(load, waits):
    issues = [
        issue(1, state="CLOSED"),
        issue(2, blockedBy=[{"number": 1}], blocking={"nodes": [{"number": 4}], "totalCount": 1}),
        issue(3, blockedBy={"nodes": [issue(2), issue(4, "o/other"), issue(9, state="CLOSED")], "totalCount": 5}),
        issue(4),
        issue(5, state="CLOSED", stateReason="NOT_PLANNED"),
    ]
    workload = load(json.dumps(issues).encode("utf-16"))
    assert waits(workload) == {"2": "", "3": "2", "4": "2"}
    assert workload.skipped == {
        "finished": 1,
        "closed as not planned": 1,
        "dependency on a record that is not in the file": 1,
        "dependency that the export only counts": 2,
    }


def test_a_number_is_no_key_across_repositories(load, waits):
    issues = [
        issue(1),
        issue(1, "o/lib"),
        issue(2, body="Blocked by #1"),
        issue(3, body="Depends on o/lib#1"),
    ]
    assert waits(load(issues)) == {"o/r#1": "", "o/lib#1": "", "o/r#2": "o/r#1", "o/r#3": "o/lib#1"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Blocked by: #1, #2", "1 2"),
        ("**Depends on** #1 (the schema) and #2. See also #3", "1 2"),
        ("This is blocked by https://github.com/o/r/issues/2, unlike #1", "2"),
        ("## Blocked by\r\n\r\n- [ ] #1 schema, as in #3\r\n- #2\r\n\r\n## Related\r\n- #3", "1 2"),
        ("Blocked by [#1](https://github.com/o/r/issues/1), #2", "1 2"),
        ("No longer blocked by #1. ~~Depends on #2~~ <!-- Blocked by #3 -->", ""),
        ("```\nBlocked by #1\n```\nIt depends on the weather, see #2", ""),
        ("Blocked by: none\n- #1 is related", ""),
        ("Depends on other/repo#1", ""),
    ],
)
def test_dependencies_written_in_a_body(load, waits, body, expected):
    assert waits(load([issue(1), issue(2), issue(3), issue(4, body=body)]))["4"] == expected


def test_blocks_in_a_body_points_the_other_way(load, waits):
    assert waits(load([issue(1, body="Blocks: #2"), issue(2)])) == {"1": "", "2": "1"}


def test_a_thin_export_says_what_it_lacks(load):
    notes = " ".join(load([{"number": number} for number in range(30)]).notes)
    assert all(word in notes for word in ("blockedBy", "state field", "gh stops"))


def test_a_loosely_worded_dependency_is_counted(load):
    workload = load([issue(1), issue(2, body="Blocked by the schema work in #1")])
    assert workload.skipped == {"possible dependency in a body, not worded 'Blocked by #12'": 1}


def test_task_master_ids_saved_with_a_decimal_point(load, waits):
    assert waits(load({"tasks": [task(1), task(2, 1.0)]}))["2"] == "1"
