"""Replaces a page whose links now have another value of a parameter, such as `?v=BUILD`.

Its old URL still answers, so the feed would else keep it, and each run would ask for all of them.
"""

from collections.abc import Iterator, Mapping, Sequence

from crawld.model.record import url_id
from crawld.model.settlement import Settlement
from crawld.outputs.changes import baseline, policy
from crawld.outputs.changes.state import progress_of
from crawld.store.database import each_of
from crawld.store.locked_run import LockedRun, add_count

MOST_PARAMETERS = 5


def note(run: LockedRun, settlements: Sequence[Settlement]) -> None:
    """The pages that are new to the feed, or that an update may have brought."""
    if run.tally.update.is_partial:
        return
    read = [each for each in settlements if each.change]
    new = [each for each in read if run.job.updates or not policy.is_in_feed(each.result)]
    rows = [
        (run.id, key)
        for each in (new if run.number > 1 else ())
        if (parsed := each.result.parsed) and parsed.length and policy.belongs_in_feed(each.result)
        for key, _ in _keys_of(each.task.url, parsed.words_hash)
    ]
    run.tx.insert("successors (run, key)", rows, "ON CONFLICT DO NOTHING")


def remove_replaced(run: LockedRun, unlinked: Mapping[str, str | None]) -> set[str]:
    """Those of these pages, each with its `words_hash`, whose text a new page now has."""
    pages = {
        key: (url, name) for url, words in unlinked.items() for key, name in _keys_of(url, words)
    }
    if not pages or progress_of(run).was_obstructed:
        return set()
    sql = f"SELECT key FROM successors WHERE {each_of('successors', 'run', 'key')}"
    replaced = dict(pages[key] for key in run.tx.column(sql, run.id, list(pages)))
    baseline.remove_duplicates(run, sorted(replaced))
    add_count(run.tally.counts.changes, "removed", len(replaced))
    signs = run.tally.signs
    signs.passing_parameter = signs.passing_parameter or min(replaced.values(), default="")[:100]
    return set(replaced)


def _keys_of(url: str, words_hash: str | None) -> Iterator[tuple[str, str]]:
    """One for each parameter, with its name."""
    path, _, query = url.partition("?")
    pairs = query.split("&") if query and words_hash else []
    for place, pair in enumerate(pairs[:MOST_PARAMETERS]):
        name = pair.partition("=")[0] if "=" in pair else ""
        rest = [*pairs[:place], name, *pairs[place + 1 :]]
        yield url_id(f"{path} {rest} {words_hash}")[:32], name or pair
