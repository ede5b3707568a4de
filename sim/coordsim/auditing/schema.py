"""The receipt log's format as a JSON Schema. `python -m coordsim.auditing.schema` prints it."""

import json
from typing import Any

import msgspec

from coordsim.auditing.lines import FREE_FORM, LISTS
from coordsim.auditing.writer import FORMAT
from coordsim.services.receipts.records import STATES, Receipt

MEANINGS = {
    "request": "The id of the request.",
    "state": f"One of {', '.join(STATES)}, in any letter case.",
    "actor": "Who writes this line. On REQUESTED, the sender.",
    "receiver": "Who may acknowledge the request, and then owns it.",
    "scope": "The paths that the owner may change. Each covers the paths below it.",
    "source_revision": "The revision of main that the request was written against.",
    "requires": "The capabilities that the receiver needs.",
    "action": "An external action, such as deploy:prod, that only one active request may name.",
    "deliverable": "What the receiver is to produce.",
    "dependencies": "What must be finished first.",
    "acceptance_test": "How the deliverable is to be verified.",
    "fallback": "What happens if the receiver declines or stays silent.",
    "parent": "The request that this one is part of. A request never overlaps its ancestors.",
    "supersedes": "The request or requests that end when this one is acknowledged.",
    "capabilities": "What the actor's execution environment allows. If absent, it is not checked.",
    "revision": "On DONE, the revision delivered. On VERIFIED, the revision checked.",
    "evidence": "On VERIFIED, what shows that the revision passed.",
}


def receipt_schema() -> dict[str, Any]:
    """A schema that accepts exactly the JSON lines that the audit does not call malformed."""
    strict = msgspec.json.schema(Receipt)["$defs"]["Receipt"]
    keys = {
        key: {"description": MEANINGS[key], **(shape if key in strict["required"] else _lenient(key, shape))}
        for key, shape in strict["properties"].items()
    }
    keys["state"] = {"description": MEANINGS["state"], **_any_case(*STATES)}
    receipt = {
        "properties": keys,
        "required": strict["required"],
        "if": {"properties": {"state": _any_case("REQUESTED")}},
        "then": {"required": ["receiver"], "properties": {"receiver": {"type": "string", "minLength": 1}}},
    }
    head = {
        "description": "Main moved to this revision.",
        "properties": {
            "head": {"type": "string", "minLength": 1},
            "request": {"type": "null"},
            "state": {"type": "null"},
        },
        "required": ["head"],
    }
    event = {
        "description": "Any other line of a simulator's log. It is skipped.",
        "required": ["event"],
        "not": {"required": ["request", "state"], "properties": {"state": _any_case(*STATES)}},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"One line of a coordsim receipt log, format {FORMAT}",
        "description": "Unknown keys are allowed. `time` is optional: the order of lines is that of events.",
        "type": "object",
        "anyOf": [{"$ref": f"#/$defs/{name}"} for name in ("receipt", "head", "event")],
        "$defs": {"receipt": receipt, "head": head, "event": event},
    }


def _lenient(key: str, shape: dict[str, Any]) -> dict[str, Any]:
    if key in FREE_FORM:
        return {}
    forms = [form for form in shape.get("anyOf", [shape]) if form["type"] != "null"]
    if key in LISTS:
        forms.append(forms[0]["items"])
    plain = [{word: value for word, value in form.items() if word != "default"} for form in forms]
    return {"anyOf": [*plain, {"type": "null"}]}


def _any_case(*words: str) -> dict[str, str]:
    spelt = ("".join(f"[{letter}{letter.lower()}]" for letter in word) for word in words)
    return {"type": "string", "pattern": rf"^\s*({'|'.join(spelt)})\s*$"}


if __name__ == "__main__":
    print(json.dumps(receipt_schema(), indent=2))
