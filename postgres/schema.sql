-- Times are microseconds since 1970, with 0 for none. A lane is a queue, type,
-- dependency, tenant and batch: lane_name joins them with NUL, and lane is a hash.
-- States: 0 queued, 1 scheduled, 2 blocked, 3 running, 4 retrying, 5 succeeded,
-- 6 dead-lettered, 7 cancelled.

-- What was enqueued. A row holds up to 64 small tasks with consecutive seqs, each
-- of which is also in one of the next four tables.
create sequence weir.task_seq;
create table weir.task (
  seq bigint primary key, -- of the last
  nonce bigint not null, -- of the first
  lane bigint not null,
  size integer not null,
  priority integer not null,
  lane_name bytea not null,
  details bytea not null,
  payloads bytea not null
);

create table weir.ready (
  lane bigint not null,
  tier bigint not null,
  rank bigint not null, -- minus the priority, so that the best task sorts first
  seq bigint not null,
  attempts bigint not null,
  trail bytea,
  primary key (lane, tier, rank, seq)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
  autovacuum_vacuum_cost_delay = 0, vacuum_index_cleanup = on, vacuum_truncate = off);

create table weir.waiting (
  lane bigint not null,
  state bigint not null,
  seq bigint not null,
  tier bigint not null,
  rank bigint not null,
  due bigint not null,
  blocker bigint not null,
  attempts bigint not null,
  trail bytea,
  primary key (lane, state, seq)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
  autovacuum_vacuum_cost_delay = 0, vacuum_index_cleanup = on, vacuum_truncate = off);
-- The next two conditions pick the same rows. They differ so that each query has only one index to choose.
create index on weir.waiting (due, seq) where state <> 2;
create index on weir.waiting (lane, due) where blocker = 0 and due <> 0;
create index on weir.waiting (blocker) where blocker <> 0;

create table weir.running (
  seq bigint primary key,
  lane bigint not null,
  round bigint not null,
  flags bigint not null,
  started bigint not null,
  attempts bigint not null,
  worker text not null,
  trail bytea,
  result bytea
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
  autovacuum_vacuum_cost_delay = 0, vacuum_index_cleanup = on, vacuum_truncate = off);

-- Up to 64 successes with consecutive seqs share a row if only their ends differ.
create table weir.done (
  lane bigint not null,
  state bigint not null,
  seq bigint not null, -- of the last
  started bigint not null,
  attempts bigint not null,
  ends bigint[] not null,
  worker text not null,
  cause text collate "C", -- of dead letters only
  trail bytea,
  result bytea,
  primary key (lane, state, seq)
) with (autovacuum_vacuum_scale_factor = 0.05);
create index on weir.done (cause, seq) where cause is not null;

create table weir.history (
  seq bigint not null,
  number bigint not null,
  entry bytea not null,
  primary key (seq, number)
);

create table weir.key (
  seq bigint not null,
  nonce bigint not null,
  digest bigint not null,
  expires bigint not null,
  name bytea primary key,
  holder text not null
) with (autovacuum_vacuum_scale_factor = 0.05);
create index on weir.key (expires) where expires <> 0;

create table weir.edge (
  child bigint not null,
  parent bigint not null,
  primary key (child, parent)
);
create index on weir.edge (parent, child);

create table weir.alarm (
  at bigint not null,
  seq bigint not null,
  primary key (at, seq)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off);

create sequence weir.doc_version;
create table weir.doc (
  version bigint not null,
  name bytea primary key,
  value bytea not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create index on weir.doc (version);

create table weir.worker (
  beats bigint not null default 0,
  seen timestamptz not null default clock_timestamp(),
  dead boolean not null default false,
  name text collate "C" primary key,
  report bytea
) with (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- Writers only append to the two _delta tables, so none waits for another.
-- Now and then the deltas are folded into the table of the same name.
create table weir.tally (
  lane bigint primary key,
  queued bigint not null,
  scheduled bigint not null,
  blocked bigint not null,
  running bigint not null,
  retrying bigint not null,
  succeeded bigint not null,
  dead_lettered bigint not null,
  cancelled bigint not null,
  lane_name bytea not null
) with (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create table weir.tally_delta (like weir.tally)
  with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0);
alter table weir.tally_delta replica identity full;

create table weir.flow (
  at bigint not null,
  arrived bigint not null,
  succeeded bigint not null,
  failed bigint not null,
  dead_lettered bigint not null,
  cancelled bigint not null,
  refused bigint not null,
  shed bigint not null,
  queue text collate "C" not null,
  primary key (at, queue)
) with (fillfactor = 70);
create table weir.flow_delta (like weir.flow)
  with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0);
alter table weir.flow_delta replica identity full;

-- Where in ready each recent transaction added rows, so that readers can start
-- past the dead index entries at the head of a queue and still miss nothing.
create table weir.arrival (
  xid xid8 not null default pg_current_xact_id(),
  lane bigint not null,
  tier bigint not null,
  rank bigint not null,
  seq bigint not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
  autovacuum_vacuum_cost_delay = 0, vacuum_index_cleanup = on, vacuum_truncate = off);
create index on weir.arrival (xid);
alter table weir.arrival replica identity full;

create table weir.meta (
  format bigint primary key,
  trimmed xid8 not null default '2', -- arrivals below this are gone
  trim_next xid8 not null default '2',
  trimmed_at timestamptz not null default now()
);

-- Takes n consecutive values of a sequence, and returns the one before them.
-- Rolling back gives up the lock at once, and does not affect a sequence.
create function weir.reserve(counter regclass, n bigint, space integer, lock integer) returns bigint language plpgsql as $$
declare
  base bigint;
begin
  perform pg_advisory_xact_lock(space, lock);
  base := setval(counter, nextval(counter) + n - 1) - n;
  raise sqlstate 'WR000';
exception when sqlstate 'WR000' then
  return base;
end $$;

-- Undoes a whole batch of statements when one of them finds a row changed.
create function weir.conflict() returns boolean language plpgsql as $$
begin
  raise 'weir: a task or key changed since it was read' using errcode = 'WR001';
end $$;

create function weir.evicted() returns boolean language plpgsql as $$
begin
  raise 'weir: this worker was taken for dead' using errcode = 'WR002';
end $$;

insert into weir.meta (format) values (1);
