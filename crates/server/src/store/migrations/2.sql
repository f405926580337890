-- The forms that were sent, so that none acts twice.

CREATE TABLE receipts (
  id TEXT NOT NULL PRIMARY KEY,
  sealed_result BYTEA,
  created_at BIGINT NOT NULL
);
CREATE INDEX receipts_by_created_at ON receipts (created_at);
