"""Small receipt logs to build tests from."""

import json


def line(request, state, actor, **keys):
    return {"request": request, "state": state, "actor": actor, **keys}


def asked(request="r1", receiver="impl", **keys):
    return line(request, "REQUESTED", "triage", receiver=receiver, **keys)


def owned(request="r1", receiver="impl", **keys):
    return [asked(request, receiver, **keys), line(request, "ACKNOWLEDGED", receiver)]


def done(request="r1", receiver="impl", **keys):
    steps = [line(request, "WORKING", receiver), line(request, "DONE", receiver, revision="b2")]
    return owned(request, receiver, **keys) + steps


def verified(request="r1", actor="review", **keys):
    return line(request, "VERIFIED", actor, **({"revision": "b2", "evidence": ["ci run 812"]} | keys))


CLEAN = [
    {"head": "a1"},
    asked(scope=["src/api"], source_revision="a1", requires=["edit", "merge"], action="deploy:prod"),
    line("r1", "ACKNOWLEDGED", "impl", capabilities=["read", "edit", "merge"]),
    line("r1", "WORKING", "impl"),
    line("r1", "DONE", "impl", revision="b2"),
    verified(),
]


def text(lines):
    return "".join(json.dumps(each) + "\n" for each in lines)


def save(folder, content):
    path = folder / "log.jsonl"
    content = text(content) if isinstance(content, list) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def found(result):
    return [(each.code, each.line, each.earlier_line) for each in result.findings]
