"""Running the command line in this process."""

import contextlib
import io
import json
import sys
from typing import NamedTuple
from unittest import mock

from coordsim.cli import main


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def command(*words):
    out, err = io.StringIO(), io.StringIO()
    argv = mock.patch.object(sys, "argv", ["coordsim", *map(str, words)])
    with argv, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as ended:
            return Ended(ended.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")
