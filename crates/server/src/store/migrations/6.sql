-- What HCP Terraform's provider writes and reads back.

ALTER TABLE organizations ADD COLUMN hosted_settings TEXT NOT NULL DEFAULT '{}';
ALTER TABLE workspaces ADD COLUMN hosted_settings TEXT NOT NULL DEFAULT '{}';
ALTER TABLE teams ADD COLUMN hosted_settings TEXT NOT NULL DEFAULT '{}';
ALTER TABLE teams ADD COLUMN is_secret BIGINT NOT NULL DEFAULT 0;
