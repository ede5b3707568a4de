"""A failing pull request keeps re-entering the merge queue.

A bot enqueued every approved pull request that passed its own, filtered checks. One always failed the queue's full
suite. The bot could not see ejections, so it enqueued that one again and again, at 45 minutes a build, with others
waiting behind it. The fix sends an ejected pull request to its author for repair.

A model of https://github.com/monarch-initiative/dismech/issues/10988, not a claim about that product today.
"""

from functools import partial

from coordsim import Always, Cost, Event, Model, Service, Sometimes, Table, handle, on, operation, work
from coordsim.services import Mail
from coordsim_protocols.incidents.goal import Finished, WorkFinishes

POISON, SOUND = "PR 1", "PR 2"


class Enqueued(Event):
    pull: str
    says = "the bot enqueues {pull}, which is approved and passes its own checks"


class Ejected(Event):
    pull: str
    waiting: int
    says = "{pull} fails the full suite and is ejected"


class Repaired(Event):
    pull: str
    says = "the author pushes a repair to {pull}"


class Merged(Finished):
    says = "{task} passes the full suite and merges"


class Forge(Service):
    """Pull requests, and the merge queue."""

    def __init__(self) -> None:
        self.approved = {POISON, SOUND}
        self.queue: list[str] = []
        self.failing = {POISON}
        self.ejected: set[str] = set()

    @operation(when=lambda self: self.approved, idle=True)
    def next_approved(self) -> str:
        oldest = min(self.approved)
        self.approved.remove(oldest)
        return oldest

    @operation
    def was_ejected(self, pull: str) -> bool:
        """Whether the queue has ejected it since it last changed."""
        return pull in self.ejected

    @operation
    def enqueue(self, pull: str) -> None:
        self.queue.append(pull)
        self.emit(Enqueued(pull))

    @operation(when=lambda self: self.queue, idle=True)
    def start_build(self) -> None:
        """Blocks until something is in the queue."""

    @operation
    def end_build(self) -> None:
        pull = self.queue.pop(0)
        if pull in self.failing:
            self.ejected.add(pull)
            self.approved.add(pull)
            self.emit(Ejected(pull, waiting=len(self.queue)))
        else:
            self.emit(Merged("the queue", pull))

    @operation
    def push_repair(self, pull: str) -> None:
        self.failing.discard(pull)
        self.ejected.discard(pull)
        self.approved.add(pull)
        self.emit(Repaired(pull))


forge, mail = handle(Forge), handle(Mail)


async def bot(fixed: bool, _: None) -> None:
    pull = await forge.next_approved()
    if fixed and await forge.was_ejected(pull):
        await mail.send("author", pull)
    else:
        await forge.enqueue(pull)


async def merge_queue(_: None) -> None:
    await forge.start_build()
    await work("45m", "full suite", then=forge.end_build())


async def author(_: None) -> None:
    pull = await mail.receive("author")
    await work("20m", then=forge.push_repair(pull))


class RetriedAtMostOnce(Always):
    """A pull request that has not changed goes through the queue at most twice."""

    def __init__(self) -> None:
        self.ejections: Table[str, int] = Table()

    @on(Ejected)
    def ejected(self, event: Ejected) -> None:
        self.ejections[event.pull] = self.ejections.get(event.pull, 0) + 1

    @on(Repaired)
    def repaired(self, event: Repaired) -> None:
        self.ejections.pop(event.pull, None)

    @on(Enqueued)
    def enqueued(self, event: Enqueued) -> str | None:
        ejections = self.ejections.get(event.pull, 0)
        return f"{event.pull} is enqueued again, unchanged after {ejections} ejections" if ejections >= 2 else None


class PoisonHoldsOthersUp(Sometimes):
    """A pull request is ejected while another waits behind it."""

    @on(Ejected)
    def ejected(self, event: Ejected) -> bool:
        return event.waiting > 0


def poison_in_queue(fixed: bool = False) -> Model:
    """A bot, a merge queue and two pull requests, one of which always fails. No fault is needed."""
    model = Model("poison-in-queue")
    model.service(Forge(), cost=Cost("1s"))
    model.service(Mail(), cost=Cost("1s"))
    model.actor("bot", partial(bot, fixed))
    model.actor("queue", merge_queue)
    model.actor("author", author)
    model.invariant(RetriedAtMostOnce(), PoisonHoldsOthersUp(), WorkFinishes(POISON, SOUND))
    return model
