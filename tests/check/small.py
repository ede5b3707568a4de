"""Pieces from which the tests build small models."""

from coordsim import Always, Event, Finally, Model, Service, Sometimes, handle, on, operation


class Said(Event):
    word: str


class NeverWrong(Always):
    """Nobody says "wrong"."""

    @on(Said)
    def said(self, event):
        return "it went wrong" if event.word == "wrong" else None


class GetsDone(Finally):
    """Somebody says "done"."""

    def __init__(self):
        self.words = {"done"}

    def owed(self):
        return self.words

    @on(Said)
    def said(self, event):
        self.words.discard(event.word)


class SeesRare(Sometimes):
    """Somebody says "rare"."""

    @on(Said)
    def said(self, event):
        return event.word == "rare"


class Counter(Service):
    def __init__(self, limit=10**9):
        self.count, self.limit = 0, limit

    @operation
    def add(self):
        self.count += 1
        self.cap("the count", self.count, self.limit)
        return self.count

    @operation
    def read(self):
        return self.count

    @operation
    def say(self, word):
        self.emit(Said(word))


counter = handle(Counter)


def model_of(*turns, services=None, invariants=(), **settings):
    model = Model(**settings)
    for service in services or [Counter()]:
        model.service(service)
    for number, turn in enumerate(turns, 1):
        model.actor(f"actor-{number}", turn)
    model.invariant(*invariants)
    return model
