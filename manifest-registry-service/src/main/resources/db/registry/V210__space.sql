-- Uploads that a removal has set out to delete. A commit that names one checks that it is still there.
CREATE TABLE condemned_uploads (
    -- Below the root of managed storage.
    path text PRIMARY KEY,
    condemned_at timestamptz NOT NULL DEFAULT now()
);

-- A Lucene file is collected on behalf of the dataset whose index first held it, or of 0 for a
-- collection. That also tells the collector that the file no longer waits for its commit.
CREATE FUNCTION note_index_file_owner() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE registry.objects SET unused_since = NULL, released_by = coalesce(
        (SELECT dataset_id FROM registry.collections WHERE id = NEW.collection_id), 0)
    WHERE id = NEW.object_id AND released_by IS NULL;
    RETURN NULL;
END $$;

CREATE TRIGGER note_index_file_owner AFTER INSERT ON collection_files
    FOR EACH ROW EXECUTE FUNCTION note_index_file_owner();

UPDATE objects o SET unused_since = NULL, released_by = coalesce(c.dataset_id, 0)
FROM collection_files f JOIN collections c ON c.id = f.collection_id WHERE o.id = f.object_id;
