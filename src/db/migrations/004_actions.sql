-- Arguments and results are `json`, not `jsonb`, which keeps NUL, lone surrogates and the order of keys.
CREATE TABLE recallgate.actions (
  id uuid PRIMARY KEY,
  scope_id bigint NOT NULL REFERENCES recallgate.scopes ON DELETE CASCADE,
  thread_id text NOT NULL REFERENCES recallgate.threads ON DELETE CASCADE,
  batch_id uuid NOT NULL,
  position integer NOT NULL,
  -- The user message that led to the call, and the model's message that holds it.
  turn_id text NOT NULL,
  message_id text NOT NULL,
  message_seq integer NOT NULL,
  tool text NOT NULL,
  args json NOT NULL,
  -- The model's own arguments, once a reviewer has edited them. `revision` counts the edits.
  proposed_args json,
  revision integer NOT NULL DEFAULT 0,
  status text NOT NULL CHECK (status IN ('pending', 'approved', 'running', 'succeeded', 'failed', 'unknown',
    'denied', 'rejected', 'answered', 'expired', 'cancelled')),
  why text,
  requires jsonb NOT NULL DEFAULT '{}',
  approvals text[] NOT NULL DEFAULT '{}',
  reviewer text,
  note text,
  result json,
  preview text,
  evidence json,
  stale boolean NOT NULL DEFAULT false,
  rerunnable boolean NOT NULL DEFAULT false,
  attempts integer NOT NULL DEFAULT 0,
  -- The lease under which it started running.
  lease_token uuid,
  created_at timestamptz NOT NULL,
  expires_at timestamptz,
  decided_at timestamptz,
  finished_at timestamptz,
  -- The latest change. Raising `version` copies these into the audit trail.
  version integer NOT NULL DEFAULT 1,
  event text NOT NULL,
  actor text NOT NULL,
  reason text
);
CREATE INDEX ON recallgate.actions (thread_id, message_seq);
CREATE INDEX ON recallgate.actions (batch_id);
CREATE INDEX ON recallgate.actions (scope_id);
CREATE INDEX ON recallgate.actions (created_at, position, id);
CREATE INDEX ON recallgate.actions (status, thread_id) WHERE status IN ('pending', 'approved', 'running', 'unknown');

-- That something was decided. It names no user or thread and outlives their erasure.
CREATE TABLE recallgate.audit (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  tenant_id text NOT NULL,
  action_id uuid NOT NULL,
  tool text NOT NULL,
  event text NOT NULL,
  status text NOT NULL,
  -- NULL when the thread's own user acted, so that erasing the user leaves no name here.
  actor text
);
CREATE INDEX ON recallgate.audit (action_id);

-- What was decided, and why. It goes when its action goes.
CREATE TABLE recallgate.audit_details (
  audit_id bigint PRIMARY KEY REFERENCES recallgate.audit ON DELETE CASCADE,
  action_id uuid NOT NULL REFERENCES recallgate.actions ON DELETE CASCADE,
  reason text,
  args_before json,
  args json
);
CREATE INDEX ON recallgate.audit_details (action_id);

-- A trigger, so that no code path can change an action without leaving a record.
CREATE FUNCTION recallgate.audit_action() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  edited boolean := TG_OP = 'UPDATE' AND NEW.revision <> OLD.revision;
BEGIN
  -- An import brings the trail along with the actions.
  IF current_setting('recallgate.importing', true) = 'on' THEN RETURN NULL; END IF;
  WITH entry AS (
    INSERT INTO recallgate.audit (tenant_id, action_id, tool, event, status, actor)
    SELECT s.tenant_id, NEW.id, NEW.tool, NEW.event, NEW.status,
           CASE WHEN s.kind = 'user' THEN nullif(NEW.actor, s.name) ELSE NEW.actor END
    FROM recallgate.scopes s WHERE s.id = NEW.scope_id
    RETURNING id
  )
  INSERT INTO recallgate.audit_details (audit_id, action_id, reason, args_before, args)
  SELECT id, NEW.id, NEW.reason, CASE WHEN edited THEN OLD.args END, CASE WHEN edited OR TG_OP = 'INSERT' THEN NEW.args END
  FROM entry;
  RETURN NULL;
END $$;
CREATE TRIGGER audit_insert AFTER INSERT ON recallgate.actions
  FOR EACH ROW EXECUTE FUNCTION recallgate.audit_action();
CREATE TRIGGER audit_update AFTER UPDATE ON recallgate.actions
  FOR EACH ROW WHEN (NEW.version <> OLD.version) EXECUTE FUNCTION recallgate.audit_action();

-- Only a cascade, or a transaction that says it is erasing, may take from the trail.
CREATE FUNCTION recallgate.keep_audit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_OP = 'DELETE' AND (pg_trigger_depth() > 1 OR current_setting('recallgate.erasing', true) = 'on') THEN
    RETURN OLD;
  END IF;
  RAISE EXCEPTION 'the audit trail is append-only';
END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON recallgate.audit
  FOR EACH ROW EXECUTE FUNCTION recallgate.keep_audit();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON recallgate.audit_details
  FOR EACH ROW EXECUTE FUNCTION recallgate.keep_audit();

-- "Always allow this tool in this thread", given while approving the action `id`.
CREATE TABLE recallgate.grants (
  id uuid PRIMARY KEY REFERENCES recallgate.actions ON DELETE CASCADE,
  thread_id text NOT NULL REFERENCES recallgate.threads ON DELETE CASCADE,
  tool text NOT NULL,
  reviewer text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  revoked_at timestamptz
);
CREATE INDEX ON recallgate.grants (thread_id);
