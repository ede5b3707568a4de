"""What a step costs at ten times the agents, the tasks or the simulated time, under every bundled protocol."""

import sys
import time
from collections.abc import Iterator
from functools import partial

from harness import COORDSIM, Figure, command, in_turn, show

import coordsim
from coordsim.drivers.timed import TimedRun
from coordsim.team.metrics import Meter

BASE = {"agents": 32, "tasks.shape": "random", "tasks.tasks": 400}
ENDLESS = BASE | {"tasks.tasks": 8000}
TENFOLD = {
    "agents": (BASE | {"tasks.tasks": 1500, "deadline": "4h"}, {"agents": 320}),
    "tasks": (BASE | {"deadline": "500h"}, {"tasks.tasks": 4000}),
    "simulated time": (ENDLESS | {"deadline": "4h"}, {"deadline": "40h"}),
}


def step_cost(scenario: coordsim.Scenario) -> float:
    """Microseconds a step, with invariants and metrics on. Building the team is left out."""
    team = scenario.team()
    run = TimedRun(team.model, 0, [Meter(team)])
    start = time.process_time()
    run.run()
    return (time.process_time() - start) / run.steps * 1e6


def costs(protocol: str, what: str) -> list[float]:
    settings, larger = TENFOLD[what]
    small = coordsim.load_scenario({}, protocol=protocol, settings=settings)
    return in_turn(partial(step_cost, small), partial(step_cost, small.but(larger)), rounds=2)


def peak_mb(deadline: str) -> float:
    """Agents that hold leases on endless tasks make steps, but give the model nothing to store."""
    settings = ["work.duration=1000d", f"deadline={deadline}", "tasks.shape=independent"]
    return command(COORDSIM, "run", "demo", "--agents", 100, *(f"--set={each}" for each in settings)).peak_mb


def figures() -> Iterator[Figure]:
    protocols = coordsim.list()["protocols"]
    for what in TENFOLD:
        measured = {protocol: costs(protocol, what) for protocol in protocols}
        worst = max(measured, key=lambda protocol: measured[protocol][1] / measured[protocol][0])
        small, large = measured[worst]
        work = f"A step at ten times the {what}, worst of {len(protocols)} protocols (`{worst}`)"
        yield Figure(work, f"{large:.1f} µs", f"itself at the base size, {small:.1f} µs", large / small, at_most=1.5)
    short, long = peak_mb("100h"), peak_mb("1000h")
    work = "Peak memory at ten times the simulated time (2.4 million heartbeats)"
    yield Figure(work, f"{long:.0f} MB", f"itself at the base size, {short:.0f} MB", long / short, at_most=1.1)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(name, {what: [round(cost, 1) for cost in costs(name, what)] for what in TENFOLD}, flush=True)
    if not sys.argv[1:]:
        show(figures())
