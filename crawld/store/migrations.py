"""The schema, as a list of migrations. A released migration is never edited: add another."""

import json
import re

from crawld.model.errors import Fatal
from crawld.store.database import Database, Tx

_FIRST = """
CREATE TABLE jobs (
    name TEXT PRIMARY KEY,
    spec {blob} NOT NULL,
    paused INTEGER NOT NULL DEFAULT 0,
    removed INTEGER NOT NULL DEFAULT 0,
    wanted INTEGER NOT NULL DEFAULT 0,      -- a run starts once none is unfinished (2: full)
    schedule {blob},
    due_at BIGINT,
    overdue_since BIGINT,                   -- a time that was due, and has had no run yet
    keep_runs BIGINT,
    has_records INTEGER NOT NULL DEFAULT 0,
    held BIGINT NOT NULL DEFAULT 0,         -- removals that wait for approval
    last_number INTEGER NOT NULL DEFAULT 0,
    last_success BIGINT
);
-- Spool files whose jobs are stored, until they have been moved to accepted/.
CREATE TABLE receipts (id TEXT PRIMARY KEY, stored_at BIGINT NOT NULL);

CREATE TABLE runs (
    id {serial},
    job TEXT NOT NULL,
    number INTEGER NOT NULL,
    state TEXT NOT NULL,                    -- running, stopping, sealing or ended
    ending TEXT,                            -- finished, failed or cancelled
    reason TEXT,
    afresh INTEGER NOT NULL DEFAULT 0,
    edition INTEGER NOT NULL DEFAULT 0,
    tally {blob} NOT NULL,
    started_at BIGINT NOT NULL,
    finished_at BIGINT,
    active_ms BIGINT NOT NULL DEFAULT 0,
    ticked_at BIGINT NOT NULL,
    publisher TEXT,
    pruned INTEGER NOT NULL DEFAULT 0,
    UNIQUE (job, number)
);
CREATE UNIQUE INDEX runs_never_overlap ON runs (job) WHERE state <> 'ended';
CREATE INDEX runs_to_prune ON runs (id) WHERE pruned = 0;
-- Apart from runs, which every commit rewrites: a job may have megabytes of seeds.
CREATE TABLE specs (run BIGINT PRIMARY KEY, spec {blob} NOT NULL);
-- Where seeds redirected to, in order. Replaying these gives the run's scope.
CREATE TABLE moves (
    run BIGINT NOT NULL, place INTEGER NOT NULL, source TEXT NOT NULL, target TEXT NOT NULL,
    PRIMARY KEY (run, place)
);

CREATE TABLE nodes (
    name TEXT PRIMARY KEY,
    home TEXT NOT NULL,
    expires_at BIGINT NOT NULL DEFAULT 0,
    labels {blob},
    declines {blob},
    willing INTEGER NOT NULL DEFAULT 0
);
-- One row: the mark that the nodes' shared output folder bears.
CREATE TABLE output (mark TEXT NOT NULL);
CREATE TABLE hosts (
    name {key} PRIMARY KEY,
    owner TEXT,
    token BIGINT NOT NULL DEFAULT 0,        -- rises with each lease, and fences commits
    expires_at BIGINT NOT NULL DEFAULT 0,
    last_fetch_at BIGINT NOT NULL DEFAULT 0,
    next_fetch_at BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX hosts_by_owner ON hosts (owner) WHERE owner IS NOT NULL;

CREATE TABLE lanes (
    id {serial},
    run BIGINT NOT NULL,
    origin {key} NOT NULL,
    host {key} NOT NULL,
    version BIGINT NOT NULL DEFAULT 0,
    ready_at BIGINT,                        -- null only while no URL of the lane is pending
    served INTEGER NOT NULL DEFAULT 0,
    robots_asked INTEGER NOT NULL DEFAULT 0,
    robots_until BIGINT NOT NULL DEFAULT 0,
    UNIQUE (run, origin)
);
CREATE INDEX lanes_with_work ON lanes (run, ready_at) WHERE ready_at IS NOT NULL;
CREATE INDEX lanes_by_host ON lanes (host);
CREATE TABLE robots (lane BIGINT PRIMARY KEY, run BIGINT NOT NULL, robots {blob} NOT NULL);
CREATE INDEX robots_by_run ON robots (run);

CREATE TABLE urls (
    id {id},
    run BIGINT NOT NULL,
    key {key} NOT NULL,                     -- a hash: a URL may be too long to index
    lane BIGINT NOT NULL,
    state INTEGER NOT NULL,
    gated INTEGER NOT NULL,                 -- waits for the lane's robots.txt
    not_before BIGINT NOT NULL,
    turn INTEGER NOT NULL DEFAULT 0,
    kind INTEGER NOT NULL,
    depth INTEGER NOT NULL,
    rank BIGINT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    crashes INTEGER NOT NULL DEFAULT 0,
    url TEXT NOT NULL,
    referrer TEXT,
    chain {blob},
    serves BIGINT,
    outcome TEXT,
    status INTEGER,
    error TEXT,
    detail TEXT,
    redirect TEXT,
    held {blob},
    links {blob},                           -- kept only under max_depth
    UNIQUE (run, key)
);
CREATE INDEX urls_pending ON urls (lane, gated, not_before, id) WHERE state = 0;
CREATE INDEX urls_held ON urls (run, kind) WHERE state = 1;
CREATE INDEX urls_parked ON urls (run, depth, id) WHERE state = 2;
CREATE INDEX urls_seeds ON urls (run, state) WHERE kind = 2;

CREATE TABLE cookies (
    run BIGINT NOT NULL, domain {key} NOT NULL, version BIGINT NOT NULL, cookies {blob} NOT NULL,
    PRIMARY KEY (run, domain)
);

CREATE TABLE segments (
    id {serial},
    run BIGINT NOT NULL,
    kind TEXT NOT NULL,
    path TEXT NOT NULL,
    node TEXT NOT NULL,
    state TEXT NOT NULL,                    -- open, fenced (taken from a dead node) or sealed
    start BIGINT NOT NULL DEFAULT 0,        -- removals are the tail of changes.jsonl
    length BIGINT NOT NULL DEFAULT 0,
    records BIGINT NOT NULL DEFAULT 0,
    sha256 TEXT
);
CREATE INDEX segments_by_run ON segments (run);
CREATE INDEX segments_unsealed ON segments (node) WHERE state <> 'sealed';
-- Lines of index.cdxj, a batch to a row, until the run ends and they are sorted.
CREATE TABLE captures (
    id {id}, run BIGINT NOT NULL, segment BIGINT NOT NULL, lines {blob} NOT NULL
);
CREATE INDEX captures_by_run ON captures (run, id);

CREATE TABLE pages (
    job TEXT NOT NULL,
    key {key} NOT NULL,
    url TEXT NOT NULL,
    depth INTEGER NOT NULL,
    referrer TEXT,
    bounds TEXT NOT NULL,
    seen_in INTEGER NOT NULL,               -- a run's number, like gone_in and needs
    gone_in INTEGER,
    held INTEGER NOT NULL DEFAULT 0,        -- its removal is held back (1), or approved (2)
    needs INTEGER,                          -- the run that has its WARC response
    fingerprint TEXT NOT NULL,
    fed TEXT,                               -- the fingerprint that the feed's readers have
    known {blob},
    PRIMARY KEY (job, key)
);
CREATE TABLE removals (id {id}, run BIGINT NOT NULL, url TEXT NOT NULL);
CREATE INDEX removals_by_run ON removals (run, id);

CREATE TABLE refs (id {id}, run BIGINT NOT NULL, url TEXT NOT NULL, refs {blob} NOT NULL);
CREATE INDEX refs_by_run ON refs (run, id);
CREATE TABLE problems (job TEXT NOT NULL, problem {blob} NOT NULL);
CREATE INDEX problems_by_job ON problems (job);

CREATE TABLE groups (id {serial}, job TEXT NOT NULL, name TEXT NOT NULL, UNIQUE (job, name));
CREATE TABLE cursors (
    grp BIGINT NOT NULL,
    segment BIGINT NOT NULL,
    position BIGINT NOT NULL,
    records BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (grp, segment)
);
CREATE TABLE offers (
    id {id},
    grp BIGINT NOT NULL,
    segment BIGINT NOT NULL,
    start BIGINT NOT NULL,
    length BIGINT NOT NULL,
    url TEXT NOT NULL,
    content_type TEXT,
    status INTEGER,
    change TEXT,
    lease TEXT,
    held_until BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX offers_by_group ON offers (grp, id);
CREATE INDEX offers_by_lease ON offers (lease) WHERE lease IS NOT NULL;
CREATE TABLE result_leases (
    id TEXT PRIMARY KEY,
    grp BIGINT NOT NULL,
    records INTEGER NOT NULL,
    ttl BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    ended_by TEXT
);
CREATE INDEX result_leases_by_end ON result_leases (expires_at);

CREATE TABLE notices (
    id {serial},
    job TEXT NOT NULL,
    spec {blob} NOT NULL,
    manifest {blob} NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    not_before BIGINT NOT NULL
)
"""

_SECOND = """
-- One row: the latest time that the store has seen, and how far it is ahead of the wall clock.
CREATE TABLE clock (id INTEGER PRIMARY KEY, noted BIGINT NOT NULL, ahead BIGINT NOT NULL);
INSERT INTO clock VALUES (1, 0, 0);

CREATE TABLE backlog (id {id}, run BIGINT NOT NULL, kind TEXT NOT NULL, slice {blob} NOT NULL);
CREATE INDEX backlog_by_run ON backlog (run, id);
CREATE INDEX backlog_by_kind ON backlog (run, kind);

-- A later run has ended, or the job has been removed, so the run's rows may be pruned.
ALTER TABLE runs ADD COLUMN outdated INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET outdated = 1 WHERE state = 'ended' AND (
    job IN (SELECT name FROM jobs WHERE removed = 1)
    OR number < (SELECT MAX(number) FROM runs later WHERE job = runs.job AND state = 'ended')
);
DROP INDEX runs_to_prune;
CREATE INDEX runs_to_prune ON runs (id) WHERE outdated = 1 AND pruned = 0;
CREATE INDEX runs_to_publish ON runs (ticked_at) WHERE state = 'sealing';
CREATE INDEX runs_unfinished ON runs (id) WHERE state <> 'ended';
CREATE INDEX pages_gone ON pages (job, gone_in) WHERE gone_in IS NOT NULL;
CREATE INDEX pages_held ON pages (job, held) WHERE held > 0;

ALTER TABLE notices ADD COLUMN receiver TEXT NOT NULL DEFAULT '';
UPDATE notices SET receiver = job;

-- A group's offers are numbered as they are made. Unlike ids, places never come out of order.
ALTER TABLE offers ADD COLUMN place BIGINT NOT NULL DEFAULT 0;
ALTER TABLE groups ADD COLUMN offered BIGINT NOT NULL DEFAULT 0;
UPDATE offers SET place = id;
UPDATE groups SET offered = (SELECT COALESCE(MAX(id), 0) FROM offers WHERE grp = groups.id);
DROP INDEX offers_by_group;
CREATE INDEX offers_by_group ON offers (grp, place);
CREATE INDEX offers_by_segment ON offers (segment, grp);
CREATE INDEX cursors_by_segment ON cursors (segment);

-- Each run writes the links that are still broken afresh, in rows that are numbered from 1.
CREATE TABLE link_history (
    job TEXT NOT NULL, run BIGINT NOT NULL, place BIGINT NOT NULL, problem {blob} NOT NULL,
    PRIMARY KEY (job, run, place)
);
-- The rows that count: those of this run, up to this place.
CREATE TABLE link_history_heads (job TEXT PRIMARY KEY, run BIGINT NOT NULL, places BIGINT NOT NULL);
DELETE FROM problems WHERE job IN (SELECT name FROM jobs WHERE removed = 1);
INSERT INTO link_history SELECT job, 0, ROW_NUMBER() OVER (PARTITION BY job), problem FROM problems;
INSERT INTO link_history_heads SELECT job, 0, COUNT(*) FROM problems GROUP BY job;
DROP TABLE problems
"""

_THIRD = """
-- Only of a page that leads below its own folder: see crawld.model.repeats.
ALTER TABLE urls ADD COLUMN likeness TEXT
"""

_FOURTH = """
ALTER TABLE urls ADD COLUMN wall TEXT;      -- challenge or login
CREATE TABLE lastmods (
    id {id}, run BIGINT NOT NULL, key {key} NOT NULL, lastmod TEXT NOT NULL, UNIQUE (run, key)
);

-- The gist and length are of the page's words: as last read, and as the feed's readers have them.
ALTER TABLE pages ADD COLUMN gist TEXT;
ALTER TABLE pages ADD COLUMN length BIGINT NOT NULL DEFAULT 0;
ALTER TABLE pages ADD COLUMN fed_gist TEXT;
ALTER TABLE pages ADD COLUMN fed_length BIGINT NOT NULL DEFAULT 0;
ALTER TABLE pages ADD COLUMN held_gist TEXT;                        -- what an approval is for
-- The run whose feed last had a line for it. If that is before jobs.relist_from, it is owed one.
ALTER TABLE pages ADD COLUMN fed_in INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN relist_from INTEGER NOT NULL DEFAULT 0;
ALTER TABLE pages ADD COLUMN misses INTEGER NOT NULL DEFAULT 0;     -- complete runs in a row
ALTER TABLE pages ADD COLUMN leads_to TEXT;                         -- of a seed that redirects
ALTER TABLE pages ADD COLUMN twin {key};                            -- the same for duplicates
ALTER TABLE pages ADD COLUMN standing {key};                        -- the lowest stands for them
CREATE INDEX pages_twins ON pages (job, twin, standing) WHERE twin IS NOT NULL;

CREATE TABLE undecided (
    id {id},
    run BIGINT NOT NULL,
    key {key} NOT NULL,
    url TEXT NOT NULL,
    change TEXT,
    doubt TEXT,
    gist {key},
    former_gist TEXT,
    twin TEXT,
    standing TEXT,
    withheld INTEGER NOT NULL,
    UNIQUE (run, key)
);
CREATE INDEX undecided_by_gist ON undecided (run, gist, former_gist) WHERE gist IS NOT NULL;
CREATE INDEX undecided_withheld ON undecided (run) WHERE withheld = 1;
CREATE TABLE detours (id {id}, run BIGINT NOT NULL, key {key} NOT NULL, UNIQUE (run, key));
CREATE TABLE duplicates (
    id {id}, run BIGINT NOT NULL, key {key} NOT NULL, original TEXT NOT NULL, UNIQUE (run, key)
);

ALTER TABLE segments ADD COLUMN is_part INTEGER NOT NULL DEFAULT 0;
ALTER TABLE groups ADD COLUMN source TEXT NOT NULL DEFAULT 'pages';
ALTER TABLE jobs ADD COLUMN has_feed INTEGER NOT NULL DEFAULT 0;
UPDATE jobs SET has_feed = 1
WHERE EXISTS (SELECT 1 FROM pages WHERE job = jobs.name AND fed IS NOT NULL LIMIT 1 OFFSET 0);

-- What an ended run has for destinations.
ALTER TABLE runs ADD COLUMN feed_lines BIGINT;
ALTER TABLE runs ADD COLUMN files INTEGER;
-- How far each destination has got with a job's runs.
CREATE TABLE deliveries (
    job TEXT NOT NULL,
    destination TEXT NOT NULL,
    active INTEGER NOT NULL DEFAULT 1,      -- the job still names it
    target TEXT NOT NULL,                   -- a hash of where it was when it got them
    reads_feed INTEGER NOT NULL,            -- or else it takes files
    done INTEGER NOT NULL DEFAULT 0,        -- the number of the last run that it has whole
    position BIGINT NOT NULL DEFAULT 0,     -- in the next run: the byte of its feed, or the file
    sent BIGINT NOT NULL DEFAULT 0,         -- and how many lines or files that is
    refused BIGINT NOT NULL DEFAULT 0,
    last_refusal TEXT,
    node TEXT,                              -- which is delivering now, for as long as it lives
    turn BIGINT NOT NULL DEFAULT 0,         -- rises each time that a node takes it
    failures INTEGER NOT NULL DEFAULT 0,    -- in a row
    problem TEXT,
    not_before BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (job, destination)
)
"""

_FIFTH = """
-- The last run that was refused the page, but read the rest. It counts while it is after seen_in.
ALTER TABLE pages ADD COLUMN refused_in INTEGER NOT NULL DEFAULT 0
"""

_SIXTH = """
-- The files with responses that later runs may refer to. A row may outlast its run.
CREATE TABLE originals (
    job TEXT NOT NULL,
    number INTEGER NOT NULL,                -- of its run
    path TEXT NOT NULL,
    used_in INTEGER NOT NULL,               -- the last run that wrote it or referred to it
    PRIMARY KEY (job, number, path)
);
INSERT INTO originals SELECT DISTINCT r.job, r.number, s.path, j.last_number
FROM segments s JOIN runs r ON r.id = s.run JOIN jobs j ON j.name = r.job
WHERE substr(s.path, length(s.path) - 7) = '.warc.gz';
ALTER TABLE pages ADD COLUMN needs_path TEXT NOT NULL DEFAULT '';   -- if empty, any of that run's
CREATE INDEX pages_needs ON pages (job, needs, needs_path) WHERE needs IS NOT NULL;

-- The runs up to this number have ended, and all their records have been offered.
ALTER TABLE groups ADD COLUMN read_to INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_current ON runs (job, outdated, number) WHERE outdated = 0;
CREATE INDEX runs_finished ON runs (job, ending, number) WHERE ending = 'finished'
"""


def _seventh(tx: Tx) -> None:
    """The feed's progress becomes its own part of the tally."""
    for run, stored in tx.rows("SELECT id, tally FROM runs WHERE state <> 'ended'"):
        tally = json.loads(stored)
        moved = {key: tally.pop(key) for key in ("newly_fed", "recalled") if key in tally}
        tally["outputs"] = {"changes": tally.pop("feed", {}) | moved}
        tx.run("UPDATE runs SET tally = ? WHERE id = ?", json.dumps(tally).encode(), run)


_EIGHTH = """
-- The run that `position` is in, and what the kind of destination has asked to have kept.
ALTER TABLE deliveries ADD COLUMN position_in INTEGER NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD COLUMN memo TEXT;
-- From now on `refused` counts the rows below.
UPDATE deliveries SET position_in = done + 1, refused = 0;
-- The newest line of each page that a destination has refused.
CREATE TABLE refused_lines (
    id {id},
    job TEXT NOT NULL,
    destination TEXT NOT NULL,
    page TEXT NOT NULL,                     -- its id
    refusal TEXT NOT NULL,                  -- its URL and the cause
    tried_in INTEGER NOT NULL,              -- the last run with which it was sent
    line {blob} NOT NULL,
    UNIQUE (job, destination, page)
);
CREATE INDEX refused_lines_by_run ON refused_lines (job, destination, tried_in, id)
"""

_NINTH = """
-- The newest removals in the feeds that `keep_runs` has deleted.
CREATE TABLE old_removals (
    id {id},
    job TEXT NOT NULL,
    page TEXT NOT NULL,                     -- its id
    url TEXT NOT NULL,
    number INTEGER NOT NULL,                -- of its run
    line {blob} NOT NULL,
    UNIQUE (job, page)
);
CREATE INDEX old_removals_by_age ON old_removals (job, id);
-- The last run whose removals may be neither in a feed nor in that table.
ALTER TABLE deliveries ADD COLUMN forgotten_to INTEGER NOT NULL DEFAULT 0;
UPDATE deliveries SET forgotten_to = COALESCE((SELECT last_number FROM jobs WHERE name = job), 0)
"""

_TENTH = """
-- 1 if a profile has widened the scope on the site of `source`, by the pattern in `target`.
ALTER TABLE moves ADD COLUMN widens INTEGER NOT NULL DEFAULT 0;

ALTER TABLE urls ADD COLUMN pattern {key};    -- null if it counts towards no dead end
ALTER TABLE urls ADD COLUMN trust INTEGER NOT NULL DEFAULT 0;
CREATE INDEX urls_dead_ends ON urls (lane, pattern, key) WHERE state = 4;
CREATE INDEX urls_plainest ON urls (lane, pattern, LENGTH(url), key) WHERE state = 4;
CREATE TABLE patterns (
    id {id},
    run BIGINT NOT NULL,
    lane BIGINT NOT NULL,
    pattern {key} NOT NULL,
    history {blob} NOT NULL,
    parked BIGINT NOT NULL,
    sampled INTEGER NOT NULL DEFAULT 0,     -- in vain, so its rows stay parked
    UNIQUE (lane, pattern)
);
CREATE INDEX patterns_by_run ON patterns (run, parked);
-- The hashes of the pages and the lines that a run has read.
CREATE TABLE texts (id {id}, run BIGINT NOT NULL, hash {key} NOT NULL, UNIQUE (run, hash));
-- For the feed: a hash of each new page's text with its URL, less the value of one parameter.
CREATE TABLE successors (id {id}, run BIGINT NOT NULL, key {key} NOT NULL, UNIQUE (run, key))
"""

_ELEVENTH = """
ALTER TABLE jobs ADD COLUMN site {blob};        -- see crawld.model.updates
ALTER TABLE jobs ADD COLUMN named {blob};       -- the URLs that triggers want of the next run
ALTER TABLE jobs ADD COLUMN wants_whole INTEGER NOT NULL DEFAULT 0;
-- See crawld.store.updates.visits.
CREATE TABLE visits (
    job TEXT NOT NULL,
    key {key} NOT NULL,
    url TEXT NOT NULL,
    depth INTEGER NOT NULL,
    referrer TEXT,
    kind INTEGER NOT NULL,
    pace INTEGER,
    changes DOUBLE PRECISION NOT NULL,
    seconds DOUBLE PRECISION NOT NULL,
    read_at BIGINT NOT NULL,
    turn_from BIGINT NOT NULL,
    missing_since BIGINT,
    asked_in INTEGER NOT NULL,
    named_by INTEGER NOT NULL,
    dated BIGINT,
    PRIMARY KEY (job, key)
);
CREATE INDEX visits_by_pace ON visits (job, pace, read_at) WHERE pace IS NOT NULL;
CREATE INDEX visits_by_turn ON visits (job, turn_from);
CREATE INDEX visits_named ON visits (job, named_by) WHERE named_by > 0;
-- Sitemaps and feeds, as they were last read.
CREATE TABLE sources (
    job TEXT NOT NULL,
    key {key} NOT NULL,
    read_in INTEGER NOT NULL DEFAULT 0,
    read_at BIGINT NOT NULL DEFAULT 0,
    dated BIGINT,                               -- by its index
    known {blob},
    entries {blob},                             -- a feed's, as hashes
    PRIMARY KEY (job, key)
)
"""

_TWELFTH = """
-- Why a page is to leave the feed, or has, and where it has moved to.
ALTER TABLE pages ADD COLUMN gone_for TEXT;
ALTER TABLE pages ADD COLUMN gone_to TEXT;
ALTER TABLE removals ADD COLUMN reason TEXT;
ALTER TABLE removals ADD COLUMN moved_to TEXT;
ALTER TABLE deliveries ADD COLUMN tells_news INTEGER NOT NULL DEFAULT 0
"""

_THIRTEENTH = """
-- For the items: a hash of each page that has some; and the URL of each that repeats one of those.
CREATE TABLE item_pages (
    id {id}, run BIGINT NOT NULL, key {key} NOT NULL, copy TEXT, UNIQUE (run, key)
)
"""

_FOURTEENTH = """
-- Of an asset's row: whether a link has led to it too.
ALTER TABLE urls ADD COLUMN linked INTEGER NOT NULL DEFAULT 0;
CREATE INDEX urls_links_parked ON urls (run, depth, id) WHERE linked = 2
"""

MIGRATIONS = (
    *(_FIRST, _SECOND, _THIRD, _FOURTH),
    *(_FIFTH, _SIXTH, _seventh, _EIGHTH, _NINTH, _TENTH, _ELEVENTH, _TWELFTH, _THIRTEENTH),
    _FOURTEENTH,
)


def check_version(tx: Tx) -> int:
    """The schema's version. Raises Fatal if it is newer than this code."""
    if not tx.dialect.has_table("migrations"):
        return 0
    version = tx.value("SELECT MAX(version) FROM migrations") or 0
    if version > len(MIGRATIONS):
        formats = f"its format is {version}, and this one reads up to {len(MIGRATIONS)}"
        raise Fatal(f"the database is from a newer version of crawld: {formats}; upgrade crawld")
    return int(version)


def migrate(tx: Tx) -> None:
    tx.dialect.lock_schema()
    current = check_version(tx)
    tx.run("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY, at BIGINT)")
    for version, script in enumerate(MIGRATIONS[current:], current + 1):
        if callable(script):
            script(tx)
        else:
            for statement in re.sub("--.*", "", script).split(";"):
                tx.run(statement)
        tx.run("INSERT INTO migrations VALUES (?, ?)", version, tx.now)


def prepare(database: Database) -> None:
    """Bring the schema up to date. A database that is refused is not written to."""
    database.read(lambda tx: tx.dialect.verify())
    if database.read(check_version) < len(MIGRATIONS):
        database.write(migrate)
    database.has_clock = True
