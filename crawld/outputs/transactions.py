"""The transactions in which the outputs take part: the store does its share, and then they do."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from crawld.model.files import Appended, Manifest, Segment
from crawld.model.settlement import Settlement
from crawld.model.work import Claim, Jar, LaneRef, Task, Want
from crawld.outputs.base import Output
from crawld.outputs.table import KEPT_PAGES, OUTPUTS, outputs_of
from crawld.store import claims, commit, dead_ends, pages, retention, runs, segments
from crawld.store.database import Bug, Tx
from crawld.store.locked_run import LockedRun
from crawld.store.updates import course, news, planning

log = logging.getLogger(__name__)


class Committed(NamedTuple):
    """What a batch has changed, beyond its own rows."""

    woken: list[LaneRef]
    may_be_over: list[int]  # runs
    any_stopped: bool
    any_backlog: bool


def claim(
    tx: Tx, wants: Sequence[Want], exists: Callable[[str], bool]
) -> tuple[list[Claim], list[Jar]]:
    """Rows with their pasts and notes. `exists` says whether an output file is still there."""
    claimed, jars = claims.claim(tx, wants)
    for want, each in zip(wants, claimed, strict=True):
        if not each.tasks or want.run.stopping:
            continue
        outputs = outputs_of(want.run.job)
        if want.run.number > 1:
            columns = [column for output in outputs for column in output.page_columns]
            pages.add_past(tx, want.run, each.tasks, exists, columns)
        for output in outputs:
            output.annotate(tx, want.run, each.tasks)
        if want.run.job.updates:
            news.add_past(tx, want.run, each.tasks)
        dead_ends.screen(tx, want, each.tasks, partial(_is_needed, outputs))
    return claimed, jars


def _is_needed(outputs: Sequence[Output], task: Task) -> bool:
    return any(output.needs_page(task) for output in outputs)


def commit_batch(
    tx: Tx, node: str, batch: Sequence[Settlement], appended: Sequence[Appended]
) -> Committed:
    """Make a batch count. Raises Stale if part of it is no longer this node's."""
    by_segment = {(each.before.run, each.before.kind): each for each in appended}
    parts = commit.settle(tx, node, batch, appended)
    woken = []
    for part in parts:
        run = part.run
        for output in outputs_of(run.job):
            output.commit(run, part.batch, by_segment.get((run.id, output.name)))
            if run.state == "running":
                part.admission.offer(output.further_urls(run, part.admission, part.batch))
        woken += run.close()
    locked = [part.run for part in parts]
    return Committed(
        woken=woken,
        may_be_over=[run.id for run in locked if run.tally.may_be_out_of_work],
        any_stopped=any(run.state_changed for run in locked),
        any_backlog=any(run.has_new_backlog for run in locked),
    )


def commit_bare(tx: Tx, node: str, settlement: Settlement) -> Committed:
    """Settle a row that the outputs cannot write, and fail its run for that."""
    run = commit.settle(tx, node, [settlement], [])[0].run
    woken = run.close()
    lose_output(tx, run.id, [])
    return Committed(woken, [run.id], any_stopped=True, any_backlog=False)


def conclude(run: LockedRun) -> bool:
    """The run is out of work: begin to seal it, unless an output has more. Says whether it did."""
    complete = run.state == "running" and not run.cut_short()
    try:
        with run.tx.savepoint():
            if run.state == "running" and planning.ask_for_more(run, KEPT_PAGES):
                return False
            if any(output.conclude(run, complete) for output in outputs_of(run.job)):
                return False
            course.sum_up(run, complete)
    except Bug:
        log.exception("%s: bug while concluding run %d", run.job.name, run.number)
        runs.fail_for_lost_output(run)
    runs.begin_sealing(run)
    return True


def end_run(
    tx: Tx, run_id: int, manifest: Manifest, last_steps: Sequence[Callable[[LockedRun], None]] = ()
) -> None:
    """The manifest is on disk."""
    run = LockedRun(tx, run_id)
    if run.state == "ended":
        return
    runs.mark_ended(run, manifest)
    for step in last_steps:
        step(run)
    run.close()


def lose_unsealed(tx: Tx, segment: Segment) -> bool:
    """False if the file has only moved, because another node has taken it over."""
    if not segments.is_still_with(tx, segment):
        return False
    lose_output(tx, segment.run, [segment])
    return True


def lose_output(tx: Tx, run_id: int, gone: Sequence[Segment]) -> None:
    """Fail a run that cannot publish all that it has committed."""
    run = LockedRun(tx, run_id)
    runs.fail_for_lost_output(run)
    for output in outputs_of(run.job):
        output.lose(run, gone)
    segments.forget(tx, [segment.id for segment in gone])
    run.close()


def prune(tx: Tx) -> str | None:
    """Delete a slice of the rows that an old run left, if there is one, and return its job."""
    outdated = retention.next_to_prune(tx)
    if outdated is None:
        return None
    run, job = outdated
    deleted = sum(output.prune(tx, run) for output in OUTPUTS)
    if deleted < retention.PRUNE_AT_ONCE:
        retention.prune(tx, run)
    return job
