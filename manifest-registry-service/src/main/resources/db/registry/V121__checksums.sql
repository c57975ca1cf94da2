-- The CRC-32C of the whole file. Files that version 0.1.0 wrote have none.
ALTER TABLE objects ADD checksum bigint;

-- Reelhouse wrote the file, and each chunk in it ends in its own checksum.
ALTER TABLE layers ADD checksummed boolean NOT NULL DEFAULT false;
