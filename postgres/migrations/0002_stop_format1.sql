-- A process of format 1 may still be running, and it checks the format only when it starts.
-- Views take the names of its tables, so that whatever it tries fails with a clear error.
-- The function claims to be immutable, so the planner calls it and the statement never starts.
-- That matters, as an enqueue of format 1 begins with a setval, which no rollback undoes.
create function weir.upgraded() returns tid language plpgsql immutable as $$
begin
  raise 'a newer Weir has upgraded this store: stop this process, and start the newer Weir' using errcode = 'WR005';
end $$;

-- A statement must be parsed before it is planned, and these two functions let it get that far.
create function weir.never_called() returns trigger language plpgsql as $$ begin return null; end $$;
create function weir.reserve(regclass, bigint, integer, integer) returns bigint language sql as $$ select 0::bigint $$;

declare
  old record;
begin
  for old in select * from (values
    ('task', 'seq int8, nonce int8, lane int8, size int4, priority int4, lane_name bytea, details bytea, payloads bytea'),
    ('done', 'lane int8, state int8, seq int8, started int8, attempts int8, ends int8[], worker text, cause text collate "C", trail bytea, result bytea'),
    ('tally', 'lane int8, queued int8, scheduled int8, blocked int8, running int8, retrying int8, succeeded int8, dead_lettered int8, cancelled int8, lane_name bytea'),
    ('tally_delta', 'lane int8, queued int8, scheduled int8, blocked int8, running int8, retrying int8, succeeded int8, dead_lettered int8, cancelled int8, lane_name bytea'),
    ('arrival', 'xid xid8, lane int8, tier int8, rank int8, seq int8'),
    ('doc', 'version int8, name bytea, value bytea'),
    ('worker', 'beats int8, seen timestamptz, dead boolean, name text collate "C", report bytea')
  ) as o (name, columns) loop
    -- A read meets the function in the condition. An insert meets it as the default of ctid.
    execute format($view$
      create view %1$s.%2$I as select %3$s, null::tid as ctid where %1$s.upgraded() is null;
      alter view %1$s.%2$I alter ctid set default %1$s.upgraded();
      create trigger writable instead of insert or update or delete on %1$s.%2$I for each row execute function %1$s.never_called()
    $view$, (select relnamespace::regnamespace from pg_class where oid = 'weir.meta'::regclass), old.name,
      regexp_replace(old.columns, '(\w+) ([^,]+)', 'null::\2 as \1', 'g'));
  end loop;
end;
