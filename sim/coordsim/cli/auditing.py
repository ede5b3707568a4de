"""`coordsim audit`."""

from typing import Annotated

from typer import Argument, Exit, Option

import coordsim
from coordsim.cli.common import INCONCLUSIVE, PASSED, VIOLATED, Json, finish


def _print_schema(asked: bool) -> None:
    if asked:
        from importlib.resources import files

        print((files("coordsim.auditing") / "receipt-log.schema.json").read_text(), end="")
        raise Exit


def audit(
    log: Annotated[str, Argument(metavar="LOG", help="A receipt log, in JSON Lines.")],
    as_json: Json = False,
    schema: Annotated[
        bool, Option("--schema", callback=_print_schema, is_eager=True, help="Print the JSON Schema of a line.")
    ] = False,
) -> None:
    """Judge a real receipt log by the simulator's rules."""
    result = coordsim.audit(log)
    finish(result, as_json, {"passed": PASSED, "violated": VIOLATED, "inconclusive": INCONCLUSIVE}[result.verdict])
