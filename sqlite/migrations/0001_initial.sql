-- Times are microseconds since 1970. States are numbered: 0 queued, 1 scheduled,
-- 2 blocked, 3 running, 4 retrying, 5 succeeded, 6 dead-lettered, 7 cancelled.

CREATE TABLE weir_meta (
    format      INTEGER NOT NULL,
    deleted_seq INTEGER NOT NULL, -- the highest ever deleted, so that none is reused
    doc_version INTEGER NOT NULL  -- the highest ever given
);
INSERT INTO weir_meta VALUES (0, 0, 0);

-- A lane has a row while it has tasks.
CREATE TABLE weir_lane (
    id            INTEGER PRIMARY KEY,
    queued        INTEGER NOT NULL,
    scheduled     INTEGER NOT NULL,
    blocked       INTEGER NOT NULL,
    running       INTEGER NOT NULL,
    retrying      INTEGER NOT NULL,
    succeeded     INTEGER NOT NULL,
    dead_lettered INTEGER NOT NULL,
    cancelled     INTEGER NOT NULL,
    low_seq       INTEGER NOT NULL, -- no task of the lane lies outside these two
    high_seq      INTEGER NOT NULL,
    queue         TEXT NOT NULL,
    type          TEXT NOT NULL,
    dependency    TEXT NOT NULL,
    tenant        TEXT NOT NULL,
    batch         TEXT NOT NULL
);

-- A task's body is written once. Its status is in just one of five narrow tables
-- (ready, running, waiting, succeeded, failed), so working a task rewrites few pages.
CREATE TABLE weir_task (
    seq         INTEGER PRIMARY KEY,
    lane        INTEGER NOT NULL,
    priority    INTEGER NOT NULL,
    nonce       INTEGER NOT NULL,
    name        TEXT,
    max_retries INTEGER NOT NULL,
    timeout_ns  INTEGER NOT NULL,
    enqueued    INTEGER NOT NULL,
    terms       BLOB,
    payload     BLOB
);

-- A row of the next two tables stands for up to 64 tasks that are alike. Its seq is a
-- multiple of 64, and bit n of members is set if the task whose seq is n higher is one.

-- Queued tasks, in the order that they are claimed. A rank is a negated priority.
CREATE TABLE weir_ready (
    lane    INTEGER NOT NULL,
    tier    INTEGER NOT NULL,
    rank    INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    members INTEGER NOT NULL,
    PRIMARY KEY (lane, tier, rank, seq)
) WITHOUT ROWID;

CREATE TABLE weir_running (
    seq     INTEGER NOT NULL,
    lane    INTEGER NOT NULL,
    round   INTEGER NOT NULL,
    flags   INTEGER NOT NULL,
    worker  TEXT NOT NULL,
    started INTEGER NOT NULL,
    members INTEGER NOT NULL,
    PRIMARY KEY (seq, lane, round, flags, worker)
) WITHOUT ROWID;

-- What a queued or running task has of its own. One that has nothing has no row.
CREATE TABLE weir_extra (
    seq      INTEGER PRIMARY KEY,
    attempts INTEGER NOT NULL,
    trail    BLOB,
    result   BLOB
);

-- Scheduled, blocked and retrying tasks.
CREATE TABLE weir_waiting (
    state    INTEGER NOT NULL,
    seq      INTEGER NOT NULL,
    lane     INTEGER NOT NULL,
    tier     INTEGER NOT NULL,
    rank     INTEGER NOT NULL,
    due      INTEGER NOT NULL,
    blocker  INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    trail    BLOB,
    PRIMARY KEY (state, seq)
) WITHOUT ROWID;
CREATE INDEX weir_waiting_due ON weir_waiting (due, seq) WHERE state <> 2;
CREATE INDEX weir_waiting_lane ON weir_waiting (lane, due) WHERE state <> 2;
CREATE INDEX weir_waiting_blocker ON weir_waiting (blocker) WHERE state = 2;

CREATE TABLE weir_succeeded (
    seq      INTEGER PRIMARY KEY,
    lane     INTEGER NOT NULL,
    worker   TEXT NOT NULL,
    started  INTEGER NOT NULL,
    ended    INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    trail    BLOB,
    result   BLOB
);

-- Dead-lettered and cancelled tasks.
CREATE TABLE weir_failed (
    state    INTEGER NOT NULL,
    seq      INTEGER NOT NULL,
    lane     INTEGER NOT NULL,
    ended    INTEGER NOT NULL,
    cause    TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    trail    BLOB,
    PRIMARY KEY (state, seq)
) WITHOUT ROWID;
CREATE INDEX weir_failed_cause ON weir_failed (cause, seq) WHERE state = 6;

CREATE TABLE weir_history (
    seq   INTEGER NOT NULL,
    line  INTEGER NOT NULL,
    entry BLOB NOT NULL,
    PRIMARY KEY (seq, line)
) WITHOUT ROWID;

CREATE TABLE weir_key (
    name    TEXT PRIMARY KEY,
    seq     INTEGER NOT NULL,
    nonce   INTEGER NOT NULL,
    holder  TEXT,
    digest  INTEGER NOT NULL,
    expires INTEGER
) WITHOUT ROWID;
CREATE INDEX weir_key_expires ON weir_key (expires) WHERE expires IS NOT NULL;

CREATE TABLE weir_edge (
    child  INTEGER NOT NULL,
    parent INTEGER NOT NULL,
    PRIMARY KEY (child, parent)
) WITHOUT ROWID;
CREATE INDEX weir_edge_parent ON weir_edge (parent, child);

CREATE TABLE weir_alarm (
    at  INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (at, seq)
) WITHOUT ROWID;

CREATE TABLE weir_doc (
    name    TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    value   BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX weir_doc_version ON weir_doc (version);

CREATE TABLE weir_flow (
    at            INTEGER NOT NULL,
    queue         TEXT NOT NULL,
    arrived       INTEGER NOT NULL,
    succeeded     INTEGER NOT NULL,
    failed        INTEGER NOT NULL,
    dead_lettered INTEGER NOT NULL,
    cancelled     INTEGER NOT NULL,
    refused       INTEGER NOT NULL,
    shed          INTEGER NOT NULL,
    PRIMARY KEY (at, queue)
) WITHOUT ROWID;

CREATE TABLE weir_worker (
    name   TEXT PRIMARY KEY,
    report BLOB
) WITHOUT ROWID;
