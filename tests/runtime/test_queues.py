import gevent

from crawld.runtime.queues import Queue


def by_first_letter(capacity):
    return Queue("test", capacity, lambda _: 1, owner_of=lambda item: item[0])


def producer(queue, *items):
    def produce():
        for item in items:
            queue.put(item)
        queue.wait_for_room()

    greenlet = gevent.spawn(produce)
    gevent.idle()
    return greenlet


def test_owners_take_turns_and_each_keeps_its_order():
    queue = by_first_letter(10)
    for item in ["a1", "a2", "a3", "b1", "c1", "b2"]:
        queue.put(item)
    assert [queue.get() for _ in range(6)] == ["a1", "b1", "c1", "a2", "b2", "a3"]


def test_a_producer_does_not_wait_for_the_backlog_of_another_owner():
    queue = by_first_letter(4)
    large = producer(queue, *(f"a{n}" for n in range(7)))
    assert producer(queue, "b1").dead  # it has less than its share
    small = producer(queue, "b2")
    assert not large.dead and not small.dead

    assert [queue.get() for _ in range(4)] == ["a0", "b1", "a1", "b2"]
    gevent.idle()
    assert small.dead and not large.dead
    assert queue.is_backed_up("a") and not queue.is_backed_up("b")

    assert [queue.get(), queue.get()] == ["a2", "a3"]
    gevent.idle()
    assert large.dead and not queue.is_backed_up("a")


def test_many_light_items_go_for_each_heavy_one():
    queue = Queue("test", 1600, len, owner_of=lambda item: item[0])
    for item in ["h" * 1000] * 2 + ["l" * 10] * 12:
        queue.put(item)
    assert "".join(queue.get()[0] for _ in range(14)) == "hllllllllllhll"
