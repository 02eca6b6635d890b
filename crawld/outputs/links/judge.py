"""Decides which of a run's links are problems, and which old problems are fixed."""

from collections.abc import Mapping

from crawld.model.files import Manifest
from crawld.model.job import Job
from crawld.model.leads import is_ignored, may_check
from crawld.model.link_coverage import LinkCoverage, is_too_little
from crawld.model.scope import Scope
from crawld.outputs.links.findings import Findings, Past
from crawld.outputs.links.graph import LinkGraph, Way
from crawld.outputs.links.problems import Fate, LinkProblem, State

# The rules by which a run passes over pages of its own site.
_HIDING = ("exclude", "include", "max_depth", "nofollow")
_WITHHELD = "the file cannot be read, or is a symbolic link that leads out of the folder"


class Judge:
    """What a run did not look at is not judged: it is neither a problem nor fixed."""

    def __init__(
        self, job: Job, scope: Scope, run: Manifest, graph: LinkGraph, findings: Findings
    ) -> None:
        """`scope` is the run's, after its seeds' redirects. `findings` has the history."""
        self._job = job
        self._scope = scope
        self._run = run
        self._graph = graph
        self._findings = findings

    def judge(self) -> None:
        for url in self._graph.links():
            self._judge_link(url)
        for past in self._findings.unjudged():
            if is_ignored(past.url, self._job):
                self._findings.forget(past)
            else:
                self._judge_past(past)

    def coverage(self) -> LinkCoverage:
        job, scope, counts = self._job, self._scope, self._run.counts
        unchecked = external = 0
        for url in self._graph.untried():
            if may_check(url, job, scope):
                unchecked += 1
            elif not scope.excludes(url) and not is_ignored(url, job):
                external += 1
        pages = self._graph.count_whole_pages()
        # A job that sets a depth, or a number of pages beyond its first, has asked for no more.
        rules = ("nofollow",) if pages > 1 else ("nofollow", "max_pages")
        limited = sum(counts.skipped.get(rule, 0) for rule in rules)
        kept_from = min(unchecked, limited + counts.outcomes.get("expired", 0))
        kept_from += counts.skipped.get("unread_page", 0)
        refused = sum(map(self._is_refused_page, self._graph.failures()))
        too_little = not job.folder and is_too_little(pages, kept_from, refused)
        return LinkCoverage(pages, unchecked, external, too_little)

    def _is_refused_page(self, fate: Fate) -> bool:
        is_refused = fate.state == "unverified" and fate.error not in ("action", "profile")
        return is_refused and not self._scope.refusal(fate.url)

    def _judge_link(self, url: str) -> None:
        way = self._graph.follow(url)
        end = way.end
        if end is None or any(is_ignored(hop, self._job) for hop in way.redirects):
            return
        if end.state:
            is_withheld = self._job.folder and self._job.folder.has(end.url) and end.status == 403
            cause = _WITHHELD if is_withheld else end.cause
            self._report(url, end.state, way, end.error, cause)
            return
        if end.wall:  # the anchors of a sign-in form are not the page's
            return
        cause = "the page has no such anchor"
        if way.anchor:
            cause = f"it redirects to #{way.anchor}, and {cause}"
        for anchor in self._graph.missing_anchors(url, way):
            self._report(f"{url}#{anchor}" if anchor else url, "broken", way, "fragment", cause)

    def _report(self, link: str, state: State, way: Way, error: str | None, cause: str) -> None:
        if is_ignored(link, self._job):
            return
        past = self._findings.past(link)
        if past:
            self._findings.forget(past)
        referrer_list = self._findings.new_list()
        self._graph.list_referrers(link, referrer_list)
        problem = LinkProblem(
            url=link,
            state=state,
            status=way.end.status if way.end else None,
            error=error,
            cause=cause,
            redirects=way.redirects,
            first_seen=past.first_seen if past else self._run.started_at,
            failures=past.failures + 1 if past else 1,
            referrer_list=referrer_list,
            referrer_count=self._findings.count_referrers(referrer_list),
        )
        self._findings.add(problem)

    def _judge_past(self, past: Past) -> None:
        url, _, anchor = past.url.partition("#")
        if anchor and not self._job.links.fragments:
            return
        way = self._graph.follow(url)
        has_page = way.end is not None and not way.end.state
        if has_page and (not anchor or self._graph.reaches_anchor(way, anchor)):
            cause = "it works again"
        elif self._run.complete and self._is_unlinked(past):
            cause = "nothing links to it any more"
        else:
            return
        problem = LinkProblem(
            url=past.url,
            state="fixed",
            status=way.end.status if way.end else None,
            error=None,
            cause=cause,
            redirects=way.redirects,
            first_seen=past.first_seen,
            failures=0,
            referrer_list=past.referrer_list,
            referrer_count=self._findings.count_referrers(past.referrer_list),
        )
        self._findings.add(problem)
        self._findings.forget(past)

    def _is_unlinked(self, past: Past) -> bool:
        """Whether each page that had the link is known to have it no more."""
        if self._graph.is_linked(past.url):
            return False
        pieces = self._findings.stored_referrers(past.referrer_list)
        return all(self._is_accounted_for(each.url) for piece in pieces for each in piece)

    def _is_accounted_for(self, page: str) -> bool:
        """Whether the run read the page, or has shown that the site no longer has it."""
        if self._graph.was_read(page):
            return True
        end, redirects, *_ = self._graph.follow(page)
        if redirects or (end and end.status in (404, 410)):
            return end is not None and not end.wall
        if self._job.folder and not end:  # each of its pages is a seed
            return True
        # A page that was not reached may lie behind one that failed, or that was passed over.
        may_be_hidden = self._graph.has_unread_pages or _passed_over(self._run.counts.skipped)
        return not may_be_hidden and not self._scope.refusal(page)


def _passed_over(skipped: Mapping[str, int]) -> bool:
    return any(skipped.get(rule) for rule in _HIDING)
