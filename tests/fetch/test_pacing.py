import itertools
import types

import gevent

from crawld.fetch import pacing


def test_the_more_greenlets_are_busy_the_shorter_is_the_turn_of_each(monkeypatch):
    clock = types.SimpleNamespace(now=0.0)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(pacing, "time", clock)
    step = 0.0001
    turns = []

    def work(name):
        pacer = pacing.Pacer()
        for _ in range(100):
            clock.now += step
            turns.append(name)
            pacer.step()

    gevent.joinall([gevent.spawn(work, name) for name in range(100)], raise_error=True)

    lengths = [(name, len(list(steps)) * step) for name, steps in itertools.groupby(turns)]
    assert lengths[0][1] >= pacing.SLICE * 0.9
    assert next(length for name, length in lengths if name == 99) < pacing.SLICE / 4
