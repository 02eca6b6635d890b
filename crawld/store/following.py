"""What a batch's rows lead to: the targets of redirects, links, assets, sitemaps and feeds."""

import logging
from collections.abc import Sequence
from itertools import filterfalse

import msgspec
from msgspec.structs import replace

from crawld.model import leads, repeats, url_files
from crawld.model.dead_ends import Trust
from crawld.model.leads import Outlinks
from crawld.model.parsing import HTML_TYPES, Parsed
from crawld.model.policy import Step
from crawld.model.profile import unpack_profiles
from crawld.model.settlement import Settlement
from crawld.model.url import folder_of, origin_of
from crawld.model.work import GUESSED, Kind, Result, Task
from crawld.store import assets, robots
from crawld.store.admission import Admission
from crawld.store.locked_run import LockedRun
from crawld.store.states import LINKED, PENDING
from crawld.store.updates import news
from crawld.store.url_rows import Link, key_of

log = logging.getLogger(__name__)


class Follower:
    """For one run's part of a batch. The caller must offer the links that it returns."""

    def __init__(self, run: LockedRun, admission: Admission, depths: dict[int, int]) -> None:
        self._run = run
        self._admission = admission
        self._tx = run.tx
        self._tally = run.tally
        self._job = run.job
        self._depths = depths  # by row

    def follow_redirects(self, batch: Sequence[Settlement]) -> set[int]:
        """First, since one may lead to another row of the batch. Returns those that live on."""
        redirects = [each for each in batch if each.step.action == "follow"]
        led_on = set()
        for each in redirects:
            self._catch_up([each.result])
            if self._follow(each.task, each.step):
                led_on.add(each.task.id)
        self._catch_up([each.result for each in batch if redirects or each.task.embedded])
        return led_on

    def _catch_up(self, results: Sequence[Result]) -> None:
        """A link to a row, or a shorter way to it, may have been found since it was claimed."""
        has_depths = self._job.limits.max_depth is not None
        by_row = {each.task.id: each for each in results if has_depths or each.task.embedded}
        sql = "SELECT id, depth, linked FROM urls WHERE id IN ?"
        for row, depth, linked in self._tx.rows(sql, list(by_row)) if by_row else ():
            result = by_row[row]
            self._depths[row] = depth
            if linked == LINKED:
                result.task = replace(result.task, linked=True, depth=depth)

    def _follow(self, task: Task, step: Step) -> bool:
        """Go on to a redirect's target, and say whether the chain lives on there."""
        target = step.redirect
        assert target
        if self._run.state != "running":
            return False
        kind = leads.kind_of_target(task)
        rule = leads.redirect_refusal(target, kind, self._job, self._admission.scope)
        if rule:
            if kind is not Kind.CHECK:
                self._admission.skip({target: rule})
            return False
        if kind is Kind.SEED:
            self._admission.move_root(task.url, target)
        if not task.is_forbidden:
            self._keep_outlinks(task, Outlinks(level=[target]), held_back=task.embedded)
        visited = step.chain.row_of(target)
        if visited is not None and kind is not Kind.ROBOTS:
            self._visit_again(visited, step)
            return True
        depth = self._depths[task.id]
        link = Link(target, kind, depth, task.url, step.chain, task.rank, task.robots_for)
        # It is judged in its source's place, unless a page that the job knows has moved there.
        trust = max(task.trust, Trust.NEVER_PARKED) if task.past else task.trust
        link = link._replace(pattern=task.pattern, trust=trust)
        is_new = bool(self._admission.offer([link]))
        if task.linked and task.kind is not Kind.ASSET:
            self._admission.offer(self._admission.target_as_page(link))
        return is_new

    def _visit_again(self, row: int, step: Step) -> None:
        """The chain has come back with a cookie, so this URL may answer otherwise now."""
        sql = f"""UPDATE urls SET state = {PENDING}, turn = turn + 1, not_before = 0, attempts = 0,
                      held = NULL, chain = ? WHERE id = ? RETURNING lane"""
        self._run.woken.update(self._tx.column(sql, msgspec.json.encode(step.chain), row))

    def listed_sitemaps(self, task: Task, step: Step) -> list[Link]:
        """Under `sitemaps: true`, those of the origin at which a seed has ended up."""
        arrived = task.kind is Kind.SEED and step.status and not task.deferred_record
        if not arrived or self._job.sitemaps is not True:
            return []
        listed = robots.load(self._tx, task.lane).sitemaps
        at_root = f"{origin_of(task.url)}/sitemap.xml"
        beside = f"{folder_of(task.url)}sitemap.xml"  # as a manual's generator writes it
        if beside == at_root or beside in listed:
            return [Link(url, Kind.SITEMAP, 0) for url in listed or [at_root]]
        guesses = self._admission.guesses([beside] if listed else [beside, at_root])
        return [Link(url, Kind.SITEMAP, 0) for url in listed] + guesses

    def discovered(self, result: Result, step: Step, trust: Trust) -> list[Link]:
        task = result.task
        parsed = result.parsed
        if not parsed or not step.succeeded or self._run.state != "running":
            return []
        depth = self._depths[task.id]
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
        waits_for_a_link = result.is_asset and (self._job.assets == "site" or task.has_waited)
        is_too_deep = bool(outlinks.level) and assets.is_nested_too_deep(self._run, result)
        has_waiting = is_too_deep or (waits_for_a_link and bool(outlinks.deeper))
        self._keep_outlinks(task, outlinks, has_waiting)
        if is_too_deep:
            wanted = leads.leads_of(
                Outlinks(level=outlinks.level), self._job, self._admission.scope
            )
            self._tally.skip({"nested_asset": assets.count_without_rows(self._run, wanted.assets)})
            parsed = replace(parsed, assets=[])
        self._admission.note_assets(each.request.url for each in result.loaded)
        beside = []
        if waits_for_a_link:
            task = replace(task, kind=Kind.ASSET)
        else:
            beside = self._feeds_named(task, parsed) + self._by_profile(result, parsed)
        is_unjudged = self._is_unjudged(result, depth)
        return beside + self._admission.links_of(task, parsed, depth, trust, is_unjudged)

    def _is_unjudged(self, result: Result, depth: int) -> bool:
        """Whether it came as an asset, and may be a page of a dead end."""
        task = result.task
        may_be_linked = task.kind is Kind.PAGE and depth < self._run.deepest
        may_be_a_page = may_be_linked and result.media_type in HTML_TYPES
        return task.has_waited or (task.embedded and not task.pattern and may_be_a_page)

    def _feeds_named(self, task: Task, parsed: Parsed) -> list[Link]:
        if task.kind is not Kind.SEED or not self._job.updates:
            return []
        named = news.feeds_of(self._run, task.url, parsed)
        feeds = self._admission.guesses(filterfalse(self._admission.scope.excludes, named))
        self._tally.update.feeds_unread += len(feeds)
        return feeds

    def _by_profile(self, result: Result, parsed: Parsed) -> list[Link]:
        """What belongs to the page's site, though no link in scope may lead to it."""
        profile = unpack_profiles(result.run.profiles).get(parsed.profile or "")
        if not profile:
            return []
        admission = self._admission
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
            self._admission.move_root(task.url, url_files.root_of(task.url, sitemap))
        if self._job.updates:
            sitemap, slices = news.read(self._run, result, step, sitemap)
            self._admission.now_or_later(slices)
        self._admission.note_lastmods(sitemap.lastmods)
        files = leads.nested_sitemaps(sitemap, depth, result.run)
        nested = [Link(url, Kind.SITEMAP, max(depth, 0) + 1, task.url) for url in files]
        as_seeds = self._admission.links_of(task, sitemap, -1, Trust.NEVER_PARKED)
        return nested + as_seeds

    def _repeats_referrer(self, task: Task, parsed: Parsed) -> bool:
        referrer = task.referrer
        if not referrer or not repeats.steps_down_again(referrer, task.url, parsed):
            return False
        sql = "SELECT likeness FROM urls WHERE run = ? AND key = ?"
        return bool(self._tx.value(sql, self._run.id, key_of(referrer)) == parsed.likeness)

    def _keep_outlinks(self, task: Task, outlinks: Outlinks, held_back: bool = False) -> None:
        """So that a lowered depth can be passed on to them, or a link to the page can free them."""
        if held_back or (self._job.limits.max_depth is not None and task.kind.has_record):
            stored = msgspec.json.encode(outlinks)
            self._tx.run("UPDATE urls SET links = ? WHERE id = ?", stored, task.id)
