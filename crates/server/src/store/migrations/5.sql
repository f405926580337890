-- The values that stay hidden in each workspace, and the `-json` stream of each phase of a run.

CREATE TABLE remembered_secrets (
  id TEXT NOT NULL PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  sealed BYTEA NOT NULL
);
CREATE INDEX remembered_secrets_by_workspace ON remembered_secrets (workspace_id);

CREATE TABLE message_chunks (
  id TEXT NOT NULL PRIMARY KEY,
  run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
  phase TEXT NOT NULL,
  job_id TEXT NOT NULL,
  start BIGINT NOT NULL,
  stop BIGINT NOT NULL,
  sealed BYTEA NOT NULL
);
CREATE UNIQUE INDEX message_chunks_by_run_phase ON message_chunks (run_id, phase, stop);
