-- Tasks hold the claims on background work.
ALTER TABLE collections DROP claimed_until, DROP graph_claimed_until;

-- Stored graphs have not been checked for vectors that a search cannot reach. This has a task look at each.
UPDATE collections SET awaiting_graph = 1
WHERE awaiting_graph = 0 AND dimension > 0 AND (dataset_id IS NOT NULL OR log_position >= 2000);
