-- What has been worked out from a layer, as a span of a managed object. It goes with its layer.
CREATE TABLE derived_data (
    layer_id bigint NOT NULL REFERENCES layers ON DELETE CASCADE,
    kind text NOT NULL,
    -- Of the kind's format. A release ignores the versions that are not its own.
    version integer NOT NULL,
    object_id bigint NOT NULL REFERENCES objects,
    span_offset bigint NOT NULL,
    span_bytes integer NOT NULL,
    -- The span's CRC-32C.
    checksum bigint NOT NULL,
    PRIMARY KEY (layer_id, kind, version)
);
CREATE INDEX derived_data_by_object ON derived_data (object_id);

-- The kinds that a dataset has used, which are made for each of its new layers.
CREATE TABLE derived_kinds (
    dataset_id bigint NOT NULL REFERENCES datasets ON DELETE CASCADE,
    kind text NOT NULL,
    PRIMARY KEY (dataset_id, kind)
);
