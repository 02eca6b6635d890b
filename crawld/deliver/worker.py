"""A worker: sends one destination what has been published for it, a step at a time.

It notes progress only after the destination has said yes, so what a crash interrupts goes again.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

import gevent

from crawld.deliver import claims
from crawld.deliver.access import Access
from crawld.deliver.answers import Refusal, RunGone, Trouble
from crawld.deliver.base import Destination, FeedDestination, Place
from crawld.deliver.claims import DeliveryClaim, Progress
from crawld.files import durable, manifest
from crawld.files.reader import read_lines, urls_of
from crawld.model.errors import Invalid
from crawld.model.files import FEED, Manifest, run_folder
from crawld.model.policy import backoff
from crawld.model.settings import Settings
from crawld.model.units import format_duration
from crawld.node.identity import Identity
from crawld.node.metrics import Metrics
from crawld.node.wakeups import Wakeups
from crawld.runtime.scratch import Scratch
from crawld.store.database import Database, Unavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

BATCH_BYTES = 2_000_000
MAX_GAP = 60.0  # between tries, unless the destination asks for more
MAX_ASKED_GAP = 3600.0
REST = 0.5  # after a failure, before another job tries the same destination
# So many refusals with nothing accepted tell more of the destination than of the pages. They count
# as a failure until a later run waits, or for so many tries, which take a day.
MANY_REFUSALS = 200
MANY_VAGUE_REFUSALS = 3
REFUSING_TRIES = 1440


class _Emptied(Exception):
    """The destination has lost what it was sent."""


@dataclass(eq=False, repr=False)
class DeliveryWorker:
    """It is made for one edition of the settings."""

    _name: str
    _settings: Settings
    _scratch: Scratch
    _store: Database
    _identity: Identity
    _metrics: Metrics
    _wakeups: Wakeups

    def __post_init__(self) -> None:
        self._destination = cast(Destination, self._settings.destinations[self._name])
        self._access = Access(self._settings, self._scratch)
        self._greenlet: gevent.Greenlet[..., None] | None = None

    def start(self) -> None:
        """Work until nothing more is due, unless it is at work already."""
        if self._greenlet is None or self._greenlet.ready():
            self._greenlet = gevent.spawn(self._run)

    def close(self) -> None:
        if self._greenlet is not None:
            self._greenlet.kill()
        self._access.close()

    def step(self) -> float | None:
        """Send a batch or a file. Returns how long to rest, or None if nothing was due."""
        node, destination = self._identity, self._destination
        claim = self._store.write(claims.take, node.name, node.only, self._name, destination.target)
        if not claim:
            return None
        try:
            self._advance(claim, self._send(claim))
        except RunGone:
            lacking = f"run {claim.run} is gone or damaged; {self._name} goes without it"
            log.error("%s: %s", claim.job, lacking)
            self._store.write(claims.pass_over_run, claim, destination.reads_feed)
        except _Emptied:
            log.warning("%s: %s has lost its pages, and is sent them again", *claim.key)
            self._store.write(claims.send_all_again, claim, node.is_daemon)
        except Unavailable:
            raise
        except Trouble as trouble:
            return self._fail(claim, str(trouble), trouble.wait)
        except (Invalid, OSError) as error:  # a secret, or the output, cannot be read
            return self._fail(claim, str(error))
        except Exception as bug:  # no destination may end the process
            log.exception("bug while delivering to %s", self._name)
            return self._fail(claim, type(bug).__name__)
        return 0.0

    def _run(self) -> None:
        with suppress(Unavailable):  # the deliverer says so
            while (rest := self.step()) is not None:
                gevent.sleep(rest)

    def _advance(self, claim: DeliveryClaim, progress: Progress) -> None:
        if self._note(claims.advance, claim, progress):
            self._wakeups.run_delivered(claim.job)
        if claim.failures:
            log.info("%s: delivering to %s again", *claim.key)
        for url, (_, cause) in progress.refused.items():
            self._metrics.delivery_failures[self._name] += 1
            log.error("%s: %s refuses %s: %s", *claim.key, url, cause)

    def _fail(self, claim: DeliveryClaim, cause: str, asked: float = 0.0) -> float:
        cause = self._access.safe_to_show(cause)
        asked = min(asked, MAX_ASKED_GAP)
        gap = max(asked, backoff(claim.failures, MAX_GAP))
        self._access.library_client = None
        self._metrics.delivery_failures[self._name] += 1
        then = f"trying again in {format_duration(gap)}"
        log.warning("%s: cannot deliver to %s: %s; %s", *claim.key, cause, then)
        self._note(claims.fail, claim, cause, gap)
        return max(asked, REST)

    def _note(self, outcome: Callable[..., T], *args: object) -> T:
        """It waits for the store, since only this tells whether a batch may have come late."""
        while True:
            with suppress(Unavailable):
                return self._store.write(outcome, *args)
            gevent.sleep(REST)

    def _send(self, claim: DeliveryClaim) -> Progress:
        folder = self._settings.output_dir / run_folder(claim.job, claim.run)
        run = self._access.thread.call(_read_manifest, folder)
        if isinstance(self._destination, FeedDestination):
            size = sum(file.size for file in run.files if file.name == FEED)
            return self._send_feed(self._destination, claim, folder / FEED, size)
        place = Place(claim.position, claim.memo)
        after = self._destination.send_run(self._access, run, folder, place)
        return Progress(after, after.is_done, after.position - claim.sent) if after else Progress()

    def _send_feed(
        self, destination: FeedDestination, claim: DeliveryClaim, feed: Path, size: int
    ) -> Progress:
        """A batch of the feed; or at its end, of the lines that were refused in earlier runs."""
        access, position = self._access, claim.position
        is_emptied, memo = destination.prepare(access, claim.memo)
        if is_emptied and (claim.done or position):
            raise _Emptied
        if position >= size:
            lines = self._store.read(claims.lines_to_retry, claim, destination.batch, BATCH_BYTES)
            refusals = destination.send_lines(access, claim.job, lines) if lines else []
            return self._with_outcome(Progress(Place(position, memo)), lines, refusals)
        if not access.thread.call(manifest.is_intact, feed, size):
            raise RunGone
        lines, refusals = [], []
        goes_on = True  # while all is refused, far enough to tell who is at fault
        while goes_on and position < size:
            batch = access.thread.call(read_lines, feed, position, destination.batch, BATCH_BYTES)
            refusals += destination.send_lines(access, claim.job, batch)
            lines += batch
            position += sum(map(len, batch))
            refuses_all = len({refusal.url for refusal in refusals}) == len(lines)
            has_room = position - claim.position < 10 * BATCH_BYTES
            goes_on = refuses_all and has_room and len(lines) < MANY_REFUSALS
        if refuses_all and self._is_at_fault(claim, len(lines), refusals):
            raise Trouble(f"it refuses every page: {refusals[-1].cause}")
        progress = Progress(Place(position, memo), position >= size, len(lines))
        return self._with_outcome(progress, lines, refusals)

    def _is_at_fault(self, claim: DeliveryClaim, pages: int, refusals: Sequence[Refusal]) -> bool:
        """Whether to wait for a destination that has refused all of so many pages."""
        is_vague = not any(refusal.blames_the_page for refusal in refusals)
        return (
            pages >= (MANY_VAGUE_REFUSALS if is_vague else MANY_REFUSALS)
            and claim.failures < REFUSING_TRIES
            and not self._store.read(claims.holds_up_a_run, claim)
        )

    def _with_outcome(
        self, progress: Progress, lines: Sequence[bytes], refusals: Sequence[Refusal]
    ) -> Progress:
        by_url = dict(zip(self._access.thread.call(urls_of, lines), lines, strict=True))
        refused = {url: (by_url[url], self._access.safe_to_show(why)) for url, why, _ in refusals}
        return progress._replace(urls=list(by_url), refused=refused)


def _read_manifest(folder: Path) -> Manifest:
    durable.check_mounted(folder.parent)
    run = manifest.read(folder)
    if not run:
        raise RunGone
    return run
