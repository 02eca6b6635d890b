"""What counts as a word. Pages and queries pass through the same functions.

The index is told of a deleted chunk by its words, so a change here needs a migration that
empties it.
"""

import re
import sqlite3
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import closing
from functools import lru_cache
from operator import itemgetter

from crawld.runtime.regex import regex

# It is given words that are apart and folded already, and stems the English ones. The
# file's migration has the same, which may never change.
TOKENIZER = "porter ascii"

# Scripts that put no spaces between words, or join endings to them. Each character is a word.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)
_ACCENTS = "\xad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u200c\u200d"
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # of India's scripts; \w leaves them out
_LETTER = rf"[^\W_{_UNSPACED}]"
_LENGTH = "{1,64}"  # a longer run is several words
_SIGNS = r"\+\+(?![A-Za-z+])|#(?![\w#])"  # of C++17 and C#
_OPERATOR = r"(?<=`)[-+*/<>=~!@#%^&|?:$]{1,4}(?=`)"

_ASCII_WORD = regex(rf"[A-Za-z0-9]{_LENGTH}(?:{_SIGNS})?|{_OPERATOR}")
_WORD = regex(
    rf"(?:{_LETTER}|[{_ACCENTS}{_VOWEL_SIGNS}]){_LENGTH}(?:{_SIGNS})?"
    rf"|[{_UNSPACED}][\u3099\u309a\uff9e\uff9f]?|{_OPERATOR}"
)
_IS_UNSPACED = regex(f"[{_UNSPACED}]")
_UNSPACED_RUN = regex(f"([{_UNSPACED}]+)")
_ACCENT = regex(f"[{_ACCENTS}]")
_UNACCENTED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})  # noqa: RUF001
_SIGN = regex(r"[!-/:-@\[-`{-~]")
_HUMP = regex(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_TARGET = r"\((?:<[a-z]+:[^<>\n]*>|[a-z]+:(?:\\.|[^\s()\\]++|\([^\s()]*\))*+)\)"
_LINK = regex(rf"\[((?:\\.|[^\[\]\\]++)*+)\]{_TARGET}")
_ESCAPE = regex(r"\\([!-/:-@\[-`{-~])")


def without_links(markdown: str) -> str:
    """Their words stay."""
    for _ in range(2):  # a link may hold an image
        markdown = "".join(_LINK.split(markdown)) if "](" in markdown else markdown
    return markdown


def linked_share(markdown: str) -> float:
    """Of its characters, as they are read."""
    linked = sum(map(len, _LINK.findall(markdown)))
    return min(1, linked / (1 + len(without_links(markdown)))) if linked else 0


def as_read(markdown: str) -> str:
    return "".join(_ESCAPE.split(without_links(markdown.replace("![", "["))))


def pattern_for(text: str) -> re.Pattern[str]:
    """The one that finds its words."""
    return _ASCII_WORD if text.isascii() else _WORD


def words_of(text: str) -> list[str]:
    return list(map(folded, pattern_for(text).findall(text)))


def indexed(text: str) -> str:
    """Its words, and after them the parts of those that are written like `RewriteRule`."""
    read = list(map(_runs.__getitem__, text.split()))
    return " ".join([*map(itemgetter(0), read), *filter(None, map(itemgetter(1), read))])


class _RunCache(dict[str, tuple[str, str]]):
    """The words and the parts of what stands between two spaces. Most of that is seen again."""

    def __missing__(self, run: str) -> tuple[str, str]:
        found = pattern_for(run).findall(run)
        read = " ".join(map(folded, found)), " ".join(filter(None, map(parts_of, found)))
        if len(self) > 50_000:
            self.clear()
        if len(run) < 50:
            self[run] = read
        return read


_runs = _RunCache()


@lru_cache(maxsize=10_000)
def folded(word: str) -> str:
    """Without case or accents, and with signs spelt in letters."""
    if not word.isascii():
        bare = _ACCENT.sub("", unicodedata.normalize("NFKD", word).casefold())
        word = unicodedata.normalize("NFC", bare).translate(_UNACCENTED).replace(" ", "")
    return _SIGN.sub(lambda sign: f"x{ord(sign[0]):x}", word.lower())


def parts_of(word: str) -> str:
    parts = [] if word.islower() else _HUMP.split(word)
    return " ".join(map(folded, parts)) if len(parts) > 1 else ""


def unspaced_script(word: str) -> str:
    """Such as `KATAKANA`; empty for a script that has spaces."""
    is_unspaced = not word.isascii() and _IS_UNSPACED.match(word)
    return unicodedata.name(word[0], "?").split()[0][:8] if is_unspaced else ""


def possible_words(text: str) -> Iterator[str]:
    """All that may be a word where a script has no spaces, the shortest first.

    They are for a search that takes a query as it is, and splits text only at spaces and signs.
    """
    if text.isascii() or not _IS_UNSPACED.search(text):
        return
    runs = []
    for mixed in filter(_IS_UNSPACED.search, text.split()):
        parts = _UNSPACED_RUN.split(mixed)
        runs += parts[1::2]
        yield from filter(str.isalnum, parts[::2])
    for size in range(1, 13):
        for run in runs:
            is_alphabet = run[0] < "\u3000"  # such as Thai, whose words have more characters
            if (size > 1) if is_alphabet else (size <= 6):
                yield from (run[at : at + size] for at in range(len(run) - size + 1))


def stems_of(words: Collection[str]) -> dict[str, str]:
    """Of folded words, as the index has them."""
    listed = list(words)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE t USING fts5 (word, content='', tokenize='{TOKENIZER}')")
        db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab (t, instance)")
        db.executemany("INSERT INTO t (rowid, word) VALUES (?, ?)", enumerate(listed))
        return {listed[row]: stem for row, stem in db.execute("SELECT doc, term FROM stems")}
