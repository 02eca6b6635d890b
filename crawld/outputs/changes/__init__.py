"""The change feed: the pages that were added, changed or removed since the last run."""
