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

JOB, CUSTOMERS = "the mailing", ("Ann", "Bo")


class HandedOut(Event):
    worker: str
    says = "the broker hands the mailing to {worker} and hides it for an hour"


class Reappeared(Event):
    says = "an hour passes with no acknowledgement, so the broker offers the mailing again"


class Mailed(Event):
    worker: str
    customer: str
    says = "{worker} mails {customer}"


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
    def send(self, worker: str, customer: str, key: str | None) -> None:
        self.emit(Suppressed(worker) if key in self.keys else Mailed(worker, customer))
        if key:
            self.keys.add(key)


broker, mail_server = handle(Broker), handle(MailServer)


async def run_job(fixed: bool, worker: str, _: None) -> None:
    await broker.take(worker)
    for customer in CUSTOMERS:
        key = f"{JOB} to {customer}" if fixed else None
        await work("1h55m", then=mail_server.send(worker, customer, key))
    await broker.acknowledge(worker)


class MailedOnce(Always):
    """Each customer gets the mail once."""

    def __init__(self) -> None:
        self.mailed: set[str] = set()

    @on(Mailed)
    def sent(self, event: Mailed) -> str | None:
        if event.customer in self.mailed:
            return f"{event.customer} gets the same mail twice"
        self.mailed.add(event.customer)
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
