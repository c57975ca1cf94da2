-- How many live segments the viewer has begun to follow.
ALTER TABLE viewers ADD COLUMN follows bigint NOT NULL DEFAULT 0;
