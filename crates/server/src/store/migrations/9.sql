-- Version control: connections, repositories, pull requests, and the runs that commits start.

CREATE TABLE vcs_connections (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  name TEXT NOT NULL,
  provider TEXT NOT NULL,
  http_url TEXT NOT NULL,
  api_url TEXT NOT NULL,
  app_id TEXT,
  sealed_secret BYTEA NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE INDEX vcs_connections_by_organization ON vcs_connections (organization_id);

CREATE TABLE repositories (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  connection_id TEXT NOT NULL REFERENCES vcs_connections ON DELETE CASCADE,
  identifier TEXT NOT NULL,
  url TEXT NOT NULL,
  default_branch TEXT NOT NULL,
  status_name TEXT NOT NULL,
  server_url TEXT NOT NULL,
  sealed_secret BYTEA NOT NULL,
  webhook_id BIGINT,
  webhook_due_at BIGINT NOT NULL,
  webhook_problem TEXT NOT NULL,
  read_problem TEXT NOT NULL,
  write_problem TEXT NOT NULL,
  polled_at BIGINT,
  poll_due_at BIGINT NOT NULL,
  is_restored BIGINT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX repositories_by_connection_identifier ON repositories (connection_id, identifier);
CREATE INDEX repositories_by_organization ON repositories (organization_id);
CREATE INDEX repositories_by_poll_due_at ON repositories (poll_due_at);

CREATE TABLE snapshots (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  used_at BIGINT NOT NULL
);
CREATE INDEX snapshots_by_organization ON snapshots (organization_id);

CREATE TABLE snapshot_contents (
  id TEXT NOT NULL PRIMARY KEY REFERENCES snapshots ON DELETE CASCADE,
  sealed_listing BYTEA NOT NULL,
  sealed_archive BYTEA NOT NULL
);

CREATE TABLE pull_requests (
  id TEXT NOT NULL PRIMARY KEY,
  repository_id TEXT NOT NULL REFERENCES repositories ON DELETE CASCADE,
  number BIGINT NOT NULL,
  is_open BIGINT NOT NULL,
  revision_id TEXT NOT NULL,
  merge_revision_id TEXT,
  comment_id BIGINT,
  comment_hash TEXT NOT NULL,
  commented_at BIGINT
);
CREATE UNIQUE INDEX pull_requests_by_repository_number ON pull_requests (repository_id, number);
CREATE INDEX pull_requests_by_merge ON pull_requests (merge_revision_id);

CREATE TABLE revisions (
  id TEXT NOT NULL PRIMARY KEY,
  repository_id TEXT NOT NULL REFERENCES repositories ON DELETE CASCADE,
  ordinal BIGINT NOT NULL,
  pull_request_number BIGINT,
  branch TEXT NOT NULL,
  sha TEXT NOT NULL,
  title TEXT NOT NULL,
  author TEXT NOT NULL,
  stage TEXT NOT NULL,
  is_superseded BIGINT NOT NULL,
  allowed_in TEXT,
  left_out TEXT NOT NULL,
  note TEXT NOT NULL,
  reported TEXT NOT NULL,
  asked_at BIGINT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX revisions_by_repository_ordinal ON revisions (repository_id, ordinal);
CREATE INDEX revisions_by_branch ON revisions (repository_id, branch, pull_request_number, ordinal);
CREATE INDEX revisions_by_sha ON revisions (repository_id, sha);
CREATE INDEX revisions_by_stage ON revisions (repository_id, stage);

CREATE TABLE prerequisites (
  id TEXT NOT NULL PRIMARY KEY,
  run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
  needed_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE
);
CREATE INDEX prerequisites_by_run ON prerequisites (run_id);
CREATE INDEX prerequisites_by_needed ON prerequisites (needed_id);

ALTER TABLE workspaces ADD COLUMN repository_id TEXT;
ALTER TABLE workspaces ADD COLUMN vcs_link TEXT;
CREATE INDEX workspaces_by_repository ON workspaces (repository_id) WHERE repository_id IS NOT NULL;

ALTER TABLE configurations ADD COLUMN snapshot_id TEXT;
ALTER TABLE configurations ADD COLUMN ingress TEXT;
CREATE INDEX configurations_by_snapshot ON configurations (snapshot_id) WHERE snapshot_id IS NOT NULL;

ALTER TABLE runs ADD COLUMN revision_id TEXT;
ALTER TABLE runs ADD COLUMN comparison TEXT;
CREATE INDEX runs_by_revision ON runs (revision_id, workspace_id) WHERE revision_id IS NOT NULL;

ALTER TABLE modules ADD COLUMN repository_id TEXT;
ALTER TABLE modules ADD COLUMN tag_source TEXT;
