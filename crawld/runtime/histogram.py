"""Counts of observations by bucket, cheap enough to update for every URL."""

from bisect import bisect_left


class Histogram:
    """Each bucket counts the values up to its edge that no earlier one has."""

    def __init__(self, *edges: float) -> None:
        self.edges = edges
        self.counts = [0] * (len(edges) + 1)  # the last is for all above the edges
        self.sum = 0.0

    def observe(self, value: float) -> None:
        self.counts[bisect_left(self.edges, value)] += 1
        self.sum += value
