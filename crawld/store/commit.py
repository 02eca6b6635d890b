"""The transaction that makes a batch count: all of it, or none."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from crawld.model import url as urls
from crawld.model.changes import is_gone
from crawld.model.files import Appended
from crawld.model.http import Response
from crawld.model.policy import Step
from crawld.model.units import printable
from crawld.model.work import Kind, LaneRef, Result, Task
from crawld.store import pages, robots, segments
from crawld.store.admission import Admission, Link, Outlinks
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun
from crawld.store.migrations import State
from crawld.store.pages import Sighting


class Settlement(NamedTuple):
    result: Result
    step: Step
    held: bytes | None = None  # the record, if it must wait for its chain to end
    change: str | None = None
    sighting: Sighting | None = None


class Receipt(NamedTuple):
    woken: list[LaneRef]
    changed: bool  # a run has stopped, or may be over


class Stale(Exception):
    """Part of the batch is no longer this node's to commit."""


def current(tx: Tx, node: str, tasks: Sequence[Task]) -> dict[tuple[int, int, int], int]:
    """The row, turn and token of each task that may still be settled, with its depth by now."""
    sql = "SELECT name, token FROM hosts WHERE name IN ? AND owner = ? ORDER BY name {lock}"
    tokens: dict[str, int] = dict(tx.rows(sql, list({task.host for task in tasks}), node))
    sql = "SELECT id, turn, depth, state FROM urls WHERE id IN ?"
    rows = {row[0]: row[1:] for row in tx.rows(sql, [task.id for task in tasks])}
    return {
        ticket(task): row[1]
        for task in tasks
        if tokens.get(task.host) == task.token
        and (row := rows.get(task.id))
        and (row[0], row[2]) == (task.turn, State.PENDING)
    }


def ticket(task: Task) -> tuple[int, int, int]:
    return task.id, task.turn, task.token


def commit(tx: Tx, node: str, batch: Sequence[Settlement], appended: Sequence[Appended]) -> Receipt:
    by_run = defaultdict(list)
    for settlement in batch:
        by_run[settlement.result.task.run].append(settlement)
    ledgers = [LockedRun(tx, run) for run in sorted(by_run)]
    depths = current(tx, node, [settlement.result.task for settlement in batch])
    if len(depths) < len(batch):
        raise Stale
    for before, after, index in appended:
        if not segments.advance(tx, before, after, index):
            raise Stale
    woken, changed = [], False
    for ledger in ledgers:
        state = ledger.state
        _RunCommit(ledger, depths).settle(by_run[ledger.run])
        changed |= ledger.state != state or ledger.tally.pending == 0
        woken += ledger.close()
    return Receipt(woken, changed)


class _RunCommit:
    """One run's part of a batch."""

    def __init__(self, ledger: LockedRun, depths: dict[tuple[int, int, int], int]) -> None:
        self._tx = ledger.tx
        self._ledger = ledger
        self._job = ledger.job
        self._depths = depths
        self._admission = Admission(ledger)

    def settle(self, batch: list[Settlement]) -> None:
        self._update_rows(batch)
        self._update_pages(batch)
        links: list[Link] = []
        for result, step, *_ in batch:
            self._count(result, step)
            self._remember(result, step)
            if step.action == "follow" and self._follow(result.task, step):
                continue
            if step.action != "retry":
                self._end_chain(result.task, step)
                links += self._discovered(result, step)
        if self._ledger.state == "running":
            self._admission.offer(links)
        if any(result.task.kind in (Kind.SEED, Kind.SITEMAP) for result, *_ in batch):
            self._free_sitemaps()
        served = {result.task.lane for result, step, *_ in batch if _served(result.task, step)}
        if served:
            self._tx.run("UPDATE lanes SET served = 1 WHERE id IN ? AND served = 0", list(served))
        limit, tally = self._job.limits.max_bytes, self._ledger.tally
        if limit and tally.counts.bytes >= limit and tally.pending:
            self._ledger.stop("finished", "max_bytes")

    def _update_rows(self, batch: list[Settlement]) -> None:
        alike: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for result, step, held, *_ in batch:
            task = result.task
            if step.action == "retry":
                state, due = State.PENDING, self._tx.after(step.wait)
                self._ledger.woken.add(task.lane)
            elif task.kind is Kind.ROBOTS:
                self._tx.run("DELETE FROM urls WHERE id = ?", task.id)
                continue
            else:
                state, due = State.HELD if held else State.DONE, 0
            detail = step.detail and printable(step.detail[:300])
            values = (step.attempts, step.outcome, step.status, step.error, detail)
            alike[int(state), due, *values, step.redirect, held].append(task.id)
        sql = """UPDATE urls SET turn = turn + 1, crashes = 0, state = ?, not_before = ?,
                     attempts = ?, outcome = ?, status = ?, error = ?, detail = ?, redirect = ?,
                     held = ?
                 WHERE id IN ?"""
        for row, ids in alike.items():
            self._tx.run(sql, *row, ids)

    def _update_pages(self, batch: list[Settlement]) -> None:
        ledger, tally = self._ledger, self._ledger.tally
        pages.remember(ledger, batch[0].result.run, [s.sighting for s in batch if s.sighting])
        pages.forget(ledger, [s.result.task.url for s in batch if s.step.forget])
        pages.mark_gone(ledger, [s.result.task.url for s in batch if is_gone(s.result, s.step)])
        feed = "changes" in self._job.outputs
        for result, _, _, change, sighting in batch:
            if change and sighting and sighting.fed == feed:
                tally.counts.changes[change] = tally.counts.changes.get(change, 0) + 1
                tally.newly_fed += feed and not (result.task.past and result.task.past.fed)
            capture = known.capture if (known := result.recalled) else None
            if capture and capture.run not in tally.needs:
                tally.needs.append(capture.run)
        read = (s.result for s in batch if s.step.succeeded and s.step.action == "done")
        refs = [(ledger.run, r.task.url, r.parsed.refs) for r in read if r.parsed and r.parsed.refs]
        self._tx.insert("refs (run, url, refs)", refs)

    def _count(self, result: Result, step: Step) -> None:
        tally = self._ledger.tally
        counts = tally.counts
        if isinstance(result.answer, Response):
            counts.bytes += len(result.answer.head) + result.answer.payload.size
        if step.action != "done":
            return
        if result.parsed and result.parsed.skipped and result.task.kind is not Kind.CHECK:
            tally.skip(result.parsed.skipped)
        if result.task.kind.has_record:
            counts.outcomes[step.outcome] = counts.outcomes.get(step.outcome, 0) + 1
            if step.status:
                counts.statuses[str(step.status)] = counts.statuses.get(str(step.status), 0) + 1
                tally.usable += step.succeeded and not step.error

    def _remember(self, result: Result, step: Step) -> None:
        """What the response taught about its site."""
        tx, task = self._tx, result.task
        if jar := result.jar:
            tail = """ON CONFLICT (run, domain) DO UPDATE SET version = excluded.version,
                      cookies = excluded.cookies WHERE cookies.version <= excluded.version"""
            tx.insert("cookies", [(jar.run, jar.domain, jar.version, jar.cookies)], tail)
        if step.host_wait:
            sql = "UPDATE hosts SET next_fetch_at = ? WHERE name = ? AND next_fetch_at < ?"
            tx.run(sql, tx.after(step.host_wait), task.host, tx.after(step.host_wait))
        if step.robots and task.serves:
            robots.save(self._ledger, task.serves, step.robots)

    def _follow(self, task: Task, step: Step) -> bool:
        """Go on to a redirect's target, and say whether the chain lives on there."""
        assert step.redirect
        target, depth = step.redirect, self._depths[ticket(task)]
        if self._ledger.state != "running":
            return False
        if rule := self._refusal(target, task.kind):
            self._ledger.tally.skip({rule: task.kind is not Kind.CHECK})
            if "links" in self._job.outputs and task.kind.has_record and not urls.trap_in(target):
                self._admission.offer(self._admission.checks([target], task.url))
            return False
        if task.kind is Kind.SEED:
            self._admission.move_root(task.url, target)
        self._keep_links(task, Outlinks(level=[target]))
        visited = [row for row, url in step.chain.hops if url == target]
        if visited and task.kind is not Kind.ROBOTS:
            sql = """UPDATE urls SET state = 0, turn = turn + 1, not_before = 0, attempts = 0,
                         held = NULL, chain = ? WHERE id = ? RETURNING lane"""
            chain = msgspec.json.encode(step.chain)
            self._ledger.woken.update(self._tx.column(sql, chain, visited[0]))
            pages.unmark_gone(self._ledger, [target])
            return True
        link = Link(target, task.kind, depth, task.url, step.chain, task.rank, task.serves)
        return bool(self._admission.offer([link]))

    def _refusal(self, url: str, kind: Kind) -> str | None:
        if kind is Kind.ROBOTS:
            return None
        scope = self._admission.scope
        if kind is Kind.CHECK and not self._admission.may_check(url):
            return "scope"
        if kind is Kind.PAGE:
            return urls.trap_in(url) or scope.refusal(url)
        return urls.trap_in(url) or (
            "exclude" if kind.has_record and scope.excluded_by(url) else None
        )

    def _end_chain(self, task: Task, step: Step) -> None:
        """Nothing can replace the chain's records any more, so they may be published."""
        hops = (step.chain if step.action == "follow" else task.chain).hops
        if step.error == "redirects":
            pages.unmark_gone(self._ledger, [url for _, url in hops])
        if hops and task.kind.has_record and not task.held:
            release(self._ledger, "id IN ?", [row for row, _ in hops])

    def _discovered(self, result: Result, step: Step) -> list[Link]:
        task, parsed, links = result.task, result.parsed, []
        if task.kind is Kind.SEED and self._job.sitemaps is True and step.status and not task.held:
            listed = robots.load(self._tx, task.lane).sitemaps
            default = [f"{urls.origin_of(task.url)}/sitemap.xml"]
            links += [Link(url, Kind.SITEMAP, 0) for url in listed or default]
        if not parsed or not step.succeeded or self._ledger.state != "running":
            return links
        depth, wanted = self._depths[ticket(task)], self._admission.wanted
        if task.kind is Kind.SITEMAP:
            links += [Link(url, Kind.SITEMAP, depth + 1, task.url) for url in parsed.sitemaps]
            return links + wanted(parsed.links, 0, task.url, assets=False)
        if task.kind is Kind.CHECK:
            own = self._admission.scope.on_site(task.url)
            return self._admission.checks(parsed.assets if own else [], task.url)
        followed = [] if task.kind is Kind.ASSET else parsed.links
        if parsed.nofollow and self._job.politeness.robots:
            self._ledger.tally.skip({"nofollow": len(followed)})
            followed = []
        assets = parsed.assets if self._job.scope.assets else []
        self._keep_links(task, Outlinks(followed, assets))
        if assets:
            links += wanted(assets, depth, task.url, assets=True)
        if "links" in self._job.outputs:
            outside = filter(self._admission.scope.refusal, followed)
            links += self._admission.checks(
                [*outside, *([] if assets else parsed.assets)], task.url
            )
        return links + wanted(followed, depth + 1, task.url, assets=False)

    def _keep_links(self, task: Task, links: Outlinks) -> None:
        if self._job.limits.max_depth is not None and task.kind.has_record:
            stored = msgspec.json.encode(links)
            self._tx.run("UPDATE urls SET links = ? WHERE id = ?", stored, task.id)

    def _free_sitemaps(self) -> None:
        """Sitemaps wait for the seeds, whose redirects decide which of their URLs are in scope."""
        sql = "SELECT 1 FROM urls WHERE run = ? AND kind = 2 AND state = 0 LIMIT 1"
        if self._job.sitemaps and not self._tx.value(sql, self._ledger.run):
            release(self._ledger, "run = ? AND kind = 1", self._ledger.run)


def release(ledger: LockedRun, where: str, *params: Any) -> None:
    """Make held rows pending."""
    sql = f"UPDATE urls SET state = 0, turn = turn + 1 WHERE state = 1 AND {where} RETURNING lane"
    ledger.woken.update(ledger.tx.column(sql, *params))


def _served(task: Task, step: Step) -> bool:
    return task.kind.has_record and step.status is not None and step.status < 500
