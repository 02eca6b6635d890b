"""Keeps a folder equal to a job's current pages, with a Markdown file for each.

A list in the folder says which files are the job's. No other file is replaced or deleted, and a
page keeps its file's name from one export to the next.
"""

import os
import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
import yaml

from crawld.files.durable import write_whole
from crawld.history import questions
from crawld.model.errors import Fatal
from crawld.model.record import url_id
from crawld.runtime.regex import regex

LONGEST_NAME = 100  # bytes of a folder's, or of a file's before its endings
DEEPEST = 12  # folders

_VOWEL_SIGNS = "\u0900-\u0eff"  # of South Asia's scripts, which are no letters to a pattern
# No folder is named as a file is, nor hidden.
_UNSAFE = regex(rf"[^\w{_VOWEL_SIGNS}.,()+=@-]+|^[.-]+|\.+$|\.(?=(?i:md)$)")
_PAGE_ENDING = regex(r"(?i)\.(?:x?html?|md)$")


def export(db: sqlite3.Connection, job: str, folder: Path) -> dict[str, str]:
    """Returns each page's file, from the folder. Raises OSError and Fatal."""
    folder.mkdir(parents=True, exist_ok=True)
    listing = folder / f".crawld-{job}.json"
    before = _listed(listing)
    taken = {name.casefold() for name in before.values()}  # since some disks ignore case
    names = {}
    for url in questions.current_urls(db):
        unused = (each for each in _names_for(url) if each.casefold() not in taken)
        free = (each for each in unused if not os.path.lexists(folder / each))
        names[url] = before.get(url) or next(free)
        taken.add(names[url].casefold())
    write_whole(listing, [msgspec.json.encode(before | names)])  # in case it is interrupted
    written = {}
    for url, name in (before | names).items():
        path = _inside(folder, name)
        if text := _text_of(db, url):
            written[url] = name
            _write(path, text.encode())
        else:
            path.unlink(missing_ok=True)
            with suppress(OSError):  # the first folder that is not empty stays, with the list's
                os.removedirs(path.parent)
    write_whole(listing, [msgspec.json.encode(written)])
    return written


def _listed(listing: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode(listing.read_bytes(), type=dict[str, str])
    except FileNotFoundError:
        return {}
    except ValueError:
        raise Fatal(f"{listing} is damaged; export to an empty folder") from None


def _names_for(url: str) -> Iterator[str]:
    """The plainest first."""
    parts = urlsplit(url)
    *folders, last = (parts.netloc + parts.path).split("/")
    stem = "_".join(filter(None, [_PAGE_ENDING.sub("", last) or "index", *parts[3:]]))
    name = "/".join(map(_safe, [*filter(None, folders[:DEEPEST]), stem]))
    marks = chain([""], (f"-{url_id(url + ' ' * n)[:8]}" for n in count()))
    return (f"{name}{mark}.md" for mark in marks)


def _safe(part: str) -> str:
    cut = unicodedata.normalize("NFC", unquote(part)).encode()[:LONGEST_NAME]
    return _UNSAFE.sub("_", cut.decode(errors="ignore"))


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise Fatal(f"{path} leads out of {folder}; remove that link, or export to an empty folder")
    return path


def _text_of(db: sqlite3.Connection, url: str) -> str | None:
    """None if the page has gone."""
    page = questions.current_page(db, url)
    if not page:
        return None
    about = {"url": url, "title": page.title, "read_at": page.read_at}
    front = yaml.safe_dump(about, sort_keys=False, allow_unicode=True, width=2**20)
    return f"---\n{front}---\n\n{page.content or ''}\n"


def _write(path: Path, data: bytes) -> None:
    """A file that is as it should be keeps its time."""
    if not path.exists() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
