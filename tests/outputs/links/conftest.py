"""The history is tested as the store is, on both databases."""

from tests.store.conftest import clock, one, store

__all__ = ["clock", "one", "store"]
