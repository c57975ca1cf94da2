-- The order of the labels in a table's categorical column, which Lance does not keep.
CREATE TABLE table_label_orders (
  storage_id bigint NOT NULL REFERENCES lance_tables ON DELETE CASCADE,
  column_name text NOT NULL,
  -- An Arrow IPC stream of one column.
  labels bytea NOT NULL,
  PRIMARY KEY (storage_id, column_name)
);
