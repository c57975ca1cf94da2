-- The segments that a dataset takes no more, by the SHA-256 of their ids.
CREATE TABLE erased_segments (
  dataset_id bigint NOT NULL REFERENCES datasets ON DELETE CASCADE,
  id_hash bytea NOT NULL,
  PRIMARY KEY (dataset_id, id_hash)
);

-- Erased layers leave their events behind, so that the others keep their ids. For each such event,
-- in ascending order: how many of the revision's other events come after it.
ALTER TABLE revisions ADD erased_events integer[] NOT NULL DEFAULT '{}';

-- The files that erased layers came from. A row stays until the uploads and copies of it are clean.
CREATE TABLE erased_sources (
  -- As `layers.url`.
  url text NOT NULL,
  -- Of the erased store, or empty if the file held no other.
  recording_id text NOT NULL,
  converted boolean NOT NULL
);

-- One row, through which an erasure calls on all replicas.
CREATE TABLE erasure_calls (
  -- Rises with each call.
  number bigint NOT NULL,
  -- Rises with those calls that also ask replicas to empty their caches.
  erasures bigint NOT NULL
);
INSERT INTO erasure_calls VALUES (0, 0);

-- Each replica's answer to the last call that it has heard.
CREATE TABLE erasure_answers (
  -- The `application_name` of its sessions.
  replica text PRIMARY KEY,
  number bigint NOT NULL,
  -- The objects that it has stored for work which has yet to commit.
  awaited_objects bigint[] NOT NULL
);
