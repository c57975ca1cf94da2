-- Each watch is a recurring task, whose key and payload are the watch's id.
INSERT INTO tasks (id, dataset_id, kind, subject, payload, status, author, scope, attempts, system,
    dedup_key, mutex, interval_millis)
SELECT 'task_' || to_hex(id), dataset_id, 'watch', prefix, convert_to(id::text, 'UTF8'), 'pending',
    author, '', 0, true, id::text, 'watch:' || id, 5000
FROM watches;
ALTER TABLE watches DROP due_at;

ALTER TABLE watched_files
    DROP CONSTRAINT watched_files_state_check,
    ADD CHECK (state IN ('WAITING', 'INDEXING', 'REGISTERED', 'FAILED', 'MISSING', 'HELD', 'CONFIRMED')),
    -- When a file that could not be read is next tried, or 0.
    ADD retry_at_millis bigint NOT NULL DEFAULT 0;
