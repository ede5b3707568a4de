"""The loop of bare_simpy.py in salabim, with generators and no tracing. Prints steps per second."""

import random
import time

import salabim
from bare_simpy import AGENTS, STEPS

salabim.yieldless(False)


class Agent(salabim.Component):
    def process(self, rng, store, number):
        for step in range(STEPS):
            yield self.hold(rng.expovariate(1.0))
            store[number] = step


def steps_per_second() -> float:
    env, rng, store = salabim.Environment(trace=False), random.Random(1), {}
    start = time.process_time()
    for number in range(AGENTS):
        Agent(rng=rng, store=store, number=number)
    env.run()
    assert set(store.values()) == {STEPS - 1}
    return AGENTS * STEPS / (time.process_time() - start)


if __name__ == "__main__":
    print(round(steps_per_second()))
