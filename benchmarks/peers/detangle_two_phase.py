"""Two-phase commit as asyncio tasks under detangle, at 50 steps a run. Prints steps per second.

An actor that cannot move waits on an event, so no scheduling decision is wasted.
"""

import asyncio
import time

import detangle

MANAGERS, STEPS, RUNS = 8, 50, 1500
total = 0


async def two_phase():
    phase, sent, heard, decision = ["working"] * MANAGERS, set(), set(), None
    decided, steps = asyncio.Event(), 0

    async def may_step():
        global total
        nonlocal steps
        await asyncio.sleep(0)
        if steps == STEPS:
            decided.set()
            return False
        steps, total = steps + 1, total + 1
        return True

    async def manage(i):
        while await may_step():
            options = (["prepared", "aborted"] if phase[i] == "working" else []) + ([decision] if decision else [])
            phase[i] = detangle.choice(options)
            if phase[i] == "prepared":
                sent.add(i)
            assert not {"committed", "aborted"} <= set(phase)
            if not decided.is_set():
                await decided.wait()

    async def coordinate():
        nonlocal decision
        while not decision and await may_step():
            option = detangle.choice(["aborted", *sorted(sent - heard), *["committed"] * (len(heard) == MANAGERS)])
            if isinstance(option, int):
                heard.add(option)
            else:
                decision = option
                decided.set()

    await asyncio.gather(coordinate(), *map(manage, range(MANAGERS)))


if __name__ == "__main__":
    start = time.process_time()
    detangle.explore(two_phase, runs=RUNS, seed=0, database=False)
    print(round(total / (time.process_time() - start)))
