import pytest
from msgspec.structs import replace

from crawld.model.files import Appended
from crawld.store import (
    commit,
    segments,
)
from tests.support.store import LEASE, A, start


def test_a_dead_nodes_segment_is_fenced(store, clock, one, two):
    start(store, A)
    one.take()
    segment = store.write(segments.open_new, "one", one.run.id, "jsonl", "pages-{:05}.jsonl".format)
    clock.ahead = LEASE + 1
    two.renew()
    two.sweep()

    with pytest.raises(commit.Stale):
        one.commit(one.claim(), appended=[Appended(segment, replace(segment, length=9))])

    [(_, own, due)] = store.write(segments.unsealed, "two")
    assert (own, due) == (False, True)
