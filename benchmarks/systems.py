"""Whether a step of each bundled protocol costs the same in a team or a workload ten times the size."""

import sys
from collections.abc import Iterator
from functools import partial

from harness import Figure, cpu_seconds, in_turn, show

import coordsim
from coordsim.drivers.timed import TimedRun
from coordsim.studies import catalog
from coordsim.team.metrics import Meter

AGENTS, TASKS = 100, 1_000
POLICIES = [
    {"claim": "file-reservations"},
    {"claim.order": "least-overlap"},
    {"integration": "speculative-queue"},
    {"integration": "hold-while-red"},
    {"handoff": "unblock", "handoff.on": "submit"},
    {"handoff": "unblock", "handoff.on": "verify"},
]


def step_us(settings: dict[str, str], agents: int, tasks: int) -> float:
    scenario = {"agents": agents, "tasks": {"shape": "layered", "tasks": tasks, "width": tasks // 4}}
    team = coordsim.load_scenario(scenario, settings=settings).team()
    timed = TimedRun(team.model, observers=[Meter(team)])
    return 1e6 * cpu_seconds(timed.run) / timed.steps


def figures(only: str = "") -> Iterator[Figure]:
    for settings in [{"protocol": name} for name in catalog.names("protocol")] + POLICIES:
        if only in (name := " ".join(settings.values())):
            sizes = (AGENTS, TASKS), (10 * AGENTS, TASKS), (AGENTS, 10 * TASKS)
            usual, *larger = in_turn(*(partial(step_us, settings, *size) for size in sizes), rounds=2)
            for what, cost in zip((f"{10 * AGENTS:,} agents", f"{10 * TASKS:,} tasks"), larger, strict=True):
                peer = f"{usual:.1f} µs at {AGENTS} agents and {TASKS:,} tasks"
                yield Figure(f"A step of {name} at {what}", f"{cost:.1f} µs", peer, cost / usual, at_most=1.5)


if __name__ == "__main__":
    show(figures(*sys.argv[1:]))
