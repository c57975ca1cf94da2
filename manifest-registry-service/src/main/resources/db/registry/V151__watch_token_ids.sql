-- The id of the token that added a watch. Empty without tokens, and in watches from version 0.1.0.
ALTER TABLE watches ADD COLUMN token_id text NOT NULL DEFAULT '';
