"""`coordsim run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import coordsim
from coordsim.cli.common import (
    INCONCLUSIVE,
    PASSED,
    VIOLATED,
    Json,
    Report,
    ScenarioName,
    finish,
    notice,
    output_option,
    stdout_kept_clear,
    takes_scenario,
    then_report,
)


@takes_scenario
def run(
    scenario: ScenarioName,
    log: Annotated[Path | None, Option(metavar="FILE", help="Write every event, as JSON Lines.")] = None,
    trace: Annotated[Path | None, output_option("trace", "Write a Chrome trace, for Perfetto.")] = None,
    report: Report = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Simulate one timed run."""
    with stdout_kept_clear():
        result = coordsim.run(scenario, log=log, trace=bool(trace or report), **options)
        if trace:
            coordsim.save_trace(result, trace)
            notice(f"The trace is in {trace}")
    with then_report(result, report):
        finish(result, as_json, VIOLATED if result.violations else PASSED if result.finished else INCONCLUSIVE)
