-- What format 2 has created gets the owner of the history, and the same rights.
declare
  history constant regclass := 'weir.history';
  created regclass;
  granted record;
begin
  for created in
    select oid from pg_class where relnamespace = (select relnamespace from pg_class where oid = history) and relname in (
      'body', 'finished', 'log', 'log_orphan', 'search', 'tasks', 'value', 'task', 'done', 'tally', 'tally_delta', 'arrival', 'doc', 'worker')
  loop
    execute format('alter table %s owner to %s', created, (select relowner::regrole from pg_class where oid = history));
    for granted in
      select privilege_type, case grantee when 0 then 'public' else grantee::regrole::text end as grantee
      from pg_class, aclexplode(relacl) where oid = history
    loop
      execute format('grant %s on %s to %s', granted.privilege_type, created, granted.grantee);
    end loop;
  end loop;
end;
