"""What the feed keeps outside its tables: its part of the tally, and its note on a claimed row."""

from typing import NamedTuple

import msgspec

from crawld.model.work import Task
from crawld.store.locked_run import LockedRun

NAME = "changes"


class Progress(msgspec.Struct):
    """How far the feed has come with a run. It is stored under these names."""

    new_entries: int = msgspec.field(default=0, name="newly_fed")
    seed_on_detour: bool = msgspec.field(default=False, name="seed_astray")
    walled: bool = False  # it has met a challenge, or a sign-in form in a known page's place
    watched: dict[str, bool] = {}  # see `detours`: whether an ordinary page links to each URL
    missed_up_to: str = msgspec.field(default="", name="recalled")  # a key; see `missed`
    complete: bool = False  # nothing cut the run short
    phase: int = msgspec.field(default=0, name="stage")  # see `verdicts`
    after: str = ""  # the key up to which that phase has come
    doubts: int = 0  # that count towards `changes.max_removed`
    sign_ins: int = 0  # of those
    refusals: int = 0  # known pages that refuse it without a form of their own
    has_met_403: bool = False  # in a known page's place
    control: str = ""  # a page that it has read and then asked for again, because of that
    rest_are_read: bool = False  # so it is those pages that are shut, and not the whole site
    excluded: int = 0  # known pages that an edit of the job has shut out
    holding: bool = False
    has_moved: bool = False  # most of the site goes, so the detour's pages take its place
    controls: int = 0  # these four: see `controls`
    held_asked: list[str] | None = None
    replaced: int = 0  # pages whose text now begins and ends otherwise, as a notice's would
    presumed: float = 0.0  # the share of the unseen pages that the run takes to be in doubt

    @property
    def was_obstructed(self) -> bool:
        return self.walled or self.seed_on_detour


class Entry(NamedTuple):
    """What the feed had of a page when its row was claimed."""

    fingerprint: str | None = None  # these three: of what the readers have, if anything
    words_hash: str | None = None
    length: int = 0
    leads_to: str | None = None  # where it usually redirects to, if it is a seed that does
    owed: bool = False  # a new reader lacks it, changed or not
    via_detour: bool = False  # it is new to the job, and was found by way of a detour
    duplicate_key: str | None = None


_NO_ENTRY = Entry()


def progress_of(run: LockedRun) -> Progress:
    return run.tally.part(NAME, Progress)


def entry_of(task: Task) -> Entry:
    entry: Entry = task.notes.get(NAME, _NO_ENTRY)
    return entry
