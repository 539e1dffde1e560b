-- The statements that the store sends, each under the first call that sends it. To update this file:
--   go test ./postgres -run TestStatementsFileIsCurrent -update
-- A statement has only the parts that its Write needs. A column that has one value
-- throughout may be sent as that value, in place of unnest of an array.

-- change
select pg_advisory_xact_lock_shared($1::int8::int4, $2::int8::int4), set_config('lock_timeout', $3::text, true);

-- change
with recursive
left_ready as (delete from weir.ready where ctid = any (array(select r.ctid from (select $1::int8 as seq, $2::int8 as lane, $3::int8 as tier, $4::int8 as rank) as c, lateral (select ctid from weir.ready where (lane, tier, rank, seq) = (c.lane, c.tier, c.rank, c.seq) offset 0) as r)) returning 1),
left_waiting as (delete from weir.waiting where ctid = any (array(select r.ctid from (select $5::int8 as seq, $6::int8 as lane, $7::int8 as state) as c, lateral (select ctid from weir.waiting where (lane, state, seq) = (c.lane, c.state, c.seq) offset 0) as r)) returning 1),
left_running as (delete from weir.running where ctid = any (array(select r.ctid from (select $8::int8 as first, $9::int8 as last, $10::int8 as round, $11::text as worker, $12::int8 as flags) as c, lateral (select ctid from weir.running r
			where seq between c.first and c.last and (worker, round, flags) = (c.worker, c.round, c.flags)
				and (xmax = 0 or exists (select from weir.running where seq = r.seq for update skip locked)) offset 0) as r)) returning 1),
checked as (select case when (select count(*) from left_ready) + (select count(*) from left_waiting) + (select count(*) from left_running) = $13::int8 then true else weir.conflict() end as ok),
queued as (insert into weir.ready select lane, tier, rank, ref, attempts, trail from (select first as ref, * from (select $14::int8 as first, $15::int8 as last, $16::int8 as lane, $17::int8 as tier, $18::int8 as rank, $19::int8 as attempts, $20::bytea as trail) as r) as r where (select ok from checked)),
arrived as (insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select tier, rank, ref, tasks, lane_name from (select $21::int8 as ref, $22::int8 as tier, $23::int8 as rank, $24::int8 as tasks, $25::bytea as lane_name) as a),
finished as (insert into weir.finished
	select lane, state, ref, started, ended, attempts, worker, case when state = 6 then cause end, trail, result from (select unnest($26::int8[]) as ref, unnest($27::int8[]) as ended, unnest($28::int8[]) as lane, unnest($29::int8[]) as started, unnest($30::bytea[]) as result, unnest($31::int8[]) as state, unnest($32::int8[]) as attempts, unnest($33::text[]) as worker, unnest($34::text[]) as cause, unnest($35::bytea[]) as trail) as r where (select ok from checked)),
adopted as (update weir.body t set lane = a.lane, lane_name = a.lane_name from (select $36::int8 as seq, $37::int8 as lane, $38::bytea as lane_name) as a where (select ok from checked) and t.ctid = (select ctid from weir.body where seq = a.seq)),
counts as (insert into weir.count_delta select lane, active, scheduled, blocked, retrying, succeeded, dead_lettered, cancelled, lane_name from (select unnest($39::int8[]) as lane, unnest($40::int8[]) as active, unnest($41::int8[]) as succeeded, unnest($42::bytea[]) as lane_name, unnest($43::int8[]) as scheduled, unnest($44::int8[]) as blocked, unnest($45::int8[]) as retrying, unnest($46::int8[]) as dead_lettered, unnest($47::int8[]) as cancelled) as c) select ok from checked;

-- change
with recursive
freed as (
	select seq from weir.waiting where blocker <> 0 and blocker = any ($1::int8[])
		and (select blocker from weir.waiting where blocker <> 0 and blocker >= $2::int8 order by blocker limit 1) <= $3::int8),
woken as (insert into weir.alarm select $4::int8, seq from freed order by seq on conflict do nothing) select exists (select from freed);

-- children
select e.* from unnest($1::int8[], $2::int8[]) as c (seq, after), lateral (
	select child, parent from weir.edge where (parent, child) > (c.seq, c.after) and parent <= c.seq
	order by parent, child limit $3::int8) as e;

-- claim newest
select coalesce((select version from weir.document order by version desc limit 1), 0) where case when exists (select from weir.session where name = $1::text) then true else weir.evicted() end;

-- claim newest
with recursive
track as (select unnest($1::int8[]) as i, unnest($2::int8[]) as lane, unnest($3::int8[]) as rank, unnest($4::int8[]) as seq, unnest($5::int8[]) as n, unnest($6::int8[]) as tier, unnest($7::int8[]) as worst, unnest($8::int8[]) as last, unnest($9::int8[]) as claim, unnest($10::int8[]) as heads, unnest($11::int8[]) as total),
share as (
select i, lane, rank, seq, count(*) as n, tier, worst, last, claim, heads, total, count(*) = n and n < total as cut from (
	select t.*, row_number() over (partition by t.claim order by r.rank, r.seq desc rows unbounded preceding) as place
	from (select * from track where heads > 1) t, lateral (
with recursive
level (rank, seq) as (
	(select rank, seq from weir.ready
		where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) order by rank, seq limit 1)
	union all
	select r.* from level l, lateral (select rank, seq from weir.ready
		where lane = t.lane and tier = t.tier and rank > l.rank order by rank, seq limit 1) as r
	where l.rank < t.worst)
select r.* from level l, lateral (
	select ctid, * from weir.ready where lane = t.lane and tier = t.tier and rank = l.rank and seq >= l.seq
	order by seq desc) as r where l.rank <= t.worst limit t.n) as r where (r.rank, r.seq) <= (t.worst, t.last)) as best
where place <= total group by i, lane, rank, seq, n, tier, worst, last, claim, heads, total),
picked as (select t.i, r.* from (select *, false as cut from track where heads = 1 union all select * from share) t, lateral (
with recursive
level (rank, seq) as (
	(select rank, seq from weir.ready
		where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) order by rank, seq limit 1)
	union all
	select r.* from level l, lateral (select rank, seq from weir.ready
		where lane = t.lane and tier = t.tier and rank > l.rank order by rank, seq limit 1) as r
	where l.rank < t.worst)
select r.* from level l, lateral (
	select ctid, * from weir.ready where lane = t.lane and tier = t.tier and rank = l.rank and seq >= l.seq
	order by seq desc for update skip locked) as r where l.rank <= t.worst limit t.n) as r),
gone as (delete from weir.ready where ctid = any (array(select ctid from picked))),
started as (insert into weir.running select seq, lane, $12::int8, 0, $13::int8, attempts, $14::text, trail from picked)
	select t.seq, t.nonce, t.enqueued, t.timeout, t.max_retries, t.priority, t.name, t.extras, case when octet_length(t.payload) <= $15::int8 then t.payload end, p.i, p.attempts, p.trail
	from picked p, lateral (select * from weir.body where seq = p.seq offset 0) as t;

-- claim newest
select t.i, r.* from (select unnest($1::int8[]) as i, unnest($2::int8[]) as lane, unnest($3::int8[]) as rank, unnest($4::int8[]) as seq, unnest($5::int8[]) as tier) as t, lateral (
	select rank, seq from weir.ready
	where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) order by rank, seq limit 2) as r;

-- claim oldest
with recursive
track as (select unnest($1::int8[]) as i, unnest($2::int8[]) as lane, unnest($3::int8[]) as rank, unnest($4::int8[]) as seq, unnest($5::int8[]) as n, unnest($6::int8[]) as tier, unnest($7::int8[]) as worst, unnest($8::int8[]) as last, unnest($9::int8[]) as claim, unnest($10::int8[]) as heads, unnest($11::int8[]) as total),
share as (
select i, lane, rank, seq, count(*) as n, tier, worst, last, claim, heads, total, count(*) = n and n < total as cut from (
	select t.*, row_number() over (partition by t.claim order by r.rank, r.seq rows unbounded preceding) as place
	from (select * from track where heads > 1) t, lateral (
select ctid, * from weir.ready
where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) and rank <= t.worst
order by rank, seq limit t.n) as r where (r.rank, r.seq) <= (t.worst, t.last)) as best
where place <= total group by i, lane, rank, seq, n, tier, worst, last, claim, heads, total),
picked as (select t.i, r.* from (select *, false as cut from track where heads = 1 union all select * from share) t, lateral (
select ctid, * from weir.ready
where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) and rank <= t.worst
order by rank, seq limit t.n for update skip locked) as r where (r.rank, r.seq) <= (t.worst, t.last)),
gone as (delete from weir.ready where ctid = any (array(select ctid from picked))),
started as (insert into weir.running select seq, lane, $12::int8, 0, $13::int8, attempts, $14::text, trail from picked)
	select t.seq, t.nonce, t.enqueued, t.timeout, t.max_retries, t.priority, t.name, t.extras, case when octet_length(t.payload) <= $15::int8 then t.payload end, p.i, p.attempts, p.trail
	from picked p, lateral (select * from weir.body where seq = p.seq offset 0) as t;

-- claim random
with recursive
track as (select $1::int8 as i, $2::int8 as lane, $3::int8 as rank, $4::int8 as seq, $5::int8 as n, $6::int8 as tier, $7::int8 as worst, $8::int8 as last, $9::int8 as claim, $10::int8 as heads, $11::int8 as total),
picked as (select t.i, r.* from track t, lateral (
with recursive
level as (
	select a.rank + floor(random() * (z.rank - a.rank + 1))::int8 as rank from
		(select rank from weir.ready where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq)
			order by rank, seq limit 1) as a,
		(select rank from weir.ready where lane = t.lane and tier = t.tier order by rank desc, seq desc limit 1) as z),
pivot as (
	select a.rank, a.seq + floor(random() * (z.seq - a.seq + 1))::int8 as seq from level l,
		lateral (select rank, seq from weir.ready where lane = t.lane and tier = t.tier and rank >= l.rank
			order by rank, seq limit 1) as a,
		lateral (select seq from weir.ready where lane = t.lane and tier = t.tier and rank = a.rank
			order by seq desc limit 1) as z)
select r.* from (select * from pivot union all select t.rank, t.seq) as s, lateral (
	select ctid, * from weir.ready where lane = t.lane and tier = t.tier and (rank, seq) >= (s.rank, s.seq)
	order by rank, seq limit 1 for update skip locked) as r limit 1) as r),
gone as (delete from weir.ready where ctid = any (array(select ctid from picked))),
started as (insert into weir.running select seq, lane, $12::int8, 0, $13::int8, attempts, $14::text, trail from picked)
	select t.seq, t.nonce, t.enqueued, t.timeout, t.max_retries, t.priority, t.name, t.extras, case when octet_length(t.payload) <= $15::int8 then t.payload end, p.i, p.attempts, p.trail
	from picked p, lateral (select * from weir.body where seq = p.seq offset 0) as t;

-- claim random
select t.i, r.* from (select $1::int8 as i, $2::int8 as lane, $3::int8 as rank, $4::int8 as seq, $5::int8 as tier) as t, lateral (
	select rank, seq from weir.ready
	where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) order by rank, seq limit 2) as r;

-- delete
delete from weir.alarm where ctid = any (array(
	select (select ctid from weir.alarm where (at, seq) = (d.at, d.seq)) from (select $1::int8 as at, $2::int8 as seq) as d));

-- delete
with recursive
left_finished as (delete from weir.finished where ctid = any (array(select r.ctid from (select $1::int8 as seq, $2::int8 as lane, $3::int8 as state) as c, lateral (select ctid from weir.finished where (lane, state, seq) = (c.lane, c.state, c.seq) offset 0) as r)) returning 1),
checked as (select case when (select count(*) from left_finished) = $4::int8 then true else weir.conflict() end as ok),
bodies as (delete from weir.body where ctid = any (array(
		select (select ctid from weir.body where seq = u.seq for update skip locked) from unnest($5::int8[]) as u (seq)))
		returning 1),
history as (delete from weir.history where seq = any ($6::int8[])),
logs as (insert into weir.log_orphan
		select l.seq from unnest($7::int8[]) as t (seq), lateral (select seq from weir.log where seq = t.seq order by turn, number limit 1) as l
		on conflict do nothing),
edges as (delete from weir.edge where ctid = any (array(
		select e.ctid from unnest($8::int8[]) as c (seq), lateral (
			select ctid from weir.edge where (child, parent) > (c.seq, 0) and child <= c.seq order by child, parent) as e))) select case when (select count(*) from bodies) = $9::int8 then ok else weir.conflict() end from checked;

-- delete
delete from weir.value where ctid = any (array(
	select v.ctid from unnest($1::int8[]) as t (seq), lateral (select ctid from weir.value where seq = t.seq offset 0) as v));

-- delete
delete from weir.key where ctid = any (array(
	select (select ctid from weir.key where name = d.name and nonce = d.nonce for update skip locked) from (select $1::bytea as name, $2::int8 as nonce) as d));

-- delete
with recursive
counts as (insert into weir.count_delta select lane, active, scheduled, blocked, retrying, succeeded, dead_lettered, cancelled, lane_name from (select $1::int8 as lane, $2::int8 as active, $3::int8 as succeeded, $4::bytea as lane_name, $5::int8 as scheduled, $6::int8 as blocked, $7::int8 as retrying, $8::int8 as dead_lettered, $9::int8 as cancelled) as c) select;

-- documents by name
select name, value, version from (select * from weir.document where name = any ($1::bytea[]) offset 0) as d where version > $2::int8 and name >= $3::bytea and name < $4::bytea;

-- documents by version
select name, value, version from (select * from weir.document where version > $1::int8 offset 0) as d where version > $2::int8 and name >= $3::bytea and name < $4::bytea;

-- fit
select t.seq, octet_length(t.payload) + coalesce(octet_length(s.result), 0) +
	(select coalesce(sum(octet_length(entry)), 0) from weir.history where seq = t.seq)
from unnest($1::int8[]) as u (seq), lateral (select * from weir.body where seq = u.seq offset 0) as t,
	lateral (
select 3::int8 as state, attempts, trail, 0::int8 as due, 0::int8 as blocker, worker, started,
	round, flags, 0::int8 as ended, '' as cause, result
from weir.running where seq = t.seq
union all
select r.* from (values (5), (6), (7)) as g (state), lateral (
	select state, attempts, trail, 0, 0, worker, started, 0, 0, ended, coalesce(cause, ''), result
	from weir.finished where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
union all
select r.* from (values (1), (2), (4)) as g (state), lateral (
	select state, attempts, trail, due, blocker, '', 0, 0, 0, 0, '', null::bytea
	from weir.waiting where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
union all
select r.* from generate_series(0, 8) as g (tier), lateral (
	select 0, attempts, trail, 0, 0, '', 0, 0, 0, 0, '', null::bytea
	from weir.ready where (lane, tier, rank, seq) = (t.lane, g.tier, -t.priority::int8, t.seq) limit 1) as r
limit 1) as s;

-- history
select seq, entry from weir.history where seq = any ($1::int8[]) order by seq, number;

-- keys
select name, seq, nonce, holder, digest, expires from weir.key where name = any ($1::bytea[]);

-- keys by prefix
select k.* from (select $1::bytea as low, $2::bytea as high) as r, lateral (select name, seq, nonce, holder, digest, expires from weir.key where name >= r.low and name < r.high order by name limit $3::int8) as k;

-- keys of two ranges
select k.* from (select unnest($1::bytea[]) as low, unnest($2::bytea[]) as high) as r, lateral (select name, seq, nonce, holder, digest, expires from weir.key where name >= r.low and name < r.high order by name limit $3::int8) as k;

-- lane counts
with recursive
counts as (
select lane, -n as queued, 0 as scheduled, 0 as blocked, n as running, 0 as retrying,
	0 as succeeded, 0 as dead_lettered, 0 as cancelled, (select lane_name from weir.body where seq = r.seq)
from (select lane, min(seq) as seq, count(*) as n from weir.running group by lane) as r
	union all select lane, active, scheduled, blocked, 0, retrying, succeeded, dead_lettered, cancelled, lane_name
	from (select * from weir.count union all select * from weir.count_delta) as t) select lane_name, sum(queued)::int8, sum(scheduled)::int8, sum(blocked)::int8, sum(running)::int8, sum(retrying)::int8, sum(succeeded)::int8, sum(dead_lettered)::int8, sum(cancelled)::int8, coalesce(case when sum(scheduled + retrying) > 0 then (
	select due from weir.waiting where lane = c.lane and blocker = 0 and due <> 0 and due <= $1::int8 order by due desc limit 1) end, 0)
	from counts c group by lane, lane_name;

-- parents
select e.* from unnest($1::int8[], $2::int8[]) as c (seq, after), lateral (
	select child, parent from weir.edge where (child, parent) > (c.seq, c.after) and child <= c.seq
	order by child, parent limit $3::int8) as e;

-- promote
with recursive
due as (
delete from weir.waiting where ctid = any (array(
	select ctid from weir.waiting where state <> 2 and due <= $1::int8 order by due, seq limit $2::int8 for update skip locked))
returning *),
queued as (insert into weir.ready select lane, tier, rank, seq, attempts, trail from due),
track as (
	select *, (select lane_name from weir.body where seq = t.seq) from (
		select lane, tier, min(rank) as rank, min(seq) as seq, count(*) as n,
			count(*) filter (where state = 1) as scheduled, count(*) filter (where state = 2) as blocked
		from due group by lane, tier) as t),
arrived as (insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select tier, rank, seq, n, lane_name from track),
counts as (insert into weir.count_delta select lane, n, -scheduled, -blocked, scheduled + blocked - n, 0, 0, 0, lane_name from track) select count(*) from due;

-- promote
with recursive
swept as (
	delete from weir.key where ctid = any (array(
		select ctid from weir.key where expires <> 0 and expires < $1::int8 order by expires limit $2::int8 for update skip locked))
	returning 1) select count(*) from swept;

-- queue heads
select case when current_setting('transaction_read_only') = 'on' then 0 else (extract(epoch from pg_postmaster_start_time()) * 1000000)::int8 end, pg_current_snapshot()::text, coalesce(pg_current_xact_id_if_assigned(), '0')::text,
	coalesce((select due from weir.waiting where state <> 2 order by due, seq limit 1), 0),
	coalesce((select at from weir.alarm order by at, seq limit 1), 0), (select coalesce((select version from weir.document order by version desc limit 1), 0));

-- queue heads
with recursive
step as (
	select '{-1}'::int8[] as lanes, '{0}'::int8[] as tiers, '{}'::int8[] as ranks, '{}'::int8[] as seqs, 1 as n
	union all
	select r.* from step s, lateral (
		select array_agg(lane), array_agg(tier), array_agg(rank), array_agg(seq), least(count(*), $1::int8 - 1)::int4 from (
			select lane, tier, rank, seq from weir.ready where (lane, tier) > (s.lanes[s.n], s.tiers[s.n])
			order by lane, tier, rank, seq limit $1::int8) as r
		having count(*) > 0) as r)
	select (select lane_name from weir.body where seq = h.seq), * from (
		select tiers[i], ranks[i], seqs[i] as seq,
			case when (lanes[i + 1], tiers[i + 1]) = (lanes[i], tiers[i]) then ranks[i + 1] - ranks[i] else $2::int8 end
		from (select *, generate_series(1, n) as i from step where seqs <> '{}') as s
		where i = 1 or (lanes[i], tiers[i]) <> (lanes[i - 1], tiers[i - 1]) order by seq) as h;

-- rechecks
select at, seq from weir.alarm where at <= $1::int8 order by at, seq limit $2::int8;

-- replace a key
select set_config($1::text, $2::text, true);

-- replace a key
with recursive
fresh as (select array(select nextval('weir.task_seq') from generate_series(1, $1::int8)) as seqs),
put as (select case when ref > 0 then ref else (select seqs from fresh)[-ref] end as seq, * from (select $2::int8 as ref, $3::int8 as nonce, $4::int8 as digest, $5::int8 as expires, $6::bytea as name, $7::text as holder, $8::int8 as replaces) as k),
taken as (
insert into weir.key select seq, nonce, digest, expires, name, holder from put where replaces = 0
on conflict do nothing returning 1),
replaced as (
update weir.key k set seq = p.seq, nonce = p.nonce, digest = p.digest, expires = p.expires, holder = p.holder
from put p where p.replaces <> 0 and k.nonce = p.replaces
	and k.ctid = (select ctid from weir.key where name = p.name)
returning 1) select unnest(seqs) from fresh where case when (select count(*) from taken) + (select count(*) from replaced) = $9::int8 then true else weir.conflict() end;

-- scan all
begin isolation level repeatable read read only;

-- scan all
select t.seq from (
	select seq, lane, priority, lane_name from weir.body where seq > $1::int8 order by seq limit $2::int8) as t;

-- scan all
select t.seq, t.nonce, t.enqueued, t.timeout, t.max_retries, t.priority, t.name, t.extras, null::bytea, t.lane_name,
	s.state, s.attempts, s.trail, s.due, s.blocker, s.worker, s.started, s.round, s.flags, s.ended, s.cause, null::bytea
from unnest($1::int8[]) as u (seq), lateral (select * from weir.body where seq = u.seq offset 0) as t,
	lateral (
select 3::int8 as state, attempts, trail, 0::int8 as due, 0::int8 as blocker, worker, started,
	round, flags, 0::int8 as ended, '' as cause, result
from weir.running where seq = t.seq
union all
select r.* from (values (5), (6), (7)) as g (state), lateral (
	select state, attempts, trail, 0, 0, worker, started, 0, 0, ended, coalesce(cause, ''), result
	from weir.finished where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
union all
select r.* from (values (1), (2), (4)) as g (state), lateral (
	select state, attempts, trail, due, blocker, '', 0, 0, 0, 0, '', null::bytea
	from weir.waiting where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
union all
select r.* from generate_series(0, 8) as g (tier), lateral (
	select 0, attempts, trail, 0, 0, '', 0, 0, 0, 0, '', null::bytea
	from weir.ready where (lane, tier, rank, seq) = (t.lane, g.tier, -t.priority::int8, t.seq) limit 1) as r
limit 1) as s;

-- scan all
commit;

-- scan by cause
select seq from weir.finished where cause = $1::text and seq > $2::int8 order by seq limit $3::int8;

-- scan by term
select seq from weir.search where term = $1::bytea and seq > $2::int8 order by seq limit $3::int8;

-- scan cancelled
select t.seq from (
	select seq, lane, priority, lane_name from weir.body where seq > $1::int8 order by seq limit $2::int8) as t,
	lateral (
select 3::int8 as state, attempts, trail, 0::int8 as due, 0::int8 as blocker, worker, started,
	round, flags, 0::int8 as ended, '' as cause, result
from weir.running where seq = t.seq
union all
select r.* from (values (5), (6), (7)) as g (state), lateral (
	select state, attempts, trail, 0, 0, worker, started, 0, 0, ended, coalesce(cause, ''), result
	from weir.finished where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
union all
select r.* from (values (1), (2), (4)) as g (state), lateral (
	select state, attempts, trail, due, blocker, '', 0, 0, 0, 0, '', null::bytea
	from weir.waiting where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
union all
select r.* from generate_series(0, 8) as g (tier), lateral (
	select 0, attempts, trail, 0, 0, '', 0, 0, 0, 0, '', null::bytea
	from weir.ready where (lane, tier, rank, seq) = (t.lane, g.tier, -t.priority::int8, t.seq) limit 1) as r
limit 1) as s
where t.lane_name like $3::bytea and s.state = any ($4::int8[]) and s.ended < $5::int8 order by t.seq limit $6::int8;

-- scan cancelled
select lane, state from unnest($1::int8[]) as state, (select * from weir.count union all select * from weir.count_delta) as t
where (array[active, scheduled, blocked, 0, retrying, succeeded, dead_lettered, cancelled])[state + 1] <> 0 and lane_name like $2::bytea group by lane, state having sum((array[active, scheduled, blocked, 0, retrying, succeeded, dead_lettered, cancelled])[state + 1]) > 0;

-- scan cancelled
select r.seq, s.place from unnest($1::int8[], $2::int8[], $3::int8[], $4::int8[]) with ordinality as s (lane, state, tier, rank, place), lateral (
	(select seq from weir.ready where s.state = 0 and tier = s.tier and rank = s.rank and lane = s.lane and seq > $5::int8 and seq < $6::int8 order by seq limit $7::int8) union all
	(select seq from weir.waiting where s.state in (1, 2, 4) and state = s.state and lane = s.lane and seq > $5::int8 and seq < $6::int8 order by seq limit $7::int8) union all
	(select seq from weir.finished where s.state >= 5 and state = s.state and ended < $8::int8 and lane = s.lane and seq > $5::int8 and seq < $6::int8 order by seq limit $7::int8)) as r
order by r.seq limit $9::int8;

-- scan queued
select t.seq from (
	select seq, lane, priority, lane_name from weir.body where seq < $1::int8 order by seq desc limit $2::int8) as t,
	lateral (
select 3::int8 as state, attempts, trail, 0::int8 as due, 0::int8 as blocker, worker, started,
	round, flags, 0::int8 as ended, '' as cause, result
from weir.running where seq = t.seq
union all
select r.* from (values (5), (6), (7)) as g (state), lateral (
	select state, attempts, trail, 0, 0, worker, started, 0, 0, ended, coalesce(cause, ''), result
	from weir.finished where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
union all
select r.* from (values (1), (2), (4)) as g (state), lateral (
	select state, attempts, trail, due, blocker, '', 0, 0, 0, 0, '', null::bytea
	from weir.waiting where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
union all
select r.* from generate_series(0, 8) as g (tier), lateral (
	select 0, attempts, trail, 0, 0, '', 0, 0, 0, 0, '', null::bytea
	from weir.ready where (lane, tier, rank, seq) = (t.lane, g.tier, -t.priority::int8, t.seq) limit 1) as r
limit 1) as s
where t.lane_name like $3::bytea and s.state = any ($4::int8[]) and s.ended < $5::int8 order by t.seq desc limit $6::int8;

-- scan queued
with recursive
level (lane, tier, rank, seq) as (
	select unnest($1::int8[]), -1::int8, 0::int8, 0::int8
	union all
	select r.* from level l, lateral (
		select lane, tier, rank, seq from weir.ready where lane = l.lane and (tier, rank) > (l.tier, l.rank)
		order by tier, rank, seq limit 1) as r) select lane, tier, rank, count(*) over () from (select * from level where tier >= 0 limit $2::int8) as l order by seq limit $3::int8;

-- scan running
select seq from weir.running where $1::text in ('', worker) and lane in (
	select lane from (select * from weir.count union all select * from weir.count_delta) as t
	where lane_name like $2::bytea) is true and seq > $3::int8 order by seq limit $4::int8;

-- tasks
select t.seq, t.nonce, t.enqueued, t.timeout, t.max_retries, t.priority, t.name, t.extras, t.payload, t.lane_name,
	s.state, s.attempts, s.trail, s.due, s.blocker, s.worker, s.started, s.round, s.flags, s.ended, s.cause, s.result
from unnest($1::int8[]) as u (seq), lateral (select * from weir.body where seq = u.seq offset 0) as t,
	lateral (
select 3::int8 as state, attempts, trail, 0::int8 as due, 0::int8 as blocker, worker, started,
	round, flags, 0::int8 as ended, '' as cause, result
from weir.running where seq = t.seq
union all
select r.* from (values (5), (6), (7)) as g (state), lateral (
	select state, attempts, trail, 0, 0, worker, started, 0, 0, ended, coalesce(cause, ''), result
	from weir.finished where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
union all
select r.* from (values (1), (2), (4)) as g (state), lateral (
	select state, attempts, trail, due, blocker, '', 0, 0, 0, 0, '', null::bytea
	from weir.waiting where (lane, state, seq) = (t.lane, g.state, t.seq) limit 1) as r
union all
select r.* from generate_series(0, 8) as g (tier), lateral (
	select 0, attempts, trail, 0, 0, '', 0, 0, 0, 0, '', null::bytea
	from weir.ready where (lane, tier, rank, seq) = (t.lane, g.tier, -t.priority::int8, t.seq) limit 1) as r
limit 1) as s;

-- claim from many tracks
with recursive
track as (select unnest($1::int8[]) as i, unnest($2::int8[]) as lane, unnest($3::int8[]) as rank, unnest($4::int8[]) as seq, unnest($5::int8[]) as n, $6::int8 as tier, $7::int8 as worst, $8::int8 as last, $9::int8 as claim, $10::int8 as heads, $11::int8 as total),
share as (
select i, lane, rank, seq, count(*) as n, tier, worst, last, claim, heads, total, count(*) = n and n < total as cut from (
	select t.*, row_number() over (partition by t.claim order by r.rank, r.seq rows unbounded preceding) as place
	from (select * from track where heads > 1) t, lateral (
select ctid, * from weir.ready
where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) and rank <= t.worst
order by rank, seq limit t.n) as r where (r.rank, r.seq) <= (t.worst, t.last)) as best
where place <= total group by i, lane, rank, seq, n, tier, worst, last, claim, heads, total),
exact as (
select i, lane, rank, seq, count(*) as n, tier, worst, last, claim, heads, total, count(*) = n and n < total as cut from (
	select t.*, row_number() over (partition by t.claim order by r.rank, r.seq rows unbounded preceding) as place
	from (
	select i, lane, rank, seq, case when cut then total else n end as n, tier, worst, last, claim, heads, total
	from share where exists (select from share where cut)) t, lateral (
select ctid, * from weir.ready
where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) and rank <= t.worst
order by rank, seq limit t.n) as r where (r.rank, r.seq) <= (t.worst, t.last)) as best
where place <= total group by i, lane, rank, seq, n, tier, worst, last, claim, heads, total),
picked as (select t.i, r.* from (
	select *, false as cut from track where heads = 1
	union all select * from share where not exists (select from share where cut)
	union all select * from exact) t, lateral (
select ctid, * from weir.ready
where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) and rank <= t.worst
order by rank, seq limit t.n for update skip locked) as r where (r.rank, r.seq) <= (t.worst, t.last)),
gone as (delete from weir.ready where ctid = any (array(select ctid from picked))),
started as (insert into weir.running select seq, lane, $12::int8, 0, $13::int8, attempts, $14::text, trail from picked)
	select t.seq, t.nonce, t.enqueued, t.timeout, t.max_retries, t.priority, t.name, t.extras, case when octet_length(t.payload) <= $15::int8 then t.payload end, p.i, p.attempts, p.trail
	from picked p, lateral (select * from weir.body where seq = p.seq offset 0) as t;

-- claim from many tracks
select t.i, r.* from (select unnest($1::int8[]) as i, unnest($2::int8[]) as lane, unnest($3::int8[]) as rank, unnest($4::int8[]) as seq, $5::int8 as tier) as t, lateral (
	select rank, seq from weir.ready
	where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) order by rank, seq limit 2) as r;

-- claim the next seqs of two tracks
with recursive
track as (select unnest($1::int8[]) as i, unnest($2::int8[]) as lane, unnest($3::int8[]) as rank, unnest($4::int8[]) as seq, unnest($5::int8[]) as n, unnest($6::int8[]) as tier, unnest($7::int8[]) as worst, unnest($8::int8[]) as last, unnest($9::int8[]) as claim, unnest($10::int8[]) as heads, unnest($11::int8[]) as total),
picked as (select t.i, r.* from track t, lateral (
select ctid, * from weir.ready where lane = t.lane and tier = t.tier and rank = t.rank and seq between t.seq and t.last for update skip locked) as r),
gone as (delete from weir.ready where ctid = any (array(select ctid from picked))),
started as (insert into weir.running select seq, lane, $12::int8, 0, $13::int8, attempts, $14::text, trail from picked)
	select t.seq, t.nonce, t.enqueued, t.timeout, t.max_retries, t.priority, t.name, t.extras, case when octet_length(t.payload) <= $15::int8 then t.payload end, p.i, p.attempts, p.trail
	from picked p, lateral (select * from weir.body where seq = p.seq offset 0) as t;

-- claim the next seqs of two tracks
with since as materialized (
	select seen from weir.meta, cast($2::text as pg_snapshot) as seen
	where format = $3::int8 and (case when current_setting('transaction_read_only') = 'on' then 0 else (extract(epoch from pg_postmaster_start_time()) * 1000000)::int8 end)::text = $1::text
		and trimmed <= pg_snapshot_xmin(seen) and pg_snapshot_xmax(seen) <= pg_snapshot_xmax(pg_current_snapshot()))
select null::bytea, 0, 0, 0, true from since
union all
select lane_name, tier, rank, seq, tasks = 1 from weir.arrival_log
where xid >= (select pg_snapshot_xmax(seen) from since) and xid <> $4::text::xid8 and tasks > 0
union all
select lane_name, tier, rank, seq, tasks = 1 from weir.arrival_log
where xid = any (array(select pg_snapshot_xip(seen) from since)) and tasks > 0;

-- count all
with recursive
counts as (
select lane, -n as queued, 0 as scheduled, 0 as blocked, n as running, 0 as retrying,
	0 as succeeded, 0 as dead_lettered, 0 as cancelled, (select lane_name from weir.body where seq = r.seq)
from (select lane, min(seq) as seq, count(*) as n from weir.running group by lane) as r
	union all select lane, active, scheduled, blocked, 0, retrying, succeeded, dead_lettered, cancelled, lane_name
	from (select * from weir.count union all select * from weir.count_delta) as t) select null::bytea, sum(queued)::int8, sum(scheduled)::int8, sum(blocked)::int8, sum(running)::int8, sum(retrying)::int8, sum(succeeded)::int8, sum(dead_lettered)::int8, sum(cancelled)::int8, 0 from counts having count(*) > 0;

-- count running
with recursive
counts as (
select lane, -n as queued, 0 as scheduled, 0 as blocked, n as running, 0 as retrying,
	0 as succeeded, 0 as dead_lettered, 0 as cancelled, (select lane_name from weir.body where seq = r.seq)
from (select lane, min(seq) as seq, count(*) as n from weir.running group by lane) as r) select lane_name, sum(queued)::int8, sum(scheduled)::int8, sum(blocked)::int8, sum(running)::int8, sum(retrying)::int8, sum(succeeded)::int8, sum(dead_lettered)::int8, sum(cancelled)::int8, 0 from counts group by lane, lane_name;

-- delete a success
begin isolation level read committed;

-- delete a success
select where current_setting('transaction_read_only') = 'on';

-- delete a success
select pg_advisory_xact_lock($1::int8::int4, $2::int8::int4);

-- delete a success
delete from weir.search where ctid = any (array(
	select (select ctid from weir.search where term = s.term and seq = s.seq) from (select $1::int8 as seq, $2::bytea as term) as s));

-- delete a success
insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select 0, 0, 0, 0, '' where pg_current_xact_id_if_assigned() is null and current_setting('synchronous_standby_names') <> '';

-- documents
delete from weir.session where name = any ($1::text[]);

-- documents
delete from weir.document where name = any ($1::bytea[]);

-- documents
insert into weir.document select nextval('weir.doc_version'), name, value from (select $1::bytea as name, $2::bytea as value) as d on conflict (name) do update set version = excluded.version, value = excluded.value;

-- documents
select coalesce((select version from weir.document order by version desc limit 1), 0);

-- edit
with recursive
left_ready as (delete from weir.ready where ctid = any (array(select r.ctid from (select $1::int8 as seq, $2::int8 as lane, $3::int8 as tier, $4::int8 as rank) as c, lateral (select ctid from weir.ready where (lane, tier, rank, seq) = (c.lane, c.tier, c.rank, c.seq) offset 0) as r)) returning 1),
checked as (select case when (select count(*) from left_ready) = $5::int8 then true else weir.conflict() end as ok),
queued as (insert into weir.ready select lane, tier, rank, ref, attempts, trail from (select first as ref, * from (select $6::int8 as first, $7::int8 as last, $8::int8 as lane, $9::int8 as tier, $10::int8 as rank, $11::int8 as attempts, $12::bytea as trail) as r) as r where (select ok from checked)),
arrived as (insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select tier, rank, ref, tasks, lane_name from (select $13::int8 as ref, $14::int8 as tier, $15::int8 as rank, $16::int8 as tasks, $17::bytea as lane_name) as a) select ok from checked;

-- edit
update weir.body set priority = $1::int8, extras = $2::bytea, payload = coalesce($3::bytea, '')
		where ctid = (select ctid from weir.body where seq = $4::int8);

-- enqueue
with recursive
fresh as (select array(select nextval('weir.task_seq') from generate_series(1, $1::int8)) as seqs),
added as (insert into weir.body
select (select seqs from fresh)[-ref], nonce, lane, enqueued, timeout, max_retries, priority, lane_name,
	nullif(name, ''), extras, coalesce(payload, '') from (select unnest($2::int8[]) as ref, unnest($3::int8[]) as nonce, unnest($4::int8[]) as enqueued, unnest($5::bytea[]) as payload, unnest($6::int8[]) as lane, unnest($7::int8[]) as priority, unnest($8::bytea[]) as lane_name, unnest($9::int8[]) as timeout, unnest($10::int8[]) as max_retries, unnest($11::bytea[]) as name, unnest($12::bytea[]) as extras) as t),
queued as (insert into weir.ready select lane, tier, rank, (select seqs from fresh)[-ref], attempts, trail from (select generate_series(first, last, sign(first)::int8) as ref, * from (select $13::int8 as first, $14::int8 as last, $15::int8 as lane, $16::int8 as tier, $17::int8 as rank, $18::int8 as attempts, $19::bytea as trail) as r) as r),
arrived as (insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select tier, rank, (select seqs from fresh)[-ref], tasks, lane_name from (select $20::int8 as ref, $21::int8 as tier, $22::int8 as rank, $23::int8 as tasks, $24::bytea as lane_name) as a),
parked as (insert into weir.waiting select lane, state, (select seqs from fresh)[-ref], tier, rank, due, blocker, attempts, trail, next_trail from (select $25::int8 as ref, $26::int8 as lane, $27::int8 as state, $28::int8 as tier, $29::int8 as rank, $30::int8 as due, $31::int8 as blocker, $32::int8 as attempts, $33::bytea as trail, $34::bytea as next_trail) as r),
indexed as (insert into weir.search select (select seqs from fresh)[-ref], term from (select $35::int8 as ref, $36::bytea as term) as s),
history as (insert into weir.history select case when ref > 0 then ref else (select seqs from fresh)[-ref] end, number, entry from (select $37::int8 as ref, $38::int8 as number, $39::bytea as entry) as h),
alarmed as (insert into weir.alarm select at, (select seqs from fresh)[-ref] from (select $40::int8 as at, $41::int8 as ref) as a on conflict do nothing),
counts as (insert into weir.count_delta select lane, active, scheduled, blocked, retrying, succeeded, dead_lettered, cancelled, lane_name from (select $42::int8 as lane, $43::int8 as active, $44::int8 as succeeded, $45::bytea as lane_name, $46::int8 as scheduled, $47::int8 as blocked, $48::int8 as retrying, $49::int8 as dead_lettered, $50::int8 as cancelled) as c),
activity as (insert into weir.flow_delta select $51::int8 as at, $52::int8 as arrived, $53::int8 as succeeded, $54::int8 as failed, $55::int8 as dead_lettered, $56::int8 as cancelled, $57::int8 as refused, $58::int8 as shed, $59::text as queue),
put as (select case when ref > 0 then ref else (select seqs from fresh)[-ref] end as seq, * from (select $60::int8 as ref, $61::int8 as nonce, $62::int8 as digest, $63::int8 as expires, $64::bytea as name, $65::text as holder, $66::int8 as replaces) as k),
taken as (
insert into weir.key select seq, nonce, digest, expires, name, holder from put where replaces = 0
on conflict do nothing returning 1) select unnest(seqs) from fresh where case when (select count(*) from taken) = $67::int8 then true else weir.conflict() end;

-- enqueue a duplicate
select weir.conflict() from unnest($1::bytea[], $2::int8[]) as u (name, nonce)
	where (select nonce from weir.key where name = u.name) is distinct from u.nonce;

-- enqueue a duplicate
insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select 0, 0, 0, 0, '';

-- enqueue in a user's transaction
select (extract(epoch from pg_postmaster_start_time()) * 1000000)::int8, current_database()::text;

-- enqueue in a user's transaction
select pg_current_xact_id()::text::int8 # (extract(epoch from pg_postmaster_start_time()) * 1000000)::int8, current_setting('transaction_isolation') like 'read %';

-- enqueue in a user's transaction
with recursive
added as (insert into weir.body values (nextval('weir.task_seq'), $1::int8, $2::int8, $3::int8, $4::int8, $5::int8, $6::int8, $7::bytea, nullif($8::bytea, ''), $9::bytea, coalesce($10::bytea, '')) returning seq, lane, -priority::int8 as rank, lane_name),
queued as (insert into weir.ready select lane, 0, rank, seq, 0 from added),
arrived as (insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select 0, rank, seq, 1, lane_name from added),
counts as (insert into weir.count_delta select lane, 1, 0, 0, 0, 0, 0, 0, lane_name from added),
activity as (insert into weir.flow_delta values ($11::int8, 1, 0, 0, 0, 0, 0, 0, $12::text)),
fresh as (select array[seq] as seqs from added) select seqs[1], pg_current_xact_id()::text::int8,
	case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', true) end from fresh;

-- flag a running task
with recursive
left_running as (delete from weir.running where ctid = any (array(select r.ctid from (select $1::int8 as first, $2::int8 as last, $3::int8 as round, $4::text as worker, $5::int8 as flags) as c, lateral (select ctid from weir.running r
			where seq between c.first and c.last and (worker, round, flags) = (c.worker, c.round, c.flags)
				and (xmax = 0 or exists (select from weir.running where seq = r.seq for update skip locked)) offset 0) as r)) returning 1),
checked as (select case when (select count(*) from left_running) = $6::int8 then true else weir.conflict() end as ok),
flagged as (insert into weir.running select ref, lane, round, flags, started, attempts, worker, trail, result from (select $7::int8 as ref, $8::int8 as lane, $9::int8 as round, $10::int8 as flags, $11::int8 as started, $12::int8 as attempts, $13::text as worker, $14::bytea as trail, $15::bytea as result) as r where (select ok from checked)),
history as (insert into weir.history select ref, number, entry from (select $16::int8 as ref, $17::int8 as number, $18::bytea as entry) as h where (select ok from checked)) select ok from checked;

-- large payloads
select (select payload from weir.body where seq = u.seq) from unnest($1::int8[]) as u (seq);

-- link and recheck
with recursive
linked as (insert into weir.edge select $1::int8 as child, $2::int8 as parent on conflict do nothing)
	select weir.conflict() from unnest($3::int8[]) as p (seq)
	where (select seq from weir.body where seq = p.seq for key share) is distinct from (select seq from weir.body where seq = p.seq);

-- link and recheck
with recursive
alarmed as (insert into weir.alarm select at, ref from (select $1::int8 as at, $2::int8 as ref) as a on conflict do nothing) select;

-- read activity
select at, queue, sum(arrived)::int8, sum(succeeded)::int8, sum(failed)::int8, sum(dead_lettered)::int8, sum(cancelled)::int8, sum(refused)::int8, sum(shed)::int8 from (
	select * from weir.flow where at = 0
	union all select * from weir.flow where at >= $1::int8
	union all select * from weir.flow_delta where at = 0 or at >= $1::int8) as f
group by at, queue order by at, queue;

-- read causes
select cause, count(*), max(seq) from weir.finished where cause is not null group by cause order by 2 desc, 1 limit $1::int8;

-- read logs
select seq, turn, number, stream, start, data from weir.log
where (seq, turn, number) > ($1::int8, $2::int8, $3::int8) and (seq, turn, number) <= ($4::int8, $5::int8, $6::int8) and $7::int8 in (0, stream)
order by seq, turn, number limit $8::int8;

-- read newest logs
select seq, turn, number, stream, start, data from weir.log
where (seq, turn, number) > ($1::int8, $2::int8, $3::int8) and (seq, turn, number) <= ($4::int8, $5::int8, $6::int8) and $7::int8 in (0, stream)
order by seq desc, turn desc, number desc limit $8::int8;

-- read values
select v.seq, v.kind, v.name, v.data from weir.value v where (seq, kind, name) > ($1::int8, $2::int8, $3::bytea) and (seq, kind) <= ($4::int8, $5::int8) order by seq, kind, name limit $6::int8;

-- read values
select v.seq, v.kind, v.name, null::bytea from (select $1::int8 as seq, $2::int8 as kind, $3::bytea as name) as k, lateral (select * from weir.value where (seq, kind, name) = (k.seq, k.kind, k.name) offset 0) as v;

-- scan by blocker
select seq from weir.waiting where blocker <> 0 and blocker = $1::int8 and seq > $2::int8 order by seq limit $3::int8;

-- scan newest
select r.seq, s.place from unnest($1::int8[], $2::int8[], $3::int8[], $4::int8[]) with ordinality as s (lane, state, tier, rank, place), lateral (
	(select seq from weir.ready where s.state = 0 and tier = s.tier and rank = s.rank and lane = s.lane and seq > $5::int8 and seq < $6::int8 order by seq desc limit $7::int8) union all
	(select seq from weir.waiting where s.state in (1, 2, 4) and state = s.state and lane = s.lane and seq > $5::int8 and seq < $6::int8 order by seq desc limit $7::int8) union all
	(select seq from weir.finished where s.state >= 5 and state = s.state and ended < $8::int8 and lane = s.lane and seq > $5::int8 and seq < $6::int8 order by seq desc limit $7::int8)) as r
order by r.seq desc limit $9::int8;

-- settle a link of a chain
with recursive
left_running as (delete from weir.running where ctid = any (array(select r.ctid from (select $1::int8 as first, $2::int8 as last, $3::int8 as round, $4::text as worker, $5::int8 as flags) as c, lateral (select ctid from weir.running r
			where seq between c.first and c.last and (worker, round, flags) = (c.worker, c.round, c.flags)
				and (xmax = 0 or exists (select from weir.running where seq = r.seq for update skip locked)) offset 0) as r)) returning 1),
checked as (select case when (select count(*) from left_running) = $6::int8 then true else weir.conflict() end as ok),
finished as (insert into weir.finished
	select lane, state, ref, started, ended, attempts, worker, case when state = 6 then cause end, trail, result from (select $7::int8 as ref, $8::int8 as ended, $9::int8 as lane, $10::int8 as started, $11::bytea as result, $12::int8 as state, $13::int8 as attempts, $14::text as worker, $15::text as cause, $16::bytea as trail) as r where (select ok from checked)),
counts as (insert into weir.count_delta select lane, active, scheduled, blocked, retrying, succeeded, dead_lettered, cancelled, lane_name from (select $17::int8 as lane, $18::int8 as active, $19::int8 as succeeded, $20::bytea as lane_name, $21::int8 as scheduled, $22::int8 as blocked, $23::int8 as retrying, $24::int8 as dead_lettered, $25::int8 as cancelled) as c) select ok from checked;

-- settle a link of a chain
with recursive
freed as (select ctid, seq, blocker, next_trail from weir.waiting where blocker <> 0 and blocker = any ($1::int8[])),
due as (
	delete from weir.waiting where ctid = any (array(
		select ctid from freed where next_trail is not null and blocker = any ($2::int8[]) limit $3::int8))
	returning lane, state, tier, rank, seq, attempts, next_trail as trail),
rest as (select seq from freed where seq not in (select seq from due)),
woken as (insert into weir.alarm select $4::int8, seq from rest order by seq on conflict do nothing),
queued as (insert into weir.ready select lane, tier, rank, seq, attempts, trail from due),
track as (
	select *, (select lane_name from weir.body where seq = t.seq) from (
		select lane, tier, min(rank) as rank, min(seq) as seq, count(*) as n,
			count(*) filter (where state = 1) as scheduled, count(*) filter (where state = 2) as blocked
		from due group by lane, tier) as t),
arrived as (insert into weir.arrival_log (tier, rank, seq, tasks, lane_name) select tier, rank, seq, n, lane_name from track),
counts as (insert into weir.count_delta select lane, n, -scheduled, -blocked, scheduled + blocked - n, 0, 0, 0, lane_name from track) select exists (select from rest), (select count(*) from due);

-- settle and claim
with recursive
left_running as (delete from weir.running where ctid = any (array(select r.ctid from (select $1::int8 as first, $2::int8 as last, $3::int8 as round, $4::text as worker, $5::int8 as flags) as c, lateral (select ctid from weir.running r
			where seq between c.first and c.last and (worker, round, flags) = (c.worker, c.round, c.flags)
				and (xmax = 0 or exists (select from weir.running where seq = r.seq for update skip locked)) offset 0) as r)) returning 1),
checked as (select case when (select count(*) from left_running) = $6::int8 then true else weir.conflict() end as ok),
finished as (insert into weir.finished
	select lane, state, ref, started, ended, attempts, worker, case when state = 6 then cause end, trail, result from (select $7::int8 as ref, $8::int8 as ended, $9::int8 as lane, $10::int8 as started, $11::bytea as result, $12::int8 as state, $13::int8 as attempts, $14::text as worker, $15::text as cause, $16::bytea as trail) as r where (select ok from checked)),
counts as (insert into weir.count_delta select lane, active, scheduled, blocked, retrying, succeeded, dead_lettered, cancelled, lane_name from (select $17::int8 as lane, $18::int8 as active, $19::int8 as succeeded, $20::bytea as lane_name, $21::int8 as scheduled, $22::int8 as blocked, $23::int8 as retrying, $24::int8 as dead_lettered, $25::int8 as cancelled) as c),
freed as (
	select seq from weir.waiting where blocker <> 0 and blocker = any ($26::int8[])
		and (select blocker from weir.waiting where blocker <> 0 and blocker >= $27::int8 order by blocker limit 1) <= $28::int8),
woken as (insert into weir.alarm select $29::int8, seq from freed order by seq on conflict do nothing) select exists (select from freed) where (select ok from checked);

-- settle and claim
with recursive
track as (select $1::int8 as i, $2::int8 as lane, $3::int8 as rank, $4::int8 as seq, $5::int8 as n, $6::int8 as tier, $7::int8 as worst, $8::int8 as last, $9::int8 as claim, $10::int8 as heads, $11::int8 as total),
picked as (select t.i, r.* from track t, lateral (
select ctid, * from weir.ready
where lane = t.lane and tier = t.tier and (rank, seq) >= (t.rank, t.seq) and rank <= t.worst
order by rank, seq limit t.n for update skip locked) as r where (r.rank, r.seq) <= (t.worst, t.last)),
gone as (delete from weir.ready where ctid = any (array(select ctid from picked))),
started as (insert into weir.running select seq, lane, $12::int8, 0, $13::int8, attempts, $14::text, trail from picked)
	select t.seq, t.nonce, t.enqueued, t.timeout, t.max_retries, t.priority, t.name, t.extras, case when octet_length(t.payload) <= $15::int8 then t.payload end, p.i, p.attempts, p.trail
	from picked p, lateral (select * from weir.body where seq = p.seq offset 0) as t;

-- sweep
with recursive
swept as (
delete from weir.log where ctid = any (array(
	select l.ctid from (select seq from weir.log_orphan order by seq limit $1::int8 for update skip locked) as o, lateral (select ctid from weir.log where seq = o.seq limit $1::int8) as l limit $1::int8))
returning 1) select count(*) from swept;

-- sweep
with recursive
emptied as (
delete from weir.log_orphan where seq = any (array(
	select seq from (select seq from weir.log_orphan order by seq limit $1::int8 for update skip locked) as o where (select seq from weir.log where seq = o.seq order by turn, number limit 1) is null))
returning 1) select count(*) from emptied;

-- sweep
with recursive
recent as (delete from weir.flow_delta where at <> 0 and at < $1::int8) delete from weir.flow where at <> 0 and at < $2::int8;

-- write logs
insert into weir.log select seq, turn, number, stream, start, data from (select $1::int8 as seq, $2::int8 as turn, $3::int8 as number, $4::int8 as stream, $5::int8 as start, $6::bytea as data, $7::text as worker, $8::int8 as round) as l where (l.worker = '' or (select r.worker = l.worker and r.round = l.round from weir.running r where r.seq = l.seq)) on conflict do nothing;

-- write logs
delete from weir.log where ctid = any (array(select c.ctid from (select $1::int8 as seq, $2::int8 as turn, $3::int8 as low, $4::int8 as high, $5::int8 as stream, $6::text as worker, $7::int8 as round) as l, lateral (
	select ctid from weir.log
	where seq = l.seq and turn = l.turn and number between l.low and l.high and stream = l.stream offset 0) as c
	where (l.worker = '' or (select r.worker = l.worker and r.round = l.round from weir.running r where r.seq = l.seq))));

-- write values
delete from weir.value where ctid = any (array(select v.ctid from (select $1::int8 as seq, $2::int8 as kind, $3::bytea as name) as d, lateral (select ctid from weir.value where seq = d.seq and kind = d.kind and d.name in ('', name) offset 0) as v));

-- write values
insert into weir.value select * from (select $1::int8 as seq, $2::int8 as kind, $3::bytea as name, $4::bytea as data) as v where (select true from weir.body where seq = v.seq for key share) on conflict do nothing;

-- write values
with recursive
put as (select *, coalesce((l.worker = '' or (select r.worker = l.worker and r.round = l.round from weir.running r where r.seq = l.seq)), false) as owned from (select $1::int8 as seq, $2::int8 as kind, $3::bytea as name, $4::bytea as data, $5::int8 as place, $6::int8 as round, $7::text as worker) as l),
stored as (insert into weir.value
	select distinct on (seq, kind, name) seq, kind, name, data from put where owned order by seq, kind, name, place desc
	on conflict (seq, kind, name) do update set data = excluded.data) select place from put where not owned order by place;

-- connect
begin;

-- connect
set local statement_timeout = 0;

-- connect
select pg_backend_pid(), coalesce((extract(epoch from backend_start) * 1000000)::int8, 0), coalesce(usesysid::int8, 0), case when current_setting('transaction_read_only') = 'on' then 0 else (extract(epoch from pg_postmaster_start_time()) * 1000000)::int8 end
from (select) as one left join pg_stat_get_activity(pg_backend_pid()) on true;

-- connect
set statement_timeout = 0;

-- connect
select set_config(name, value, false) from (values
	('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
	('client_min_messages', 'warning'), ('default_transaction_isolation', 'read committed'),
	('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),
	('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),
	('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'), ('max_parallel_workers_per_gather', '0'),
	('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_hashjoin', 'off'), ('enable_mergejoin', 'off')
) as setting (name, value) where current_setting(name, true) is not null;

-- connect
select set_config(name, 'lz4', false) from pg_settings -- much the quicker for large payloads
where name = 'default_toast_compression' and 'lz4' = any (enumvals);

-- connect
select set_config(name, value, true) from (values
	('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
	('client_min_messages', 'warning'), ('default_transaction_isolation', 'read committed'),
	('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),
	('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),
	('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'), ('max_parallel_workers_per_gather', '0'),
	('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_hashjoin', 'off'), ('enable_mergejoin', 'off')
) as setting (name, value) where current_setting(name, true) is not null;

-- end frozen sessions
with recursive
ours as (
	select pid, objid, granted from pg_locks
	where locktype = 'advisory' and classid = $1::int8::oid and objsubid = 2
		and database = (select oid from pg_database where datname = current_database())),
frozen as (
	select distinct pid from ours join pg_stat_activity using (pid)
	where granted and objid in (select objid from ours where not granted)
		and wait_event in ('ClientRead', 'ClientWrite')
		and state_change < clock_timestamp() - $2::text::interval) select exists (select from ours where not granted), (select count(pg_terminate_backend(pid)) from frozen);

-- fold
with recursive
delta as (delete from weir.count_delta returning *),
summed as (
		insert into weir.count as t select lane, sum(active)::int8, sum(scheduled)::int8, sum(blocked)::int8, sum(retrying)::int8, sum(succeeded)::int8, sum(dead_lettered)::int8, sum(cancelled)::int8, lane_name from delta group by lane, lane_name
		on conflict (lane) do update set active = t.active + excluded.active, scheduled = t.scheduled + excluded.scheduled, blocked = t.blocked + excluded.blocked, retrying = t.retrying + excluded.retrying, succeeded = t.succeeded + excluded.succeeded, dead_lettered = t.dead_lettered + excluded.dead_lettered, cancelled = t.cancelled + excluded.cancelled
		returning lane, 0 = all (array[active, scheduled, blocked, retrying, succeeded, dead_lettered, cancelled]) as empty) select (select count(*) from delta), array(select lane from summed where empty);

-- fold
select pg_relation_size('weir.count') / 300;

-- fold
with recursive
delta as (delete from weir.flow_delta returning *)
	insert into weir.flow as t select at, sum(arrived)::int8, sum(succeeded)::int8, sum(failed)::int8, sum(dead_lettered)::int8, sum(cancelled)::int8, sum(refused)::int8, sum(shed)::int8, queue from delta group by at, queue
	on conflict (at, queue) do update set arrived = t.arrived + excluded.arrived, succeeded = t.succeeded + excluded.succeeded, failed = t.failed + excluded.failed, dead_lettered = t.dead_lettered + excluded.dead_lettered, cancelled = t.cancelled + excluded.cancelled, refused = t.refused + excluded.refused, shed = t.shed + excluded.shed;

-- fold
with recursive
trim as (
update weir.meta set trimmed = least(trim_next, pg_snapshot_xmin(pg_current_snapshot())),
	trim_next = pg_snapshot_xmin(pg_current_snapshot()), trimmed_at = now()
where trimmed_at not between now() - $1::text::interval and now() + $1::text::interval
returning trimmed),
from_other_server as (delete from weir.arrival_log where xid >= (select pg_snapshot_xmax(pg_current_snapshot()) from trim)) delete from weir.arrival_log where xid < (select trimmed from trim);

-- fold
delete from weir.count where lane = any ($1::int8[]) and 0 = all (array[active, scheduled, blocked, retrying, succeeded, dead_lettered, cancelled]);

-- hazards
select holder, seconds, behind from (
		select 'the transaction of process ' || pid as holder,
			coalesce(extract(epoch from clock_timestamp() - xact_start), 0)::int8 as seconds,
			greatest(age(backend_xmin), age(backend_xid))::int8 as behind
		from pg_stat_activity
		where (datname = current_database() or datname is null) and backend_type is distinct from 'autovacuum worker'
		union all
		select 'the replication slot ' || slot_name, 0, age(xmin) from pg_replication_slots
		union all
		select 'the prepared transaction ' || quote_literal(gid), extract(epoch from clock_timestamp() - prepared)::int8, age(transaction)
		from pg_prepared_xacts where database = current_database()) as h
	where behind >= $1::int8 or behind is not null and seconds >= $2::int8 order by behind desc;

-- hazards
select 'autovacuum is off, so the tables grow and the queue slows down' where current_setting('autovacuum') = 'off';

-- hazards
select 'no standby that synchronous_standby_names lists is connected, so no enqueue can be acknowledged'
	from lower(current_setting('synchronous_standby_names')) as names
	where names <> '' and current_setting('synchronous_commit') <> 'local' and not pg_is_in_recovery() and not exists (
		-- An ordinary role sees a standby's name, but not its sync_state.
		select from pg_stat_replication where strpos(names, '*') > 0 or strpos(names, lower(application_name)) > 0);

-- hazards
select 'fsync is off: unless your provider makes commits durable in another way, '
		|| 'a crash of the database''s machine can lose acknowledged tasks'
	where current_setting('fsync') = 'off';

-- notify
select pg_notify($1::text, $2::text);

-- notify
select (extract(epoch from clock_timestamp()) * 1000000)::int8, coalesce((select seq from weir.body order by seq desc limit 1), 0),
	case when current_setting('transaction_read_only') = 'on' then 0 else (extract(epoch from pg_postmaster_start_time()) * 1000000)::int8 end, current_database()::text;

-- open
select count(n.oid) > 0, count(c.oid) > 0
from pg_namespace n left join pg_class c on c.relnamespace = n.oid and c.relname = 'meta'
where n.nspname = $1::text::name;

-- open
select max(format) from weir.meta;

-- open
select format('select setval(%L, %s);', counter, used) from (values
('weir.task_seq', (select seq from weir.body order by seq desc limit 1)),
('weir.doc_version', (select coalesce((select version from weir.document order by version desc limit 1), 0)))) as c (counter, used)
	where case when has_sequence_privilege(counter, 'usage') then coalesce(pg_sequence_last_value(counter::regclass), 0) < used end;

-- poll users' transactions
with recursive
ended as (select xid from unnest($1::int8[]) as xid where pg_visible_in_snapshot(xid::text::xid8, pg_current_snapshot())) select array_agg(xid), pg_notify($2::text, $3::text)::text from ended having count(*) > 0;

-- resolve a lost commit
select count(pg_terminate_backend(pid)) from pg_stat_get_activity($1::int8::int4)
	where coalesce((extract(epoch from backend_start) * 1000000)::int8 = $2::int8, usesysid::int8 = $3::int8);

-- resolve a lost commit
select t.seq from (select seq, xmin from weir.body where seq > $1::int8 and nonce = $2::int8 order by seq desc limit 1) as marker,
	lateral (select seq from weir.body where seq >= marker.seq and xmin = marker.xmin order by seq limit $3::int8) as t;

-- scrub
delete from weir.count where 0 = all (array[active, scheduled, blocked, retrying, succeeded, dead_lettered, cancelled]);

-- scrub
delete from weir.arrival_log where lane_name in (
	select lane_name from weir.arrival_log except select lane_name from weir.count except select lane_name from weir.count_delta);

-- session
insert into weir.session (name, report) values ($1::text, $2::bytea) on conflict do nothing;

-- session
update weir.session set dead = true where name = any (array(
	select name from weir.session where (name, beats) in (select unnest($1::text[]), unnest($2::int8[])) for update skip locked));

-- session
with recursive
beat as (
	update weir.session set beats = beats + 1, seen = clock_timestamp(), report = coalesce($2::bytea, report)
	where name = $1::text and not dead returning 1) select case when exists (select from beat) then true else weir.evicted() end;

-- session
select name, beats, dead from weir.session where name <> $1::text order by name;

-- session
update weir.session set dead = true where name = $1::text;

-- vacuum
select pg_has_role(relowner, 'usage') from pg_class where oid = $1::text::regclass;

-- vacuum
vacuum (skip_locked, index_cleanup on) weir.alarm;

-- workers
select name, report, not dead and seen between clock_timestamp() - $1::text::interval and clock_timestamp() + $1::text::interval
from weir.session order by name;
