"""Two-phase commit in musil, with the states and steps of two_phase.pml. Prints: states seconds"""

import sys
import time

from musil import Action, Model, check

WORKING, PREPARED, COMMITTED, ABORTED = range(4)
UNDECIDED = 0
N = int(sys.argv[1])


def enter(manager, phase, votes=0):
    """A state is the managers' phases, the decision, and bit sets of the votes sent and heard."""
    return lambda s: ((*s[0][:manager], phase, *s[0][manager + 1 :]), s[1], s[2] | votes, s[3])


def steps_of(manager):
    bit = 1 << manager
    yield Action(f"prepare {manager}", lambda s: s[0][manager] == WORKING, enter(manager, PREPARED, bit))
    yield Action(f"give up {manager}", lambda s: s[0][manager] == WORKING, enter(manager, ABORTED))
    yield Action(f"commit {manager}", lambda s: s[1] == COMMITTED, enter(manager, COMMITTED))
    yield Action(f"abort {manager}", lambda s: s[1] == ABORTED, enter(manager, ABORTED))
    yield Action(f"hear {manager}", lambda s: s[1] == UNDECIDED and s[2] & ~s[3] & bit, lambda s: (*s[:3], s[3] | bit))


actions = [
    Action("commit", lambda s: s[1] == UNDECIDED and s[3] == (1 << N) - 1, lambda s: (s[0], COMMITTED, *s[2:])),
    Action("abort", lambda s: s[1] == UNDECIDED, lambda s: (s[0], ABORTED, *s[2:])),
    *(action for manager in range(N) for action in steps_of(manager)),
]
invariants = {"agreement": lambda s: not (COMMITTED in s[0] and ABORTED in s[0])}
started = time.perf_counter()
result = check(Model([((WORKING,) * N, UNDECIDED, 0, 0)], actions, invariants), max_states=10**8)
assert result.ok
print(result.states_explored, time.perf_counter() - started)
