"""Concurrent sends erase a message.

An inbox was one file. To send, an agent read the file, added its message and wrote the whole file back. Two agents
both read before either wrote, so the second write erased the first message, and both were told that they had sent.
The fix holds a lock from the read to the write.

A model of https://github.com/anthropics/claude-code/issues/53896, not a claim about that product today.
"""

from functools import partial

from coordsim import (
    Always,
    Cost,
    Event,
    Faults,
    Model,
    Service,
    Sometimes,
    announce,
    handle,
    on,
    operation,
    retire,
    work,
)
from coordsim_protocols.incidents.goal import Finished, WorkFinishes

MESSAGES = {"alice": "'tests pass'", "bob": "'need a review'"}


class Composed(Event):
    sender: str
    message: str
    says = "{sender} wants to send {message}"


class Read(Event):
    sender: str
    messages: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.sender} reads the inbox: {', '.join(self.messages) or 'empty'}"


class Wrote(Event):
    sender: str
    messages: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.sender} writes the inbox back: {', '.join(self.messages)}"


class Sent(Finished):
    says = "{actor} is told that {task} was sent"


class Inbox(Service):
    """A file that is read and written whole, and a lock that dies with its holder."""

    def __init__(self) -> None:
        self.messages: tuple[str, ...] = ()
        self.locked_by: str | None = None

    @operation
    def read(self, sender: str) -> tuple[str, ...]:
        self.emit(Read(sender, self.messages))
        return self.messages

    @operation
    def write(self, sender: str, messages: tuple[str, ...]) -> None:
        self.messages = messages
        self.emit(Wrote(sender, messages))

    @operation(when=lambda self: self.locked_by is None)
    def lock(self, sender: str) -> None:
        self.locked_by = sender

    @operation
    def unlock(self) -> None:
        self.locked_by = None

    def on_crash(self, actor: str) -> None:
        if self.locked_by == actor:
            self.locked_by = None


inbox = handle(Inbox)


async def send(fixed: bool, sender: str, message: str, _: None) -> None:
    await work("exponential(1s)", "composing")
    await announce(Composed(sender, message))
    if fixed:
        await inbox.lock(sender)
    messages = await inbox.read(sender)
    await inbox.write(sender, (*messages, message))
    await announce(Sent(sender, message))
    if fixed:
        await inbox.unlock()
    await retire()


class SentMailIsKept(Always):
    """Every message whose sender was told of success is in the inbox."""

    def __init__(self) -> None:
        self.sent: set[str] = set()

    @on(Sent)
    def confirmed(self, event: Sent) -> None:
        self.sent.add(event.task)

    @on(Wrote)
    def wrote(self, event: Wrote) -> str | None:
        erased = [message for message in self.sent if message not in event.messages]
        return f"{event.sender}'s write erases {erased[0]}, which was reported as sent" if erased else None


class SendsOverlap(Sometimes):
    """One agent wants to send while another is between its read and its write."""

    def __init__(self) -> None:
        self.midway: set[str] = set()

    @on(Read)
    def read(self, event: Read) -> None:
        self.midway.add(event.sender)

    @on(Wrote)
    def wrote(self, event: Wrote) -> None:
        self.midway.discard(event.sender)

    @on(Composed)
    def composed(self, event: Composed) -> bool:
        return bool(self.midway - {event.sender})


def lost_message(fixed: bool = False) -> Model:
    """Two agents send to one inbox file."""
    model = Model("lost-message", Faults(budget={"crash": 1}))
    model.service(Inbox(), cost=Cost("1s"))
    for sender, message in MESSAGES.items():
        model.actor(sender, partial(send, fixed, sender, message))
    model.invariant(SentMailIsKept(), SendsOverlap(), WorkFinishes(*MESSAGES.values()))
    return model
