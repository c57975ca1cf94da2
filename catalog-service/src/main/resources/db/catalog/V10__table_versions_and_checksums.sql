-- The versions of a managed table that were shown to readers. A row is also the proof that a
-- commit landed, for a writer whose connection broke.
CREATE TABLE table_versions (
  storage_id bigint NOT NULL REFERENCES lance_tables ON DELETE CASCADE,
  version bigint NOT NULL,
  -- What made it, such as "append".
  change text NOT NULL,
  PRIMARY KEY (storage_id, version)
);

-- The data and deletion files that Reelhouse wrote for a managed table. Lance keeps no checksums.
CREATE TABLE table_files (
  storage_id bigint NOT NULL REFERENCES lance_tables ON DELETE CASCADE,
  -- Relative to the table.
  path text NOT NULL,
  crc32c integer NOT NULL,
  PRIMARY KEY (storage_id, path)
);
