"""Cuts a list of results into answers that each fit a number of characters."""

import re
import zlib
from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec

from crawld.model.errors import Invalid

Result = dict[str, Any]  # its `text`, if it has one, may be cut

FRAME = 80  # characters of an answer besides its results
MAX_TITLE = 200  # characters
LEAST_TEXT = 100  # characters; so that each answer moves the cursor on


def answer(results: Iterable[Result], most: int, cursor: str | None, source: object) -> Result:
    """`source` is all that the results depend on, so a cursor fits no others. Raises Invalid."""
    checksum = zlib.crc32(ascii(source).encode())
    place, offset = _read(cursor, checksum) if cursor else (0, 0)
    taken: list[Result] = []
    room = most - FRAME
    for whole in map(_with_short_title, islice(results, place, None)):
        result = whole | {"text": whole["text"][offset:]} if offset and "text" in whole else whole
        if _size(result) > room and taken:
            break
        text = result.get("text", "")
        while _size(result) > room and len(result.get("text", "")) > LEAST_TEXT:
            result = result | {"text": text[: max(LEAST_TEXT, _fitting(result, room))]}
        taken.append(result)
        if result.get("text", "") != text:
            offset += len(result["text"])
            break
        room -= _size(result)
        place, offset = place + 1, 0
    else:
        return {"results": taken, "next_cursor": None}
    return {"results": taken, "next_cursor": f"{checksum}-{place}-{offset}"}


def as_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _with_short_title(result: Result) -> Result:
    return result | {"title": result["title"][:MAX_TITLE]} if result.get("title") else result


def _size(result: Result) -> int:
    return len(as_text(result)) + 1


def _fitting(result: Result, room: int) -> int:
    """Fewer characters of its text than it has, allowing for those that JSON writes as several."""
    written = len(as_text(result["text"]))
    return len(result["text"]) * (room - (_size(result) - written)) // written - 1


def _read(cursor: str, checksum: int) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,18})-(\d{1,9})-(\d{1,9})", cursor)
    if not found:
        raise Invalid("cursor: give the next_cursor of an earlier answer, or none")
    if int(found[1]) != checksum:
        raise Invalid("cursor: the site or the other arguments have changed; ask again without it")
    return int(found[2]), int(found[3])
