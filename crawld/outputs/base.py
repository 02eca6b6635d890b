"""The one interface between the engine and an output.

The methods stand in the order in which a run meets them, and each does nothing unless it is
overridden. What must outlast a call goes into the output's segments, its rows or its `Tally.part`,
and those are committed together. So an output survives a crash without any code for it.
"""

from collections.abc import Sequence
from pathlib import Path

from crawld.files.segment import Appender
from crawld.model.files import Appended, File, Segment
from crawld.model.parsing import Needs, Parsed
from crawld.model.settlement import Settlement
from crawld.model.work import Result, Run, Task
from crawld.outputs.ending import Ending
from crawld.store.admission import Admission
from crawld.store.database import Tx
from crawld.store.locked_run import LockedRun
from crawld.store.url_rows import Link


class Output:
    """One entry of a job's `outputs`."""

    name: str  # in job files, and the kind of its segments in the store
    needs = Needs()
    source: str | None = None  # what consumers may ask for of a job that has it
    leasable: tuple[str, ...] = ()  # the kinds of segment whose lines they get as `source: pages`
    page_columns: tuple[str, ...] = ()  # its own in the table `pages`, for `Past.columns`
    keeps_pages = "FALSE"  # in SQL, the rows of `pages` that must stay though a run missed them

    def lacks_pages(self, job_folder: Path, last_run: int) -> bool:
        """Of a job that is submitted: whether its next feed must list every page once more."""
        return False

    # For each page

    def annotate(self, tx: Tx, run: Run, tasks: Sequence[Task]) -> None:
        """Add to the `notes` of these claimed rows what it will need to know. It may only read."""

    def needs_page(self, task: Task) -> bool:
        """Whether a row that it has annotated must be fetched, even in a dead end."""
        return False

    def can_repeat(self, result: Result, parsed: Parsed) -> bool:
        """Whether what is remembered of a page that answered 304 will do. If not, it is fetched."""
        return True

    def judge(self, settlement: Settlement) -> None:
        """Revise what was decided about a page, before any output writes it."""

    def writes(self, settlement: Settlement) -> bool:
        """Whether `append` should be given this one."""
        return False

    # For each batch

    def segment_name(self, run: Run, place: int) -> str:
        """The name of the run's nth segment.

        The manifest lists it, unless the name starts with a dot. Such a segment is a part:
        `finish` reads it, and then it is deleted.
        """
        return f"{self.name}-{place:05}"

    def append(self, file: Appender, settlements: Sequence[Settlement]) -> bytes:
        """Write to the segment, on a thread. Returns a note for `commit`, which may be empty.

        Long work must call `heartbeat.beat` every few seconds.
        """
        return b""

    def commit(
        self, run: LockedRun, settlements: Sequence[Settlement], appended: Appended | None
    ) -> None:
        """Write its own rows, in the transaction that settles the batch."""

    def further_urls(
        self, run: LockedRun, admission: Admission, settlements: Sequence[Settlement]
    ) -> list[Link]:
        """What else the run should fetch because of this batch."""
        return []

    # When the run has nothing pending

    def conclude(self, run: LockedRun, complete: bool) -> bool:
        """If nothing cut the run short, it may admit more, and return True to be asked again."""
        return False

    def decide(self, ending: Ending) -> None:
        """Store what the last files of any output depend on. It too may be called again."""

    def finish(self, ending: Ending) -> list[File]:
        """Write its last files. After a crash it is called again, and must give the same."""
        return []

    # Afterwards

    def lose(self, run: LockedRun, segments: Sequence[Segment]) -> None:
        """The run has failed for lack of some output. These segments, of any kind, are gone."""

    def prune(self, tx: Tx, run: int) -> int:
        """Delete its rows of an old run, of any job, by `retention.delete_some`. Says how many."""
        return 0

    def thin(self, folder: Path, names: Sequence[str]) -> list[str]:
        """An old run, of any job, keeps just these files. Says which of its own go with them."""
        return []
