"""A timed run in words."""

from typing import TYPE_CHECKING

from coordsim.kernel.durations import spell
from coordsim.reports.inputs import assumptions, how_tasks_were_read
from coordsim.reports.text import amount, columns, counted
from coordsim.team.metrics import METRICS, TIME_SPLIT

if TYPE_CHECKING:
    from coordsim.studies.running import Run

_HEADLINES = (
    "throughput_per_h",
    "conflicts",
    "conflict_rate",
    "semantic_conflicts",
    "main_red_s",
    "queue_wait_s",
    "tokens",
)


def describe_run(run: "Run") -> str:
    scenario, metrics = run.scenario, run.metrics
    title = f"{scenario.name}, seed {run.seed}"
    if run.team:
        title = (
            f"{scenario.name}: {scenario.protocol_name} with {counted(len(run.team.members), 'agent')}, seed {run.seed}"
        )
    ending = {"finished": "Finished in", "deadline": "Reached the deadline after", "stalled": "STALLED after"}
    summary = f"{ending[run.outcome]} {amount('makespan_s', metrics['makespan_s'])}"
    if run.team:
        summary += f": {metrics['tasks_done']:,} of {counted(int(metrics['tasks_total']), 'task')} on main"
        summary += f", score {amount('score', metrics['score'])}"
    parts = [f"{title}\n{summary}." + (f"\n{run.stall}" if run.stall else "")]
    shown = [name for name in metrics if name in _HEADLINES or name not in METRICS]
    parts.append(columns(((name, amount(name, metrics[name])) for name in shown), "  "))
    if whole := metrics.get("agent_time_s"):
        shares = (f"{part} {metrics[metric] / whole:.0%}" for part, metric in TIME_SPLIT.items())
        parts.append(f"Agent time: {', '.join(shares)}")
    if run.faults:
        parts.append(f"Faults: {', '.join(f'{kind} {count}' for kind, count in sorted(run.faults.items()))}")
    notes = [
        f"VIOLATED {each.invariant} ({counted(each.count, 'time')}), first at {spell(each.at_ms)}: {each.message}"
        for each in run.violations
    ] or ["No invariant was violated in this run. `fuzz` and `check` try other interleavings."]
    notes += [f"Waived {name}: {reason}" for name, reason in run.waived.items()]
    notes += [*how_tasks_were_read(scenario), *assumptions(scenario)]
    return "\n\n".join([*parts, "\n".join(notes)])
