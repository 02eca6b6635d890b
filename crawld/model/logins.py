"""What other parts need of `crawld.login`: its stored record, and what asks for a login."""

from enum import Enum
from urllib.parse import parse_qsl

import msgspec

from crawld.model.fetch_keys import Login
from crawld.model.url import without_fragment
from crawld.model.walls import is_sign_in_url

STILL_TURNED_AWAY = "the site took the form, but still asks for a login; check fetch.login.fields"


class Proof(Enum):
    """Whether a run's newest session is a real one."""

    DOUBTED = "doubted"  # no login has got a cookie, or opened a page
    LIKELY = "likely"
    SHOWN = "shown"  # it has opened something that is closed without one


class LoginProgress(msgspec.Struct):
    """What all nodes must know of a run's logins. It is part of the run's tally."""

    sessions: int = 0  # that have begun
    tries: int = 0  # since one was last shown to have worked
    node: str | None = None  # which is logging in now, for as long as it lives
    proof: Proof = Proof.LIKELY
    sample: list[str] = []  # of the newest session's pages, among which to find a private one
    probe_url: str | None = None  # a page that some session has read, and that needs one
    is_restricted: bool = False  # the account may not see some pages


def is_login_page(url: str, login: Login) -> bool:
    """It may have further parameters, such as where to go afterwards."""
    path, _, query = without_fragment(url).partition("?")
    own_path, _, own_query = (login.url or "").partition("?")
    if path.rstrip("/") != own_path.rstrip("/"):
        return False
    return is_sign_in_url(path) or set(parse_qsl(own_query)) <= set(parse_qsl(query))


def asks_for_login(status: int, target: str | None, login: Login) -> bool:
    """`target` is where the answer redirects to."""
    if status == 401:
        return True
    if target is None:
        return False
    has_moved = status in (301, 308)  # perhaps to an article that has such a name
    return is_login_page(target, login) or (is_sign_in_url(target) and not has_moved)
