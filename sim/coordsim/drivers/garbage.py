"""Keeping Python's cycle collector out of a driver's way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def young_garbage_only() -> Iterator[None]:
    """What a run or a search keeps, it keeps to the end, so looking through old objects for garbage only costs time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(20_000, 1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
