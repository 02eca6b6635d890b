"""Asks the index for the chunks that are worth a closer look, in a time that has a bound.

Scoring takes a microsecond for each chunk. So where the words are in very many, only chunks
that have the rarer words, or several of the common ones, are scored.
"""

import math
import sqlite3
from collections.abc import Sequence
from itertools import accumulate

from crawld.search.query import Term

MOST_SCORED = 25_000  # chunks, by one expression
MOST_TERMS = 24  # the rarest

_MATCHING = "FROM words WHERE words MATCH ? LIMIT ?"


class Candidates:
    """For one query."""

    def __init__(self, db: sqlite3.Connection, terms: Sequence[Term]) -> None:
        self._db = db
        sql = "SELECT (SELECT MIN(id) FROM chunks), (SELECT MAX(id) FROM chunks)"
        self._first, last = (each or 0 for each in db.execute(sql).fetchone())
        self._all = last - self._first + 1  # with those that have gone, which does no harm
        self._counts: dict[Term, int] = {}
        for term in sorted(terms, key=lambda term: len(term.words)):
            self._counts[term] = 0 if self._is_too_slow(term) else self._count(str(term))
        self._required = [term for term in terms if term.is_required]
        found = (term for term in terms if self._counts[term] and not term.is_required)
        self._optional = sorted(found, key=self._counts.__getitem__)[:MOST_TERMS]
        self.weights = {
            term: math.log(1 + self._all / (1 + self._counts[term]))
            for term in self._required + self._optional
        }

    def best(self, most: int) -> dict[int, float]:
        """By each one's id, its BM25 score, in which the title and the headings count double."""
        scored = f"SELECT rowid, -bm25(words, 2, 2, 1) AS score {_MATCHING}"
        sql = f"SELECT * FROM ({scored}) ORDER BY score DESC LIMIT ?"
        scores: dict[int, float] = {}
        narrow, wide = self._expressions()
        for expression in [*narrow, wide]:
            if expression and (expression in narrow or len(scores) < most):
                for row, score in self._db.execute(sql, [expression, MOST_SCORED, most]):
                    scores[row] = max(score, scores.get(row, 0))
        return dict(sorted(scores.items(), key=lambda each: -each[1])[:most])

    def _expressions(self) -> tuple[list[str], str]:
        """Those to ask for, and a wider one in case they give too few."""
        terms = self._optional
        if self._required:
            required = _all_of(*self._required)
            return [_all_of(required, _any_of(terms))], required if terms else ""
        totals = accumulate(self._counts[term] for term in terms)
        cut = sum(total <= MOST_SCORED for total in totals)
        rare, common = terms[:cut], terms[cut:]
        if not common:
            return [_any_of(rare)], ""
        narrow = [_all_of(_any_of(rare), _any_of(common))] if rare else []
        if len(common) > 1:
            narrow.append(self._narrowed(common))
        return narrow or [f"{{title headings}}: {common[0]}"], _any_of(rare or common)

    def _narrowed(self, common: list[Term]) -> str:
        """As many of the words are required as it takes."""
        cut = 2
        while cut < len(common) and self._count(_all_of(*common[:cut])) > MOST_SCORED:
            cut += 1
        return _all_of(*common[:cut], _any_of(common[cut:]))

    def _is_too_slow(self, term: Term) -> bool:
        """As `2.4` is where very many chunks have both its parts, which are terms too."""
        counts = (self._counts.get(Term((word,)), 0) for word in term.words)
        return not term.is_required and not term.is_prefix and min(counts) > 4 * MOST_SCORED

    def _count(self, expression: str) -> int:
        """Past the most that are scored, it is an estimate."""
        sql = f"SELECT COUNT(*), MAX(rowid) FROM (SELECT rowid {_MATCHING})"
        count, last = self._db.execute(sql, [expression, MOST_SCORED + 1]).fetchone()
        return int(count if count <= MOST_SCORED else count * self._all / (last - self._first + 1))


def _all_of(*parts: object) -> str:
    return " AND ".join(filter(None, map(str, parts)))


def _any_of(terms: Sequence[Term]) -> str:
    return f"({' OR '.join(map(str, terms))})" if terms else ""
