-- A reelhouse.v1.TopicPatterns: which topics of MCAP sources the watch converts.
ALTER TABLE watches ADD COLUMN topics bytea NOT NULL DEFAULT '';
