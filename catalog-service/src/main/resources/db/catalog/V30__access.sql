-- The tokens that a gateway has seen. No row holds what is needed to use one.
CREATE TABLE tokens (
    id text PRIMARY KEY,
    user_name text NOT NULL,
    can_write boolean NOT NULL,
    entries text[] NOT NULL,
    sources text[] NOT NULL,
    expires_at timestamptz NOT NULL,
    key_id text NOT NULL,
    last_used_at timestamptz,
    revoked_at timestamptz
);
CREATE INDEX tokens_by_expiry ON tokens (expires_at);

CREATE TABLE revoked_users (
    user_name text PRIMARY KEY,
    revoked_at timestamptz NOT NULL DEFAULT now()
);

-- The audit log of the gateways that have no file for it.
CREATE TABLE audit_lines (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    logged_at timestamptz NOT NULL,
    line json NOT NULL
);
CREATE INDEX audit_lines_by_time ON audit_lines (logged_at);
