"""A comparison as text."""

from typing import TYPE_CHECKING

from coordsim.reports.inputs import how_tasks_were_read
from coordsim.reports.text import amount, columns, counted, paragraphs

if TYPE_CHECKING:
    from coordsim.studies.comparison.result import Comparison, Difference, Row

_ALSO = ("conflicts", "tokens")


def describe_comparison(study: "Comparison") -> str:
    title = comparison_title(study)
    notes = [*how_tasks_were_read(study.variants[0].scenario), *footnotes(study)]
    parts = [title, columns(comparison_table(study)), paragraphs(study.conclusion), paragraphs(notes)]
    return "\n\n".join(filter(None, parts))


def comparison_title(study: "Comparison") -> str:
    return f"{study.name}: {counted(len(study.variants), 'variant')}, each on {counted(len(study.seeds), 'seed')}"


def comparison_table(study: "Comparison") -> list[list[str]]:
    """The header and a line for each team size and variant."""
    also = [metric for metric in _ALSO if metric in study.metrics and metric != study.metric]
    rows = {(row.label, row.agents, row.metric): row for name in (study.metric, *also) for row in study.rows_of(name)}
    differences = {(each.label, each.agents): each for each in study.differences}
    baseline = study.variants[0].label
    lines = []
    for size in study.agents:
        for variant in study.variants:
            label, runs = variant.label, study.trials[variant.label, size]
            stalled = sum(not each.finished for each in runs)
            row, difference = rows.get((label, size, study.metric)), differences.get((label, size))
            lines.append(
                {
                    "agents": str(size or ""),
                    "variant": label,
                    study.metric.removesuffix("_s"): _mean(row),
                    "95% interval": _interval(row),
                    f"against {baseline}": spelt_difference(difference) if difference else "",
                    **{metric: _mean(rows.get((label, size, metric))) for metric in also},
                    "stalled": f"{stalled} of {len(runs)}" if stalled else "",
                    "safety": study.safety[label].verdict,
                }
            )
    header = [key for key in lines[0] if any(line[key] for line in lines)]
    return [header, *([line[key] for key in header] for line in lines)]


def method_notes(study: "Comparison") -> list[str]:
    first = study.variants[0]
    notes = (
        [f"The {'baseline' if study.differences else 'protocol'} is {first.description}."]
        if first.scenario.protocol
        else []
    )
    if study.differences:
        corrected = f", and corrected for {study.comparisons} comparisons" if study.comparisons > 1 else ""
        notes.append(f"Differences are paired by seed{corrected}.")
    if passed := [each.runs for each in study.fuzzed.values() if each.verdict == "passed"]:
        notes.append(f"Passing {min(passed):,} fuzzed runs is no proof: `fuzz` searches longer, and `check` proves.")
    return notes


def footnotes(study: "Comparison") -> list[str]:
    notes = method_notes(study)
    notes += [each + (" --sensitivity varies them." if study.sensitivity is None else "") for each in rests_on(study)]
    if study.folder:
        notes.append(f"Saved in {study.folder}")
    return notes


def rests_on(study: "Comparison") -> list[str]:
    keys = ", ".join(each.key for each in study.assumptions)
    return [f"Rests on assumed values of {keys}."] if keys else []


def _mean(row: "Row | None") -> str:
    return "-" if row is None or row.mean is None else amount(row.metric, row.mean)


def _interval(row: "Row | None") -> str:
    if row is None or row.low is None or row.high is None:
        return ""
    return f"{amount(row.metric, row.low)} to {amount(row.metric, row.high)}"


def spelt_difference(gap: "Difference") -> str:
    if gap.mean is None or gap.low is None or gap.high is None:
        return "not ranked"
    if gap.verdict == "no clear difference":
        return f"{gap.verdict} ({amount(gap.metric, gap.low)} to {amount(gap.metric, gap.high)})"
    words = ("faster", "slower") if gap.metric == "makespan_s" else ("lower", "higher")
    near, far = sorted((abs(gap.low), abs(gap.high)))
    mean, low, high = (amount(gap.metric, value) for value in (abs(gap.mean), near, far))
    return f"{mean} {words[gap.mean > 0]} ({low} to {high})"
