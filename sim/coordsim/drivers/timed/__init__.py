"""The timed driver: SimPy is the clock and the event queue, and the seed makes every decision."""

from coordsim.drivers.timed.engine import Outcome, TimedRun, Violation
from coordsim.drivers.timed.runners import Span

__all__ = ["Outcome", "Span", "TimedRun", "Violation"]
