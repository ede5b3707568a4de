"""Compaction erases who is working on what.

A lead started a background agent, and knew of it only from its own context. The context was summarised and the
summary left the agent out. The work looked unstarted, so the lead started another agent on the same file, and one
result overwrote the other. The fix keeps a record of running work on disk. It is proof against compaction,
which strikes between turns, but not against a crash between the dispatch and the record.

A model of https://github.com/anthropics/claude-code/issues/90036, not a claim about that product today.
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
    Struck,
    announce,
    handle,
    on,
    operation,
    retire,
    sleep,
    work,
)
from coordsim.services import Mail
from coordsim_protocols.incidents.goal import Finished, WorkFinishes

REPORT, RECORD = "report.md", "running.json"


class Dispatched(Event):
    says = "the report looks unstarted, so the lead starts a background agent"


class Wrote(Finished):
    says = "{actor} writes {task}"


class Disk(Service):
    def __init__(self) -> None:
        self.files: set[str] = set()

    @operation
    def exists(self, file: str) -> bool:
        return file in self.files

    @operation
    def write(self, writer: str, file: str) -> None:
        self.files.add(file)
        self.emit(Wrote(writer, file))


disk, mail = handle(Disk), handle(Mail)


async def lead(fixed: bool, remembers_agent: bool) -> bool:
    """What a turn returns is the actor's memory, and compaction resets that."""
    if await disk.exists(REPORT):
        await retire()
    if remembers_agent or (fixed and await disk.exists(RECORD)):
        await sleep("5m")
        return True
    await mail.send("background", REPORT)
    await announce(Dispatched())
    if fixed:
        await disk.write("the lead", RECORD)
    return True


async def background_agent(name: str, _: None) -> None:
    file = await mail.receive("background")
    await work("30m", then=disk.write(name, file))
    await retire()


class OneWriterPerFile(Always):
    """The report has one writer."""

    def __init__(self) -> None:
        self.author: str | None = None

    @on(Wrote)
    def wrote(self, event: Wrote) -> str | None:
        if event.task != REPORT:
            return None
        earlier, self.author = self.author, event.actor
        return f"{event.actor} overwrites the {REPORT} that {earlier} wrote" if earlier else None


class CompactedWhileAgentRuns(Sometimes):
    """The lead's context is compacted while its background agent is at work."""

    def __init__(self) -> None:
        self.written = False

    @on(Wrote)
    def wrote(self, event: Wrote) -> None:
        self.written |= event.task == REPORT

    @on(Struck)
    def struck(self, event: Struck) -> bool:
        return event.fault == "compaction" and not self.written


def forgotten_worker(fixed: bool = False) -> Model:
    """A lead whose context may be compacted, and two background agents that it can start."""
    model = Model("forgotten-worker", Faults(budget={"compaction": 2}, rates={"compaction": 2}))
    model.service(Disk(), cost=Cost("1s"))
    model.service(Mail(), cost=Cost("1s"))
    model.actor("lead", partial(lead, fixed), memory=False)
    for name in ("agent-1", "agent-2"):
        model.actor(name, partial(background_agent, name))
    model.invariant(OneWriterPerFile(), CompactedWhileAgentRuns(), WorkFinishes(REPORT))
    return model
