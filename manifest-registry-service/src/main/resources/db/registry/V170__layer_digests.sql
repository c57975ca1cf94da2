-- The SHA-256 of a layer's chunks, as they were when their checksums were first taken. It never
-- changes, so checksums that were lost can only be made again from the same bytes.
CREATE TABLE layer_digests (
    layer_id bigint PRIMARY KEY REFERENCES layers ON DELETE CASCADE,
    digest bytea NOT NULL
);

-- Forks that were frozen before there were checksums get theirs now.
INSERT INTO tasks (id, dataset_id, kind, subject, payload, status, author, scope, attempts, system)
SELECT 'task_' || substr(md5('start-checksums:' || id), 1, 16), id, 'start-checksums', '', '', 'pending',
    '', '', 0, true
FROM datasets d
WHERE frozen AND dropped_at IS NULL AND EXISTS (SELECT FROM members WHERE dataset_id = d.id);
