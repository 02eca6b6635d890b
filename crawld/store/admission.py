"""Lets URLs into a run, each once, within its scope and limits.

A URL past `max_depth` or `max_pages` is parked rather than dropped, so that a shorter way to it,
or an edit of the limit, can still admit it.

One transaction admits only so much, in number and in time. The rest goes to the run's backlog.
"""

import time
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from crawld.model import leads
from crawld.model.dead_ends import Trust, trust_in_links, trusted_patterns
from crawld.model.leads import Outlinks
from crawld.model.parsing import Parsed
from crawld.model.url import cleaner
from crawld.model.url_patterns import pattern_of
from crawld.model.work import GUESSED, Chain, Kind, Task, Verdict, action_verdict
from crawld.store import assets, backlog, depths, waiting_assets
from crawld.store.backlog import (
    Actions,
    Checks,
    Found,
    Lastmods,
    Named,
    Nearer,
    News,
    Promoted,
    Seeds,
    Slice,
    Unparking,
)
from crawld.store.locked_run import ANY_DEPTH, LockedRun
from crawld.store.seen_cache import AS_PART, SeenCache
from crawld.store.states import DEAD_END, DONE, PARKED, PENDING, SEED, SITEMAP
from crawld.store.updates import news, visits
from crawld.store.url_rows import URLS_BY_KEY, Link, UrlRows, is_part, key_of, nearest_by_key

URLS_AT_ONCE = 4000
LEAST_ROOM = 100  # for each run, however much the others in its transaction have taken
SECONDS_AT_ONCE = 0.15
BACKLOG_AT_ONCE = 1000  # fewer, since such transactions follow each other for minutes

_KEEP_THE_LATEST = """ON CONFLICT (run, key) DO UPDATE SET lastmod = excluded.lastmod
                      WHERE lastmods.lastmod < excluded.lastmod"""


class Admission:
    """Adds rows to one locked run, and counts them against its limits."""

    def __init__(self, run: LockedRun) -> None:
        self._tx = run.tx
        self._run = run
        self._tally = run.tally
        self._job = run.job
        self._limits = run.job.limits
        self._seen = SeenCache.of(run.tx, run.id, run.edition, run.tally.moves)
        self.scope = self._seen.scope
        self._rows = UrlRows(run, self._seen)
        self._room = max(LEAST_ROOM, URLS_AT_ONCE - run.tx.effort)
        self._seconds_left = SECONDS_AT_ONCE

    def move_root(self, source: str, target: str, widens: bool = False) -> None:
        """A seed has redirected, and takes the scope with it."""
        self._seen.move(source, target, widens)
        self._tally.moves = self._seen.moves
        self._tx.insert("moves", [(self._run.id, self._seen.moves, source, target, int(widens))])

    def widen(self, url: str, patterns: Iterable[str]) -> None:
        """These belong to the page at `url`, by its profile."""
        for pattern in self.scope.lacks(url, patterns):
            self.move_root(url, pattern, widens=True)

    def guesses(self, urls: Iterable[str]) -> list[Link]:
        """Those of these sitemaps that are new."""
        new = [url for url in urls if self._seen.is_news("sitemap", url)]
        return [Link(url, Kind.SITEMAP, GUESSED) for url in new]

    def seeds(self, urls: list[str]) -> list[Link]:
        """The caller must offer what this and the next three methods return."""
        return self.now_or_later([Seeds(some) for some in backlog.in_slices(urls)])

    def named(self, urls: list[str]) -> list[Link]:
        return self.now_or_later([Named(some) for some in backlog.in_slices(urls)])

    def links_of(
        self, task: Task, parsed: Parsed, depth: int, trust: Trust, is_unjudged: bool = False
    ) -> list[Link]:
        """What a page at `depth` adds to the run."""
        self._tally.skip({"nofollow": len(leads.nofollow_links(parsed, task.kind, self._job))})
        outlinks = leads.outlinks_of(parsed, task.kind, self._job)
        self._tally.signs.links += len(outlinks.deeper)
        if parsed.actions and leads.follows_links(parsed, task.kind, self._job):
            signs = backlog.in_slices(parsed.actions)
            self.now_or_later([Actions(task.url, depth, some) for some in signs])
        unwanted = leads.unwanted_links(parsed, task.kind, self._job)
        rules = {url: rule for url, rule in unwanted.items() if self._seen.is_news("skip", url)}
        self.now_or_later(
            [Actions(task.url, depth, some, True) for some in backlog.in_slices(rules)]
        )
        is_sitemap = leads.is_sitemap(parsed, task.kind)  # which vouches for rows that there are
        new = outlinks if is_sitemap else self._seen.only_new(depth, outlinks)
        parts = backlog.outlinks_in_slices(new)
        slices = [
            Found(task.url, depth, part, task.pattern, int(trust), is_unjudged) for part in parts
        ]
        if len(slices) * backlog.SLICE > URLS_AT_ONCE:  # it takes several transactions anyway
            backlog.add(self._run, slices)
            return []
        return self.now_or_later(slices)

    def checks(self, urls: Iterable[str], referrer: str) -> list[Link]:
        """Those of these URLs that may be checked, and are new."""
        new = [url for url in urls if _as_check(url) not in self._seen]
        return self.now_or_later([Checks(referrer, some) for some in backlog.in_slices(new)])

    def out_of_scope(self, urls: list[str]) -> list[str]:
        """Most of a page's links have been admitted, and so need not be judged again."""
        return [url for url in self._seen.unknown(urls) if self.scope.refusal(url)]

    def note_lastmods(self, dates: dict[str, str]) -> None:
        self.now_or_later([Lastmods(some) for some in backlog.in_slices(dates)])

    def now_or_later(self, slices: Sequence[Slice]) -> list[Link]:
        """Carry out the slices that there is room for, and leave the rest to the backlog."""
        links: list[Link] = []
        for place, piece in enumerate(slices):
            if self._is_full() or backlog.size_of(piece) > self._room:
                backlog.add(self._run, slices[place:])
                break
            links += self._carry_out(piece)
        return links

    def skip(self, rules: dict[str, str], are_links: bool = False) -> None:
        """Count URLs that are kept out, each by its rule. Plain links may show a gap."""
        counts = Counter(rules.values())
        if counts["assets"]:  # each of these counts once, however many pages have it
            counts["assets"] = self.note_assets(url for url in rules if rules[url] == "assets")
        self._tally.skip(counts)
        for url in self.scope.near_misses(url for url, rule in rules.items() if rule == "scope"):
            if not self.scope.on_site(url):
                if self.scope.covers_www_variant(url):
                    self._tally.signs.add_www_link(url)
            elif are_links and self._seen.is_news("beside", url):
                self._tally.signs.add_outside(url)

    def note_assets(self, urls: Iterable[str]) -> int:
        """From now on these do not count as left out. Returns how many of them are new."""
        return sum(self._seen.is_news("asset", url) for url in urls)

    def work_off_backlog(self) -> None:
        """As much of it as one transaction may do, and one slice at least."""
        self._room = min(self._room, BACKLOG_AT_ONCE)
        while piece := backlog.take(self._run):
            if isinstance(piece, Found):
                piece.depth = depths.by_now(self._run, piece)
            self.offer(self._carry_out(piece))
            if self._is_full():
                break
        self.free_sitemaps()

    def free_sitemaps(self) -> None:
        """Sitemaps wait for the seeds, whose redirects decide which of their URLs are in scope."""
        run = self._run
        sql = f"SELECT 1 FROM urls WHERE run = ? AND kind = {SEED} AND state = {PENDING} LIMIT 1"
        if self._tally.sitemaps and not self._tx.value(sql, run.id) and not backlog.has(run, Seeds):
            run.release_deferred(f"run = ? AND kind = {SITEMAP}", run.id)

    def offer(self, links: Sequence[Link]) -> int:
        """Give each link a row unless it has one. Returns how many became pending."""
        new = nearest_by_key(links)
        if not new:
            return 0
        unparked = 0
        old_depths = {}
        trusted = []
        sql = f"SELECT key, id, state, depth, lane, pattern, trust FROM urls WHERE {URLS_BY_KEY}"
        rows = self._tx.rows(sql, self._run.id, list(new))
        for key, row, state, depth, lane, pattern, trust in rows:
            link = new.pop(key)
            is_kept_out = state == PARKED or (state == DEAD_END and not link.may_wait)
            is_led_to = link.chain and is_kept_out
            is_trusted = link.trust == Trust.NEVER_PARKED != trust and state != DONE
            if state == DEAD_END and (is_led_to or is_trusted):
                self._run.leave_dead_end(lane, pattern, 1)
            if is_led_to:
                if state == PARKED and is_part(link, self._run):
                    self._tx.run(f"UPDATE urls SET {assets.AS_ASSET} WHERE id = ?", row)
                self._unpark(row, lane, link._replace(trust=max(trust, link.trust)))
                unparked += 1
            elif is_trusted:
                trusted.append(row)
            if link.kind.has_record:
                old_depths[link.url] = depth
        inserted = self._rows.insert(new)
        self._trust(trusted)
        self._bring_nearer(depths.nearer_among(self._run, links, old_depths))
        if self._job.assets:
            assets.unpark(self._run, links)
            waiting_assets.mark_embedded(self._run, links)
            self._promote(assets.mark_linked(self._run, links))
        return unparked + inserted

    def target_as_page(self, target: Link) -> list[Link]:
        """For the redirect of an asset that is a page too. The caller must offer it."""
        url = cleaner(self._job.scope.drop_params)(target.url)
        link = target._replace(url=url, kind=Kind.PAGE, chain=Chain(), rank=0)
        links = [] if self.scope.refusal(url) else [link]
        visits.make_pages(self._run, links)
        return links

    def admit_parked(self) -> None:
        """Those that the limits have room for now, the nearest first."""
        if not self._tally.waits_for_sitemaps and not backlog.has(self._run, Unparking):
            self.now_or_later([Unparking()])

    def _promote(self, urls: list[str]) -> None:
        self.offer(self.now_or_later([Promoted(some) for some in backlog.in_slices(urls)]))

    def _held_back_by(self, urls: list[str]) -> list[Link]:
        """What these assets would have led to, had they been pages when they were read."""
        sql = f"""SELECT url, depth, redirect, links, pattern, trust FROM urls
                  WHERE {URLS_BY_KEY} AND links IS NOT NULL"""
        links: list[Link] = []
        found: list[Found] = []
        rows = self._tx.rows(sql, self._run.id, [*map(key_of, urls)])
        for url, depth, target, stored, pattern, own_trust in rows:
            if target:
                links += self.target_as_page(Link(target, Kind.ASSET, depth, url))
                continue
            outlinks = msgspec.json.decode(stored, type=Outlinks)
            has_waited = own_trust == Trust.BY_A_USELESS_PAGE
            if self._job.assets != "site" and not has_waited:  # its links have been followed
                outlinks.deeper = []
            parts = backlog.outlinks_in_slices(self._seen.only_new(depth, outlinks))
            trust = trust_in_links(self._job, pattern, is_useless=has_waited)
            found += [Found(url, depth, part, pattern, int(trust), True) for part in parts]
        return links + self.now_or_later(found)

    def _trust(self, rows: list[int]) -> None:
        if rows:
            self._tx.run(f"UPDATE urls SET trust = {Trust.NEVER_PARKED:d} WHERE id IN ?", rows)
            waiting_assets.release(self._run, rows)
            sql = f"UPDATE urls SET state = {PARKED} WHERE id IN ? AND state = {DEAD_END}"
            if self._tx.run(sql, rows):
                self.admit_parked()

    def _is_full(self) -> bool:
        return self._room <= 0 or self._seconds_left <= 0

    def _carry_out(self, piece: Slice) -> list[Link]:
        # Counted first, which bounds how deep the steps that lead to further steps recurse.
        size = backlog.size_of(piece)
        self._room -= size
        self._tx.effort += size
        started_at = time.monotonic()
        links = self._links_from(piece)
        self._seconds_left -= time.monotonic() - started_at
        return links

    def _links_from(self, piece: Slice) -> list[Link]:
        match piece:
            case Found():
                return self._judge(piece)
            case Seeds():
                return [Link(url, Kind.SEED, 0) for url in piece.urls]
            case Checks():
                return self._worth_checking(piece)
            case Actions():
                self._note_actions(piece)
            case Nearer():
                self._pass_depths_on(piece.depths)
            case Promoted():
                return self._held_back_by(piece.urls)
            case Lastmods():
                rows = [(self._run.id, key_of(url), date) for url, date in piece.dates.items()]
                self._tx.insert("lastmods (run, key, lastmod)", rows, _KEEP_THE_LATEST)
            case News():
                news.mark(self._run, piece, self.scope)
            case Named():
                return news.name(self._run, piece.urls)
            case Unparking():
                self._unpark_some()
        return []

    def _judge(self, found: Found) -> list[Link]:
        judged = leads.leads_of(found.outlinks, self._job, self.scope)
        if judged.skipped:
            self.skip(judged.skipped, are_links=True)
        patterns = [pattern_of(url, found.source, found.pattern) for url in judged.pages]
        listed = trusted_patterns(patterns, found.pattern) if found.trust == Trust.USUAL else ()
        pages = [
            Link(
                url,
                Kind.PAGE,
                found.depth + 1,
                found.source,
                pattern=pattern,
                trust=Trust.NEVER_PARKED if pattern in listed else found.trust,
            )
            for url, pattern in zip(judged.pages, patterns, strict=True)
        ]
        parts = waiting_assets.links_to(judged.assets, found, self._job)
        for link in pages:
            self._seen.note(link.url, link.depth)
        for link in parts:
            if not link.may_wait:  # else a useful page may yet need it
                self._seen.note(AS_PART + link.url, link.depth)
        visits.make_pages(self._run, pages)
        links = parts + pages
        return self._news_among(links) if self._tally.update.is_partial else links

    def _news_among(self, links: list[Link]) -> list[Link]:
        """An update run follows a link only to a new URL, or if it is a shorter way."""
        known = visits.depths_among(self._run, [link.url for link in links])
        has_depths = self._limits.max_depth is not None
        new: list[Link] = []
        old: list[Link] = []
        for link in links:
            is_nearer = has_depths and link.depth < known.get(link.url, ANY_DEPTH)
            is_new = link.url not in known or (is_nearer and not is_part(link, self._run))
            (new if is_new else old).append(link)
        if self._job.assets:  # the run may have come to one as an asset
            self._promote(assets.mark_linked(self._run, old))
        return new

    def _worth_checking(self, checks: Checks) -> list[Link]:
        urls = [url for url in checks.urls if leads.may_check(url, self._job, self.scope)]
        for url in urls:
            self._seen.note(_as_check(url), 0)
        return [Link(url, Kind.CHECK, 0, checks.source) for url in urls]

    def _note_actions(self, actions: Actions) -> None:
        """Each that the run would else have asked for gets a row that is done, and says why not."""
        signs = actions.signs
        if actions.by_profile:
            rules = {url: self.scope.refusal(url) or "profile" for url in signs}
        else:
            rules = {url: leads.rule_for_action(url, self._job, self.scope) for url in signs}
        self.skip(rules)
        verdicts = {}
        for url, rule in rules.items():
            if rule == "profile":
                verdicts[url] = Verdict("blocked", "profile", signs[url])
                self._tally.count_rule(signs[url])
            elif rule == "action":
                verdicts[url] = action_verdict(signs[url])
                self._tally.count_action(signs[url])
        self._rows.insert_unrequested(verdicts, actions.depth + 1, actions.source)

    def _bring_nearer(self, nearer: dict[str, int]) -> None:
        self.now_or_later([Nearer(some) for some in backlog.in_slices(nearer)])

    def _pass_depths_on(self, nearer: dict[str, int]) -> None:
        further, in_reach = depths.lower(self._run, nearer)
        self._bring_nearer(further)
        if pages := [link for link in in_reach if not self.scope.refusal(link.url)]:
            visits.make_pages(self._run, pages)
            self._promote(assets.mark_linked(self._run, pages))
        self.admit_parked()

    def _unpark_some(self) -> None:
        linked = assets.admit_parked_links(self._run, backlog.SLICE) if self._job.assets else []
        most = min(backlog.SLICE, self._run.places_left)
        depth = self._run.deepest
        nearest = f"""SELECT id, depth FROM urls WHERE run = ? AND state = {PARKED} AND depth <= ?
                      ORDER BY depth, id LIMIT ?"""
        sql = f"""UPDATE urls SET state = {PENDING}, not_before = ?, rank = ? + ranked.place
                  FROM (SELECT id AS row_id, ROW_NUMBER() OVER (ORDER BY depth, id) AS place
                        FROM ({nearest}) AS nearest) AS ranked
                  WHERE id = ranked.row_id RETURNING lane"""
        lanes = self._tx.column(sql, self._tx.now, self._tally.admitted, self._run.id, depth, most)
        self._tally.admitted += len(lanes)
        self._tally.urls += len(lanes)
        self._run.woken.update(lanes)
        self._promote(linked)
        if backlog.SLICE in (len(lanes), len(linked)):
            self.admit_parked()

    def _unpark(self, row: int, lane: int, link: Link) -> None:
        """A redirect has led to it."""
        sql = f"""UPDATE urls SET state = {PENDING}, not_before = ?, rank = ?, chain = ?,
                      pattern = COALESCE(?, pattern), trust = ? WHERE id = ?"""
        chain = msgspec.json.encode(link.chain)
        self._tx.run(sql, self._tx.now, link.rank, chain, link.pattern, int(link.trust), row)
        self._tally.urls += 1
        self._run.woken.add(lane)


def _as_check(url: str) -> str:
    """Its name in the seen cache, apart from the same URL as a page."""
    return f"check {url}"
