-- A process of format 1 may still have the file open, and it checks the format only when it starts.
-- These views take the names of its tables, so that whatever it tries fails with a clear error.
-- Only a trigger can raise an error, so the views ask for a JSON path that is the message.
-- A view that could not be prepared would break the application's own ALTER TABLE.
CREATE VIEW weir_upgraded AS
SELECT value AS v FROM json_each('{}', 'a newer Weir has upgraded this store: stop this process, and start the newer Weir');

CREATE VIEW weir_task (seq, lane, priority, nonce, name, max_retries, timeout_ns, enqueued, terms, payload) AS
SELECT v, v, v, v, v, v, v, v, v, v FROM weir_upgraded;
CREATE VIEW weir_lane (id, queued, scheduled, blocked, running, retrying, succeeded, dead_lettered, cancelled,
    low_seq, high_seq, queue, type, dependency, tenant, batch) AS
SELECT v, v, v, v, v, v, v, v, v, v, v, v, v, v, v, v FROM weir_upgraded;
CREATE VIEW weir_doc (name, version, value) AS SELECT v, v, v FROM weir_upgraded;
CREATE VIEW weir_worker (name, report) AS SELECT v, v FROM weir_upgraded;

-- These are the writes that can come before any read. Without a trigger, their error would only say that this is a view.
CREATE TRIGGER weir_lane_update INSTEAD OF UPDATE ON weir_lane BEGIN SELECT v FROM weir_upgraded; END;
CREATE TRIGGER weir_doc_insert INSTEAD OF INSERT ON weir_doc BEGIN SELECT v FROM weir_upgraded; END;
CREATE TRIGGER weir_doc_delete INSTEAD OF DELETE ON weir_doc BEGIN SELECT v FROM weir_upgraded; END;
CREATE TRIGGER weir_worker_insert INSTEAD OF INSERT ON weir_worker BEGIN SELECT v FROM weir_upgraded; END;
