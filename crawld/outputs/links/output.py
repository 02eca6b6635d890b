"""`links`: the run's broken links, as `links.jsonl`, `links.csv` and `links.html`.

Each page's links wait in the table `refs` until the run ends.
"""

from collections.abc import Sequence

from crawld.model import leads, policy
from crawld.model.files import Appended, File
from crawld.model.http import Response
from crawld.model.job import Job
from crawld.model.parsing import HTML_TYPES, Needs, Refs, pack
from crawld.model.settlement import Settlement
from crawld.model.url import trap_in
from crawld.model.work import Kind, Run, Task
from crawld.outputs.base import Output
from crawld.outputs.ending import Ending
from crawld.outputs.links import history
from crawld.store import retention
from crawld.store.admission import Admission
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun
from crawld.store.seen_cache import scope_of
from crawld.store.url_rows import Link


class LinkReport(Output):
    """It has the run check the URLs that its pages refer to, but that it does not crawl."""

    name = "links"
    needs = Needs(assets=True, refs=True)

    def annotate(self, tx: Tx, run: Run, tasks: Sequence[Task]) -> None:
        """It wants the anchors of the site's pages that the run does not crawl."""
        checks = [task for task in tasks if task.kind is Kind.CHECK and not task.is_css]
        if not checks or not run.job.links.fragments:
            return
        scope = scope_of(tx, run.id)
        for task in checks:
            if scope.on_site(task.url) and scope.refusal(task.url):
                task.notes[self.name] = True

    def commit(
        self, run: LockedRun, settlements: Sequence[Settlement], appended: Appended | None
    ) -> None:
        found = [(each.task.url, _refs_of(each)) for each in settlements]
        run.tx.insert("refs (run, url, refs)", [(run.id, url, refs) for url, refs in found if refs])
        run.tally.skip({"unread_page": sum(map(_has_unread_links, settlements))})

    def further_urls(
        self, run: LockedRun, admission: Admission, settlements: Sequence[Settlement]
    ) -> list[Link]:
        job = run.job
        links = []
        for each in settlements:
            links += admission.checks(_not_crawled(each, job, admission), each.task.url)
        return links

    def finish(self, ending: Ending) -> list[File]:
        from crawld.outputs.links import report  # most runs never need it

        return report.write(ending)

    def prune(self, tx: Tx, run: int) -> int:
        return retention.delete_some(tx, "refs", run) + history.prune(tx, run)


def _has_unread_links(settlement: Settlement) -> bool:
    """Whether it is a page that works, but that was not read to its end."""
    response = settlement.result.answer
    parsed = settlement.result.parsed
    step = settlement.step
    if not isinstance(response, Response) or response.media_type not in HTML_TYPES or not parsed:
        return False
    if not settlement.task.kind.has_record:
        return False
    is_cut = response.truncated or parsed.partial
    return step.action == "done" and step.succeeded and bool(is_cut or step.error)


def _refs_of(settlement: Settlement) -> bytes:
    result = settlement.result
    if settlement.step.redirect:
        fragment = policy.fragment_of_target(result)
        line = result.parsed.redirect_line if result.parsed else None
        return b"" if fragment is None else pack(Refs(onward=fragment, lines=[line]))
    return result.parsed.refs if settlement.step.succeeded and result.parsed else b""


def _not_crawled(settlement: Settlement, job: Job, admission: Admission) -> list[str]:
    """The URLs that a response refers to, and that the crawl itself will not ask for."""
    scope = admission.scope
    task = settlement.task
    step = settlement.step
    parsed = settlement.result.parsed
    if step.action == "follow" and step.redirect and task.kind.has_record:
        refused = leads.redirect_refusal(step.redirect, leads.kind_of_target(task), job, scope)
        return [step.redirect] if refused and not trap_in(step.redirect) else []
    if not parsed or not step.succeeded:
        return []
    if task.kind is Kind.CHECK:  # of which only a style sheet has any
        return parsed.assets if scope.on_site(task.url) else []
    if not task.kind.has_record:
        return []
    followed = leads.outlinks_of(parsed, task.kind, job).deeper
    outside = admission.out_of_scope(followed)
    linked = {task.url, *followed} if parsed.mentions else ()
    mentions = [url for url in parsed.mentions if url not in linked]
    assets = [url for url in parsed.assets if leads.asset_refusal(url, job, scope)]
    return outside + mentions + assets
