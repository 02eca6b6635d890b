"""The link report's records, and what counts as a problem."""

from typing import Literal, NamedTuple

import msgspec

from crawld.model.http import NO_ISSUER
from crawld.model.policy import REDIRECTS

State = Literal["broken", "unverified", "fixed"]
STATES: tuple[State, ...] = ("broken", "unverified", "fixed")

# The server would not tell a crawler; 999 is what some sites send for that.
_COY = (401, 403, 407, 429, 451, 999)


class Fate(NamedTuple):
    """What became of one URL in a run."""

    url: str
    outcome: str
    status: int | None
    error: str | None
    detail: str | None
    redirect: str | None
    wall: str | None = None

    @property
    def state(self) -> State | None:
        """None if nothing is wrong with it, or it was never tried."""
        is_coy = self.status in _COY or self.wall == "challenge"
        if is_coy or self.outcome == "blocked" or self.error in ("robots", "internal"):
            return "unverified"
        if self.error == "tls" and (self.detail or "").endswith(NO_ISSUER):
            return "unverified"
        has_failed = self.outcome == "failed" or (self.status or 0) >= 400
        return "broken" if has_failed or self._leads_nowhere else None

    @property
    def cause(self) -> str:
        """Of its `state`, in words."""
        if self.error == "action":
            return f"not checked, as {self.detail}"
        if (self.error or self.wall) and self.detail:
            return self.detail
        lack = ", with no usable Location" if self._leads_nowhere else ""
        return f"status {self.status}{lack}"

    @property
    def _leads_nowhere(self) -> bool:
        return self.status in REDIRECTS and not self.redirect


class Referrer(msgspec.Struct, frozen=True):
    """A page that has the link, and one of the lines that it is on, with its text there."""

    url: str
    text: str
    line: int | None = None


class LinkProblem(msgspec.Struct, frozen=True):
    """A line of the report. Its referrers, of which there may be any number, are kept apart."""

    url: str
    state: State
    status: int | None
    error: str | None
    cause: str
    redirects: list[str]
    first_seen: str
    failures: int
    referrer_list: int  # the number under which the findings have them
    referrer_count: int


class Remembered(msgspec.Struct, frozen=True):
    """A row of the history: an open problem, and some of its referrers. More rows have the rest."""

    url: str
    first_seen: str
    failures: int
    referrers: list[Referrer]
