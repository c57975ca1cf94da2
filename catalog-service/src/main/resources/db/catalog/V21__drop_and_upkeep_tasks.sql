-- Each dataset that the registry has yet to drop is a task, whose key is the storage id.
INSERT INTO tasks (id, dataset_id, kind, subject, payload, status, author, scope, attempts, system,
    dedup_key, mutex, not_before)
SELECT 'task_' || to_hex(storage_id), storage_id, 'drop', 'A deleted dataset', handle, 'pending', '', '',
    0, true, storage_id::text, 'drop:' || storage_id, coalesce(held_until, now())
FROM pending_drops;
DROP TABLE pending_drops;

-- The routine upkeep is a recurring task.
DROP TABLE upkeep_schedule;
