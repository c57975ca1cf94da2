-- The table of libs/tasks. The registry has one of the same shape.
CREATE TABLE tasks (
    id text PRIMARY KEY,
    -- The storage id of the table or dataset that it is about, or 0.
    dataset_id bigint NOT NULL,
    kind text NOT NULL,
    -- What the task is about, for people.
    subject text NOT NULL,
    -- What a handler needs in order to run it.
    payload bytea,
    status text NOT NULL CHECK (status IN ('pending', 'success', 'failed', 'cancelled')),
    message text,
    author text NOT NULL,
    -- The id of the author's scope, or empty if that was not limited.
    scope text NOT NULL,
    attempts integer NOT NULL,
    lease_owner text,
    lease_until timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    -- Of the call that submitted it.
    trace_id text,
    -- Nobody asked for it: lists leave it out, and it is deleted soon after it ends.
    system boolean NOT NULL DEFAULT false,
    -- A submission joins the task of its kind and key that has not started.
    dedup_key text,
    -- One task with this mutex is under way at a time.
    mutex text,
    not_before timestamptz NOT NULL DEFAULT now(),
    -- Set if it recurs: the pause after each run.
    interval_millis bigint,
    -- The attempts since it last got anywhere. `attempts` only rises, and fences earlier ones.
    tries integer NOT NULL DEFAULT 0,
    checkpoint bytea,
    done bigint NOT NULL DEFAULT 0,
    total bigint NOT NULL DEFAULT 0,
    result bytea,
    error_code text,
    -- It has children, and is run again when none of them is pending.
    forked boolean NOT NULL DEFAULT false,
    parent_id text REFERENCES tasks ON DELETE CASCADE,
    -- Among its siblings, from 1.
    position integer NOT NULL DEFAULT 0,
    -- Its share of its parent's progress.
    weight bigint NOT NULL DEFAULT 1
);
CREATE INDEX tasks_by_age ON tasks (created_at);
CREATE INDEX tasks_by_dataset ON tasks (dataset_id, created_at);
CREATE INDEX tasks_to_claim ON tasks (kind, position, not_before) WHERE status = 'pending';
CREATE INDEX tasks_by_parent ON tasks (parent_id, status) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_by_trace ON tasks (trace_id) WHERE status = 'pending' AND parent_id IS NULL;
CREATE INDEX tasks_of_system ON tasks (updated_at) WHERE system AND status <> 'pending';
-- A key or a mutex may be too long for a B-tree.
CREATE UNIQUE INDEX tasks_by_key ON tasks (kind, md5(dedup_key), scope)
    WHERE status = 'pending' AND attempts = 0 AND dedup_key IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_mutex ON tasks (md5(mutex))
    WHERE status = 'pending' AND attempts > 0 AND mutex IS NOT NULL;
