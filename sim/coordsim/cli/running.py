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
    ScenarioName,
    finish,
    stdout_kept_clear,
    takes_scenario,
)


@takes_scenario
def run(
    scenario: ScenarioName,
    log: Annotated[Path | None, Option(metavar="FILE", help="Write every event, as JSON Lines.")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Simulate one timed run."""
    with stdout_kept_clear():
        result = coordsim.run(scenario, log=log, **options)
    finish(result, as_json, VIOLATED if result.violations else PASSED if result.finished else INCONCLUSIVE)
