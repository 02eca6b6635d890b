"""Settles a batch's rows. With what the outputs add, it is one transaction: all of it, or none."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import filterfalse
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from crawld.model import changes, leads, repeats, url_files
from crawld.model.dead_ends import Trust, trust_in_links
from crawld.model.files import Appended
from crawld.model.http import Response
from crawld.model.leads import Outlinks
from crawld.model.parsing import Parsed
from crawld.model.policy import Step
from crawld.model.profile import unpack_profiles
from crawld.model.settlement import Settlement
from crawld.model.status import KEPT_FAILURES
from crawld.model.units import printable
from crawld.model.url import folder_of, origin_of
from crawld.model.work import GUESSED, Jar, Kind, Result, Task
from crawld.store import pages, robots, segments
from crawld.store.admission import Admission
from crawld.store.database import LOCK, Tx
from crawld.store.dead_ends import Judge
from crawld.store.locked_run import LockedRun, add_count, count_field
from crawld.store.states import DEAD_END, DEFERRED, DONE, LINKED, PENDING
from crawld.store.updates import course, news, visits
from crawld.store.url_rows import Link, key_of

log = logging.getLogger(__name__)

TaskKey = tuple[int, int, int]  # a task's row, version and token


class Stale(Exception):
    """Part of the batch is no longer this node's to commit."""


def task_key(task: Task) -> TaskKey:
    return task.id, task.version, task.token


def current(tx: Tx, node: str, tasks: Sequence[Task]) -> dict[TaskKey, int]:
    """The key of each task that may still be settled, with its depth by now."""
    sql = f"SELECT name, token FROM hosts WHERE name IN ? AND owner = ? ORDER BY name {LOCK}"
    tokens: dict[str, int] = dict(tx.rows(sql, list({task.host for task in tasks}), node))
    sql = "SELECT id, turn, depth, state FROM urls WHERE id IN ?"
    rows = tx.rows(sql, [task.id for task in tasks])
    depths = {(row, version): depth for row, version, depth, state in rows if state == PENDING}
    return {
        task_key(task): depths[task.id, task.version]
        for task in tasks
        if tokens.get(task.host) == task.token and (task.id, task.version) in depths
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
    return [RunCommit(run, by_run[run.id], depths).settle() for run in runs]


class RunCommit:
    """One run's part of a batch. Once it is settled, the run is still to be closed."""

    def __init__(self, run: LockedRun, batch: list[Settlement], depths: dict[TaskKey, int]) -> None:
        self.run = run
        self.batch = batch
        self.admission = Admission(run)
        self._tx = run.tx
        self._tally = run.tally
        self._job = run.job
        self._depths = depths

    def settle(self) -> Self:
        course.check_signature(self._tally.update, self.batch[0].result.run.signature)
        self._tally.has_credentials |= self._job.fetch.has_credentials
        self._update_rows()
        for each in self.batch:
            self._learn_of_site(each.result, each.step)
        led_on = self._follow_redirects()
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
            links += self._listed_sitemaps(result.task, step)
            trust = trust_in_links(result, judge.is_useless(settlement))
            links += self._discovered(result, step, trust)
        judge.close(self.admission)
        if self.run.state == "running":
            self.admission.offer(links)
        kinds = {each.task.kind for each in self.batch} | {link.kind for link in links}
        if Kind.SEED in kinds or Kind.SITEMAP in kinds:
            self.admission.free_sitemaps()
        self._mark_lanes_that_served()
        max_bytes = self._job.limits.max_bytes
        if max_bytes and self._tally.counts.bytes >= max_bytes and self._tally.pending:
            self.run.stop("finished", "max_bytes")
        return self

    def _follow_redirects(self) -> set[int]:
        """First, since one may lead to another row of the batch. Returns those that live on."""
        redirects = [each for each in self.batch if each.step.action == "follow"]
        led_on = set()
        for each in redirects:
            self._catch_up([each.result])
            if self._follow(each.task, each.step):
                led_on.add(each.task.id)
        self._catch_up([each.result for each in self.batch if redirects or each.task.embedded])
        return led_on

    def _catch_up(self, results: Sequence[Result]) -> None:
        """A link to a row, or a shorter way to it, may have been found since it was claimed."""
        has_depths = self._job.limits.max_depth is not None
        by_row = {each.task.id: each for each in results if has_depths or each.task.embedded}
        sql = "SELECT id, depth, linked FROM urls WHERE id IN ?"
        for row, depth, linked in self._tx.rows(sql, list(by_row)) if by_row else ():
            result = by_row[row]
            self._depths[task_key(result.task)] = depth
            if linked == LINKED:
                result.task = replace(result.task, linked=True, depth=depth)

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

    def _follow(self, task: Task, step: Step) -> bool:
        """Go on to a redirect's target, and say whether the chain lives on there."""
        target = step.redirect
        assert target
        if self.run.state != "running":
            return False
        kind = leads.kind_of_target(task)
        rule = leads.redirect_refusal(target, kind, self._job, self.admission.scope)
        if rule:
            if kind is not Kind.CHECK:
                self.admission.skip({target: rule})
            return False
        if kind is Kind.SEED:
            self.admission.move_root(task.url, target)
        if not task.is_forbidden:
            self._keep_outlinks(task, Outlinks(level=[target]), held_back=task.embedded)
        visited = step.chain.row_of(target)
        if visited is not None and kind is not Kind.ROBOTS:
            self._visit_again(visited, step)
            return True
        depth = self._depths[task_key(task)]
        link = Link(target, kind, depth, task.url, step.chain, task.rank, task.robots_for)
        # It is judged in its source's place.
        is_new = bool(self.admission.offer([link._replace(pattern=task.pattern)]))
        if task.linked and task.kind is not Kind.ASSET:
            self.admission.offer(self.admission.target_as_page(task.url, target, depth))
        return is_new

    def _visit_again(self, row: int, step: Step) -> None:
        """The chain has come back with a cookie, so this URL may answer otherwise now."""
        sql = f"""UPDATE urls SET state = {PENDING}, turn = turn + 1, not_before = 0, attempts = 0,
                      held = NULL, chain = ? WHERE id = ? RETURNING lane"""
        self.run.woken.update(self._tx.column(sql, msgspec.json.encode(step.chain), row))

    def _end_chain(self, task: Task, step: Step) -> None:
        """Nothing can replace the chain's records any more, so they may be published."""
        chain = step.chain if step.action == "follow" else task.chain
        if chain.hops and task.kind.has_record and not task.deferred_record:
            self.run.release_deferred("id IN ?", [row for row, _ in chain.hops])

    def _listed_sitemaps(self, task: Task, step: Step) -> list[Link]:
        """Under `sitemaps: true`, those of the origin at which a seed has ended up."""
        arrived = task.kind is Kind.SEED and step.status and not task.deferred_record
        if not arrived or self._job.sitemaps is not True:
            return []
        listed = robots.load(self._tx, task.lane).sitemaps
        at_root = f"{origin_of(task.url)}/sitemap.xml"
        beside = f"{folder_of(task.url)}sitemap.xml"  # as a manual's generator writes it
        if beside == at_root or beside in listed:
            return [Link(url, Kind.SITEMAP, 0) for url in listed or [at_root]]
        guesses = self.admission.guesses([beside] if listed else [beside, at_root])
        return [Link(url, Kind.SITEMAP, 0) for url in listed] + guesses

    def _discovered(self, result: Result, step: Step, trust: Trust) -> list[Link]:
        task = result.task
        parsed = result.parsed
        if not parsed or not step.succeeded or self.run.state != "running":
            return []
        depth = self._depths[task_key(task)]
        if leads.is_sitemap(parsed, task.kind):
            return self._listed_in(result, step, parsed, depth)
        if not task.kind.has_record:
            return []
        outlinks = leads.outlinks_of(parsed, task.kind, self._job)
        if parsed.likeness:
            self._tx.run("UPDATE urls SET likeness = ? WHERE id = ?", parsed.likeness, task.id)
            if self._repeats_referrer(task, parsed):
                self._tally.skip({"repeated_page": len(outlinks.deeper) + len(outlinks.level)})
                return []
        waits_for_a_link = result.is_asset and self._job.assets == "site"
        self._keep_outlinks(task, outlinks, waits_for_a_link and bool(outlinks.deeper))
        self.admission.note_assets(each.request.url for each in result.loaded)
        if waits_for_a_link:
            return self.admission.links_of(replace(task, kind=Kind.ASSET), parsed, depth, trust)
        beside = self._feeds_named(task, parsed) + self._by_profile(result, parsed)
        return beside + self.admission.links_of(task, parsed, depth, trust)

    def _feeds_named(self, task: Task, parsed: Parsed) -> list[Link]:
        if task.kind is not Kind.SEED or not self._job.updates:
            return []
        named = news.feeds_of(self.run, task.url, parsed)
        feeds = self.admission.guesses(filterfalse(self.admission.scope.excludes, named))
        self._tally.update.feeds_unread += len(feeds)
        return feeds

    def _by_profile(self, result: Result, parsed: Parsed) -> list[Link]:
        """What belongs to the page's site, though no link in scope may lead to it."""
        profile = unpack_profiles(result.run.profiles).get(parsed.profile or "")
        if not profile:
            return []
        admission = self.admission
        admission.widen(result.task.url, profile.scope.also)
        if self._tally.update.is_only_named:
            return []
        kind = result.task.kind
        return admission.guesses(leads.guessed_sitemaps(parsed, kind, self._job, admission.scope))

    def _listed_in(self, result: Result, step: Step, sitemap: Parsed, depth: int) -> list[Link]:
        task = result.task
        is_empty = not sitemap.links and not sitemap.sitemaps
        may_be_empty = self._job.updates and (sitemap.is_feed or result.remembered)
        if is_empty and depth != GUESSED and not may_be_empty:
            self._tally.signs.add_empty_sitemap(task.url)
            if self._tally.signs.empty_sitemaps == 1:  # an index may name thousands
                log.warning("%s: the sitemap or feed %s lists no URL", self._job.name, task.url)
            return []
        if task.kind is Kind.SEED and not is_empty:
            self.admission.move_root(task.url, url_files.root_of(task.url, sitemap))
        if self._job.updates:
            sitemap, slices = news.read(self.run, result, step, sitemap)
            self.admission.now_or_later(slices)
        self.admission.note_lastmods(sitemap.lastmods)
        files = leads.nested_sitemaps(sitemap, depth, result.run)
        nested = [Link(url, Kind.SITEMAP, max(depth, 0) + 1, task.url) for url in files]
        as_seeds = self.admission.links_of(task, sitemap, -1, Trust.NEVER_PARKED)
        return nested + as_seeds

    def _repeats_referrer(self, task: Task, parsed: Parsed) -> bool:
        referrer = task.referrer
        if not referrer or not repeats.steps_down_again(referrer, task.url, parsed):
            return False
        sql = "SELECT likeness FROM urls WHERE run = ? AND key = ?"
        return bool(self._tx.value(sql, self.run.id, key_of(referrer)) == parsed.likeness)

    def _keep_outlinks(self, task: Task, outlinks: Outlinks, held_back: bool = False) -> None:
        """So that a lowered depth can be passed on to them, or a link to the page can free them."""
        if held_back or (self._job.limits.max_depth is not None and task.kind.has_record):
            stored = msgspec.json.encode(outlinks)
            self._tx.run("UPDATE urls SET links = ? WHERE id = ?", stored, task.id)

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
