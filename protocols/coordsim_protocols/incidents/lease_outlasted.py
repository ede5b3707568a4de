"""A job outlasts its visibility timeout.

A broker hid a job for an hour after handing it out, and took it for lost if no acknowledgement came. A bulk mailing
took almost four hours, so a new copy started every hour while the first still ran. Nothing crashed.

A longer timeout only makes this rarer, since a broker cannot tell a slow worker from a dead one. The fix makes a
second copy harmless: the mail server sends each idempotency key once.

A model of https://github.com/pretix/pretix/issues/2058, not a claim about that product today.
"""

from functools import partial

from coordsim import Always, Cost, Event, Faults, Model, Service, Sometimes, handle, on, operation, work
from coordsim_protocols.incidents.goal import Finished, WorkFinishes

JOB = "the mailing"


class HandedOut(Event):
    worker: str
    says = "the broker hands the mailing to {worker} and hides it for an hour"


class Reappeared(Event):
    says = "an hour passes with no acknowledgement, so the broker offers the mailing again"


class Mailed(Event):
    worker: str
    says = "{worker} mails the customers"


class Suppressed(Event):
    worker: str
    says = "the mail server has seen this key before, and drops {worker}'s copy"


class Broker(Service):
    def __init__(self) -> None:
        self.visible = True

    @operation(when=lambda self: self.visible, idle=True)
    def take(self, worker: str) -> None:
        self.visible = False
        self.arm("visibility timeout", "1h", self.offer_again)
        self.emit(HandedOut(worker))

    @operation
    def acknowledge(self, worker: str) -> None:
        self.visible = False
        self.cancel("visibility timeout")
        self.emit(Finished(worker, JOB))

    def offer_again(self) -> None:
        self.visible = True
        self.emit(Reappeared())


class MailServer(Service):
    def __init__(self) -> None:
        self.keys: set[str] = set()

    @operation
    def send(self, worker: str, key: str | None) -> None:
        self.emit(Suppressed(worker) if key in self.keys else Mailed(worker))
        if key:
            self.keys.add(key)


broker, mail_server = handle(Broker), handle(MailServer)


async def run_job(fixed: bool, worker: str, _: None) -> None:
    await broker.take(worker)
    await work("3h50m", then=mail_server.send(worker, key=JOB if fixed else None))
    await broker.acknowledge(worker)


class MailedOnce(Always):
    """A job's effect on the outside world happens once."""

    def __init__(self) -> None:
        self.first: str | None = None

    @on(Mailed)
    def mailed(self, event: Mailed) -> str | None:
        if self.first:
            return f"the customers get the mail twice, from {self.first} and from {event.worker}"
        self.first = event.worker
        return None


class SecondCopyIsDropped(Sometimes):
    """A second copy of the job gets as far as the mail server."""

    @on(Suppressed)
    def suppressed(self, event: Suppressed) -> bool:
        return True


def lease_outlasted(fixed: bool = False) -> Model:
    """Two workers and one long job. `early_timer` stands for a timeout that is shorter than the job."""
    model = Model("lease-outlasted", Faults(budget={"early_timer": 2}))
    model.service(Broker(), cost=Cost("1s"))
    model.service(MailServer())
    for worker in ("worker-1", "worker-2"):
        model.actor(worker, partial(run_job, fixed, worker))
    model.invariant(MailedOnce(), SecondCopyIsDropped(), WorkFinishes(JOB))
    return model
