"""What a result rests on: how its tasks were read, and which of its values are assumed."""

from typing import TYPE_CHECKING

from coordsim.reports.text import counted

if TYPE_CHECKING:
    from coordsim.studies.scenario import Scenario


def how_tasks_were_read(scenario: "Scenario") -> list[str]:
    """Sentences on a task file, so that nothing left out of it goes unmentioned."""
    if not (scenario.protocol and scenario.workload.format):
        return []
    workload = scenario.workload
    skipped = ", ".join(f"{count:,} {reason}" for reason, count in workload.skipped.items())
    if not (skipped or workload.notes):
        return []
    read = f"Read {counted(len(workload.tasks), 'task')} as {workload.format}."
    return [f"{read} Skipped: {skipped}." if skipped else read, *workload.notes]


def assumptions(scenario: "Scenario") -> list[str]:
    """A sentence that names the assumed values that have a plausible range."""
    keys = [each.key for each in scenario.parameters() if each.basis == "assumed" and each.sweep]
    return [f"Rests on assumed values of {', '.join(keys)}."] if keys else []
