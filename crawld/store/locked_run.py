"""A run's row, locked for one transaction.

Whatever adds, settles or counts a run's URLs holds this lock, so a transaction that holds it sees
the whole truth about the run.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec

from crawld.model.dead_ends import DeadEnd
from crawld.model.files import Counts
from crawld.model.hints import Signs
from crawld.model.job import Job
from crawld.model.logins import LoginProgress
from crawld.model.profile import parts_of_rule
from crawld.model.shown_urls import shown_url
from crawld.model.signature import scope_hash_of, signature_of
from crawld.model.status import KEPT_ACTIONS, KEPT_CHANGES, Failed
from crawld.model.updates import Update
from crawld.model.work import LaneRef
from crawld.store.database import LOCK, Tx
from crawld.store.states import DEFERRED, LINK_PARKED, PARKED, PENDING

ANY_DEPTH = 2**31 - 1
MOST_FIELDS = 1000  # that are counted, since a plug-in may make up any number

T = TypeVar("T")

_KEPT_OUT = (f"state = {PARKED}", f"linked = {LINK_PARKED}")  # each has an index of its own


class Tally(msgspec.Struct):
    """What a run has done. For limits and for display: it never decides that a run is over."""

    counts: Counts = msgspec.field(default_factory=Counts)
    admitted: int = 0  # against max_pages
    urls: int = 0  # that will have a record: those admitted, and redirects' targets
    waiting_assets: int = 0  # among those; see `crawld.store.waiting_assets`
    usable: int = 0  # pages that answered with success
    sitemaps: int = 0
    moves: int = 0
    segments: dict[str, int] = {}  # by kind
    waits_for_sitemaps: bool = False  # pages are parked until each lastmod is known
    outputs: dict[str, Any] = {}  # each one's own part, by its name
    login: LoginProgress = msgspec.field(default_factory=LoginProgress)
    signs: Signs = msgspec.field(default_factory=Signs)
    errors: dict[str, int] = {}  # records, by their `error`; stored runs have them under this name
    failures: list[Failed] = []  # the latest few
    changed: dict[str, list[str]] = {}  # the first few URLs of each kind of change
    has_credentials: bool = False  # so even the names of its pages may be private
    actions: dict[str, int] = {}  # skipped links, by their first few signs
    requested: int = 0  # records that took a request
    with_fields: int = 0  # pages in which the job's fields were looked for
    notify_problem: str | None = None  # of the last try at posting its manifest
    dead_ends: list[DeadEnd] = []  # the largest few
    update: Update = msgspec.field(default_factory=Update)

    def __post_init__(self) -> None:
        self.counts.errors = self.errors

    @property
    def pending(self) -> int:
        return self.urls - sum(self.counts.outcomes.values())

    @property
    def may_be_out_of_work(self) -> bool:
        return self.pending == self.waiting_assets

    @property
    def is_locked_out(self) -> bool:
        """Whether a job with a login has lost most of its pages for want of a session."""
        if not self.usable:
            return bool(self.counts.warnings.get("login"))
        return self.signs.turned_away > self.usable and not self.login.is_restricted

    def skip(self, rules: Mapping[str, int]) -> None:
        for rule, count in rules.items():
            add_count(self.counts.skipped, rule, count)

    def note_change(self, kind: str | None, url: str) -> None:
        """For the job's page, which anyone may read."""
        if not kind or kind == "unchanged" or self.has_credentials:
            return
        if len(self.changed.setdefault(kind, [])) < KEPT_CHANGES:
            self.changed[kind].append(shown_url(url))

    def count_action(self, sign: str) -> None:
        if sign in self.actions or len(self.actions) < KEPT_ACTIONS:
            add_count(self.actions, sign)

    def count_rule(self, rule: str) -> None:
        """A profile's rule has applied."""
        name, key = parts_of_rule(rule)
        add_count(self.counts.profiles.setdefault(name, {}), key)

    def part(self, output: str, kind: type[T]) -> T:
        """An output's own part, as a record of that kind. Changes to it are stored too."""
        part = self.outputs.get(output, {})
        if not isinstance(part, kind):
            part = self.outputs[output] = msgspec.convert(part, kind)
        return part


def add_count(counts: dict[str, int], name: str, number: int = 1) -> None:
    if number:
        counts[name] = counts.get(name, 0) + number


def count_field(counts: dict[str, int], name: str, number: int) -> None:
    if name in counts or len(counts) < MOST_FIELDS:
        counts[name] = counts.get(name, 0) + number


def decode_tally(stored: bytes) -> Tally:
    return msgspec.json.decode(stored, type=Tally)


class Spec(NamedTuple):
    """A job as one run has it."""

    edition: int
    job: Job
    signature: str
    scope_hash: str


class LockedRun:
    """Changes to its tally, and the lanes that it has woken, are stored by `close`."""

    def __init__(self, tx: Tx, run: int) -> None:
        self.tx = tx
        self.id = run
        self.woken: set[int] = set()  # lanes that gained work
        self.has_new_backlog = False
        rows = tx.rows(f"SELECT state, number, edition, tally FROM runs WHERE id = ? {LOCK}", run)
        if not rows:  # a node that was frozen for long enough may ask for a deleted run
            rows = [("ended", 0, 0, msgspec.json.encode(Tally()))]
        self.state, self.number, self.edition, self._stored_tally = rows[0]
        self.tally = decode_tally(self._stored_tally)
        self._state_when_locked = self.state

    @property
    def spec(self) -> Spec:
        return spec_of(self.tx, self.id, self.edition)

    @property
    def job(self) -> Job:
        return self.spec.job

    @property
    def state_changed(self) -> bool:
        return bool(self.state != self._state_when_locked)

    def stop(self, ending: str, reason: str | None) -> None:
        """Fetch no more: whatever is still waiting expires."""
        if self.state != "running":
            return
        self.state = "stopping"
        sql = "UPDATE runs SET state = 'stopping', ending = ?, reason = ? WHERE id = ?"
        self.tx.run(sql, ending, reason, self.id)
        self.wake_all()

    @property
    def deepest(self) -> int:
        """The greatest depth that `max_depth` lets in."""
        max_depth = self.job.limits.max_depth
        return ANY_DEPTH if max_depth is None else max_depth

    @property
    def places_left(self) -> int:
        """Under `max_pages`."""
        return max(0, (self.job.limits.max_pages or 2**62) - self.tally.admitted)

    def parked(self, limit: str) -> int:
        """How many URLs `max_pages` has kept out, or `max_depth`."""
        beyond = ">" if limit == "max_depth" else "<="
        sql = f"SELECT COUNT(*) FROM urls WHERE run = ? AND depth {beyond} ? AND "
        return sum(self.tx.value(sql + each, self.id, self.deepest) for each in _KEPT_OUT)

    def leave_dead_end(self, lane: int, pattern: str, count: int) -> None:
        """So many of a pattern's rows are parked no more."""
        if count:
            sql = "UPDATE patterns SET parked = parked - ? WHERE lane = ? AND pattern = ?"
            self.tx.run(sql, count, lane, pattern)
            skipped = self.tally.counts.skipped
            if left := skipped.pop("dead_end") - count:
                skipped["dead_end"] = left

    def cut_short(self) -> bool:
        max_pages = self.job.limits.max_pages
        if max_pages is None:
            return False
        sql = "SELECT 1 FROM urls WHERE run = ? AND depth <= ? AND {} LIMIT 1"
        kept_out = (self.tx.value(sql.format(each), self.id, self.deepest) for each in _KEPT_OUT)
        return self.tally.admitted > max_pages or any(kept_out)

    def release_deferred(self, where: str, *params: Any) -> None:
        """Make those deferred rows pending that meet the condition."""
        sql = f"""UPDATE urls SET state = {PENDING}, turn = turn + 1
                  WHERE state = {DEFERRED} AND {where} RETURNING lane"""
        self.woken.update(self.tx.column(sql, *params))

    def wake_all(self) -> None:
        sql = "SELECT id FROM lanes WHERE run = ? AND ready_at IS NOT NULL"
        self.woken.update(self.tx.column(sql, self.id))

    def close(self) -> list[LaneRef]:
        """Store what changed, and return the lanes that were woken."""
        tally = msgspec.json.encode(self.tally)
        if tally != self._stored_tally:
            self.tx.run("UPDATE runs SET tally = ? WHERE id = ?", tally, self.id)
        if not self.woken:
            return []
        sql = """UPDATE lanes SET version = version + 1,
                     ready_at = CASE WHEN ready_at <= ? THEN ready_at ELSE ? END
                 WHERE id IN ? RETURNING id, run, host, origin, version"""
        now = self.tx.now
        return [LaneRef(*row) for row in self.tx.rows(sql, now, now, sorted(self.woken))]


def spec_of(tx: Tx, run: int, edition: int) -> Spec:
    spec: Spec | None = tx.cache.get((run, "job"))
    if spec is None or spec.edition != edition:
        stored = tx.value("SELECT spec FROM specs WHERE run = ?", run)
        job = msgspec.json.decode(stored, type=Job)
        spec = Spec(edition, job, signature_of(job), scope_hash_of(job))
        tx.cache[run, "job"] = spec
    return spec


def forget_all_but(tx: Tx, runs: Iterable[int]) -> None:
    """Drop what is cached of other runs."""
    kept = set(runs)
    for run, what in list(tx.cache):
        if run not in kept:
            del tx.cache[run, what]
