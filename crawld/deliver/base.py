"""What a kind of destination must do. Its fields are its keys in the settings.

It says "not now" by raising Trouble. Its worker keeps its place, backs off and hides its secrets.
Any call may be repeated after a crash.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import msgspec

from crawld.deliver.answers import Refusal
from crawld.model import values as v
from crawld.model.destinations import DestinationSettings
from crawld.model.fetch_keys import Auth
from crawld.model.files import Manifest

if TYPE_CHECKING:
    from crawld.deliver.access import Access


class Place(NamedTuple):
    """How far a destination has got in a run, and what it has asked to have kept with that."""

    position: int = 0
    memo: str | None = None
    is_done: bool = False  # with the run; the next then begins with this memo


class Destination(DestinationSettings, frozen=True):
    """Takes each run that has ended, in order, in as many steps as it likes."""

    def send_run(self, access: "Access", run: Manifest, folder: Path, place: Place) -> Place | None:
        """Take the step at `place`, which begins at position 0. Returns the next, if any."""
        raise NotImplementedError


class FeedDestination(Destination, frozen=True):
    """Takes the lines of the change feed over HTTP instead, in batches, and may refuse some."""

    url: v.DestinationUrl = ""
    auth: Auth | None = None
    headers: dict[v.HeaderName, v.Template] = msgspec.field(default_factory=dict)
    batch: Annotated[int, v.counts(1, 10_000)] = 100

    @property
    def reads_feed(self) -> bool:
        return True

    def prepare(self, access: "Access", memo: str | None) -> tuple[bool, str | None]:
        """Before each batch: whether it has lost what it was sent, and the memo for next time."""
        return False, memo

    def send_lines(self, access: "Access", job: str, lines: Sequence[bytes]) -> list[Refusal]:
        """Each line is of another page. Those that are not refused have been accepted."""
        raise NotImplementedError
