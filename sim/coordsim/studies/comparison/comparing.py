"""`compare`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from coordsim.files import AnyPath
from coordsim.studies.batches.trials import trial
from coordsim.studies.comparison.grid import span
from coordsim.studies.comparison.result import Comparison, speed_goal
from coordsim.studies.scenario import Scenario
from coordsim.studies.sources import Source


def compare(
    scenario: "Source | Scenario",
    *,
    protocol: Any = None,
    claim: Any = None,
    handoff: Any = None,
    integration: Any = None,
    agents: Any = None,
    vary: Mapping[str, Any] | None = None,
    seeds: int = 20,
    jobs: int | None = None,
    out: AnyPath | None = None,
    **options: Any,
) -> Comparison:
    """Run every combination of the protocols, policies, team sizes and varied settings on the same seeds."""
    axes = {"protocol": protocol, "claim": claim, "handoff": handoff, "integration": integration, "agents": agents}
    spanned, sizes = span(scenario, axes, vary or {}, options)
    variants, refused = [each for each in spanned if not each.refusal], [each for each in spanned if each.refusal]
    trials = {
        (each.label, size): [trial(each.at(size), each.scenario.seed + n) for n in range(seeds)]
        for each in variants
        for size in sizes
    }
    result = Comparison(variants[0].scenario.name, variants, refused, sizes, speed_goal(variants), trials)
    if out is not None:
        from coordsim.reports.study_files import save_comparison

        result = replace(result, folder=Path(out))
        save_comparison(result, Path(out))
    return result
