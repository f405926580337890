-- The outbox, run triggers, notifications, drift detection, and confirmation by a second person.

CREATE TABLE deliveries (
  id TEXT NOT NULL PRIMARY KEY,
  lane TEXT NOT NULL,
  ordinal BIGINT NOT NULL,
  errand TEXT NOT NULL,
  attempts BIGINT NOT NULL,
  due_at BIGINT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE INDEX deliveries_by_lane ON deliveries (lane, ordinal);
CREATE INDEX deliveries_by_due_at ON deliveries (due_at);

CREATE TABLE run_triggers (
  id TEXT NOT NULL PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  source_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX run_triggers_by_workspace_source ON run_triggers (workspace_id, source_id);
CREATE INDEX run_triggers_by_source ON run_triggers (source_id);

CREATE TABLE notifications (
  id TEXT NOT NULL PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  name TEXT NOT NULL,
  destination TEXT NOT NULL,
  sealed_url BYTEA NOT NULL,
  sealed_token BYTEA,
  occasions TEXT NOT NULL,
  is_enabled BIGINT NOT NULL,
  last_attempt TEXT,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL
);
CREATE INDEX notifications_by_workspace ON notifications (workspace_id);

CREATE TABLE assessments (
  id TEXT NOT NULL PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  run_id TEXT NOT NULL UNIQUE REFERENCES runs ON DELETE CASCADE,
  has_succeeded BIGINT NOT NULL,
  drifted BIGINT NOT NULL,
  undrifted BIGINT NOT NULL,
  checks TEXT NOT NULL,
  drift_fingerprint TEXT NOT NULL,
  check_fingerprint TEXT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE INDEX assessments_by_workspace ON assessments (workspace_id);

ALTER TABLE workspaces ADD COLUMN assessment_due_at BIGINT;
ALTER TABLE workspaces ADD COLUMN assessment_id TEXT;
CREATE INDEX workspaces_by_assessment_due_at ON workspaces (assessment_due_at) WHERE assessment_due_at IS NOT NULL;

ALTER TABLE workspaces ADD COLUMN needs_second_person BIGINT NOT NULL DEFAULT 0;
ALTER TABLE configurations ADD COLUMN author_id TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN author_id TEXT NOT NULL DEFAULT '';
