-- The newest live version. Unlike `live_version`, it stays when the last open part goes.
ALTER TABLE datasets ADD COLUMN last_live_version bigint NOT NULL DEFAULT 0;
UPDATE datasets SET last_live_version = (SELECT last_value FROM live_versions)
WHERE id IN (SELECT dataset_id FROM live_parts);

CREATE INDEX live_parts_by_removal ON live_parts (removed_at);
CREATE INDEX streams_by_segment ON streams (dataset_id, segment_id);
-- It changed with every part, which kept PostgreSQL from updating a stream's row in place.
DROP INDEX streams_by_age;

-- The clients that are viewers, by their `x-rerun-client-id`.
CREATE TABLE viewers (
    client_id text PRIMARY KEY,
    seen_at timestamptz NOT NULL
);
CREATE INDEX viewers_by_age ON viewers (seen_at);
