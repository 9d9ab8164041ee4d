CREATE TABLE recallgate.blocks (
  key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope_id bigint NOT NULL REFERENCES recallgate.scopes ON DELETE CASCADE,
  -- NULL for a block that all of the scope's threads see.
  thread_id text REFERENCES recallgate.threads ON DELETE CASCADE,
  label text NOT NULL,
  description text NOT NULL,
  value text NOT NULL,
  size_limit integer NOT NULL,
  read_only boolean NOT NULL,
  version integer NOT NULL,
  updated_at timestamptz NOT NULL DEFAULT now(),
  CHECK (char_length(value) <= size_limit)
);
CREATE UNIQUE INDEX ON recallgate.blocks (scope_id, coalesce(thread_id, ''), label);
CREATE INDEX ON recallgate.blocks (thread_id) WHERE thread_id IS NOT NULL;
