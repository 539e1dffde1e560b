CREATE SCHEMA weir_fixture;
CREATE FUNCTION weir_fixture.conflict() RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
  raise 'weir: a task or key changed since it was read' using errcode = 'WR001';
end $$;
CREATE FUNCTION weir_fixture.evicted() RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
  raise 'weir: this worker was taken for dead' using errcode = 'WR002';
end $$;
CREATE FUNCTION weir_fixture.reserve(counter regclass, n bigint, space integer, lock integer) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
  base bigint;
begin
  perform pg_advisory_xact_lock(space, lock);
  base := setval(counter, nextval(counter) + n - 1) - n;
  raise sqlstate 'WR000';
exception when sqlstate 'WR000' then
  return base;
end $$;
CREATE TABLE weir_fixture.alarm (
    at bigint NOT NULL,
    seq bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', vacuum_truncate=off);
CREATE TABLE weir_fixture.arrival (
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    lane bigint NOT NULL,
    tier bigint NOT NULL,
    rank bigint NOT NULL,
    seq bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', autovacuum_vacuum_cost_delay='0', vacuum_index_cleanup='on', vacuum_truncate=off);
ALTER TABLE ONLY weir_fixture.arrival REPLICA IDENTITY FULL;
CREATE TABLE weir_fixture.doc (
    version bigint NOT NULL,
    name bytea NOT NULL,
    value bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
CREATE SEQUENCE weir_fixture.doc_version
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE weir_fixture.done (
    lane bigint NOT NULL,
    state bigint NOT NULL,
    seq bigint NOT NULL,
    started bigint NOT NULL,
    attempts bigint NOT NULL,
    ends bigint[] NOT NULL,
    worker text NOT NULL,
    cause text COLLATE pg_catalog."C",
    trail bytea,
    result bytea
)
WITH (autovacuum_vacuum_scale_factor='0.05');
CREATE TABLE weir_fixture.edge (
    child bigint NOT NULL,
    parent bigint NOT NULL
);
CREATE TABLE weir_fixture.flow (
    at bigint NOT NULL,
    arrived bigint NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL,
    dead_lettered bigint NOT NULL,
    cancelled bigint NOT NULL,
    refused bigint NOT NULL,
    shed bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='70');
CREATE TABLE weir_fixture.flow_delta (
    at bigint NOT NULL,
    arrived bigint NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL,
    dead_lettered bigint NOT NULL,
    cancelled bigint NOT NULL,
    refused bigint NOT NULL,
    shed bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY weir_fixture.flow_delta REPLICA IDENTITY FULL;
CREATE TABLE weir_fixture.history (
    seq bigint NOT NULL,
    number bigint NOT NULL,
    entry bytea NOT NULL
);
CREATE TABLE weir_fixture.key (
    seq bigint NOT NULL,
    nonce bigint NOT NULL,
    digest bigint NOT NULL,
    expires bigint NOT NULL,
    name bytea NOT NULL,
    holder text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05');
CREATE TABLE weir_fixture.meta (
    format bigint NOT NULL,
    trimmed xid8 DEFAULT '2'::xid8 NOT NULL,
    trim_next xid8 DEFAULT '2'::xid8 NOT NULL,
    trimmed_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE weir_fixture.ready (
    lane bigint NOT NULL,
    tier bigint NOT NULL,
    rank bigint NOT NULL,
    seq bigint NOT NULL,
    attempts bigint NOT NULL,
    trail bytea
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0', vacuum_index_cleanup='on', vacuum_truncate=off);
CREATE TABLE weir_fixture.running (
    seq bigint NOT NULL,
    lane bigint NOT NULL,
    round bigint NOT NULL,
    flags bigint NOT NULL,
    started bigint NOT NULL,
    attempts bigint NOT NULL,
    worker text NOT NULL,
    trail bytea,
    result bytea
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0', vacuum_index_cleanup='on', vacuum_truncate=off);
CREATE TABLE weir_fixture.tally (
    lane bigint NOT NULL,
    queued bigint NOT NULL,
    scheduled bigint NOT NULL,
    blocked bigint NOT NULL,
    running bigint NOT NULL,
    retrying bigint NOT NULL,
    succeeded bigint NOT NULL,
    dead_lettered bigint NOT NULL,
    cancelled bigint NOT NULL,
    lane_name bytea NOT NULL
)
WITH (fillfactor='50', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
CREATE TABLE weir_fixture.tally_delta (
    lane bigint NOT NULL,
    queued bigint NOT NULL,
    scheduled bigint NOT NULL,
    blocked bigint NOT NULL,
    running bigint NOT NULL,
    retrying bigint NOT NULL,
    succeeded bigint NOT NULL,
    dead_lettered bigint NOT NULL,
    cancelled bigint NOT NULL,
    lane_name bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY weir_fixture.tally_delta REPLICA IDENTITY FULL;
CREATE TABLE weir_fixture.task (
    seq bigint NOT NULL,
    nonce bigint NOT NULL,
    lane bigint NOT NULL,
    size integer NOT NULL,
    priority integer NOT NULL,
    lane_name bytea NOT NULL,
    details bytea NOT NULL,
    payloads bytea NOT NULL
);
CREATE SEQUENCE weir_fixture.task_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE weir_fixture.waiting (
    lane bigint NOT NULL,
    state bigint NOT NULL,
    seq bigint NOT NULL,
    tier bigint NOT NULL,
    rank bigint NOT NULL,
    due bigint NOT NULL,
    blocker bigint NOT NULL,
    attempts bigint NOT NULL,
    trail bytea
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0', vacuum_index_cleanup='on', vacuum_truncate=off);
CREATE TABLE weir_fixture.worker (
    beats bigint DEFAULT 0 NOT NULL,
    seen timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    dead boolean DEFAULT false NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    report bytea
)
WITH (fillfactor='50', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
INSERT INTO weir_fixture.alarm VALUES (1799252581748546, 5);
INSERT INTO weir_fixture.arrival VALUES ('726', 3120285400322914388, 0, 0, 1);
INSERT INTO weir_fixture.arrival VALUES ('738', 7083881456170973196, 0, 0, 2);
INSERT INTO weir_fixture.arrival VALUES ('742', 3120285400322914388, 0, 0, 4);
INSERT INTO weir_fixture.arrival VALUES ('756', 3120285400322914388, 0, 0, 8);
INSERT INTO weir_fixture.arrival VALUES ('759', 8549113135534022410, 0, -3, 9);
INSERT INTO weir_fixture.arrival VALUES ('761', 6015953499296767582, 0, 0, 10);
INSERT INTO weir_fixture.arrival VALUES ('764', 3120285400322914388, 0, 0, 11);
INSERT INTO weir_fixture.doc VALUES (1, '\x75706b6565702f7072756e65', '\x22323032372d30312d30325431323a32333a30312e37333035355a22');
INSERT INTO weir_fixture.doc VALUES (2, '\x75706b6565702f7377656570', '\x22323032372d30312d30325431323a32333a30312e3733333534375a22');
INSERT INTO weir_fixture.doc VALUES (3, '\x686f6c642f706175736573', '\x7b22706175736564223a22323032372d30312d30325431323a32333a30312e3738383735325a227d');
INSERT INTO weir_fixture.doc VALUES (4, '\x686f6c642f646570656e64656e63792f62696c6c696e67', '\x7b226d61726b223a7b22646f776e223a747275652c2273696e6365223a22323032372d30312d30325431323a32333a30312e3738393936325a222c22726561736f6e223a226d61696e74656e616e6365227d2c2277726974657273223a5b7b226964223a225945435235494a35534d4a41222c2273746570223a317d5d7d');
INSERT INTO weir_fixture.doc VALUES (5, '\x7363686564756c652f796561726c79', '\x7b226e616d65223a22796561726c79222c2265766572794e73223a33313533363030303030303030303030302c2263617463685570223a226f6e6365222c226f7665726c6170223a22736b6970222c226e657874223a22323032382d30312d30325431323a32333a30315a222c227461736b73223a5b7b2274797065223a226e6f7465222c227061796c6f6164223a225c227469636b5c22227d5d7d');
INSERT INTO weir_fixture.done VALUES (3120285400322914388, 5, 1, 1798892581727002, 1, '{1798892581727071}', 'vm-8306-t5jncaju', NULL, NULL, '\x39303037313939323534373430393933');
INSERT INTO weir_fixture.done VALUES (7083881456170973196, 6, 2, 0, 1, '{1798892581771528}', '', 'broken', '\x7b22656e7472696573223a312c226572726f72223a2262726f6b656e222c2266697273745374617274223a22323032372d30312d30325431323a32333a30312e3737313439375a222c22696e4c696e65223a747275657d', NULL);
INSERT INTO weir_fixture.done VALUES (3120285400322914388, 7, 8, 0, 0, '{1798892581786085}', '', NULL, '\x7b22656e7472696573223a317d', NULL);
INSERT INTO weir_fixture.edge VALUES (6, 1);
INSERT INTO weir_fixture.edge VALUES (6, 5);
INSERT INTO weir_fixture.edge VALUES (7, 6);
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 1, 0, 0, 0, 0, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 0, 1, 0, 0, 0, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 1, 0, 0, 0, 0, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 1, 0, 0, 0, 0, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 1, 0, 0, 0, 0, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 1, 0, 0, 0, 0, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 1, 0, 0, 0, 0, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 1, 0, 0, 0, 0, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 0, 0, 2, 1, 0, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 1, 0, 0, 0, 0, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 0, 0, 0, 0, 1, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 1, 0, 0, 0, 0, 0, 0, 'paused');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 1, 0, 0, 0, 0, 0, 0, 'default');
INSERT INTO weir_fixture.flow_delta VALUES (1798892580000000, 1, 0, 0, 0, 0, 0, 0, 'default');
INSERT INTO weir_fixture.history VALUES (2, 1, '\x7b22617474656d7074223a312c226f7574636f6d65223a226661696c6564222c22776f726b6572223a22766d2d383330362d7237643537786434222c22737461727465644174223a22323032372d30312d30325431323a32333a30312e3737313439375a222c22656e6465644174223a22323032372d30312d30325431323a32333a30312e3737313532385a222c226572726f72223a2262726f6b656e227d');
INSERT INTO weir_fixture.history VALUES (4, 1, '\x7b22617474656d7074223a312c226f7574636f6d65223a226661696c6564222c22776f726b6572223a22766d2d383330362d7237643537786434222c22737461727465644174223a22323032372d30312d30325431323a32333a30312e3737313439375a222c22656e6465644174223a22323032372d30312d30325431323a32333a30312e3737313534345a222c226572726f72223a2262726f6b656e227d');
INSERT INTO weir_fixture.history VALUES (8, 1, '\x7b226f7574636f6d65223a2263616e63656c6c6564222c22656e6465644174223a22323032372d30312d30325431323a32333a30312e3738363038355a227d');
INSERT INTO weir_fixture.key VALUES (1, 4248882859886937832, -5085902385718064145, 1798978981697704, '\x6b3a6e6f74651f6b6579', '');
INSERT INTO weir_fixture.key VALUES (2, 2001579696077971703, 2662405958942192831, 0, '\x693a64656164', 'dead');
INSERT INTO weir_fixture.key VALUES (3, 1075975772640615874, 4282027656357485972, 0, '\x693a7365636f6e64', 'second');
INSERT INTO weir_fixture.key VALUES (3, 1075975772640615874, 0, 0, '\x6f3a6c696e65', 'second');
INSERT INTO weir_fixture.key VALUES (4, 1372956316401115064, -4424584270415178632, 0, '\x693a7265747279696e67', 'retrying');
INSERT INTO weir_fixture.key VALUES (5, 2393884415811714253, 476895111426351273, 0, '\x693a7363686564756c6564', 'scheduled');
INSERT INTO weir_fixture.key VALUES (6, 1435276567700778526, 850507844627867961, 0, '\x693a6368696c64', 'child');
INSERT INTO weir_fixture.key VALUES (7, 712013509001422452, 2352179703595944634, 0, '\x693a6772616e646368696c64', 'grandchild');
INSERT INTO weir_fixture.key VALUES (8, 2812195008276178049, -463980739316923997, 0, '\x693a63616e63656c6c6564', 'cancelled');
INSERT INTO weir_fixture.key VALUES (9, 1188448383538342358, -3085270815454228548, 0, '\x693a706175736564', 'paused');
INSERT INTO weir_fixture.key VALUES (9, 1188448383538342358, 0, 0, '\x753a6e6f74651f756e69717565', 'paused');
INSERT INTO weir_fixture.key VALUES (10, 961980298464490577, -748292355545595976, 0, '\x693a68656c64', 'held');
INSERT INTO weir_fixture.key VALUES (11, 4635521952705080154, 5838588021447881713, 0, '\x693a72756e6e696e67', 'running');
INSERT INTO weir_fixture.meta VALUES (1, '2', '2', '2027-01-02 12:23:01.675229+00');
INSERT INTO weir_fixture.ready VALUES (8549113135534022410, 0, -3, 9, 0, NULL);
INSERT INTO weir_fixture.ready VALUES (6015953499296767582, 0, 0, 10, 0, NULL);
INSERT INTO weir_fixture.running VALUES (11, 3120285400322914388, 1, 0, 1798892581791425, 0, 'gone', NULL, NULL);
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, 1, 0, 0, 0, 0, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, -1, 0, 0, 1, 0, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, 0, 0, 0, -1, 0, 1, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (7083881456170973196, 0, 0, 1, 0, 0, 0, 0, 0, '\x64656661756c74006e6f7465000061636d6500');
INSERT INTO weir_fixture.tally_delta VALUES (7083881456170973196, 1, 0, -1, 0, 0, 0, 0, 0, '\x64656661756c74006e6f7465000061636d6500');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, 0, 0, 1, 0, 0, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, 1, 0, 0, 0, 0, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, 0, 1, 0, 0, 0, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, 0, 0, 1, 0, 0, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, 0, 0, 1, 0, 0, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, -1, 0, 0, 1, 0, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (7083881456170973196, -1, 0, 0, 1, 0, 0, 0, 0, '\x64656661756c74006e6f7465000061636d6500');
INSERT INTO weir_fixture.tally_delta VALUES (7083881456170973196, 0, 0, 0, -1, 0, 0, 1, 0, '\x64656661756c74006e6f7465000061636d6500');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, 0, 0, 0, -1, 1, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, 1, 0, 0, 0, 0, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, -1, 0, 0, 0, 0, 0, 0, 1, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (8549113135534022410, 1, 0, 0, 0, 0, 0, 0, 0, '\x706175736564006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (6015953499296767582, 1, 0, 0, 0, 0, 0, 0, 0, '\x64656661756c74006e6f74650062696c6c696e670000');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, 1, 0, 0, 0, 0, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.tally_delta VALUES (3120285400322914388, -1, 0, 0, 1, 0, 0, 0, 0, '\x64656661756c74006e6f7465000000');
INSERT INTO weir_fixture.task VALUES (1, 4248882859886937832, 3120285400322914388, 1, 0, '\x64656661756c74006e6f7465000000', '\xe88dba9eb18ec4fb3aa8f1c88ad58299030a80c0e285e3680b00187b226964656d706f74656e63794b6579223a226b6579227d', '\x2273756363656564656422');
INSERT INTO weir_fixture.task VALUES (2, 2001579696077971703, 7083881456170973196, 1, 0, '\x64656661756c74006e6f7465000061636d6500', '\xf7c1f2b28fc4c2e31bdffccb8ad58299030080c0e285e368060416646561647b226f72646572696e674b6579223a226c696e65227d', '\x226465616422');
INSERT INTO weir_fixture.task VALUES (3, 1075975772640615874, 3120285400322914388, 1, 0, '\x64656661756c74006e6f7465000000', '\xc2bbae99bbc8a8f70edda0cc8ad58299030a80c0e285e3680806167365636f6e647b226f72646572696e674b6579223a226c696e65227d', '\x227365636f6e6422');
INSERT INTO weir_fixture.task VALUES (4, 1372956316401115064, 3120285400322914388, 1, 0, '\x64656661756c74006e6f7465000000', '\xb8bfded9ed8fee861385c5cc8ad58299030a80c0e285e3680a08197265747279696e677b226261636b6f6666223a7b2262617365223a223168227d7d', '\x227265747279696e6722');
INSERT INTO weir_fixture.task VALUES (5, 2393884415811714253, 3120285400322914388, 1, 0, '\x64656661756c74006e6f7465000000', '\xcdf9b3ee95a6b29c21d2cccc8ad58299030a80c0e285e3680b09507363686564756c65647b2272756e4174223a22323032372d30312d30325431343a32333a30312e3735383534365a222c22646561646c696e65223a22323032372d30312d30365431363a32333a30312e3735383534365a227d', '\x227363686564756c656422');
INSERT INTO weir_fixture.task VALUES (6, 1435276567700778526, 3120285400322914388, 1, 0, '\x64656661756c74006e6f7465000000', '\x9edcfca1f18dc8f513c1d0cc8ad58299030a80c0e285e36807050d6368696c647b22706172656e7473223a327d', '\x226368696c6422');
INSERT INTO weir_fixture.task VALUES (7, 712013509001422452, 3120285400322914388, 1, 0, '\x64656661756c74006e6f7465000000', '\xf4ccbcbab990e5f009ccf0cc8ad58299030a80c0e285e3680c0a1e6772616e646368696c647b22706172656e7473223a312c2272756e416c77617973223a747275657d', '\x226772616e646368696c6422');
INSERT INTO weir_fixture.task VALUES (8, 2812195008276178049, 3120285400322914388, 1, 0, '\x64656661756c74006e6f7465000000', '\x81c9b6dbdd8ebb8327c19bce8ad58299030a80c0e285e3680b090063616e63656c6c6564', '\x2263616e63656c6c656422');
INSERT INTO weir_fixture.task VALUES (9, 1188448383538342358, 8549113135534022410, 1, 3, '\x706175736564006e6f7465000000', '\xd6d3c2b5a1f08dbf10ffaace8ad58299030a80c0e285e3680806167061757365647b22756e697175654b6579223a22756e69717565227d', '\x2270617573656422');
INSERT INTO weir_fixture.task VALUES (10, 961980298464490577, 6015953499296767582, 1, 0, '\x64656661756c74006e6f74650062696c6c696e670000', '\xd1e89997c1ffe8ac0dc6bcce8ad58299030a80c0e285e36806040068656c64', '\x2268656c6422');
INSERT INTO weir_fixture.task VALUES (11, 4635521952705080154, 3120285400322914388, 1, 0, '\x64656661756c74006e6f7465000000', '\xdad68bdcfed4abaa40edc9ce8ad58299030a80c0e285e36809070072756e6e696e67', '\x2272756e6e696e6722');
INSERT INTO weir_fixture.waiting VALUES (3120285400322914388, 1, 5, 0, 0, 1798899781758546, 0, 0, NULL);
INSERT INTO weir_fixture.waiting VALUES (3120285400322914388, 2, 6, 0, 0, 0, 5, 0, '\x7b22636c6561726564223a317d');
INSERT INTO weir_fixture.waiting VALUES (3120285400322914388, 2, 7, 0, 0, 0, 5, 0, NULL);
INSERT INTO weir_fixture.waiting VALUES (3120285400322914388, 4, 4, 1, 0, 1798896408413075, 0, 1, '\x7b22656e7472696573223a312c226572726f72223a2262726f6b656e222c2266697273745374617274223a22323032372d30312d30325431323a32333a30312e3737313439375a227d');
INSERT INTO weir_fixture.waiting VALUES (3120285400322914388, 2, 3, 0, 0, 0, 2, 0, '\x7b22696e4c696e65223a747275652c22626568696e64223a327d');
INSERT INTO weir_fixture.worker VALUES (0, '2027-01-02 12:23:01.791422+00', true, 'gone', '\x7b7d');
SELECT pg_catalog.setval('weir_fixture.doc_version', 5, true);
SELECT pg_catalog.setval('weir_fixture.task_seq', 11, true);
ALTER TABLE ONLY weir_fixture.alarm
    ADD CONSTRAINT alarm_pkey PRIMARY KEY (at, seq);
ALTER TABLE ONLY weir_fixture.doc
    ADD CONSTRAINT doc_pkey PRIMARY KEY (name);
ALTER TABLE ONLY weir_fixture.done
    ADD CONSTRAINT done_pkey PRIMARY KEY (lane, state, seq);
ALTER TABLE ONLY weir_fixture.edge
    ADD CONSTRAINT edge_pkey PRIMARY KEY (child, parent);
ALTER TABLE ONLY weir_fixture.flow
    ADD CONSTRAINT flow_pkey PRIMARY KEY (at, queue);
ALTER TABLE ONLY weir_fixture.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (seq, number);
ALTER TABLE ONLY weir_fixture.key
    ADD CONSTRAINT key_pkey PRIMARY KEY (name);
ALTER TABLE ONLY weir_fixture.meta
    ADD CONSTRAINT meta_pkey PRIMARY KEY (format);
ALTER TABLE ONLY weir_fixture.ready
    ADD CONSTRAINT ready_pkey PRIMARY KEY (lane, tier, rank, seq);
ALTER TABLE ONLY weir_fixture.running
    ADD CONSTRAINT running_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY weir_fixture.tally
    ADD CONSTRAINT tally_pkey PRIMARY KEY (lane);
ALTER TABLE ONLY weir_fixture.task
    ADD CONSTRAINT task_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY weir_fixture.waiting
    ADD CONSTRAINT waiting_pkey PRIMARY KEY (lane, state, seq);
ALTER TABLE ONLY weir_fixture.worker
    ADD CONSTRAINT worker_pkey PRIMARY KEY (name);
CREATE INDEX arrival_xid_idx ON weir_fixture.arrival USING btree (xid);
CREATE INDEX doc_version_idx ON weir_fixture.doc USING btree (version);
CREATE INDEX done_cause_seq_idx ON weir_fixture.done USING btree (cause, seq) WHERE (cause IS NOT NULL);
CREATE INDEX edge_parent_child_idx ON weir_fixture.edge USING btree (parent, child);
CREATE INDEX key_expires_idx ON weir_fixture.key USING btree (expires) WHERE (expires <> 0);
CREATE INDEX waiting_blocker_idx ON weir_fixture.waiting USING btree (blocker) WHERE (blocker <> 0);
CREATE INDEX waiting_due_seq_idx ON weir_fixture.waiting USING btree (due, seq) WHERE (state <> 2);
CREATE INDEX waiting_lane_due_idx ON weir_fixture.waiting USING btree (lane, due) WHERE ((blocker = 0) AND (due <> 0));
