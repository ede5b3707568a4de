"""Running a saved failure again."""

import time
from typing import Any, Unpack

from coordsim.drivers import replay as driver
from coordsim.drivers.hidden import no_hidden_state
from coordsim.files import AnyPath
from coordsim.studies import tables
from coordsim.studies.failures import load_failure
from coordsim.studies.scenario import Options, Scenario, load_scenario
from coordsim.studies.verdicts import Verdict
from coordsim.team.policies import SLOTS


def replay(file: AnyPath, **options: Unpack[Options]) -> Verdict:
    """Make the decisions of a saved failure again, on the code as it is now.

    It passes if the code follows them all and breaks no promise. It is inconclusive if the code does something
    else. Options such as `claim=` try the same decisions on another policy.
    """
    started = time.monotonic()
    saved = load_failure(file)
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    named = {key: given[key] for key in ("protocol", *SLOTS) if key in given} | dict(given.get("settings", {}))
    config = tables.change(saved.scenario, named)
    if not given.get("allow_code"):
        tables.refuse_code(config, tables.change({"invariants": list(given.get("invariants", ()))}, named), str(file))
    rest: Any = {key: value for key, value in given.items() if key in ("agents", "seed", "repo")}
    if invariants := given.get("invariants"):
        config["invariants"] = list(invariants)
    scenario = load_scenario(Scenario(config, str(file)), **rest)
    scenario.name = saved.name
    model = scenario.model()
    moves, actions = [each.move for each in saved.decisions], [each.action for each in saved.decisions]
    with no_hidden_state(model):
        result = driver.replay(model, moves, invariant=saved.invariant, actions=actions, loop=saved.loop)
    found, doubt = result.counterexample, result.doubt
    if not (found or doubt or saved.invariant in model.invariants):
        doubt = f"the saved failure broke {saved.invariant}, which is no longer one of the invariants"
    passed = f"the code follows every saved decision, and {saved.invariant} is no longer broken by them"
    if saved.invariant in model.waived:
        passed = f"the code follows every saved decision, and {saved.invariant} is now waived"
    return Verdict(
        "replay",
        scenario,
        "violated" if found else "inconclusive" if doubt else "passed",
        found.message if found else doubt or passed,
        result.steps,
        time.monotonic() - started,
        counterexample=found,
        waived=dict(model.waived),
    )
