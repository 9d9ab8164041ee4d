CREATE TABLE recallgate.memories (
  key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope_id bigint NOT NULL REFERENCES recallgate.scopes ON DELETE CASCADE,
  id text NOT NULL,
  kind text NOT NULL CHECK (kind IN ('fact', 'episode', 'procedure', 'task', 'document')),
  text text NOT NULL,
  topic_key text,
  trust text NOT NULL CHECK (trust IN ('user', 'operator', 'agent', 'untrusted')),
  thread_id text REFERENCES recallgate.threads ON DELETE SET NULL,
  -- The span in which it held. `valid_to` is set once a newer memory supersedes it.
  valid_from timestamptz NOT NULL,
  valid_to timestamptz,
  expires_at timestamptz,
  metadata jsonb,
  terms tsvector NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  -- A hash of the kind and the wording, by which a repetition is known.
  digest text,
  origin text NOT NULL DEFAULT 'stated'
    CHECK (origin IN ('stated', 'tool', 'extracted', 'action', 'document', 'imported')),
  -- It rests on its sources alone, and goes with the last of them.
  derived boolean NOT NULL DEFAULT false,
  -- In a shared space: the member who wrote it, whose erasure takes it along.
  author_id bigint REFERENCES recallgate.scopes ON DELETE CASCADE,
  -- When it was last said. Of two that conflict, the one said later holds.
  said_at timestamptz,
  end_reason text CHECK (end_reason IN ('superseded', 'edited', 'merged')),
  -- The id of its successor in the same scope.
  superseded_by text,
  -- The name of the document that it is a passage of.
  document text,
  promoted boolean NOT NULL DEFAULT false,
  -- Its line in the profile block, which is taken out when it ends or goes.
  profile_line text,
  -- It has yet to be compared with the others.
  unsettled boolean NOT NULL DEFAULT false,
  UNIQUE (scope_id, id)
);
CREATE INDEX ON recallgate.memories (scope_id, topic_key) WHERE topic_key IS NOT NULL;
CREATE INDEX ON recallgate.memories (thread_id) WHERE thread_id IS NOT NULL;
CREATE INDEX ON recallgate.memories (scope_id, digest);
CREATE INDEX ON recallgate.memories (author_id) WHERE author_id IS NOT NULL;
CREATE INDEX ON recallgate.memories (scope_id, superseded_by) WHERE superseded_by IS NOT NULL;
CREATE INDEX ON recallgate.memories (scope_id, document) WHERE document IS NOT NULL;
CREATE INDEX ON recallgate.memories (scope_id) WHERE profile_line IS NOT NULL;
CREATE INDEX memories_lessons ON recallgate.memories (scope_id, valid_from)
  WHERE origin = 'action' AND kind = 'episode' AND topic_key IS NOT NULL;

-- The tables below are erased by cascades and by the triggers of migration 8: deleting a message, a thread, a memory or
-- a scope is enough. Those marked "exported" travel with their memory.

-- Exported. Rows with one `support` back the memory together, so when one of them goes they all go.
CREATE TABLE recallgate.memory_sources (
  memory_key bigint NOT NULL REFERENCES recallgate.memories ON DELETE CASCADE,
  message_key bigint NOT NULL REFERENCES recallgate.messages ON DELETE CASCADE,
  support text NOT NULL,
  -- Where the quoted words stand in the message, in UTF-16 units. NULL for the whole message.
  quote_start integer,
  quote_end integer,
  PRIMARY KEY (memory_key, support, message_key)
);
CREATE INDEX ON recallgate.memory_sources (message_key);

-- Exported. An entity is the rows that share an `entity`, one for each name that a memory gives it, so no name or alias
-- outlives the memories that hold it.
CREATE TABLE recallgate.entity_names (
  memory_key bigint NOT NULL REFERENCES recallgate.memories ON DELETE CASCADE,
  scope_id bigint NOT NULL,
  entity text NOT NULL,
  name text NOT NULL,
  folded text NOT NULL,
  type text,
  is_alias boolean NOT NULL,
  PRIMARY KEY (memory_key, folded)
);
CREATE INDEX ON recallgate.entity_names (scope_id, folded);
CREATE INDEX ON recallgate.entity_names (scope_id, entity, memory_key);

-- Exported. A relation holds for as long as the memory that states it.
CREATE TABLE recallgate.relations (
  memory_key bigint NOT NULL REFERENCES recallgate.memories ON DELETE CASCADE,
  scope_id bigint NOT NULL,
  subject text NOT NULL,
  predicate text NOT NULL,
  object text NOT NULL,
  PRIMARY KEY (memory_key, subject, predicate, object)
);
CREATE INDEX ON recallgate.relations (scope_id, subject);
CREATE INDEX ON recallgate.relations (scope_id, object);

-- Exported. What was forgotten, as hashes: of a memory's wording, or of a message with the span that it was taken from.
CREATE TABLE recallgate.tombstones (
  scope_id bigint NOT NULL REFERENCES recallgate.scopes ON DELETE CASCADE,
  digest text NOT NULL,
  quote_start integer NOT NULL DEFAULT 0,
  quote_end integer NOT NULL DEFAULT 0,
  at timestamptz NOT NULL,
  PRIMARY KEY (scope_id, digest, quote_start, quote_end)
);

-- Exported with the member.
CREATE TABLE recallgate.space_grants (
  member_id bigint NOT NULL REFERENCES recallgate.scopes ON DELETE CASCADE,
  space_id bigint NOT NULL REFERENCES recallgate.scopes ON DELETE CASCADE,
  access text NOT NULL CHECK (access IN ('read', 'write')),
  PRIMARY KEY (member_id, space_id)
);
CREATE INDEX ON recallgate.space_grants (space_id);

-- How far background work has come in a thread. Messages after `held_after`, through `held_through`, were passed over,
-- and wait until someone asks for them.
CREATE TABLE recallgate.memory_progress (
  thread_id text PRIMARY KEY REFERENCES recallgate.threads ON DELETE CASCADE,
  extracted_through integer NOT NULL DEFAULT 0,
  held_after integer,
  held_through integer,
  failures integer NOT NULL DEFAULT 0,
  -- Our own words, never the model's.
  problem text,
  summary_rebuilt_at_seq integer NOT NULL DEFAULT 0
);

-- One process at a time extracts or consolidates for a scope.
CREATE TABLE recallgate.memory_work (
  scope_id bigint PRIMARY KEY REFERENCES recallgate.scopes ON DELETE CASCADE,
  token uuid NOT NULL,
  until timestamptz NOT NULL
);

-- What consolidation did, for undoing it. Only a summary's row holds text, and it goes with any message of its thread.
CREATE TABLE recallgate.memory_changes (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope_id bigint NOT NULL REFERENCES recallgate.scopes ON DELETE CASCADE,
  run_id uuid NOT NULL,
  type text NOT NULL CHECK (type IN ('merge', 'supersede', 'promote', 'profile', 'summary')),
  memory_key bigint REFERENCES recallgate.memories ON DELETE CASCADE,
  other_key bigint REFERENCES recallgate.memories ON DELETE CASCADE,
  thread_id text REFERENCES recallgate.threads ON DELETE CASCADE,
  summary_before json,
  at timestamptz NOT NULL DEFAULT now(),
  undone_at timestamptz
);
CREATE INDEX ON recallgate.memory_changes (scope_id, id);
CREATE INDEX ON recallgate.memory_changes (memory_key);
CREATE INDEX ON recallgate.memory_changes (other_key);
CREATE INDEX ON recallgate.memory_changes (thread_id);

-- The semantic cache holds no text: it points at a question and its answer in the transcript. An entry counts while
-- its `stamp` matches, which covers the epochs of every scope that its turn could read.
CREATE TABLE recallgate.cached_answers (
  question_key bigint PRIMARY KEY REFERENCES recallgate.messages ON DELETE CASCADE,
  scope_id bigint NOT NULL,
  answer_id text NOT NULL,
  stamp text NOT NULL,
  model_id integer,
  embedding real[],
  created_at timestamptz NOT NULL,
  expires_at timestamptz NOT NULL
);
CREATE INDEX ON recallgate.cached_answers (scope_id, created_at);

-- Only scopes that use the cache have a row.
CREATE TABLE recallgate.cache_epochs (
  scope_id bigint PRIMARY KEY REFERENCES recallgate.scopes ON DELETE CASCADE,
  epoch text NOT NULL
);

-- What an action's `evidence` quotes. Triggers fill it, and take the quotation out when its origin goes.
CREATE TABLE recallgate.evidence_links (
  action_id uuid NOT NULL REFERENCES recallgate.actions ON DELETE CASCADE,
  memory_key bigint REFERENCES recallgate.memories ON DELETE CASCADE,
  message_key bigint REFERENCES recallgate.messages ON DELETE CASCADE,
  -- Both as JSON strings, spelled as the evidence spells them.
  item_id text NOT NULL,
  quote text NOT NULL
);
CREATE INDEX ON recallgate.evidence_links (action_id);
CREATE INDEX ON recallgate.evidence_links (memory_key) WHERE memory_key IS NOT NULL;
CREATE INDEX ON recallgate.evidence_links (message_key) WHERE message_key IS NOT NULL;
