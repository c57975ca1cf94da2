-- What libs/tasks needs. The catalog has a table of the same shape.
ALTER TABLE tasks
    -- Of the call that submitted it.
    ADD trace_id text,
    -- Nobody asked for it: lists leave it out, and it is deleted soon after it ends.
    ADD system boolean NOT NULL DEFAULT false,
    -- A submission joins the task of its kind and key that has not started.
    ADD dedup_key text,
    -- One task with this mutex is under way at a time.
    ADD mutex text,
    ADD not_before timestamptz NOT NULL DEFAULT now(),
    -- Set if it recurs: the pause after each run.
    ADD interval_millis bigint,
    -- The attempts since it last got anywhere. `attempts` only rises, and fences earlier ones.
    ADD tries integer NOT NULL DEFAULT 0,
    ADD checkpoint bytea,
    ADD done bigint NOT NULL DEFAULT 0,
    ADD total bigint NOT NULL DEFAULT 0,
    ADD result bytea,
    ADD error_code text,
    -- It has children, and is run again when none of them is pending.
    ADD forked boolean NOT NULL DEFAULT false,
    ADD parent_id text REFERENCES tasks ON DELETE CASCADE,
    -- Among its siblings, from 1.
    ADD position integer NOT NULL DEFAULT 0,
    -- Its share of its parent's progress.
    ADD weight bigint NOT NULL DEFAULT 1;
UPDATE tasks SET not_before = created_at, tries = attempts WHERE status = 'pending';

DROP INDEX tasks_pending;
CREATE INDEX tasks_to_claim ON tasks (kind, position, not_before) WHERE status = 'pending';
CREATE INDEX tasks_by_parent ON tasks (parent_id, status) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_by_trace ON tasks (trace_id) WHERE status = 'pending' AND parent_id IS NULL;
CREATE INDEX tasks_of_system ON tasks (updated_at) WHERE system AND status <> 'pending';
-- A key or a mutex may be too long for a B-tree.
CREATE UNIQUE INDEX tasks_by_key ON tasks (kind, md5(dedup_key), scope)
    WHERE status = 'pending' AND attempts = 0 AND dedup_key IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_mutex ON tasks (md5(mutex))
    WHERE status = 'pending' AND attempts > 0 AND mutex IS NOT NULL;
