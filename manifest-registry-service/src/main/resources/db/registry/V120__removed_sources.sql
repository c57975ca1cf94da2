-- For each file and place in a dataset, the last layer from that file that was taken out of that
-- place. It outlives the dataset's revisions, so that a rescan of a folder never brings it back.
CREATE TABLE removed_sources (
    dataset_id bigint NOT NULL REFERENCES datasets ON DELETE CASCADE,
    segment_id text NOT NULL,
    name text NOT NULL,
    registered_at_nanos bigint NOT NULL,
    url text NOT NULL,
    size bigint NOT NULL,
    etag text NOT NULL,
    indexed_bytes bigint NOT NULL,
    fingerprint bigint NOT NULL,
    -- The file held other stores too.
    shared boolean NOT NULL
);
-- The texts may be too long for a B-tree.
CREATE UNIQUE INDEX removed_sources_by_place
    ON removed_sources (dataset_id, md5(segment_id), md5(name), md5(url));

-- What the kept revisions still show. A pruning watch removes layers whose files may come back.
INSERT INTO removed_sources
    (dataset_id, segment_id, name, registered_at_nanos, url, size, etag, indexed_bytes, fingerprint, shared)
SELECT DISTINCT ON (m.dataset_id, segment_id, name, url)
    m.dataset_id, segment_id, name, registered_at_nanos, url, size, etag, indexed_bytes, fingerprint,
    shared_as IS NOT NULL
FROM members m JOIN layers l ON l.id = m.layer_id JOIN datasets d ON d.id = m.dataset_id
WHERE removed IS NOT NULL AND object_id IS NULL
    AND NOT EXISTS (SELECT FROM watches w WHERE w.dataset_id = m.dataset_id AND prune)
ORDER BY m.dataset_id, segment_id, name, url, removed DESC;
