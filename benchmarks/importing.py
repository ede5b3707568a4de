"""CPU time to import task graphs, as a ratio to parsing the same file with the standard library.

Run `python benchmarks/importing.py [TASKS]`. Each format is timed at a tenth of TASKS too, so a growth
near 10 means linear time.
"""

import csv
import json
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx

from coordsim.workloads.generators import Generated
from coordsim.workloads.importers import load_tasks


def table(workload):
    rows = (f"{task.id},{' '.join(task.depends_on)},5m\n" for task in workload.tasks.values())
    return "id,depends_on,duration\n" + "".join(rows)


def beads(workload):
    def issue(task):
        edges = [{"issue_id": task.id, "depends_on_id": need, "type": "blocks"} for need in task.depends_on]
        return {"id": task.id, "title": task.id, "status": "open", "priority": 2, "dependencies": edges}

    return "\n".join(json.dumps(issue(task)) for task in workload.tasks.values())


def task_master(workload):
    tasks = [{"id": task.id, "dependencies": task.depends_on} for task in workload.tasks.values()]
    return json.dumps({"master": {"tasks": tasks}})


def github(workload):
    def issue(task):
        body = "".join(f"Blocked by #{need[1:]}\n" for need in task.depends_on)
        return {"number": int(task.id[1:]), "state": "OPEN", "body": body}

    return json.dumps([issue(task) for task in workload.tasks.values()])


def wfformat(workload):
    tasks = [{"id": task.id, "parents": task.depends_on} for task in workload.tasks.values()]
    return json.dumps({"workflow": {"specification": {"tasks": tasks}}})


def node_link(workload):
    return json.dumps(nx.node_link_data(workload.graph, edges="edges"))


def graphml(workload):
    return "\n".join(nx.generate_graphml(workload.graph))


FORMATS = [
    (table, lambda text: list(csv.reader(text.splitlines()))),
    (beads, lambda text: [json.loads(line) for line in text.splitlines()]),
    (task_master, json.loads),
    (github, json.loads),
    (wfformat, json.loads),
    (node_link, json.loads),
    (graphml, ElementTree.fromstring),
]


def cpu_seconds(function, argument):
    start = time.process_time()
    function(argument)
    return time.process_time() - start


def main(tasks):
    print(f"{'format':12} {'shape':8} {'seconds':>8} {'growth':>7} {'over parsing':>13}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tasks")
        for shape in ("chain", "random"):
            workloads = [Generated(shape=shape, tasks=size).workload() for size in (tasks // 10, tasks)]
            for write, parse in FORMATS:
                seconds = []
                for workload in workloads:
                    path.write_text(write(workload))
                    seconds.append(cpu_seconds(load_tasks, path))
                small, large = seconds
                ratio = large / cpu_seconds(parse, path.read_text())
                print(f"{write.__name__:12} {shape:8} {large:8.2f} {large / small:7.1f} {ratio:13.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
