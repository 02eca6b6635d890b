"""Lets a page run until it has settled.

It runs on virtual time, which stands still while a request is under way and else passes at once.
So its timers fire without anyone waiting for them, and a slow answer is never missed.
"""

from collections import deque
from typing import Any

import gevent

from crawld.model.loading import MOST_BESIDE_A_NOTICE, SITE_PARTS, is_loading
from crawld.render.devtools import Params
from crawld.render.visit import Visit

# Milliseconds of the page's time.
AT_ONCE = 1000  # a navigation within this is a redirect, whatever the page shows
TO_SETTLE = 5000
MOST_TO_SETTLE = 30_000  # for a page that shows nothing yet

MOST_FOR_A_NOTICE = 250  # characters that may only say where the page is about to go
# Other threads work in real time. They get rounds of this many seconds, until the text is steady.
A_ROUND = 0.1
STEADY_ROUNDS = 5
MOST_ROUNDS = 30
MOST_TASKS = 10  # that it is waited for one after another


class NeedsDrawing(Exception):
    """The page asks what is in view, which only a tab that draws can tell it."""


class StillLoading(Exception):
    """The page waits for something, which a thorough try may give it."""


def settle(visit: Visit) -> None:
    visit.let_time_pass(AT_ONCE)
    visit.is_late = True
    visit.let_time_pass(TO_SETTLE - AT_ONCE)
    catch_up(visit)
    for _ in range(TO_SETTLE, MOST_TO_SETTLE, TO_SETTLE):
        texts = _first_texts(visit)
        if visit.late_target or (texts and not is_loading(texts)):
            return
        visit.let_time_pass(TO_SETTLE)
    catch_up(visit)
    texts = _first_texts(visit)
    may_lack_an_image = visit.for_the_eye and not visit.page.archives
    is_blank = may_lack_an_image and not visit.run("lengthOfText")
    if (is_loading(texts) or is_blank) and not (visit.page.is_thorough or visit.late_target):
        raise StillLoading


def catch_up(visit: Visit) -> None:
    """Gives it what virtual time does not: frames, and the work of other threads."""
    uses = _wait_for_tasks(visit)
    if uses.get("frames") and not visit.draws:
        raise NeedsDrawing
    if uses.get("threads") or visit.page.is_thorough:
        _wait_for_threads(visit)
        visit.let_time_pass(AT_ONCE)
    if uses.get("frames"):
        visit.draw()


def _wait_for_tasks(visit: Visit) -> Params:
    """Returns what the page has used by then."""
    rounds = iter(range(MOST_ROUNDS))
    for _ in range(MOST_TASKS):
        uses = visit.uses()
        if uses.get("started", 0) == visit.tasks and not uses.get("pending"):
            break
        visit.tasks = uses.get("started", 0)
        while visit.uses().get("pending") and next(rounds, None) is not None:
            gevent.sleep(A_ROUND)
            visit.let_time_pass(1)
        visit.let_time_pass(AT_ONCE)
    return uses


def _wait_for_threads(visit: Visit) -> None:
    lengths: deque[int] = deque(maxlen=STEADY_ROUNDS)
    for _ in range(MOST_ROUNDS):
        gevent.sleep(A_ROUND)
        if visit.page.is_thorough:
            visit.draw()
        else:
            visit.let_time_pass(round(A_ROUND * 1000))
        lengths.append(visit.run("lengthOfText"))
        if lengths.count(lengths[-1]) == STEADY_ROUNDS and lengths[-1] > MOST_FOR_A_NOTICE:
            return


def _first_texts(visit: Visit) -> Any:
    return visit.run("firstTexts", 2 * MOST_BESIDE_A_NOTICE, ",".join(SITE_PARTS))
