"""The numbers in `urls.state` and `urls.kind`, by name.

Queries have them as literals rather than as parameters, because partial indexes name them.
"""

import enum

from crawld.model.work import Kind
from crawld.store.database import FIRST_ONLY


class State(enum.IntEnum):
    """Where a URL's row stands. The numbers are stored."""

    PENDING = 0
    DEFERRED = 1  # a redirect until its chain ends, a sitemap after the seeds, or a waiting asset
    PARKED = 2  # known, but past max_depth or max_pages
    DONE = 3
    DEAD_END = 4  # parked, since its pattern leads nowhere new


PENDING = State.PENDING.value
DEFERRED = State.DEFERRED.value
PARKED = State.PARKED.value
DONE = State.DONE.value
DEAD_END = State.DEAD_END.value

LANE_HAS_ROWS = f"""EXISTS
    (SELECT 1 FROM urls WHERE lane = lanes.id AND state = {PENDING} {FIRST_ONLY})"""

SITEMAP = Kind.SITEMAP.value
SEED = Kind.SEED.value
ASSET = Kind.ASSET.value

# `urls.linked`, of an asset's row
UNLINKED = 0
LINKED = 1  # a link has made it a page
LINK_PARKED = 2  # one would, but for max_depth or max_pages

ONLY_EMBEDDED = f"urls.kind + 0 = {ASSET} AND urls.linked <> {LINKED}"
WAITING_ASSET = f"state = {DEFERRED} AND kind = {ASSET} AND held IS NULL"

# `urls.gated`
UNGATED = 0
GATED = 1  # it waits for its lane's robots.txt
