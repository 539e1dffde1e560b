-- Reports progress. Package postgres reads these notices.
create procedure weir.progress(percent bigint, activity text) language plpgsql as $$
begin
  raise notice '%', percent || '%: ' || activity using errcode = 'WR004';
end $$;
if is_new then
  create or replace procedure weir.progress(percent bigint, activity text) language plpgsql as $$ begin end $$;
end if;

-- Nothing may change from here on. A worker of format 1 could not record its running tasks
-- after the upgrade, so none may be running. This watches for a heartbeat, so that a worker
-- that was killed a moment ago does not hold up the upgrade.
declare
  began constant timestamptz := clock_timestamp();
  usual_timeout constant text := current_setting('lock_timeout');
  locked boolean := is_new;
  names text;
begin
  if not is_new and current_setting('transaction_isolation') <> 'read committed' then -- an older snapshot would lose tasks
    raise 'upgrading Weir''s tables needs a transaction with the isolation level read committed';
  end if;
  call weir.progress(0, 'checking that no older worker is running');
  if exists (select from weir.worker where not dead and seen > began - interval '1 minute') then
    perform pg_sleep(2); -- four heartbeats
  end if;
  perform set_config('lock_timeout', '2s', true); -- long enough to make autovacuum give way
  loop
    select string_agg(name, ', ' order by name) into names from weir.worker where not dead and seen between began and clock_timestamp();
    if names is not null then
      raise 'workers of an older Weir are running: stop them, and try again' using errcode = 'WR003', detail = names;
    end if;
    exit when locked;
    begin
      lock table weir.task, weir.ready, weir.waiting, weir.running, weir.done, weir.history, weir.arrival,
        weir.tally_delta, weir.tally, weir.doc, weir.worker;
      locked := true;
    exception when lock_not_available or deadlock_detected then
      call weir.progress(0, 'waiting for an open transaction to end');
      perform pg_sleep(1);
    end;
  end loop;
  perform set_config('lock_timeout', usual_timeout, true);
end;

-- The tables that format 1 would misread or damage get new names. 0002_stop_format1.sql explains why.
alter table weir.tally rename to count;
alter table weir.tally_delta rename to count_delta;
alter table weir.arrival rename to arrival_log;
alter table weir.doc rename to document;
alter table weir.worker rename to session;

call weir.progress(1, 'keeping the effect keys of replayed tasks');

-- In format 1 each replay changed a task's effect key. A task keeps the key that its
-- last attempt sent, so its keyVersion is the number of replays before that attempt.
with key_version as (
  select seq, convert_to('{"keyVersion":' || count(*) || ',', 'UTF8') as opening from weir.history replay
  where entry like '{"outcome":"replayed"%' and (
    exists (select from weir.history where seq = replay.seq and number > replay.number and entry like '{"attempt":%')
    or exists (select from weir.running where seq = replay.seq))
  group by seq
), in_ready as (
  update weir.ready t set trail = opening || substr(trail, 2) from key_version k where k.seq = t.seq
), in_waiting as (
  update weir.waiting t set trail = opening || substr(trail, 2) from key_version k where k.seq = t.seq
), in_running as (
  update weir.running t set trail = opening || substr(trail, 2) from key_version k where k.seq = t.seq
)
update weir.done t set trail = opening || substr(trail, 2) from key_version k where k.seq = t.seq and state <> {succeeded};

-- What attempts wrote, in chunks. A turn is how many history lines the task had when the attempt
-- began. Streams are 1 for stdout and 2 for stderr, and start is the chunk's offset in its stream.
create table weir.log (
  seq bigint not null,
  turn bigint not null,
  number bigint not null,
  stream bigint not null,
  start bigint not null,
  data bytea not null,
  primary key (seq, turn, number)
) with (autovacuum_vacuum_scale_factor = 0.05);

-- Small values that belong to a task. Kinds: 1 step, 2 cursor, 3 signal, 4 progress.
create table weir.value (
  seq bigint not null,
  kind bigint not null,
  name bytea not null,
  data bytea not null,
  primary key (seq, kind, name)
) with (autovacuum_vacuum_scale_factor = 0.05);

-- Pruned tasks whose logs have yet to be deleted, which is done a little at a time.
create table weir.log_orphan (seq bigint primary key);

-- In a database that cannot hold every character, text that is not ASCII is now stored as UTF-8 in
-- hexadecimal. Format 1 left the bytes of UTF-8 as they were, unless the client had asked for conversion.
declare
  place record;
begin
  if current_setting('server_encoding') not in ('UTF8', 'SQL_ASCII') then
    -- Two spellings of one queue may now meet, and only deltas may repeat.
    with moved as (delete from weir.flow where queue ~ '[^[:ascii:]]' returning *) insert into weir.flow_delta select * from moved;
    for place in select * from (values
      (pg_typeof(null::weir.running), 'worker'), (pg_typeof(null::weir.done), 'worker'), (pg_typeof(null::weir.done), 'cause'),
      (pg_typeof(null::weir.key), 'holder'), (pg_typeof(null::weir.session), 'name'), (pg_typeof(null::weir.flow_delta), 'queue')
    ) as p (relation, field) loop
      execute format($update$
        update %1$s set %2$I = chr(1) || 'utf8:' || (
          select case when bytes ~ '^([0-7].|[cd].[89ab].|e.([89ab].){2}|f.([89ab].){3})*$' then bytes
            else encode(convert_to(%2$I, 'UTF8'), 'hex') end
          from encode(convert_to(%2$I, current_setting('server_encoding')), 'hex') as bytes)
        where %2$I ~ '[^[:ascii:]]' $update$, place.relation, place.field);
    end loop;
  end if;
end;

-- In format 1, up to 64 tasks shared a row of task. Each one's details were seven varints and
-- then its name and its extras, and its payload was a part of payloads. Now each has a row.
create function weir.unbundle(details bytea, payloads bytea) returns table (
  place bigint, nonce bigint, enqueued bigint, timeout bigint, max_retries bigint, name bytea, extras bytea, payload bytea
) language plpgsql as $$
declare
  numbers bigint[];
  number bigint;
  shift integer;
  byte bigint;
  used integer := 0;
  payloads_used integer := 0;
begin
  place := 0;
  while used < length(details) loop
    for field in 1..7 loop
      number := 0;
      shift := 0;
      loop
        byte := get_byte(details, used);
        number := number | ((byte & 127) << shift);
        used := used + 1;
        exit when byte < 128;
        shift := shift + 7;
      end loop;
      numbers[field] := number;
    end loop;
    place := place + 1;
    nonce := numbers[1];
    enqueued := numbers[2];
    max_retries := numbers[3];
    timeout := numbers[4];
    payload := substr(payloads, payloads_used + 1, numbers[5]::integer);
    name := nullif(substr(details, used + 1, numbers[6]::integer), '');
    extras := nullif(substr(details, used + numbers[6]::integer + 1, numbers[7]::integer), '');
    payloads_used := payloads_used + numbers[5];
    used := used + numbers[6] + numbers[7];
    return next;
  end loop;
end $$;

-- What was enqueued. Each task is also in one of ready, waiting, running and finished.
create table weir.body (
  seq bigint not null,
  nonce bigint not null,
  lane bigint not null,
  enqueued bigint not null,
  timeout bigint not null, -- in nanoseconds
  max_retries bigint not null,
  priority integer not null,
  lane_name bytea not null,
  name bytea, -- the id, unless that is made from seq and nonce
  extras bytea,
  payload bytea not null
);
declare
  part record;
begin
  for part in
    select number, min(seq) as first, max(seq) as last
    from (select seq, ntile(25) over (order by seq) - 1 as number from weir.task) as t group by number order by number
  loop
    call weir.progress(8 + 2 * part.number, 'copying the tasks');
    insert into weir.body
      select seq - size + place, t.nonce, lane, enqueued, timeout, max_retries, priority, lane_name, name, extras, payload
      from weir.task, weir.unbundle(details, payloads) as t where seq between part.first and part.last;
  end loop;
end;
drop table weir.task;
drop function weir.unbundle, weir.reserve;
call weir.progress(58, 'indexing the tasks');
alter table weir.body add primary key (seq);

call weir.progress(62, 'copying the outcomes');

-- Successes shared rows of done, too.
create table weir.finished (
  lane bigint not null,
  state bigint not null,
  seq bigint not null,
  started bigint not null,
  ended bigint not null,
  attempts bigint not null,
  worker text not null,
  cause text collate "C", -- of dead letters only
  trail bytea,
  result bytea
) with (autovacuum_vacuum_scale_factor = 0.05);
insert into weir.finished
  select lane, state, seq - cardinality(ends) + place, started, ended, attempts, worker, cause, trail, result
  from weir.done, unnest(ends) with ordinality as e (ended, place);
drop table weir.done;
alter table weir.finished add primary key (lane, state, seq);
create index on weir.finished (cause, seq) where cause is not null;

-- Queued and running tasks are counted together, so that a claim changes no count.
update weir.count set queued = queued + running where running <> 0;
alter table weir.count drop running;
alter table weir.count rename queued to active;
update weir.count_delta set queued = queued + running where running <> 0;
alter table weir.count_delta drop running;
alter table weir.count_delta rename queued to active;

-- A sum of integers costs far less than a sum of bigints. No one write changes a count by more.
alter table weir.count_delta alter active type integer, alter scheduled type integer, alter blocked type integer, alter retrying type integer,
  alter succeeded type integer, alter dead_lettered type integer, alter cancelled type integer;

-- If a blocked task has this, the success of its blocker queues it, with this as its trail.
alter table weir.waiting add next_trail bytea;

-- An arrival says how many tasks a transaction queued on a track, and where the first is.
delete from weir.arrival_log;
alter table weir.arrival_log drop lane, add tasks bigint not null, add lane_name bytea not null;

call weir.progress(72, 'indexing the keys');

-- The search index. A term is "t:" and a tag, or "k:" and a key. The keys are cut out of the
-- extras as escaped bytes, because the database's encoding may not hold their characters.
create table weir.search (
  seq bigint not null,
  term bytea not null
) with (autovacuum_vacuum_scale_factor = 0.05);
insert into weir.search
  select distinct seq, decode('k:' || regexp_replace(quoted[1], $re$\\\\(\\\\|")$re$, $re$\1$re$, 'g'), 'escape')
  from weir.body, regexp_matches(encode(extras, 'escape'),
    $re$"(?:idempotency|unique|ordering)Key":"((?:[^"\\]|\\[0-7]|\\\\\\\\|\\\\")+)"$re$, 'g') as quoted
  where extras is not null;
alter table weir.search add primary key (term, seq);

-- The view is for users' own queries. These functions serve only it.
create function weir.base36(n bigint) returns text language plpgsql immutable strict parallel safe as $$
declare
  digits text := '';
begin
  loop
    digits := substr('0123456789abcdefghijklmnopqrstuvwxyz', (n % 36)::integer + 1, 1) || digits;
    n := n / 36;
    exit when n = 0;
  end loop;
  return digits;
end $$;

-- Returns the field of a lane's name with this number, from 1, or null if it is empty.
create function weir.lane_field(lane_name bytea, number integer) returns text language plpgsql stable strict parallel safe as $$
declare
  nul constant bytea := decode('00', 'hex');
begin
  for skipped in 2..number loop
    lane_name := substr(lane_name, position(nul in lane_name) + 1);
  end loop;
  return nullif(convert_from(substr(lane_name, 1, position(nul in lane_name || nul) - 1), 'UTF8'), '');
end $$;

create function weir.time_of(microseconds bigint) returns timestamptz language sql stable parallel safe as $$
  select timestamptz 'epoch' + nullif(microseconds, 0) / 1000000 * interval '1 second' + microseconds % 1000000 * interval '1 microsecond'
$$;

create view weir.tasks as
select
  coalesce(convert_from(t.name, 'UTF8'), weir.base36(t.seq) || '-' || weir.base36(t.nonce)) as id,
  t.seq,
  s.state,
  weir.lane_field(t.lane_name, 1) as queue,
  weir.lane_field(t.lane_name, 2) as type,
  weir.lane_field(t.lane_name, 3) as dependency,
  weir.lane_field(t.lane_name, 4) as tenant,
  weir.lane_field(t.lane_name, 5) as batch,
  t.priority,
  s.attempts,
  t.max_retries,
  convert_from(nullif(t.payload, ''), 'UTF8')::json as payload,
  convert_from(nullif(s.result, ''), 'UTF8')::json as result,
  convert_from(s.trail, 'UTF8')::json ->> 'error' as error,
  nullif(s.worker, '') as worker,
  weir.time_of(t.enqueued) as enqueued_at,
  weir.time_of(s.due) as due_at,
  weir.time_of(s.started) as started_at,
  weir.time_of(s.ended) as ended_at
from weir.body t join (
  select lane, seq, 'queued'::text as state, attempts, trail, null::bytea as result, ''::text as worker,
    0::bigint as due, 0::bigint as started, 0::bigint as ended
  from weir.ready
  union all
  select lane, seq, case state when {scheduled} then 'scheduled' when {blocked} then 'blocked' else 'retrying' end,
    attempts, trail, null, '', due, 0::bigint, 0::bigint
  from weir.waiting
  union all
  select lane, seq, 'running', attempts, trail, result, worker, 0::bigint, started, 0::bigint from weir.running
  union all
  select lane, seq, case state when {succeeded} then 'succeeded' when {dead-lettered} then 'dead-lettered' else 'cancelled' end,
    attempts, trail, result, worker, 0::bigint, started, ended
  from weir.finished
) as s using (lane, seq);

call weir.progress(99, 'committing');
drop procedure weir.progress;

update weir.meta set format = 2;
