-- What each change did, and who made each token.

ALTER TABLE audit_events ADD COLUMN changes TEXT NOT NULL DEFAULT '[]';
CREATE INDEX audit_events_by_subject ON audit_events (subject_id);

ALTER TABLE tokens ADD COLUMN maker_id TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN maker_name TEXT NOT NULL DEFAULT '';
CREATE INDEX tokens_by_maker ON tokens (maker_id);
UPDATE tokens SET
  maker_id = (SELECT actor_id FROM audit_events WHERE subject_id = tokens.id AND action = 'token.create'),
  maker_name = (SELECT actor_name FROM audit_events WHERE subject_id = tokens.id AND action = 'token.create')
WHERE EXISTS (SELECT 1 FROM audit_events WHERE subject_id = tokens.id AND action = 'token.create');

-- A deleted user's name is free for another, who must not inherit anything by it. Only a user's name has no space.
UPDATE tokens SET maker_name = maker_name || ' (deleted)'
WHERE maker_id LIKE 'user-%' AND maker_id <> 'user-operator' AND maker_id NOT IN (SELECT id FROM users);
UPDATE runs SET created_by = created_by || ' (deleted)'
WHERE created_by NOT LIKE '% %' AND created_by <> 'operator'
  AND NOT EXISTS (SELECT 1 FROM users WHERE name = runs.created_by AND users.created_at <= runs.created_at);
