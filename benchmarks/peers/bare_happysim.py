"""The loop of bare_simpy.py in happysim. Prints steps per second."""

import random
import time

from bare_simpy import AGENTS, STEPS
from happysimulator import Entity, Event, Instant, Simulation


class Agent(Entity):
    def __init__(self, name, rng, store):
        super().__init__(name)
        self.rng, self.store = rng, store

    def handle_event(self, event):
        for step in range(STEPS):
            yield self.rng.expovariate(1.0)
            self.store[self.name] = step


def steps_per_second() -> float:
    rng, store = random.Random(1), {}
    start = time.process_time()
    agents = [Agent(str(number), rng, store) for number in range(AGENTS)]
    simulation = Simulation(entities=agents, end_time=Instant.from_seconds(100 * STEPS))
    for agent in agents:
        simulation.schedule(Event(time=Instant.Epoch, event_type="start", target=agent))
    simulation.run()
    assert set(store.values()) == {STEPS - 1}
    return AGENTS * STEPS / (time.process_time() - start)


if __name__ == "__main__":
    print(round(steps_per_second()))
