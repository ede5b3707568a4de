"""Reading the lines of a receipt log as harnesses really write them."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import msgspec

from coordsim.errors import InputError, unknown
from coordsim.services.receipts.records import STATES, HeadMoved, Receipt

LONGEST_LINE = 16 * 2**20
LISTS = frozenset({"scope", "requires", "dependencies", "capabilities", "evidence"})
FREE_FORM = frozenset({"deliverable", "dependencies", "acceptance_test", "fallback", "evidence"})
"""Keys that may hold any JSON. The rules never look inside them."""

_decode = msgspec.json.Decoder().decode


def split(file: BinaryIO) -> Iterator[bytes]:
    """The lines of a file. Of one that is over the limit, only enough is kept for `parse` to refuse it."""
    read = partial(file.readline, LONGEST_LINE + 1)
    for line in iter(read, b""):
        rest = line
        while len(rest) > LONGEST_LINE and not rest.endswith(b"\n"):
            rest = read()
        yield line


class Malformed(InputError):
    """A line cannot be read."""

    def __init__(self, cause: str, request: object = None) -> None:
        super().__init__(cause)
        self.request = request if isinstance(request, str) else None


def parse(line: bytes) -> Receipt | HeadMoved | None:
    """What a line records. Blank lines and a simulator's other events give None."""
    if len(line) > LONGEST_LINE:
        raise Malformed(f"the line is over the limit of {LONGEST_LINE >> 20} MiB")
    text = line.removeprefix(BOM_UTF8).strip()
    if not text:
        return None
    try:
        return _record(_decode(text))
    except UnicodeDecodeError:
        raise Malformed("the line is not UTF-8") from None
    except RecursionError:
        raise Malformed("the line is nested too deeply") from None
    except msgspec.DecodeError as error:
        if b"\0" in text:
            raise Malformed("the line holds NUL bytes; the log must be UTF-8, not UTF-16") from None
        if b"}\r{" in text:
            raise Malformed("lines must end in LF or CRLF, not in CR alone") from None
        cause = str(error).removeprefix("JSON is malformed: ")
        raise Malformed("the line is cut off" if "truncated" in cause else f"not JSON: {cause}") from None


def _record(keys: object) -> Receipt | HeadMoved | None:
    if not isinstance(keys, dict):
        raise Malformed("the line is not a JSON object")
    state = keys.get("state")
    if isinstance(state, str) and state not in STATES:
        keys["state"] = state.strip().upper()
    # A harness may label its receipts with `event` too, and skipping those would pass them unread.
    if "event" in keys and not (keys.get("state") in STATES and "request" in keys):
        return None
    if state is not None or keys.get("request") is not None:
        return _receipt(keys)
    if "head" not in keys:
        raise Malformed("the line has no 'request', 'head' or 'event'")
    if not (isinstance(keys["head"], str) and keys["head"]):
        raise Malformed("'head' must be the name of a revision, as text")
    return HeadMoved(keys["head"])


def _receipt(keys: dict[str, Any]) -> Receipt:
    try:
        receipt = msgspec.convert(keys, Receipt)
    except msgspec.ValidationError:
        receipt = _untidy_receipt(keys)
    if receipt.state == "REQUESTED" and not receipt.receiver:
        raise Malformed("REQUESTED names no 'receiver'", receipt.request)
    return receipt


def _untidy_receipt(keys: dict[str, Any]) -> Receipt:
    tidy = {key: _tidied(key, value) for key, value in keys.items() if value is not None}
    try:
        return msgspec.convert(tidy, Receipt)
    except msgspec.ValidationError as error:
        state = keys.get("state")
        if isinstance(state, str) and state not in STATES:
            cause = unknown("state", state[:60].lower(), map(str.lower, STATES))
        else:
            cause = str(error).replace("`$.", "`").replace("Object missing required field", "the line has no")
        raise Malformed(cause, keys.get("request")) from None


def _tidied(key: str, value: object) -> object:
    if key not in LISTS:
        return _text(value) if key in FREE_FORM else value
    items = value if isinstance(value, list) else [value]
    return [_text(item) for item in items] if key in FREE_FORM else items


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    return msgspec.json.encode(value).decode() if value else ""
