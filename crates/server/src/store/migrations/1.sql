-- The same text runs on SQLite and PostgreSQL. Times are microseconds since 1970, and switches are 0 or 1.

CREATE TABLE facts (
  id TEXT NOT NULL PRIMARY KEY,
  value TEXT NOT NULL
);

CREATE TABLE data_keys (
  id BIGINT NOT NULL PRIMARY KEY,
  sealed BYTEA NOT NULL
);

CREATE TABLE secrets (
  id TEXT NOT NULL PRIMARY KEY,
  sealed BYTEA NOT NULL
);

CREATE TABLE users (
  id TEXT NOT NULL PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  email TEXT NOT NULL,
  password_hash TEXT,
  outside_identity TEXT UNIQUE,
  is_administrator BIGINT NOT NULL,
  is_suspended BIGINT NOT NULL,
  created_at BIGINT NOT NULL
);

CREATE TABLE organizations (
  id TEXT NOT NULL PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  email TEXT NOT NULL,
  default_project_id TEXT NOT NULL,
  created_at BIGINT NOT NULL
);

CREATE TABLE teams (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  name TEXT NOT NULL,
  access TEXT NOT NULL
);
CREATE UNIQUE INDEX teams_by_organization_name ON teams (organization_id, name);

CREATE TABLE members (
  id TEXT NOT NULL PRIMARY KEY,
  team_id TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
  user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE
);
CREATE UNIQUE INDEX members_by_team_user ON members (team_id, user_id);
CREATE INDEX members_by_user ON members (user_id);

CREATE TABLE pools (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  name TEXT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX pools_by_organization_name ON pools (organization_id, name);

CREATE TABLE tokens (
  id TEXT NOT NULL PRIMARY KEY,
  hash TEXT NOT NULL UNIQUE,
  kind TEXT NOT NULL,
  user_id TEXT REFERENCES users ON DELETE CASCADE,
  team_id TEXT REFERENCES teams ON DELETE CASCADE,
  pool_id TEXT REFERENCES pools ON DELETE CASCADE,
  organization_id TEXT REFERENCES organizations ON DELETE CASCADE,
  description TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  last_used_at BIGINT,
  expires_at BIGINT NOT NULL
);
CREATE INDEX tokens_by_user ON tokens (user_id);
CREATE INDEX tokens_by_team ON tokens (team_id);
CREATE INDEX tokens_by_expiry ON tokens (expires_at);

CREATE TABLE tallies (
  id TEXT NOT NULL PRIMARY KEY,
  failures BIGINT NOT NULL,
  ends_at BIGINT NOT NULL
);
CREATE INDEX tallies_by_ends_at ON tallies (ends_at);

CREATE TABLE projects (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  name TEXT NOT NULL,
  description TEXT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX projects_by_organization_name ON projects (organization_id, name);

CREATE TABLE workspaces (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations,
  project_id TEXT NOT NULL REFERENCES projects,
  name TEXT NOT NULL,
  folded_name TEXT NOT NULL,
  description TEXT NOT NULL,
  execution_mode TEXT NOT NULL,
  pool_id TEXT REFERENCES pools,
  auto_apply BIGINT NOT NULL,
  allows_destroy BIGINT NOT NULL,
  shares_state BIGINT NOT NULL,
  working_directory TEXT NOT NULL,
  terraform_version TEXT NOT NULL,
  lock_holder TEXT,
  lock_holder_name TEXT NOT NULL,
  lock_reason TEXT NOT NULL,
  state_id TEXT,
  run_id TEXT,
  resource_count BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX workspaces_by_organization_folded_name ON workspaces (organization_id, folded_name);
-- These two answer a list's filters without the rows.
CREATE INDEX workspaces_listed ON workspaces (organization_id, folded_name, project_id, id);
CREATE INDEX workspaces_by_project ON workspaces (project_id, folded_name, organization_id, id);

CREATE TABLE grants (
  id TEXT NOT NULL PRIMARY KEY,
  team_id TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
  project_id TEXT REFERENCES projects ON DELETE CASCADE,
  workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
  role TEXT NOT NULL
);
CREATE UNIQUE INDEX grants_by_workspace_team ON grants (workspace_id, team_id);
CREATE UNIQUE INDEX grants_by_project_team ON grants (project_id, team_id);
CREATE INDEX grants_by_team ON grants (team_id);

CREATE TABLE tags (
  id TEXT NOT NULL PRIMARY KEY,
  project_id TEXT REFERENCES projects ON DELETE CASCADE,
  workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
  name TEXT NOT NULL,
  value TEXT NOT NULL
);
CREATE UNIQUE INDEX tags_by_workspace_name ON tags (workspace_id, name);
CREATE UNIQUE INDEX tags_by_project_name ON tags (project_id, name);
CREATE INDEX tags_by_name ON tags (name, workspace_id, value, project_id);

CREATE TABLE consumers (
  id TEXT NOT NULL PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  consumer_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE
);
CREATE UNIQUE INDEX consumers_by_workspace_consumer ON consumers (workspace_id, consumer_id);
CREATE INDEX consumers_by_consumer ON consumers (consumer_id);

CREATE TABLE variable_sets (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  project_id TEXT REFERENCES projects ON DELETE CASCADE,
  name TEXT NOT NULL,
  description TEXT NOT NULL,
  is_global BIGINT NOT NULL,
  has_priority BIGINT NOT NULL,
  updated_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX variable_sets_by_organization_name ON variable_sets (organization_id, name);

CREATE TABLE set_targets (
  id TEXT NOT NULL PRIMARY KEY,
  set_id TEXT NOT NULL REFERENCES variable_sets ON DELETE CASCADE,
  project_id TEXT REFERENCES projects ON DELETE CASCADE,
  workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE
);
CREATE UNIQUE INDEX set_targets_by_workspace_set ON set_targets (workspace_id, set_id);
CREATE UNIQUE INDEX set_targets_by_project_set ON set_targets (project_id, set_id);
CREATE INDEX set_targets_by_set ON set_targets (set_id);

CREATE TABLE variables (
  id TEXT NOT NULL PRIMARY KEY,
  workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
  set_id TEXT REFERENCES variable_sets ON DELETE CASCADE,
  name TEXT NOT NULL,
  sealed_value BYTEA NOT NULL,
  description TEXT NOT NULL,
  category TEXT NOT NULL,
  is_hcl BIGINT NOT NULL,
  is_sensitive BIGINT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX variables_by_workspace_name ON variables (workspace_id, name, category);
CREATE UNIQUE INDEX variables_by_set_name ON variables (set_id, name, category);

CREATE TABLE configurations (
  id TEXT NOT NULL PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  is_uploaded BIGINT NOT NULL,
  is_archived BIGINT NOT NULL,
  is_speculative BIGINT NOT NULL,
  is_provisional BIGINT NOT NULL,
  queues_run BIGINT NOT NULL,
  created_by TEXT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE INDEX configurations_by_workspace_created_at ON configurations (workspace_id, created_at);

CREATE TABLE runs (
  id TEXT NOT NULL PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  configuration_id TEXT NOT NULL REFERENCES configurations ON DELETE CASCADE,
  status TEXT NOT NULL,
  history TEXT NOT NULL,
  message TEXT NOT NULL,
  source TEXT NOT NULL,
  operation TEXT NOT NULL,
  options TEXT NOT NULL,
  working_directory TEXT NOT NULL,
  is_plan_only BIGINT NOT NULL,
  saves_plan BIGINT NOT NULL,
  auto_apply BIGINT NOT NULL,
  allows_empty_apply BIGINT NOT NULL,
  awaits_log_reader BIGINT NOT NULL,
  server_url TEXT NOT NULL,
  state_id TEXT,
  has_changes BIGINT NOT NULL,
  has_generated_configuration BIGINT NOT NULL,
  plan_counts TEXT,
  apply_counts TEXT,
  cancel_asked_at BIGINT,
  is_cancel_forced BIGINT NOT NULL,
  leaked TEXT NOT NULL,
  worker TEXT NOT NULL,
  created_by TEXT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE INDEX runs_by_workspace_created_at ON runs (workspace_id, created_at);
CREATE INDEX runs_by_status_workspace ON runs (status, workspace_id, created_at);
CREATE INDEX runs_by_configuration ON runs (configuration_id);

CREATE TABLE jobs (
  id TEXT NOT NULL PRIMARY KEY,
  run_id TEXT NOT NULL UNIQUE REFERENCES runs ON DELETE CASCADE,
  workspace_id TEXT NOT NULL,
  phase TEXT NOT NULL,
  queue TEXT NOT NULL,
  status TEXT NOT NULL,
  token_hash TEXT UNIQUE,
  api_token_hash TEXT UNIQUE,
  worker TEXT NOT NULL,
  attempts BIGINT NOT NULL,
  log_start BIGINT NOT NULL,
  queued_at BIGINT NOT NULL,
  lease_end BIGINT
);
CREATE INDEX jobs_by_queue_status ON jobs (queue, status, queued_at);

CREATE TABLE log_chunks (
  id TEXT NOT NULL PRIMARY KEY,
  run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
  phase TEXT NOT NULL,
  start BIGINT NOT NULL,
  stop BIGINT NOT NULL,
  sealed BYTEA NOT NULL
);
CREATE UNIQUE INDEX log_chunks_by_run_phase ON log_chunks (run_id, phase, stop);

CREATE TABLE state_versions (
  id TEXT NOT NULL PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  ordinal BIGINT NOT NULL,
  status TEXT NOT NULL,
  serial BIGINT NOT NULL,
  lineage TEXT NOT NULL,
  md5 TEXT NOT NULL,
  is_forced BIGINT NOT NULL,
  size BIGINT NOT NULL,
  resource_count BIGINT NOT NULL,
  terraform_version TEXT NOT NULL,
  run_id TEXT,
  holder TEXT NOT NULL,
  created_by TEXT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX state_versions_by_workspace_ordinal ON state_versions (workspace_id, ordinal);
CREATE INDEX state_versions_by_workspace_status ON state_versions (workspace_id, status, ordinal);

CREATE TABLE blobs (
  id TEXT NOT NULL PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
  aging_since BIGINT,
  object_id TEXT,
  sealed BYTEA NOT NULL
);
CREATE INDEX blobs_by_workspace ON blobs (workspace_id);
CREATE INDEX blobs_by_age ON blobs (aging_since) WHERE aging_since IS NOT NULL;

CREATE TABLE objects (
  id TEXT NOT NULL PRIMARY KEY,
  blob_id TEXT REFERENCES blobs ON DELETE SET NULL,
  created_at BIGINT NOT NULL,
  unused_since BIGINT
);
CREATE INDEX objects_by_blob ON objects (blob_id, unused_since);

CREATE TABLE audit_events (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT,
  actor_id TEXT NOT NULL,
  actor_name TEXT NOT NULL,
  action TEXT NOT NULL,
  subject_id TEXT NOT NULL,
  detail TEXT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE INDEX audit_events_by_organization_created_at ON audit_events (organization_id, created_at);
