import math
import random

from crawld.frontier.gate import MAX_BACKOFF, Gate


def gate_of(size, delay):
    gate = Gate()
    gate.resize(size)
    gate.delay = delay
    return gate


def test_a_permit_comes_back_a_delay_after_its_response_and_only_once():
    gate = gate_of(1, 2)
    permit = gate.acquire(0)
    assert gate.ready_at() == math.inf
    permit.release(5)
    permit.release(6)
    assert gate.acquire(6.9) is None
    assert gate.acquire(7)
    assert gate.acquire(100) is None


def test_starts_are_spaced_from_when_the_request_left():
    gate = gate_of(3, 2)
    permit = gate.acquire(0)
    assert gate.acquire(9) is None
    permit.sent(10)
    assert gate.ready_at() == 12


def test_failures_together_back_off_once_and_success_undoes_it():
    gate = gate_of(3, 0)
    for permit in [gate.acquire(0) for _ in range(3)]:
        permit.release(1)
        gate.slow_down(permit, 1, 0)
    assert gate.spacing == 0.5
    for _ in range(10):
        now = gate.ready_at()
        permit = gate.acquire(now)
        permit.release(now)
        gate.slow_down(permit, now, 100)
        assert gate.ready_at() == now + 100
    assert gate.spacing == MAX_BACKOFF
    for _ in range(4):
        gate.speed_up()
    assert gate.spacing == 0


def test_size_and_delay_hold_through_any_resizing():
    for seed in range(200):
        rng, gate, held, now, last = random.Random(seed), Gate(), [], 0.0, -math.inf
        for _ in range(300):
            now += rng.choice([0, 0, 0.1, 0.7])
            if rng.random() < 0.1:
                gate.resize(rng.randint(1, 5))
                gate.delay = rng.choice([0, 0, 0.3, 1])
            if held and rng.random() < 0.3:
                held.pop(rng.randrange(len(held))).release(now)
            assert gate.busy == len(held), seed
            due = gate.ready_at() <= now
            permit = gate.acquire(now)
            assert bool(permit) == due, seed
            if permit:
                permit.sent(now)
                held.append(permit)
                assert len(held) <= gate.size and now >= last + gate.delay, seed
                last = now
        for permit in held:
            permit.release(now)
        gate.delay = 0
        assert sum(bool(gate.acquire(now)) for _ in range(9)) == gate.size, seed
