"""Prints every speed figure as a ratio to its peer, measured in turn: `python benchmarks/run.py [MODULE ...]`."""

import importlib
import sys
from itertools import chain

from harness import show

MODULES = [
    "timed",
    "scaling",
    "agensh",
    "fuzzing",
    "incidents",
    "checking",
    "auditing",
    "importing",
    "profiling",
    "studies",
    "reports",
    "startup",
]

if __name__ == "__main__":
    show(chain.from_iterable(importlib.import_module(name).figures() for name in sys.argv[1:] or MODULES))
