-- Changes whenever the dataset's open parts do, and is 0 while it has none.
ALTER TABLE datasets ADD COLUMN live_version bigint NOT NULL DEFAULT 0;
-- Some parts of the live versions before this one are gone.
ALTER TABLE datasets ADD COLUMN oldest_live_version bigint NOT NULL DEFAULT 0;
CREATE SEQUENCE live_versions;

-- What one connection sends to one segment. The row outlives it, to recognize a repeated batch.
CREATE TABLE streams (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sender bigint NOT NULL,
    dataset_id bigint NOT NULL,
    segment_id text NOT NULL,
    -- The dataset's DatasetHandle.
    handle bytea NOT NULL,
    -- The chunks that are numbered below this have been stored.
    position bigint NOT NULL,
    -- Null once the stream has ended.
    heard_at timestamptz,
    appended_at timestamptz NOT NULL,
    UNIQUE (sender, dataset_id, segment_id)
);
CREATE INDEX streams_by_age ON streams (appended_at);

-- A layer that no revision holds. Reads of the newest state see it in the live versions from
-- `added` up to, but not including, `removed`.
CREATE TABLE live_parts (
    layer_id bigint PRIMARY KEY REFERENCES layers ON DELETE CASCADE,
    dataset_id bigint NOT NULL,
    stream_id bigint NOT NULL,
    -- How many merges its rows have been through.
    level integer NOT NULL,
    added bigint NOT NULL,
    removed bigint,
    removed_at timestamptz
);
CREATE INDEX live_parts_by_dataset ON live_parts (dataset_id, removed);
CREATE INDEX live_parts_by_stream ON live_parts (stream_id, removed);
