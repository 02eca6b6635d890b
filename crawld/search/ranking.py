"""Orders the chunks that the index offers, by reading them, and marks why each is a hit."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from crawld.runtime.regex import regex
from crawld.search.candidates import Candidates
from crawld.search.query import Match, Matcher, Term, terms_of, without_parts
from crawld.search.words import as_read, linked_share

CANDIDATES = 60  # more if more hits are wanted
NEAR = 16  # words within which terms are together
SNIPPET = 240  # characters
MARKS = ("[[", "]]")

# What a chunk gains at most, where the best BM25 score counts as 1.
DEFINES = 0.75
TOGETHER = 0.5
IN_TITLE = 0.25
OPENS_PAGE = 0.15
SAYS_LITTLE = -0.5
ALL_LINKS = -0.5
# Of the score of a page's second chunk: what its first gains, and what it keeps itself.
LENT = 0.25
KEPT = 0.8

# A name that opens a heading, or a line of its own as a term or a signature does.
_DEFINITION = r"(?mi)^(?:#+ |[| ]*`(?:\w+ )?){}(?![\w.])(?!.*[a-z]\.( |$))"
_NOT_PROSE = regex(r"(?m)\A#{1,6} .*\n|^[ >]*(?:`{3,}\w*|\|[ :|-]+)$")  # a heading, a fence, a rule


class Hit(msgspec.Struct):
    """A chunk that answers a query."""

    url: str  # with its anchor
    page_url: str
    title: str | None
    headings: list[str]
    text: str
    snippet: str
    score: float
    read_at: str  # when the run ended that found this version


class _Found(NamedTuple):
    hit: Hit  # as yet without a snippet or a score
    prose: str
    place: int


def search(db: sqlite3.Connection, query: str, limit: int) -> list[Hit]:
    """The best first. Raises Invalid."""
    terms = terms_of(query)
    db.execute("BEGIN")
    with db:
        candidates = Candidates(db, terms)
        scores = candidates.best(max(CANDIDATES, 2 * limit))
        found = {row: each for row in scores if (each := _read(db, row))}
    weights = candidates.weights
    texts = (text for each in found.values() for text in (each.prose, _label(each.hit)))
    matcher = Matcher(list(weights), texts)
    top = max(scores.values(), default=1)
    definition = re.compile(_DEFINITION.format(re.escape(query.strip().rstrip("()?"))))
    by_page = defaultdict(list)
    for row, each in found.items():
        score = scores[row] / top + _bonus(each, matcher, weights)
        score += DEFINES * bool(definition.search(as_read(each.hit.text)))
        by_page[each.hit.page_url].append((max(score, 0), row))
    ranked = sorted((pair for page in by_page.values() for pair in _spread(page)), reverse=True)
    return [_hit(found[row], score, matcher, weights) for score, row in ranked[:limit]]


def _read(db: sqlite3.Connection, row: int) -> _Found | None:
    sql = """SELECT chunks.url, headings, text, place, pages.url, title, at
             FROM chunks JOIN pages ON pages.id = page JOIN runs USING (run) WHERE chunks.id = ?"""
    for url, headings, text, place, page_url, title, at in db.execute(sql, [row]):
        hit = Hit(url, page_url, title, msgspec.json.decode(headings), text, "", 0, at)
        return _Found(hit, " ".join(as_read(_NOT_PROSE.sub("", text)).split()), place)
    return None


def _label(hit: Hit) -> str:
    return " ".join([hit.title or "", *hit.headings[-1:]])


def _bonus(found: _Found, matcher: Matcher, weights: Mapping[Term, float]) -> float:
    """What BM25 does not see."""
    whole = sum(weights.values())
    together = _densest(matcher.matches(found.prose), weights)
    return (
        TOGETHER * _weight(together, weights) / whole
        + IN_TITLE * _weight(matcher.matches(_label(found.hit)), weights) / whole
        + OPENS_PAGE / (1 + found.place)
        + SAYS_LITTLE / (1 + len(found.prose) / 80)
        + ALL_LINKS * linked_share(found.hit.text)
    )


def _spread(page: list[tuple[float, int]]) -> Iterable[tuple[float, int]]:
    """A page's best chunk gains from its others, and those give way to other pages."""
    page.sort(reverse=True)
    yield sum(score * LENT**rank for rank, (score, _) in enumerate(page)), page[0][1]
    yield from ((score * KEPT**rank, row) for rank, (score, row) in enumerate(page) if rank)


def _weight(matches: Iterable[Match], weights: Mapping[Term, float]) -> float:
    return sum(weights[term] for term in {match.term for match in matches})


def _densest(matches: Sequence[Match], weights: Mapping[Term, float]) -> Sequence[Match]:
    runs = (
        [each for each in matches[place : place + 2 * NEAR] if each.place - first.place < NEAR]
        for place, first in enumerate(matches)
    )
    return max(runs, key=lambda run: _weight(run, weights), default=[])


def _hit(found: _Found, score: float, matcher: Matcher, weights: Mapping[Term, float]) -> Hit:
    matches = without_parts(matcher.matches(found.prose))
    snippet = _snippet(found.prose, matches, next(iter(_densest(matches, weights)), None))
    return msgspec.structs.replace(found.hit, snippet=snippet, score=round(score, 3))


def _snippet(prose: str, matches: Sequence[Match], first: Match | None) -> str:
    """It begins a few words before `first`, and is cut at spaces if there are any."""
    start = max(0, min(first.start - SNIPPET // 4, len(prose) - SNIPPET)) if first else 0
    if first and start:
        start = prose.find(" ", start, first.start) + 1 or start
    end = start + SNIPPET
    if end < len(prose):
        end = prose.rfind(" ", end - 30, end) + 1 or end
    spans: list[list[int]] = []
    for match in (each for each in matches if start <= each.start < end):
        if spans and match.start <= spans[-1][1] + 1:
            spans[-1][1] = max(spans[-1][1], match.end)
        else:
            spans.append([match.start, match.end])
    text, done = "… " * bool(start), start
    for begins, ends in spans:
        text += prose[done:begins] + prose[begins:ends].join(MARKS)
        done = ends
    return (text + prose[done:end]).rstrip() + " …" * (max(done, end) < len(prose))
