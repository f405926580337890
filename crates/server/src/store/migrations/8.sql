-- Policies, and the registry of modules.

CREATE TABLE policies (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  name TEXT NOT NULL,
  description TEXT NOT NULL,
  query TEXT NOT NULL,
  enforcement TEXT NOT NULL,
  code TEXT NOT NULL,
  updated_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX policies_by_organization_name ON policies (organization_id, name);

CREATE TABLE policy_sets (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  name TEXT NOT NULL,
  description TEXT NOT NULL,
  is_global BIGINT NOT NULL,
  is_overridable BIGINT NOT NULL,
  version_id TEXT,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX policy_sets_by_organization_name ON policy_sets (organization_id, name);

CREATE TABLE policy_set_versions (
  id TEXT NOT NULL PRIMARY KEY,
  set_id TEXT NOT NULL REFERENCES policy_sets ON DELETE CASCADE,
  contents TEXT,
  created_at BIGINT NOT NULL
);
CREATE INDEX policy_set_versions_by_set ON policy_set_versions (set_id);

CREATE TABLE policy_links (
  id TEXT NOT NULL PRIMARY KEY,
  set_id TEXT NOT NULL REFERENCES policy_sets ON DELETE CASCADE,
  kind TEXT NOT NULL,
  policy_id TEXT REFERENCES policies ON DELETE CASCADE,
  project_id TEXT REFERENCES projects ON DELETE CASCADE,
  workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE
);
CREATE INDEX policy_links_by_set ON policy_links (set_id);
CREATE INDEX policy_links_by_policy ON policy_links (policy_id);
CREATE INDEX policy_links_by_project ON policy_links (project_id);
CREATE INDEX policy_links_by_workspace ON policy_links (workspace_id);

ALTER TABLE runs ADD COLUMN verdict TEXT;

CREATE TABLE modules (
  id TEXT NOT NULL PRIMARY KEY,
  organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
  name TEXT NOT NULL,
  provider TEXT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX modules_by_organization_name ON modules (organization_id, name, provider);

CREATE TABLE module_versions (
  id TEXT NOT NULL PRIMARY KEY,
  module_id TEXT NOT NULL REFERENCES modules ON DELETE CASCADE,
  version TEXT NOT NULL,
  is_uploaded BIGINT NOT NULL,
  created_by TEXT NOT NULL,
  created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX module_versions_by_module_version ON module_versions (module_id, version);

CREATE TABLE module_archives (
  id TEXT NOT NULL PRIMARY KEY REFERENCES module_versions ON DELETE CASCADE,
  sealed BYTEA NOT NULL
);
