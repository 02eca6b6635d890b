"""Reads any text as a query, and finds its terms in a chunk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from crawld.model.errors import Invalid
from crawld.runtime.regex import regex
from crawld.search.words import folded, parts_of, pattern_for, stems_of, unspaced_script, words_of

MAX_QUERY = 2000  # characters

_PHRASE = regex('"([^"]*)"|[“„]([^“”„]*)[“”]|«([^«»]*)»|「([^「」]*)」')
_BETWEEN_NAMES = regex("[\\s'’]+")  # noqa: RUF001
_INFLECTED = regex("[\u0370-\u052f]{5,}")  # Greek and Cyrillic, whose endings no stemmer here knows
_FILLERS = """a an and are as at be been but by can could do does did for from had has have how i if
    in into is it its me my of on or our s should so some t that the their them then there these
    they this to was we were what when where which who why will with would you your"""


class Term(NamedTuple):
    """Folded words that must follow each other."""

    words: tuple[str, ...]
    is_required: bool = False
    is_prefix: bool = False

    def __str__(self) -> str:
        """In the index's syntax. A folded word has no sign that means anything there."""
        return f'"{" ".join(self.words)}"' + "*" * self.is_prefix


class Match(NamedTuple):
    """A term in a text."""

    term: Term
    place: int  # in words
    start: int  # these two in characters
    end: int


def terms_of(query: str) -> list[Term]:
    """What is in quotes is required, and a quote without a partner is ignored. Raises Invalid."""
    if len(query) > MAX_QUERY:
        raise Invalid(f"the query has more than {MAX_QUERY:,} characters; shorten it")
    if not words_of(query):  # signs such as `->>` are looked for in code
        query = "`{}`".format(query.strip(' "`'))
    quoted = (_words_in(match[match.lastindex or 0]) for match in _PHRASE.finditer(query))
    phrases = [Term(tuple(words), is_required=True) for words in quoted if words]
    names = _BETWEEN_NAMES.split(_PHRASE.sub(" ", query))
    fillers = set(_FILLERS.split())
    loose = [(term, name) for name in names for term in _terms_in(_words_in(name))]
    keywords = [
        term
        for term, name in loose
        if " ".join(term.words) not in fillers or (len(name) > 1 and name.isupper())  # as in SQL
    ]
    return list(dict.fromkeys(phrases + keywords or [term for term, _ in loose]))


def _words_in(text: str) -> list[str]:
    """Among words, a single sign is only punctuation."""
    return words_of(text) or words_of(f"`{text}`" if len(text) > 1 else "")


def _terms_in(words: list[str]) -> Iterator[Term]:
    """A name like `os.path` counts whole, and by its parts. Unspaced text counts by pairs."""
    if len(words) > 1:
        yield Term(tuple(words))
    for script, group in groupby(words, unspaced_script):
        run = tuple(group)
        is_an_ending = script == "HIRAGANA" and len(run) < min(3, len(words))
        if script and not is_an_ending:
            yield from map(Term, [run, *pairwise(run)])
        for word in () if script else run:
            yield Term((word,))
            if _INFLECTED.fullmatch(word):
                yield Term((word[: max(4, len(word) - 2)],), is_prefix=True)


def without_parts(matches: list[Match]) -> list[Match]:
    """Where a text has `os.path`, its other `path`s are of no interest."""
    runs = {match.term: f" {' '.join(match.term.words)} " for match in matches}
    parts = {term for term, a in runs.items() if any(a in b and a != b for b in runs.values())}
    return [match for match in matches if match.term not in parts]


class Matcher:
    """Finds terms in some texts as the index does, whatever their endings."""

    def __init__(self, terms: Sequence[Term], texts: Iterable[str]) -> None:
        asked = {word for term in terms for word in term.words}
        forms = _forms_like(asked, texts)
        stems = stems_of(asked.union(*forms.values()))
        self._stems = {word: stems.get(whole) for word, (whole, *_) in forms.items()}
        self._rests = {term: [stems[word] for word in term.words[1:]] for term in terms}
        self._beginning_with: dict[str, list[Term]] = defaultdict(list)
        for word, each in forms.items():
            own = {stems.get(form) for form in each}
            for term in terms:
                first = term.words[0]
                if each[0].startswith(first) if term.is_prefix else stems[first] in own:
                    self._beginning_with[word].append(term)

    def matches(self, text: str) -> list[Match]:
        words = list(pattern_for(text).finditer(text))
        found = []
        for place, word in enumerate(words):
            for term in self._beginning_with.get(word[0], ()):
                run = words[place : place + len(term.words)]
                if [self._stems.get(each[0]) for each in run[1:]] == self._rests[term]:
                    found.append(Match(term, place, word.start(), run[-1].end()))
        return found


def _forms_like(asked: set[str], texts: Iterable[str]) -> dict[str, list[str]]:
    """By each word that begins as one of those does, its folded form and then its parts."""
    starts = {word[:2] for word in asked}
    written = {word for text in texts for word in pattern_for(text).findall(text)}
    forms = {word: [folded(word), *parts_of(word).split()] for word in written}
    return {word: each for word, each in forms.items() if any(f[:2] in starts for f in each)}
