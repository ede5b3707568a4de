"""The kernel's rules, as the timed driver keeps them."""

import math
from functools import partial

import pytest

from coordsim import (
    Always,
    Cost,
    Event,
    Faults,
    Finally,
    Model,
    ModelError,
    Observer,
    RateLimited,
    Service,
    Unconfirmed,
    announce,
    chance,
    every,
    fault,
    handle,
    on,
    operation,
    retire,
    select,
    sleep,
    timeout,
    work,
)
from coordsim.drivers.timed import TimedRun
from coordsim.services import Mail


class Noted(Event):
    what: object


class Diary(Observer):
    def __init__(self):
        self.entries = []

    @on(Noted)
    def noted(self, event):
        self.entries.append((self.now(), event.what))


class Counter(Service):
    def __init__(self):
        self.count = 0

    @operation
    def add(self, amount=1):
        self.count += amount
        return self.count

    @operation(when=lambda self, least: self.count >= least)
    def reached(self, least):
        return self.count

    @operation
    def add_later(self, time):
        self.arm("later", time, self.add, 100)

    @operation
    def put_off(self):
        self.restart("later")

    @operation
    def call_off(self):
        self.cancel("later")


counter, mail = handle(Counter), handle(Mail)


def model_of(*bodies, cost=None, **settings):
    async def once(body, _):
        await body()
        await retire()

    model = Model(**settings)
    model.service(Counter(), cost=cost or Cost())
    model.service(Mail())
    for number, body in enumerate(bodies):
        model.actor(f"actor-{number}", partial(once, body))
    return model


def simulate(model, seed=0):
    diary = Diary()
    run = TimedRun(model, seed, [diary])
    run.run()
    return run, diary.entries


def note(what):
    return announce(Noted(what))


def test_an_operation_takes_effect_when_its_latency_ends():
    async def add():
        await note(await counter.add(amount=5))

    async def wait():
        await note(await counter.reached(5))

    run, entries = simulate(model_of(add, wait, cost=Cost("2s", tokens=7)))
    assert entries == [(2000, 5), (2000, 5)]
    assert [runner.tokens for runner in run.runners.values()] == [7, 7]


def test_a_receive_that_lost_to_a_timeout_swallows_no_message():
    async def listen():
        await note(await select(mail.receive("me"), timeout("1s")))
        await sleep("5s")
        await note(await mail.receive("me"))

    async def send():
        await sleep("2s")
        await mail.send("me", "hello")

    assert simulate(model_of(listen, send))[1] == [(1000, (1, None)), (6000, "hello")]


@pytest.mark.parametrize("seed", range(8))
def test_a_message_at_the_instant_of_a_timeout_is_received_exactly_once(seed):
    async def listen():
        timed_out, message = await select(mail.receive("me"), timeout("1s"))
        await note(await mail.receive("me") if timed_out else message)

    async def send():
        await sleep("1s", then=mail.send("me", "hello"))

    run, entries = simulate(model_of(listen, send), seed)
    assert entries == [(1000, "hello")]
    assert not run.services["mail"].boxes


def test_a_timeout_that_lost_does_not_move_the_clock():
    async def body():
        await select(work("1s"), timeout("1h"))

    assert simulate(model_of(body))[0].now == 1000


def test_faults_do_not_keep_a_finished_run_alive():
    model = model_of(lambda: work("1s"), lambda: mail.receive("nobody"), faults=Faults(rates={"crash": 1}))
    run, _ = simulate(model)
    assert (run.outcome, run.now) == ("finished", 1000)


def test_timers_fire_once_and_can_be_put_off_or_cancelled():
    async def body():
        await counter.add_later("10s")
        await sleep("6s", then=counter.put_off())
        await note(await counter.reached(1))
        await counter.add_later("1s")
        await counter.call_off()
        await sleep("1m")
        await note(await counter.add(0))

    assert simulate(model_of(body))[1] == [(16_000, 100), (76_000, 100)]


def test_blocked_callers_are_served_in_order():
    async def listen(delay):
        await sleep(delay)
        await note((delay, await mail.receive("all")))

    async def send():
        await sleep("1s")
        for number in range(3):
            await mail.send("all", number)

    entries = simulate(model_of(*(partial(listen, delay) for delay in (30, 10, 20)), send))[1]
    assert [what for _, what in entries] == [(10, 0), (20, 1), (30, 2)]


def test_the_seed_breaks_ties():
    async def body(name):
        await sleep("1s")
        await note(name)

    model = model_of(partial(body, "a"), partial(body, "b"))
    assert {simulate(model, seed)[1][0][1] for seed in range(20)} == {"a", "b"}


def test_a_crash_performs_nothing_from_a_finally_block_and_resets_memory():
    async def turn(memory):
        await note(memory)
        try:
            await work("1s" if memory == "first" else "1000h")
        finally:
            if memory == "second":
                await counter.add()
        return "second"

    model = model_of(faults=Faults(rates={"crash": 1}), deadline="10h")
    model.actor("victim", turn, "first")
    run, entries = simulate(model)
    assert run.faults["crash"] > 2
    assert [what for _, what in entries[:4]] == ["first", "second", "first", "second"]
    assert run.services["counter"].count == 0


@pytest.mark.parametrize("kind", ["crash", "pause"])
def test_a_sidecar_stops_with_its_host(kind):
    async def idle(_):
        await sleep("1000h")

    model = model_of(faults=Faults(rates={kind: 1}, restart_time="1h", pause_time="1h"), deadline="400h")
    model.actor("host", idle)
    model.actor("beat", every("1m", counter.add), host="host")
    run, _ = simulate(model)
    up_minutes = (run.now - run.runners["host"].ledger["down"]) / 60_000
    assert up_minutes == pytest.approx(200 * 60, rel=0.15)
    assert up_minutes - run.faults[kind] - 1 <= run.services["counter"].count <= up_minutes


def test_a_pause_delays_work_by_its_length():
    async def body():
        await work("10h")
        await note("done")

    run, entries = simulate(model_of(body, faults=Faults(rates={"pause": 1}, pause_time="7m"), patience="100h"))
    assert run.faults["pause"] > 3
    assert entries == [(36_000_000 + run.faults["pause"] * 420_000, "done")]


def test_compaction_clears_memory_only_at_a_checkpoint():
    async def turn(count):
        await work("1m")
        await work("1m")
        await note(count)
        return count + 1

    model = model_of(faults=Faults(rates={"compaction": 3}), deadline="10h")
    model.actor("forgetful", turn, 0)
    run, entries = simulate(model)
    assert len(entries) == 300
    assert sum(count == 0 for _, count in entries) in (run.faults["compaction"], run.faults["compaction"] + 1)
    assert run.faults["compaction"] > 10


def test_compaction_strikes_an_idle_actor_at_once_and_not_after_its_next_step():
    async def turn(memory):
        await note(memory)
        return await mail.receive("me") if memory else await work("1s") or "ready"

    model = model_of(lambda: sleep("100h", then=mail.send("me", "a task")), faults=Faults(rates={"compaction": 1}))
    model.deadline = 360_000_001
    model.actor("idler", turn)
    run, entries = simulate(model)
    assert run.faults["compaction"] > 50
    assert entries[-1] == (360_000_000, "a task")


@pytest.mark.parametrize(("kind", "received"), [("lost_message", 0), ("repeated_message", 2), ("late_message", 1)])
def test_message_faults(kind, received):
    async def body():
        await mail.send("box", "hello")
        await note(len(await mail.drain("box")))
        await sleep("1h")
        await note(len(await mail.drain("box")))

    at_once, later = (count for _, count in simulate(model_of(body, faults=Faults(rates={kind: 1})))[1])
    assert (at_once, at_once + later) == (kind == "repeated_message", received)


def test_an_unconfirmed_call_takes_effect_and_a_rate_limited_one_does_not():
    async def body():
        for _ in range(200):
            try:
                await counter.add()
            except (Unconfirmed, RateLimited) as error:
                await note(type(error))

    run, entries = simulate(
        model_of(body, cost=Cost("10s"), faults=Faults(rates={"unconfirmed": 0.2, "rate_limit": 20}))
    )
    errors = [error for _, error in entries]
    assert Unconfirmed in errors
    assert 0 < errors.count(RateLimited) == 200 - run.services["counter"].count


def test_chances_and_fault_rates_are_kept():
    async def body():
        for _ in range(4000):
            await note((await chance(0.3), await fault("typo")))

    answers = [what for _, what in simulate(model_of(body, faults=Faults(rates={"typo": 0.1})))[1]]
    assert sum(won for won, _ in answers) / 4000 == pytest.approx(0.3, abs=4 * math.sqrt(0.21 / 4000))
    assert sum(kind == "typo" for _, kind in answers) / 4000 == pytest.approx(0.1, abs=4 * math.sqrt(0.09 / 4000))


class HearsBack(Finally):
    """A reply comes."""

    waiting = ("a reply",)

    @on(Noted)
    def noted(self, event):
        self.waiting = ()

    def owed(self):
        return self.waiting


@pytest.mark.parametrize("wait", [lambda: mail.receive("me"), lambda: sleep("1m"), lambda: sleep(0)])
def test_a_deadlock_and_a_livelock_both_stall(wait):
    async def turn(_):
        await wait()

    model = model_of()
    model.actor("waiter", turn)
    model.invariant(HearsBack())
    run, _ = simulate(model)
    assert run.outcome == "stalled"
    assert run.violations["hears-back"].message == "still waiting for a reply"


class Sloppy(Service):
    def __init__(self):
        self.open = False

    @operation(when=lambda self, key: self.open, keyed=True)
    def enter(self, key):
        pass

    @operation
    def unlock(self):
        self.open = True

    @operation(quiet=True)
    def unlock_quietly(self):
        self.open = True

    @operation(when=lambda self: self.open)
    def wait(self):
        pass

    @operation
    def snoop(self):
        return self.peer(Counter).count


class Vague(Always):
    @on(Noted)
    def noted(self, event):
        return False


sloppy = handle(Sloppy)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda: sloppy.snoop(), "must declare it"),
        (lambda: sloppy.open, "unknown operation 'open'"),
        (lambda: sleep(-1), "milliseconds from 0 up"),
        (lambda: sleep(1.5), "milliseconds from 0 up"),
        (lambda: sleep("5"), "not a duration"),
        (lambda: handle(Sloppy, "other").unlock(), "unknown service 'other'"),
        (lambda: note("anything"), "returned False"),
        (lambda: select(chance(0.5)), "take operations and waits"),
    ],
)
def test_a_broken_rule_is_explained_at_the_users_line(body, message):
    model = model_of(body)
    model.service(Sloppy())
    model.invariant(Vague())
    with pytest.raises(ModelError, match=message) as raised:
        simulate(model)
    assert "test_timed.py:" in str(raised.value)


@pytest.mark.parametrize(
    ("wait", "unlock"), [(lambda: sloppy.enter("door"), sloppy.unlock), (sloppy.wait, sloppy.unlock_quietly)]
)
def test_a_missing_wake_is_reported_and_not_taken_for_a_stall(wait, unlock):
    model = model_of(wait, lambda: sleep("1s", then=unlock()))
    model.service(Sloppy())
    with pytest.raises(ModelError, match="never called wake"):
        simulate(model)


def test_a_turn_that_never_awaits_is_refused():
    async def spin(memory):
        return memory

    model = Model()
    model.actor("spinner", spin)
    with pytest.raises(ModelError, match="without awaiting"):
        simulate(model)
