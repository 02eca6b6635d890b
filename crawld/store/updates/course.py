"""Whether a run is whole or an update, and what it leaves for the next."""

from collections.abc import Sequence

import msgspec

from crawld.model.errors import Invalid
from crawld.model.files import Manifest
from crawld.model.freshness import Estimate
from crawld.model.job import Job
from crawld.model.updates import Site, Update, basis_of, stopped_among
from crawld.model.work import Kind
from crawld.store import backlog, retention
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun
from crawld.store.states import DONE
from crawld.store.updates import visits

MOST_NAMED = 10_000  # URLs that wait for a run
MANY = 20  # URLs
PRUNE_AMONG = 5000


def add_named(tx: Tx, job: str, urls: Sequence[str]) -> None:
    """The job's next run asks for these. Raises Invalid."""
    stored = tx.value("SELECT named FROM jobs WHERE name = ?", job)
    named = list(dict.fromkeys([*msgspec.json.decode(stored or b"[]"), *urls]))
    if len(named) > MOST_NAMED:
        raise Invalid(f"at most {MOST_NAMED:,} URLs can wait for a run; trigger one without URLs")
    tx.run("UPDATE jobs SET named = ? WHERE name = ?", msgspec.json.encode(named), job)


def begin(tx: Tx, job: Job, full: bool, is_for_named: bool) -> tuple[Update, list[str]]:
    """A new run's part of the tally, and the URLs that triggers have named."""
    sql = "SELECT site, named, wants_whole FROM jobs WHERE name = ?"
    [(stored, named, wants_whole)] = tx.rows(sql, job.name)
    if named or wants_whole:
        tx.run("UPDATE jobs SET named = NULL, wants_whole = 0 WHERE name = ?", job.name)
    site = msgspec.json.decode(stored or b"{}", type=Site)
    update = Update(site, basis_of(job), pages_before=site.pages)
    if wants_whole or site.basis != update.basis:
        site.basis = ""
    update.is_partial = bool(site.basis) and not full and (is_for_named or job.updates)
    update.is_only_named = update.is_partial and is_for_named
    if not update.is_only_named:
        update.gap = max(0, tx.now - site.started_at)
        update.feeds_unread = len(job.recrawl.feeds)
        site.started_at = tx.now
    return update, msgspec.json.decode(named or b"[]")


def check_signature(update: Update, signature: str) -> None:
    """Only a node knows its profiles, so an edit of one shows with the run's first results."""
    if not update.has_checked_signature and update.site.signature != signature:
        update.site.signature = signature
        update.site.basis = ""
        update.is_partial = update.is_only_named
    update.has_checked_signature = True


def sum_up(run: LockedRun, complete: bool) -> None:
    """It has nothing more to ask for."""
    update = run.tally.update
    site = update.site
    if not run.job.updates:
        site.freshness = None
        return
    urls = sum(run.tally.counts.outcomes.values())
    if complete and (urls >= MANY or not update.is_partial):
        active_ms = run.tx.value("SELECT active_ms FROM runs WHERE id = ?", run.id)
        seconds = active_ms / 1000 / max(urls, 1)
        # A small run spends much of its time on other things, so it can only show a better pace.
        site.seconds_a_page = min(seconds, site.seconds_a_page) if update.is_partial else seconds
    if update.is_partial and not complete:
        visits.keep_parked(run)
    new_pages = site.pages - update.pages_before
    if update.is_partial and new_pages > max(MANY, update.pages_before / 2):
        site.basis = ""  # it may have been built anew, and only a whole run sees what is unlinked
    if complete and not update.is_partial:
        site.estimate = Estimate()
    if not update.is_only_named:
        if update.is_partial:
            pages = urls - run.tally.counts.assets
            can_tell = bool(run.job.recrawl.budget) and 2 * update.read >= pages
        else:  # which also has redirects, assets and dead links
            can_tell = complete and 2 * run.tally.counts.unanswered <= urls
        site.freshness = site.estimate.freshness(site.pages, update.read) if can_tell else None
    update.max_age = run.job.recrawl.max_age
    update.is_in_vain = not (complete or site.basis or update.is_partial) and run.state == "running"


def end(run: LockedRun, manifest: Manifest) -> None:
    update = run.tally.update
    site = update.site
    site.freshness = manifest.freshness
    is_whole = not manifest.partial and manifest.reason in (None, "max_pages")
    if is_whole and manifest.state == "finished":
        items, pages = manifest.counts.items, run.tally.usable
        if run.job.plugins and site.basis:  # an unedited plug-in still looks for its own kinds
            items = dict.fromkeys(site.items_stopped, 0) | items
        site.items_stopped = stopped_among(site.items_stopped, items, pages)
        site.fields_stopped = stopped_among(site.fields_stopped, manifest.counts.fields, pages)
    if manifest.complete:
        site.basis = update.basis if not run.edition or basis_of(run.job) == update.basis else ""
    if backlog.has(run):
        site.cut_in = run.number
    if manifest.reason == "output_lost":
        site.basis = ""
    run.tx.run("UPDATE jobs SET site = ? WHERE name = ?", msgspec.json.encode(site), run.job.name)


def prune_plain_rows(tx: Tx, run: int, after: str) -> str | None:
    """A whole run clears most of its rows away itself, or the first update would pay for that.

    `visits` can explain a page that was simply read, and only a run under way needs the hashes of
    its texts. Returns the key to go on after, if any.
    """
    if retention.delete_some(tx, "texts", run):
        return after
    sql = f"SELECT key FROM urls WHERE run = ? AND key > ? ORDER BY key LIMIT {PRUNE_AMONG}"
    keys: list[str] = tx.column(sql, run, after)
    if not keys:
        return None
    sql = f"""DELETE FROM urls WHERE run = ? AND key > ? AND key <= ? AND state + 0 = {DONE}
              AND kind = {Kind.PAGE:d} AND status = 200 AND error IS NULL AND wall IS NULL
              AND redirect IS NULL AND (detail IS NULL OR substr(detail, 1, 8) = 'read by ')"""
    tx.run(sql, run, after, keys[-1])
    return keys[-1]
