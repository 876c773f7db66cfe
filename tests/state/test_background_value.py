import threading
import time

import pytest

from fieldlab.core.control import checkpoint
from fieldlab_app.state.background_value import BackgroundValue


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.fixture
def gated():
    """A value that doubles its input, each time that the gate lets it."""
    gate = threading.Semaphore(0)
    begun = []

    def double(number):
        begun.append(number)
        while not gate.acquire(timeout=0.001):
            checkpoint()
        return 2 / number**-1

    value = BackgroundValue(double, lambda: value.topic)
    value.topic = "a"
    yield value, gate, begun
    value.close()


def test_an_old_value_stays_only_while_it_is_about_the_same_thing(gated):
    value, gate, _ = gated
    value.want(1)
    gate.release()
    until(lambda: value.settled)
    value.want(2)
    assert value.value == 2
    value.topic = "b"
    assert value.value is None  # before anything new is wanted
    value.want(3)
    gate.release(2)
    until(lambda: value.settled)
    assert value.value == 6
    value.forget_if_stale()
    assert value.value == 6
    value.topic = "c"
    value.forget_if_stale()
    value.topic = "b"
    assert value.value is None


def test_only_the_newest_inputs_are_worked_on(gated):
    value, gate, begun = gated
    value.want(1)
    until(lambda: begun)
    value.want(2)
    value.want(4, interrupt=True)
    until(lambda: len(begun) == 2)
    gate.release()
    until(lambda: value.settled)
    assert begun == [1, 4]
    assert value.value == 8


def test_an_error_belongs_to_its_inputs(gated):
    value, gate, _ = gated
    value.want(0)
    gate.release()
    until(lambda: value.settled)
    assert isinstance(value.error, ZeroDivisionError)
    value.want(1)
    assert value.error is None
