import random
import statistics
from collections import deque, namedtuple
from itertools import islice

import pytest

from coordsim import InputError, Table, Value, milliseconds
from coordsim.kernel.durations import mean, samples
from coordsim.kernel.frozen import Unfreezable, freeze, snapshot, thaw

Won, Lost = namedtuple("Won", "task"), namedtuple("Lost", "task")


class Pair(Value):
    left: object
    right: object


@pytest.mark.parametrize(
    ("one", "other"),
    [(Won(1), Lost(1)), (Won(1), (1,)), (1, True), (1, 1.0), ((1,), [1]), ({"a": 1, "b": 2}, {"b": 2, "a": 1})],
)
def test_state_compares_by_type_and_order(one, other):
    assert snapshot([Pair(one, 0)]) != snapshot([Pair(other, 0)])


def test_a_table_forgets_its_insertion_order():
    one, other = Table(a=1, b=2), Table(b=2, a=1)
    assert snapshot(one) == snapshot(other)
    assert other.items() == [("a", 1), ("b", 2)]


def test_thawing_gives_an_equal_and_separate_copy():
    state = {"queue": deque([Won(1)], maxlen=3), "seen": {"b", "a"}, "table": Table(x=[Pair(1.5, None)])}
    copy = thaw(snapshot(state))
    assert copy == state
    assert copy["table"]["x"] is not state["table"]["x"]
    assert (list(copy["seen"]), copy["queue"].maxlen) == (["a", "b"], 3)


def test_what_a_copy_would_get_wrong_is_refused():
    shared = []
    with pytest.raises(Unfreezable, match="two places"):
        snapshot([shared, shared])
    with pytest.raises(Unfreezable, match="cannot be part of the state"):
        snapshot([random.Random(0)])
    with pytest.raises(Unfreezable, match="mutable"):
        freeze(Pair(1, [2]))


@pytest.mark.parametrize(("text", "ms"), [("90s", 90_000), ("1h30m", 5_400_000), ("1.5 H", 5_400_000), ("20ms", 20)])
def test_durations(text, ms):
    assert milliseconds(text) == ms


@pytest.mark.parametrize(
    ("text", "cause"), [("90", "unit"), ("-5m", "negative"), ("5 weeks", "unit"), ("99999d", "limit")]
)
def test_bad_durations(text, cause):
    with pytest.raises(InputError, match=cause):
        milliseconds(text)


@pytest.mark.parametrize(
    ("text", "expected"), [("lognormal(6m, 1.0)", 593_540), ("exponential(2m)", 120_000), ("uniform(5s, 15s)", 10_000)]
)
def test_distributions_have_their_closed_form_means(text, expected):
    assert mean(text) == pytest.approx(expected, abs=1)
    assert statistics.fmean(islice(samples(text, "test"), 50_000)) == pytest.approx(expected, rel=0.02)
