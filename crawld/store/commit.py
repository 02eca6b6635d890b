"""Settles a batch's rows. With what the outputs add, it is one transaction: all of it, or none."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Self

from crawld.model import changes, leads
from crawld.model.dead_ends import trust_in_links
from crawld.model.files import Appended
from crawld.model.http import Response
from crawld.model.parsing import Parsed
from crawld.model.policy import Step
from crawld.model.settlement import Settlement
from crawld.model.status import KEPT_FAILURES
from crawld.model.units import printable
from crawld.model.work import Jar, Kind, Result, Task
from crawld.store import pages, robots, segments, waiting_assets
from crawld.store.admission import Admission
from crawld.store.database import LOCK, Tx
from crawld.store.dead_ends import Judge
from crawld.store.following import Follower
from crawld.store.locked_run import LockedRun, add_count, count_field
from crawld.store.states import DEAD_END, DEFERRED, DONE, PENDING
from crawld.store.updates import course, visits
from crawld.store.url_rows import Link

TaskKey = tuple[int, int, int]  # a task's row, version and token


class Stale(Exception):
    """Part of the batch is no longer this node's to commit."""


def task_key(task: Task) -> TaskKey:
    return task.id, task.version, task.token


def current(tx: Tx, node: str, tasks: Sequence[Task]) -> dict[TaskKey, int]:
    """The key of each task that may still be settled, with its depth by now.

    SQLite gives a deleted row's id to the next one, so the id alone does not show whose it is.
    """
    sql = f"SELECT name, token FROM hosts WHERE name IN ? AND owner = ? ORDER BY name {LOCK}"
    tokens: dict[str, int] = dict(tx.rows(sql, list({task.host for task in tasks}), node))
    sql = "SELECT id, turn, run, serves, state, depth FROM urls WHERE id IN ?"
    depths = {tuple(row[:-1]): row[-1] for row in tx.rows(sql, [task.id for task in tasks])}
    return {
        task_key(task): depths[row]
        for task in tasks
        if tokens.get(task.host) == task.token
        and (row := (task.id, task.version, task.run, task.robots_for, PENDING)) in depths
    }


def settle(
    tx: Tx, node: str, batch: Sequence[Settlement], appended: Sequence[Appended]
) -> list["RunCommit"]:
    """Give each row its next state, admit what it led to, and record the segments' lengths."""
    by_run = defaultdict(list)
    for settlement in batch:
        by_run[settlement.task.run].append(settlement)
    runs = [LockedRun(tx, run) for run in sorted(by_run)]
    depths = current(tx, node, [settlement.task for settlement in batch])
    if len(depths) < len(batch):
        raise Stale
    for each in appended:
        if not segments.advance(tx, each.before, each.after):
            raise Stale
    by_row = {row: depth for (row, _, _), depth in depths.items()}
    return [RunCommit(run, by_run[run.id], by_row).settle() for run in runs]


class RunCommit:
    """One run's part of a batch. Once it is settled, the run is still to be closed."""

    def __init__(self, run: LockedRun, batch: list[Settlement], depths: dict[int, int]) -> None:
        self.run = run
        self.batch = batch
        self.admission = Admission(run)
        self._tx = run.tx
        self._tally = run.tally
        self._job = run.job
        self._follower = Follower(run, self.admission, depths)

    def settle(self) -> Self:
        course.check_signature(self._tally.update, self.batch[0].result.run.signature)
        self._tally.has_credentials |= self._job.fetch.has_credentials
        self._update_rows()
        for each in self.batch:
            self._learn_of_site(each.result, each.step)
        led_on = self._follower.follow_redirects(self.batch)
        pages.remember(self.run, self.batch)
        if self._job.updates:
            visits.record(self.run, self.batch)
        judge = Judge(self.run, self.batch)
        links: list[Link] = []
        for settlement in self.batch:
            result = settlement.result
            step = settlement.step
            self._count(settlement)
            if step.action == "retry" or result.task.id in led_on:
                continue
            self._end_chain(result.task, step)
            links += self._follower.listed_sitemaps(result.task, step)
            is_useless = judge.is_useless(settlement)
            trust = trust_in_links(self._job, result.task.pattern, is_useless)
            links += self._follower.discovered(result, step, trust)
        judge.close(self.admission)
        if self.run.state == "running":
            self.admission.offer(links)
            waiting_assets.release_loaded(self.run, [each.result for each in self.batch])
        kinds = {each.task.kind for each in self.batch} | {link.kind for link in links}
        if Kind.SEED in kinds or Kind.SITEMAP in kinds:
            self.admission.free_sitemaps()
        self._mark_lanes_that_served()
        max_bytes = self._job.limits.max_bytes
        if max_bytes and self._tally.counts.bytes >= max_bytes and self._tally.pending:
            self.run.stop("finished", "max_bytes")
        return self

    def _update_rows(self) -> None:
        """Most rows of a batch end alike, and those share a statement."""
        alike: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for settlement in self.batch:
            task = settlement.task
            step = settlement.step
            not_before = 0
            if step.parks:
                state = DEAD_END
            elif step.action == "retry":
                state = PENDING
                not_before = self._tx.after(step.wait)
                self.run.woken.add(task.lane)
            elif task.kind is Kind.ROBOTS:
                self._tx.run("DELETE FROM urls WHERE id = ?", task.id)
                continue
            else:
                state = DEFERRED if settlement.deferred_record else DONE
            detail = step.detail or _about_page(settlement.result.parsed)
            values = (
                state,
                not_before,
                step.attempts,
                step.outcome,
                step.status,
                step.error,
                detail and printable(detail[: 2000 if step.error == "plugin" else 300]),
                step.redirect,
                step.wall,
                settlement.deferred_record,
            )
            alike[values].append(task.id)
        sql = """UPDATE urls SET turn = turn + 1, crashes = 0, state = ?, not_before = ?,
                     attempts = ?, outcome = ?, status = ?, error = ?, detail = ?, redirect = ?,
                     wall = ?, held = ?
                 WHERE id IN ?"""
        for shared_values, ids in alike.items():
            self._tx.run(sql, *shared_values, ids)

    def _count(self, settlement: Settlement) -> None:
        result = settlement.result
        step = settlement.step
        counts = self._tally.counts
        if isinstance(result.answer, Response):
            counts.bytes += result.answer.received
        if settlement.change and settlement.counted:
            add_count(counts.changes, settlement.change)
            self._tally.note_change(settlement.change, result.task.url)
        if step.action != "done":
            return
        if result.parsed and result.task.kind is not Kind.CHECK:
            self._tally.skip(result.parsed.skipped)
        if step.error == "action" and not step.robots:  # a redirect's target, an asset or the like
            self._tally.skip({"action": 1})
        if not result.task.kind.has_record:
            return
        add_count(counts.outcomes, step.outcome)
        self._tally.requested += settlement.was_requested
        if step.status:
            add_count(counts.statuses, str(step.status))
        if settlement.warning:
            add_count(counts.warnings, settlement.warning)
        for name, has_matched in settlement.matches.items():
            count_field(counts.fields, name, has_matched)
        counts.truncated += changes.was_read_in_part(result)
        if step.error:
            add_count(counts.errors, step.error)
        if step.error == "render":
            self._tally.signs.add_unrendered(result.task.url, printable(step.detail or "")[:500])
        failure = settlement.failure
        if failure:
            self._tally.failures = [failure, *self._tally.failures[: KEPT_FAILURES - 1]]
        self._tally.signs.turned_away += result.turned_away
        if step.was_read and result.is_asset:
            counts.assets += 1
        elif step.was_read:
            self._tally.usable += 1
            self._count_page(result)

    def _count_page(self, result: Result) -> None:
        parsed = result.parsed or Parsed()
        counts = self._tally.counts
        counts.noindex += parsed.noindex
        self._tally.with_fields += bool(parsed.fields)
        self._tally.signs.nofollow_pages += bool(
            leads.nofollow_links(parsed, result.task.kind, self._job)
        )
        if parsed.profile:
            add_count(counts.profiles.setdefault(parsed.profile, {}), "pages")
        if parsed.left_out:
            self._tally.count_rule(parsed.left_out)

    def _learn_of_site(self, result: Result, step: Step) -> None:
        """Its cookies, its wish to be left alone, and its robots.txt."""
        task = result.task
        if result.jar:
            save_jar(self._tx, result.jar)
        if step.host_wait:
            until = self._tx.after(step.host_wait)
            sql = "UPDATE hosts SET next_fetch_at = ? WHERE name = ? AND next_fetch_at < ?"
            self._tx.run(sql, until, task.host, until)
        if step.robots and task.robots_for:
            robots.save(self.run, task.robots_for, step.robots)

    def _end_chain(self, task: Task, step: Step) -> None:
        """Nothing can replace the chain's records any more, so they may be published."""
        chain = step.chain if step.action == "follow" else task.chain
        if chain.hops and task.kind.has_record and not task.deferred_record:
            self.run.release_deferred("id IN ?", [row for row, _ in chain.hops])

    def _mark_lanes_that_served(self) -> None:
        served = (each.task for each in self.batch if 0 < (each.step.status or 0) < 500)
        lanes = {task.lane for task in served if task.kind.has_record}
        if lanes:
            self._tx.run("UPDATE lanes SET served = 1 WHERE id IN ? AND served = 0", list(lanes))


def _about_page(parsed: Parsed | None) -> str | None:
    """For `explain`."""
    if parsed and parsed.warning == "not_found":
        return "no entry of a feed, since it says that there is no such page"
    if not parsed or not parsed.profile:
        return None
    if parsed.left_out:
        return f"no entry of a feed, by {parsed.left_out}"
    return f"read by the profile {parsed.profile}"


def save_jar(tx: Tx, jar: Jar) -> None:
    if_newer = """ON CONFLICT (run, domain) DO UPDATE SET version = excluded.version,
                  cookies = excluded.cookies WHERE cookies.version <= excluded.version"""
    tx.insert("cookies", [(jar.run, jar.domain, jar.version, jar.cookies)], if_newer)
