"""Memoised actors. An actor's state is its memory and the results that it has seen since its checkpoint."""

from typing import Any

from coordsim.kernel.blame import Line, blame, blaming
from coordsim.kernel.events import Event
from coordsim.kernel.frozen import Frozen, freeze
from coordsim.kernel.model import Actor
from coordsim.kernel.threads import Thread

HIDDEN_STATE = (
    "{actor} acted differently on the same memory and results, so it has hidden state. An actor may not use "
    "`random`, a clock, or a global, closure or attribute that changes; use `choose`, memory or a service"
)


class Local:
    """One state of one actor, and a node of the tree of what it has seen since its checkpoint."""

    __slots__ = ("actor", "after", "answer", "asked", "depth", "memory", "parent", "request", "stack")

    def __init__(self, thread: Thread, parent: "Local | None", answer: Any) -> None:
        self.actor, self.memory, self.parent, self.answer = thread.actor, thread.memory, parent, answer
        self.depth: int = parent.depth + 1 if parent else 0
        self.request, self.stack = thread.request, thread.stack()
        with blaming(thread.stack):
            self.asked = freeze(thread.request)
        self.after: dict[Frozen, tuple[Local, tuple[Event, ...]]] = {}


class Turns:
    """Finds each step of each actor once, by replaying its coroutine from the checkpoint."""

    def __init__(self, faults_on: frozenset[str]) -> None:
        self.faults_on = faults_on
        self.checkpoints: dict[tuple[str, Frozen], Local] = {}

    def start(self, actor: Actor) -> tuple[Local, tuple[Event, ...]]:
        """An actor with its first memory, and what it announces before its first step."""
        events: list[Event] = []
        thread = Thread(actor, self.faults_on, events.append)
        try:
            with blaming():
                thread.start(actor.memory)
                return self._checkpoint(thread, []), tuple(events)
        finally:
            thread.discard()

    def advance(self, local: Local, answer: Any) -> tuple[Local, tuple[Event, ...]]:
        """Where an actor gets to when its await gives `answer`, and what it announces on the way."""
        key = freeze(answer)
        if key not in local.after:
            events: list[Event] = []
            thread = Thread(local.actor, self.faults_on, events.append)
            try:
                with blaming():
                    self._replay(thread, local)
                    events.clear()
                    thread.resume(answer)
                reached = (
                    self._checkpoint(thread, local.stack) if thread.at_checkpoint else Local(thread, local, answer)
                )
            finally:
                thread.discard()
            local.after[key] = reached, tuple(events)
        return local.after[key]

    def _replay(self, thread: Thread, local: Local) -> None:
        path = [local]
        while path[-1].parent:
            path.append(path[-1].parent)
        thread.start(local.memory)
        for earlier in reversed(path):
            if earlier.parent:
                thread.resume(earlier.answer)
            _confirm(thread, earlier)

    def _checkpoint(self, thread: Thread, returned_from: list[Line]) -> Local:
        with blaming(lambda: returned_from or thread.stack()):
            key = thread.actor.name, freeze(thread.memory)
        if key in self.checkpoints:
            _confirm(thread, self.checkpoints[key])
        else:
            self.checkpoints[key] = Local(thread, None, None)
        return self.checkpoints[key]


def _confirm(thread: Thread, local: Local) -> None:
    if thread.request != local.request or thread.at_checkpoint != (local.parent is None):
        raise blame(HIDDEN_STATE.format(actor=thread.actor.name), thread.stack())
