import random

import pytest

from crawld.model import freshness
from crawld.model.freshness import DAY, Estimate, Rate


@pytest.mark.parametrize("period", [3600, DAY, 30 * DAY])
def test_a_rate_is_learnt_from_readings_at_any_times(period):
    chance = random.Random(1)
    rate = Rate.at_first(0)
    for _ in range(400):
        interval = chance.uniform(0.2, 1.5) * period
        rate = rate.after(interval, chance.expovariate(1 / period) < interval)

    assert period / 2 < rate.seconds / rate.changes < period * 2


def test_the_best_are_those_of_the_most_worth_in_any_class():
    chance = random.Random(1)
    pages = [(chance.choice(freshness.PACES), chance.uniform(0, 30 * DAY)) for _ in range(500)]
    by_pace = {
        pace: sorted(((page[1], page) for page in pages if page[0] == pace), reverse=True)
        for pace in freshness.PACES
    }

    best = freshness.best(by_pace, 50)

    assert best == sorted(pages, key=lambda page: -freshness.worth(*page))[:50]


def test_a_page_that_is_never_fresh_for_long_is_worth_little_and_so_is_one_that_never_changes():
    each_minute, weekly, hardly_ever = (freshness.worth(pace, 2 * DAY) for pace in (0, 13, 23))

    assert weekly > 50 * max(each_minute, hardly_ever)


@pytest.mark.parametrize(("budget", "mean"), [(0, 0), (1, 0.25), (10, 1), (100, 8), (10**6, 200)])
def test_a_little_of_a_budget_is_spent_at_random(budget, mean):
    counts = [freshness.samples_in(budget, step / 100) for step in range(100)]

    assert sum(counts) / 100 == mean and max(counts) <= budget


def test_the_estimate_is_of_the_pages_that_were_not_just_read():
    estimate = Estimate()
    for number in range(3000):
        estimate.add(is_hit=number % 10 == 0)

    assert estimate.freshness(1000, just_read=500) == pytest.approx(0.95, abs=0.002)
    assert estimate.freshness(1000, just_read=1000) == 1
