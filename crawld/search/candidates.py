"""Asks the index for the chunks that are worth a closer look, in a time that has a bound.

Scoring takes a microsecond for each chunk. So where the words are in very many, only chunks
that have the rarer words, or several of the common ones, are scored.
"""

import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from crawld.search.query import Term

MOST_SCORED = 25_000  # chunks, by one expression
MOST_TERMS = 24  # the rarest

_NEWEST = "FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?"


class Candidates:
    """For one query."""

    def __init__(self, db: sqlite3.Connection, terms: Sequence[Term]) -> None:
        self._db = db
        sql = "SELECT (SELECT MIN(id) FROM chunks), (SELECT MAX(id) FROM chunks)"
        first, self._last = (each or 0 for each in db.execute(sql).fetchone())
        self._all = self._last - first + 1  # with those that have gone, which does no harm
        self._counts = {term: self._count(str(term)) for term in terms}
        self._required = [term for term in terms if term.is_required]
        found = (term for term in terms if self._counts[term] and not term.is_required)
        self._optional = sorted(found, key=self._counts.__getitem__)[:MOST_TERMS]
        self.weights = {
            term: math.log(1 + self._all / (1 + self._counts[term]))
            for term in self._required + self._optional
        }

    def best(self, most: int) -> dict[int, float]:
        """By each one's id, its BM25 score, in which the title and the headings count double."""
        scored = f"SELECT rowid, -bm25(words, 2, 2, 1) AS score {_NEWEST}"
        sql = f"SELECT * FROM ({scored}) ORDER BY score DESC LIMIT ?"
        scores: dict[int, float] = {}
        for expression in self._expressions(lambda: len(scores) < most):
            for row, score in self._db.execute(sql, [expression, MOST_SCORED, most]):
                scores[row] = max(score, scores.get(row, 0))
        return dict(sorted(scores.items(), key=lambda each: -each[1])[:most])

    def _expressions(self, wants_more: Callable[[], bool]) -> Iterator[str]:
        terms = self._optional
        if self._required:
            if terms:
                yield _all_of(_all_of(*self._required), _any_of(terms))
            if wants_more():
                yield _all_of(*self._required)
            return
        totals = accumulate(self._counts[term] for term in terms)
        place = sum(total <= MOST_SCORED for total in totals)
        rare, common = terms[:place], terms[place:]
        if rare:
            yield _all_of(_any_of(rare), _any_of(common))
        if len(common) > 1:
            yield self._narrowed(common)
        elif common and not rare:
            yield f"{{title headings}}: {common[0]}"
        if common and wants_more():
            yield _any_of(rare or common)

    def _narrowed(self, common: list[Term]) -> str:
        """As many of the words are required as it takes."""
        for place in range(1, len(common)):
            expression = _all_of(*common[:place], _any_of(common[place:]))
            if self._count(expression) <= MOST_SCORED:
                break
        return expression

    def _count(self, expression: str) -> int:
        """Past the most that are scored, it is estimated from the newest chunks."""
        sql = f"SELECT COUNT(*), MIN(rowid) FROM (SELECT rowid {_NEWEST})"
        count, oldest = self._db.execute(sql, [expression, MOST_SCORED + 1]).fetchone()
        return int(count if count <= MOST_SCORED else count * self._all / (self._last - oldest + 1))


def _all_of(*parts: object) -> str:
    return " AND ".join(filter(None, map(str, parts)))


def _any_of(terms: Sequence[Term]) -> str:
    return f"({' OR '.join(map(str, terms))})" if terms else ""
