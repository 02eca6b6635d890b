"""Tells an action from a page: a URL or a request that would change a site, if it were made.

Applications act on GET, so a crawler that follows every link deletes, reverts and locks. The signs
are those that applications share, and name no product. Each function gives the sign in words.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote_plus

from crawld.model.url import target_of
from crawld.runtime.regex import regex

CHANGING_METHODS = ("PUT", "PATCH", "DELETE")

_MOST_OF_A_BODY = 100_000  # bytes that are searched
_LONGEST = 100  # characters that are read of a name, a value or a segment

# Verbs, by how much else they may mean. The first kind means nothing else, whatever follows it.
_DESTROYS = r"delete|remove|destroy|(?:un)?trash"
_MARKS = r"mark(?:all)?(?:as)?(?:read|unread|patrolled)"
_ACTS = (
    r"(?:un|de|dis|re|up|down)?"
    r"(?:edit|del|rollback|revert|undo|restore|purge|erase|watch|subscribe|vote|approve|activate"
    rf"|publish|addto(?:cart|basket|bag|wishlist|compare)|{_MARKS}|delid)"
    r"|un(?:delete|follow|like|lock|block|ban|star|flag|install|spam|protect)"
)
# These may name what a page is about, so they count only where a verb is expected.
_COMMANDS = (
    r"add|toggle|clear|cancel|accept|reject|send|resend|enable|disable|follow|like|close|reopen"
    r"|kill|restart|revoke|duplicate|dismiss|complete"
)
# These are nouns too, so a number after them may be that of a thing, as in /block/7.
_MAY_ACT = (
    rf"{_COMMANDS}|create|save|submit|update|upgrade|move|rename|merge|set|reset|empty|confirm"
    r"|install|lock|block|ban|protect|star|flag|spam|mark|buy|stop|draftdel"
)
_OBJECT = r"(?:all|cart|comment|entry|file|item|message|page|post|product|thread|topic|user)?s?"
_READS = frozenset(("view", "show", "list", "get", "read", "display", "search", "download"))

_STARTS_TO_DESTROY = regex(rf"(?:do)?(?:{_DESTROYS})(?!(?:d|ed|s)\Z)[a-z]*")
_IS_SURE_VERB = regex(rf"(?:do)?(?:{_DESTROYS}|{_ACTS})(?!s\Z){_OBJECT}")
_IS_VERB = regex(rf"(?:do)?(?:{_DESTROYS}|{_ACTS}|{_MAY_ACT})(?!s\Z){_OBJECT}")
_IS_COMMAND = regex(rf"(?:{_COMMANDS})(?!s\Z){_OBJECT}")
# These count only after a record's number, as in /posts/12/archive.
_IS_RARE_VERB = regex(
    r"(?:un)?(?:archive|bookmark|hide|pin|suspend)|promote|demote|make(?:admin|default|owner)"
    r"|impersonate|rebuild|retry"
)
_IS_NO_VERB = regex(r"(?:delete|remove|destroye|trashe)d|destroyers?")
_NEEDS_NO_RECORD = regex(rf"{_MARKS}|do(?:{_DESTROYS})")
_WORDS = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

_TAKES_A_VERB = regex(r"(?:\w*action\d?|act|(?:media)?do|op|operation|cmd|task)")
_IS_NO_ACTION = regex(r"(?:trans|tr|fr?|inter)action\Z")
_MAY_TAKE_A_VERB = ("a", "sa", "fn", "mode")
_TAKES_A_VERB_FOR_AN_ID = ("c", "command", "f", "func", "function", "m", "method", "p", "page")
_TAKES_A_PATH = ("r", "route", "q")
_HAS_PART_OF_TOKEN = regex(r"srf|nonce|tok|key")
_IS_TOKEN = regex(
    r"\w*(?:[cx]srf\w*|wpnonce|(?:authenticity|requestverification|forgery|edit|form|atl)_?token)"
    r"|sectok|sesskey|_token|_xftoken|my_post_key|form_key"
)
# A signed download and a sign-in by OpenID have these too.
_MAY_BE_TOKEN = regex(r"(?:\w*_)?nonce|securitytoken")
_IS_HEX_TOKEN = regex(r"[\da-f]{32}")  # as a name, with the value 1
_IS_SIGNED = regex(r"signature|\Asig\Z|\Aresponse_type\Z")

_SCRIPT = regex(r"(.+)\.(?:php|aspx?|ashx|jspa?|cfm|cgi|do|action)")
_IS_EDITOR = regex(r"\w*editor|customi[sz]er?")
_SHAPES_A_LIST = regex(r"(?:\w+_)?type|paged|orderby")
_STARTS_A_JOB = regex(
    r"/(?:job|pipeline|task|workflow)s?/[^/]+/(?:re)?(?:build|execute|run|start|trigger)"
    r"(?:Now|With[A-Z][a-z]+)?\Z"
)
_IS_ID = regex(r"\d+(?:-[\w-]+)?|[A-Z]+-\d+|(?=[a-f-]*\d)[\da-f-]{7,}|[^\W_]+(?:[-_][^\W_]+){2,}")
_ENDS_IN_A_DATE = regex(r"/(?:19|20)\d\d(?:/\d\d?){1,2}\Z")
_ENDS_IN_A_NUMBER = regex(r"[a-z]/(?!(?:19|20)\d\d\Z)\d+\Z")  # that is no year
_HOLDS_RECORDS = regex(
    r"(?:article|comment|entrie|file|item|member|message|note|page|post|product|project|task"
    r"|thread|topic|user)s|wiki"
)
_NEED_NO_NAME = ("action", "do", "cart", "basket", "cache")
_NAMES_A_RECORD = regex(rf"name|path|{_OBJECT}")
_IS_IN_A_MANUAL = regex(
    r"[/_-](?:docs?|documentation|manuals?|handbook|guides?|reference|help)(?:/|\Z)", re.I
)
SWITCH_VALUES = ("0", "1", "true", "false", "on", "off", "yes", "no")
_NAMES_A_PAGE = regex(rf"\w{{1,3}}|\w*(?:id|paged?)|article|{_OBJECT}")
_IS_SETTINGS = regex(r"options|preferences|prefs|settings", re.I)
_FEW_WORDS = regex(r"(?:[A-Z]?[a-z]{1,12}(?:[-_.][a-z]{1,12}\b){0,2})?")
_PARTS = regex(rf'; name="([^"]{{1,{_LONGEST}}})"\r\n\r\n([^\r]{{0,{_LONGEST}}})')
_MUTATION = regex(rb'(?:\A|"query"\s*:\s*")(?:\s|\\[nrt]|#[^\n\\"]*+)*+mutation\b')


def action_in_url(url: str, is_wary: bool) -> str | None:
    """`is_wary`: the job has credentials, or the link says nofollow. Then a path can be a sign."""
    if "#" in url:  # a route has a path and a query too
        page, _, route = url.partition("#")
        return action_in_url(page, is_wary) or _action_in(route, is_wary)
    return _action_in(target_of(url), is_wary) if is_wary or "?" in url else None


def action_in_label(url: str, label: str) -> str | None:
    """A command that flips a switch, as "Dismiss" on `?tour=0`. A title may be a verb too."""
    words = _words_in(label[:_LONGEST])
    if 0 < len(words) <= 3 and _IS_VERB.fullmatch(words[0]):
        for name, value in _parameters_in(url.partition("?")[2])[-1:]:
            if value in SWITCH_VALUES and not _NAMES_A_PAGE.fullmatch(name):
                return f"its link says {words[0]}, and sets {_start_of(name)}"
    return None


def action_in_request(method: str, headers: Mapping[str, str], body: bytes) -> str | None:
    """Of a request that a script makes. Pages read by POST too, and send their token with it."""
    for stated in (method, headers.get("x-http-method-override", "")):
        if stated.upper() in CHANGING_METHODS:
            return f"its method is {stated.upper()}"
    start = body[:_MOST_OF_A_BODY]
    if _MUTATION.search(start):
        return "it is a GraphQL mutation"
    if start.startswith(b"{"):
        return _verb_in_json(start)
    fields = _fields_in(start.decode("latin-1"), headers.get("content-type", ""))
    for name, value in fields:  # to read its settings, it would use GET
        if _TAKES_A_VERB.fullmatch(name) and _IS_SETTINGS.fullmatch(value):
            return f"it posts the account's {value}"
    return _first(map(_verb_in, fields))


def without_tokens(url: str) -> str:
    """With its anti-forgery tokens emptied, since each belongs to the session that was given it."""
    head, mark, rest = url.partition("?")
    query = rest.partition("#")[0]
    if not _HAS_PART_OF_TOKEN.search(query.lower()):
        return url
    names = [name for name, _ in _parameters_in(query)]
    pieces = re.split("([&;])", query)
    tokens = set(_tokens_among(names))
    if "token" in names and action_in_url(url, is_wary=False):  # or else it signs a download
        tokens.add("token")
    for place, piece in enumerate(pieces):
        name, equals, _ = piece.partition("=")
        if name.lower() in tokens:
            pieces[place] = name + equals
    return head + mark + "".join(pieces) + rest[len(query) :]


def _verb_in_json(body: bytes) -> str | None:
    """Only at the top, and only a sure verb, since a query's filter may say `"op": "like"`."""
    with suppress(ValueError, RecursionError):
        for name, value in json.loads(body).items():
            key, said = name[:_LONGEST].lower(), str(value)[:_LONGEST]
            is_for_a_verb = isinstance(value, str) and (key == "method" or _takes_a_verb(key))
            if is_for_a_verb and _has_verb(_words_in(said), _IS_SURE_VERB):
                return f"its field {key} says {_start_of(said)}"
    return None


def _fields_in(body: str, content_type: str) -> list[tuple[str, str]]:
    if "multipart/form-data" in content_type:
        return [(name.lower(), value) for name, value in _PARTS.findall(body)]
    return _parameters_in(body) if "x-www-form-urlencoded" in content_type else []


@lru_cache(maxsize=1024)  # a site's pages repeat each other's links
def _action_in(target: str, is_wary: bool) -> str | None:
    path, _, query = target.partition("?")
    if not query:
        return _verb_in_path(path, []) if is_wary else None
    parameters = _parameters_in(query)
    names = [name for name, _ in parameters]
    if token := _first(_tokens_among(names)):
        return f"its parameter {token} is an anti-forgery token"
    sign = _first(map(_verb_in, parameters))
    if not sign and "id" in names:
        routes = (value for name, value in parameters if name in _TAKES_A_VERB_FOR_AN_ID)
        verbs = (route for route in routes if _verb_in(("mode", route)))
        sign = _first(f"it says {_start_of(verb)} of an id" for verb in verbs)
    if sign or not is_wary:
        return sign
    if "token" in names and "/admin/" in path and "." not in path:
        return "it is an administrator's link with a token"
    paths = [path, *(value for name, value in parameters if name in _TAKES_A_PATH)]
    return _first(_verb_in_path(each, names) for each in paths)


def _parameters_in(query: str) -> list[tuple[str, str]]:
    """Still escaped. The names are in lower case."""
    pairs = (pair.partition("=") for pair in query.replace(";", "&").split("&") if pair)
    return [(name[:_LONGEST].lower(), value[:_LONGEST]) for name, _, value in pairs]


def _tokens_among(names: list[str]) -> Iterator[str]:
    is_signed = any(map(_IS_SIGNED.search, names))
    for name in filter(_HAS_PART_OF_TOKEN.search, names):
        plain = name.replace("-", "_")
        if _IS_TOKEN.fullmatch(plain) or (_MAY_BE_TOKEN.fullmatch(plain) and not is_signed):
            yield name


@lru_cache(maxsize=1024)
def _verb_in(parameter: tuple[str, str]) -> str | None:
    name, value = parameter
    key, _, inner = unquote_plus(name).partition("[")  # as in do[edit]=1
    if key == "_method" and value.upper() in CHANGING_METHODS:
        return f"its method is {value.upper()}"
    if value == "1" and _IS_HEX_TOKEN.fullmatch(key):
        return "it has an anti-forgery token"
    is_for_a_verb = _takes_a_verb(key)
    if is_for_a_verb or key in _MAY_TAKE_A_VERB:
        said = inner.removesuffix("]") or unquote_plus(value)
        if _has_verb(_words_in(said), _IS_VERB if is_for_a_verb else _IS_SURE_VERB):
            return f"its parameter {key} says {_start_of(said)}"
    word = _as_one_word(key)
    destroys = _STARTS_TO_DESTROY.fullmatch(word) and not _IS_NO_VERB.fullmatch(_words_in(key)[0])
    acts = destroys or _IS_SURE_VERB.fullmatch(word)
    return f"it has the parameter {_start_of(key)}" if acts else None


def _takes_a_verb(key: str) -> bool:
    return _TAKES_A_VERB.fullmatch(key) is not None and not _IS_NO_ACTION.search(key)


def _verb_in_path(path: str, parameters: list[str]) -> str | None:
    """A verb is a sign only with something to act on, since a manual has `/commands/delete`."""
    folder, _, last = path.rstrip("/").removesuffix(".json").rpartition("/")
    above, _, parent = folder.rpartition("/")
    parent, last = parent[:_LONGEST], last[:_LONGEST]
    if _acts_on(parent, last, above):
        return _path_ends_in(f"{parent}/{last}")
    job = _STARTS_A_JOB.search(f"{folder}/{last}")
    if job and not _IS_IN_A_MANUAL.search(path[: job.start()]):
        return _path_ends_in(last)
    if script := _SCRIPT.fullmatch(last):
        words = _words_in(script[1])
        has_verb = len(words) <= 3 and words != ["watch"] and _has_verb(words, _IS_VERB)
        if words == ["edit"] and all(map(_SHAPES_A_LIST.fullmatch, parameters)):
            has_verb = _ends_in_a_record(folder)  # since those name no record
        # An editor locks what it opens, or makes a draft of it.
        edits = _IS_EDITOR.fullmatch("".join(words)) and (bool(parameters) or "admin" in parent)
        acts = bool(edits) or (has_verb and bool(parameters)) or words[1:] == ["new"]
    else:
        acts = _is_last_a_verb(folder, last, parameters)
    return _path_ends_in(last) if acts else None


def _acts_on(verb: str, last: str, above: str) -> bool:
    """Whether the last segment is what the one before it acts on, as in /posts/delete/12."""
    word = _as_one_word(verb)
    is_sure = _IS_SURE_VERB.fullmatch(word)
    if last.isdigit():
        return word != "watch" and bool(is_sure or _IS_COMMAND.fullmatch(word))  # as a video is
    destroys = word == "unsubscribe" or (is_sure and _STARTS_TO_DESTROY.fullmatch(word))
    if not destroys or _IS_IN_A_MANUAL.search(above):
        return False
    holder = above.rpartition("/")[2][:_LONGEST]
    has_an_id = _IS_ID.fullmatch(last) or _IS_ID.fullmatch(holder)
    return bool(not above or has_an_id or _HOLDS_RECORDS.fullmatch(holder))


def _is_last_a_verb(folder: str, last: str, parameters: list[str]) -> bool:
    word = _as_one_word(last)
    if _NEEDS_NO_RECORD.fullmatch(word):
        return not _IS_IN_A_MANUAL.search(folder)
    if _IS_RARE_VERB.fullmatch(word):
        return bool(_ENDS_IN_A_NUMBER.search(folder)) and not _IS_IN_A_MANUAL.search(folder)
    if not _IS_VERB.fullmatch(word):  # as in /posts/12/delete_image, but not a title with hyphens
        is_a_command = word.startswith("toggle") or _STARTS_TO_DESTROY.fullmatch(word)
        if not is_a_command or last.count("_") != 1 or "-" in last:
            return False
        return not _IS_NO_VERB.fullmatch(last.partition("_")[0]) and _ends_in_a_record(folder)
    names = [] if word == "watch" else list(filter(None, parameters))
    if any(name.rpartition("_")[2] in ("id", "token") for name in names):
        return True
    if _IS_SURE_VERB.fullmatch(word):
        return any(map(_NAMES_A_RECORD.fullmatch, names)) or _ends_in_a_record(folder)
    is_a_title = last.istitle() and folder.rpartition("/")[0].rpartition("/")[2].islower()
    return not is_a_title and _ends_in_a_record(folder) and not _IS_IN_A_MANUAL.search(folder)


def _ends_in_a_record(folder: str) -> bool:
    if _ENDS_IN_A_DATE.search(folder):  # a blog's post may have any name
        return False
    holder, name = f"/{folder}".split("/")[-2:]
    is_named = _HOLDS_RECORDS.fullmatch(holder) or _IS_ID.fullmatch(name[:_LONGEST])
    return name in _NEED_NO_NAME or bool(is_named)


def _has_verb(words: list[str], verbs: re.Pattern[str]) -> bool:
    if not words or words[0] in _READS or _IS_NO_VERB.fullmatch(words[0]):
        return False
    forms = (*words, "".join(words))
    return any(verbs.fullmatch(each) or _STARTS_TO_DESTROY.fullmatch(each) for each in forms)


def _words_in(text: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(text)]


def _as_one_word(text: str) -> str:
    return text.lower().replace("-", "").replace("_", "")


def _path_ends_in(end: str) -> str:
    return f"its path ends in {_start_of(end)}"


def _start_of(text: str) -> str:
    """A sign quotes only a few words of a URL, since a token may follow and anyone may read it."""
    start = _FEW_WORDS.findall(text)[0]
    return text if start == text else f"{start}…"


def _first(signs: Iterable[str | None]) -> str | None:
    return next(filter(None, signs), None)
