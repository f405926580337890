-- The events of runs, which configurations were applied, kinds of state versions, awaited states and agents.

ALTER TABLE runs ADD COLUMN events TEXT NOT NULL DEFAULT '[]';

ALTER TABLE configurations ADD COLUMN applied_at BIGINT;
UPDATE configurations SET applied_at = (
  SELECT MAX(runs.created_at) FROM runs
  WHERE runs.configuration_id = configurations.id AND runs.options LIKE '%"refresh_only":false%' AND (
    runs.history LIKE '%"applying"%'
    OR (runs.status = 'planned_and_finished' AND runs.operation = 'plan_and_apply'
      AND runs.options LIKE '%"targets":[]%' AND runs.options LIKE '%"invokes":[]%' AND configurations.is_provisional = 0)
  )
);
CREATE INDEX configurations_by_workspace_applied_at ON configurations (workspace_id, applied_at);

ALTER TABLE state_versions ADD COLUMN is_partial BIGINT NOT NULL DEFAULT 0;
ALTER TABLE state_versions ADD COLUMN restored_id TEXT;
ALTER TABLE state_versions ADD COLUMN restored_serial BIGINT;
UPDATE state_versions SET is_partial = 1 WHERE EXISTS (
  SELECT 1 FROM state_versions AS later
  WHERE later.workspace_id = state_versions.workspace_id AND later.ordinal = state_versions.ordinal + 1
    AND later.run_id = state_versions.run_id
);

CREATE TABLE awaited_states (
  id TEXT NOT NULL PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
  workspace_id TEXT NOT NULL UNIQUE,
  token_hash TEXT UNIQUE,
  worker TEXT NOT NULL
);

CREATE TABLE agents (
  id TEXT NOT NULL PRIMARY KEY,
  pool_id TEXT NOT NULL REFERENCES pools ON DELETE CASCADE,
  token_id TEXT NOT NULL REFERENCES tokens ON DELETE CASCADE,
  name TEXT NOT NULL,
  last_seen_at BIGINT NOT NULL
);
CREATE INDEX agents_by_pool ON agents (pool_id, name);
CREATE INDEX agents_by_token ON agents (token_id);
