-- 0%: keeping the effect keys of replayed tasks

-- The tables that format 1 would misread or damage get new names; see 0002_stop_format1.sql.
-- In the usual mode, a rename fails if the file has a view that only the application's own SQLite library can read.
PRAGMA legacy_alter_table = ON;
ALTER TABLE weir_task RENAME TO weir_body;
ALTER TABLE weir_doc RENAME TO weir_document;
ALTER TABLE weir_worker RENAME TO weir_session;
PRAGMA legacy_alter_table = OFF;

-- In format 1 each replay changed a task's effect key. A task keeps the key that its
-- last attempt sent, so its keyVersion is the number of replays before that attempt.
CREATE TEMP TABLE weir_key_version AS
SELECT seq, count(*) AS version FROM weir_history AS replay
WHERE CAST(entry AS TEXT) GLOB '{"outcome":"replayed"*' AND (
    EXISTS (SELECT 1 FROM weir_history WHERE seq = replay.seq AND line > replay.line AND CAST(entry AS TEXT) GLOB '{"attempt":*')
    OR EXISTS (SELECT 1 FROM weir_running WHERE seq = replay.seq / 64 * 64 AND members >> (replay.seq % 64) & 1))
GROUP BY seq;

UPDATE weir_extra SET trail = CAST('{"keyVersion":' || version || ',' || substr(trail, 2) AS BLOB)
FROM weir_key_version AS k WHERE k.seq = weir_extra.seq;
UPDATE weir_waiting SET trail = CAST('{"keyVersion":' || version || ',' || substr(trail, 2) AS BLOB)
FROM weir_key_version AS k WHERE k.seq = weir_waiting.seq AND state IN (1, 2, 4);
UPDATE weir_failed SET trail = CAST('{"keyVersion":' || version || ',' || substr(trail, 2) AS BLOB)
FROM weir_key_version AS k WHERE k.seq = weir_failed.seq AND state IN (6, 7);
DROP TABLE weir_key_version;

-- What attempts wrote, in chunks. A turn is how many history lines the task had when the attempt
-- began. Streams are 1 for stdout and 2 for stderr, and start is the chunk's offset in its stream.
-- The table keeps its rowid, as its rows are too large to live in an index.
CREATE TABLE weir_log (
    seq    INTEGER NOT NULL,
    turn   INTEGER NOT NULL,
    number INTEGER NOT NULL,
    stream INTEGER NOT NULL,
    start  INTEGER NOT NULL,
    data   BLOB NOT NULL,
    PRIMARY KEY (seq, turn, number)
);

-- Small values that belong to a task. Kinds: 1 step, 2 cursor, 3 signal, 4 progress.
CREATE TABLE weir_value (
    seq  INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    name TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (seq, kind, name)
);

-- Pruned tasks whose logs have yet to be deleted, which is done a little at a time.
CREATE TABLE weir_log_orphan (seq INTEGER PRIMARY KEY);

-- A lane's id was the hash of its names. New lanes are numbered in order of first use instead,
-- so tasks that arrive together lie together in weir_ready. The counts move to a narrow table.
CREATE TABLE weir_lane_name (
    id         INTEGER PRIMARY KEY,
    hash       INTEGER NOT NULL UNIQUE,
    queue      TEXT NOT NULL,
    type       TEXT NOT NULL,
    dependency TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    batch      TEXT NOT NULL
);
INSERT INTO weir_lane_name SELECT id, id, queue, type, dependency, tenant, batch FROM weir_lane;

CREATE TABLE weir_count (
    lane          INTEGER PRIMARY KEY,
    low_seq       INTEGER NOT NULL, -- no task of the lane lies outside these two
    high_seq      INTEGER NOT NULL,
    queued        INTEGER NOT NULL,
    scheduled     INTEGER NOT NULL,
    blocked       INTEGER NOT NULL,
    running       INTEGER NOT NULL,
    retrying      INTEGER NOT NULL,
    succeeded     INTEGER NOT NULL,
    dead_lettered INTEGER NOT NULL,
    cancelled     INTEGER NOT NULL
);
INSERT INTO weir_count
SELECT id, low_seq, high_seq, queued, scheduled, blocked, running, retrying, succeeded, dead_lettered, cancelled FROM weir_lane;
DROP TABLE weir_lane;

-- Each write appends one row here. Its moves and activity are added to weir_count and weir_flow later,
-- many rows at a time. Its arrivals tell workers of newly queued tasks. journal.go has the encoding.
CREATE TABLE weir_journal (
    id       INTEGER PRIMARY KEY,
    arrivals BLOB,
    moves    BLOB,
    activity BLOB
);

-- The last row of weir_journal that weir_count and weir_flow include.
ALTER TABLE weir_meta ADD COLUMN folded INTEGER NOT NULL DEFAULT 0;
-- It rises when lanes are deleted, as their ids may then be used again.
ALTER TABLE weir_meta ADD COLUMN lane_version INTEGER NOT NULL DEFAULT 0;

-- 25%: indexing the keys

-- The search index. A term is "t:" and a tag, or "k:" and a key. A segment is seq / 4096.
CREATE TABLE weir_search (
    segment INTEGER NOT NULL,
    term    TEXT NOT NULL,
    seq     INTEGER NOT NULL,
    PRIMARY KEY (segment, term, seq)
) WITHOUT ROWID;
INSERT OR IGNORE INTO weir_search
SELECT seq / 4096, 'k:' || field.value, seq FROM weir_body, json_each(CAST(terms AS TEXT)) AS field
WHERE terms IS NOT NULL AND field.key IN ('idempotencyKey', 'uniqueKey', 'orderingKey');

-- 90%: committing
