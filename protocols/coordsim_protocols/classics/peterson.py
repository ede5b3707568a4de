"""Peterson's mutual exclusion for two processes, step for step as in its TLA+ specification. It has 42 states."""

from functools import partial

from coordsim import Always, Cost, Event, Model, Service, Sometimes, announce, on, operation, work

IDLE, RAISE, YIELD, WAIT, CRITICAL, LOWER = range(6)


class Entered(Event):
    process: int
    says = "process-{process} enters the critical section"


class Left(Event):
    process: int
    says = "process-{process} leaves the critical section"


class Variables(Service):
    def __init__(self) -> None:
        self.flags = [False, False]
        self.turn = 0

    @operation
    def set_flag(self, process: int, raised: bool) -> None:
        self.flags[process] = raised

    @operation
    def give_turn(self, process: int) -> None:
        self.turn = process

    @operation(when=lambda self, process: not self.flags[1 - process] or self.turn == process)
    def wait(self, process: int) -> None:
        """Blocks while the other's flag is up and the turn is the other's."""


class MutualExclusion(Always):
    """The two processes are never both in the critical section."""

    def __init__(self) -> None:
        self.inside: set[int] = set()

    @on(Entered)
    def entered(self, event: Entered) -> str | None:
        self.inside.add(event.process)
        return "both processes are in the critical section" if len(self.inside) == 2 else None

    @on(Left)
    def left(self, event: Left) -> None:
        self.inside.remove(event.process)


class SomeoneEnters(Sometimes):
    """Some process enters the critical section."""

    @on(Entered)
    def entered(self, event: Entered) -> bool:
        return True


async def step(me: int, shared: Variables, program: tuple[int, ...], location: int) -> int:
    if program[location] == RAISE:
        await shared.set_flag(me, True)
    elif program[location] == YIELD:
        await shared.give_turn(1 - me)
    elif program[location] == WAIT:
        await shared.wait(me)
        await announce(Entered(me))
    elif program[location] == LOWER:
        await shared.set_flag(me, False)
        await announce(Left(me))
    else:
        await work("exponential(1s)")
    return (location + 1) % len(program)


def peterson(swapped: bool = False) -> Model:
    """Peterson's algorithm. With `swapped`, a process gives the turn away before it raises its flag, which is wrong."""
    model = Model("peterson", deadline="10m")
    shared = model.service(Variables(), "shared", Cost("exponential(1s)"))
    program = (IDLE, *((YIELD, RAISE) if swapped else (RAISE, YIELD)), WAIT, CRITICAL, LOWER)
    for me in range(2):
        model.actor(f"process-{me}", partial(step, me, shared, program), 0)
    model.invariant(MutualExclusion(), SomeoneEnters())
    return model
