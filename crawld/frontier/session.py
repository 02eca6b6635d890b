"""What one node has seen of a run's session, and what follows from that. It does no I/O.

A page that asks for a login may mean that the session has expired, or that the account may not see
that page. The witness tells them apart: a page that this session has read, asked for once more.
"""

from typing import NamedTuple

TWICE = 2


class _Refusal(NamedTuple):
    times: int
    by: str  # the page's own URL, or that of a request which it made


class Session:
    """A refused page is fetched again until it gets through, or is found to be hopeless."""

    def __init__(self) -> None:
        self.number = 0  # as the store counts them
        self.is_open = False  # pages may be fetched
        self.has_worked = False  # it is known to have been a real one
        self.is_in_doubt = False  # nothing has shown that the site took any of the run's logins
        self.witness: str | None = None
        self.private_page: str | None = None  # one that is known to need a session
        self._has_read = False
        self._got_a_page_through = False  # that had been refused
        self._refused: dict[str, _Refusal] = {}  # by page
        self._hopeless: set[str] = set()

    @property
    def has_refused_pages(self) -> bool:
        return bool(self._refused)

    @property
    def has_given_up_pages(self) -> bool:
        return bool(self._hopeless)

    def note_read(self, url: str) -> None:
        refusal = self._refused.pop(url, None)
        self._has_read = True
        if refusal:
            self.has_worked = self._got_a_page_through = True
        if refusal and refusal.by == url:
            self.witness = self.private_page = url
        elif self.witness is None or self.witness != self.private_page:
            self.witness = url

    def note_other(self, url: str) -> None:
        """It has failed, or the like, which says nothing of the session."""
        self._refused.pop(url, None)

    def note_refusal(self, url: str, by: str) -> bool:
        """Says whether to fetch the page again."""
        if by in self._hopeless:
            self._refused.pop(url, None)
            self._hopeless.discard(url)  # its row is settled now
            return False
        before = self._refused.get(url)
        self._refused[url] = _Refusal(before.times + 1 if before else 1, by)
        self.is_open = False
        return True

    def note_witness(self, is_turned_away: bool | None) -> None:
        """None if it told nothing. A login is then worth trying if a page is still refused."""
        if is_turned_away:
            self.has_worked = True
            self.private_page = self.witness
        if self.witness == self.private_page and is_turned_away is False:  # the session is alive
            self.give_up()
        elif self._got_a_page_through or (is_turned_away and self._has_read):
            # It has expired, which is no page's fault.
            self._refused = {url: _Refusal(0, each.by) for url, each in self._refused.items()}
        else:
            self.give_up(from_times=TWICE)

    def note_private_page_read(self) -> None:
        self.has_worked = True
        self.witness = self.private_page

    def give_up(self, from_times: int = 0) -> None:
        for url, refusal in list(self._refused.items()):
            if refusal.times >= from_times:
                self._hopeless.add(refusal.by)
                del self._refused[url]

    def begin(self, number: int) -> None:
        self.number = number
        self.has_worked = False
        self.witness = None
        self._has_read = self._got_a_page_through = False
