"""The timed driver: SimPy is the clock and the event queue, and the seed makes every decision."""

from coordsim.drivers.timed.engine import TimedRun
from coordsim.drivers.timed.runners import Span
from coordsim.drivers.timed.world import Outcome, Violation

__all__ = ["Outcome", "Span", "TimedRun", "Violation"]
