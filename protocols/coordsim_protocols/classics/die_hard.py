"""The jugs of Die Hard 3. The shortest way to break the promise that the big one never holds 4 solves the puzzle."""

from coordsim import Always, Cost, Event, Model, Service, Table, handle, on, operation, select

SIZES = (("big", 5), ("small", 3))


class Measured(Event):
    big: int
    small: int
    says = "the jugs hold {big} and {small}"


class Jugs(Service):
    def __init__(self) -> None:
        self.sizes = Table(SIZES)
        self.held = Table.fromkeys(self.sizes, 0)

    @operation
    def fill(self, jug: str) -> None:
        self._set({jug: self.sizes[jug]})

    @operation
    def empty(self, jug: str) -> None:
        self._set({jug: 0})

    @operation
    def pour(self, source: str, target: str) -> None:
        poured = min(self.held[source], self.sizes[target] - self.held[target])
        self._set({source: self.held[source] - poured, target: self.held[target] + poured})

    def _set(self, amounts: dict[str, int]) -> None:
        self.held.update(amounts)
        self.emit(Measured(**self.held))


jugs = handle(Jugs)


class NeverFour(Always):
    """The big jug never holds 4."""

    @on(Measured)
    def measured(self, event: Measured) -> str | None:
        return "the big jug holds 4" if event.big == 4 else None


async def move(_: None) -> None:
    await select(
        jugs.fill("big"),
        jugs.fill("small"),
        jugs.empty("big"),
        jugs.empty("small"),
        jugs.pour("big", "small"),
        jugs.pour("small", "big"),
    )


def die_hard() -> Model:
    """Two jugs of 5 and 3 that can be filled, emptied and poured into each other. It has 16 states."""
    model = Model("die-hard", deadline="10m")
    model.service(Jugs(), cost=Cost("exponential(10s)"))
    model.actor("hero", move)
    model.invariant(NeverFour())
    return model
