-- Queues each JobRequest of a JSON array. It writes graphile-worker's table itself, because add_job would rewrite a
-- waiting job on every turn, use up a 32-bit task id on every call, and NOTIFY, which makes all commits queue.
CREATE FUNCTION recallgate.enqueue(jobs jsonb) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
  job jsonb;
  task integer;
  job_key text;
  due timestamptz;
  debounce boolean;
  job_flags jsonb;
BEGIN
  -- One order for everybody, so that two callers can't deadlock on each other's keys.
  FOR job IN SELECT value FROM jsonb_array_elements(jobs) WITH ORDINALITY
             ORDER BY value->>'name', value->>'key', ordinality LOOP
    job_key := (job->>'name') || ':' || (job->>'key');
    due := coalesce((job->>'runAt')::timestamptz,
                    now() + coalesce((job->>'delayMs')::float8, 0) * interval '1 millisecond');
    debounce := coalesce((job->>'debounce')::boolean, false);
    job_flags := CASE WHEN job->>'runAt' IS NOT NULL THEN '{"deadline": true}'::jsonb END;

    IF job_key IS NOT NULL AND NOT debounce THEN
      -- Workers skip a locked row, so the waiting job can't start before the caller's writes are visible to it.
      PERFORM FROM recallgate_jobs._private_jobs j
        WHERE j.key = job_key AND j.is_available AND j.run_at <= due AND j.payload::jsonb = job->'payload'
          AND (j.flags IS NULL OR job_flags IS NOT NULL)
        FOR KEY SHARE;
      CONTINUE WHEN FOUND;
    END IF;

    LOOP
      SELECT id INTO task FROM recallgate_jobs._private_tasks WHERE identifier = job->>'name';
      EXIT WHEN FOUND;
      INSERT INTO recallgate_jobs._private_tasks (identifier) VALUES (job->>'name') ON CONFLICT DO NOTHING;
    END LOOP;

    LOOP
      INSERT INTO recallgate_jobs._private_jobs AS j (task_id, payload, run_at, max_attempts, key, flags)
        VALUES (task, coalesce(job->'payload', '{}')::json, due, coalesce((job->>'maxAttempts')::smallint, 10),
                job_key, job_flags)
        ON CONFLICT (key) DO UPDATE SET
          payload = excluded.payload, max_attempts = excluded.max_attempts, attempts = 0, last_error = NULL,
          run_at = CASE WHEN debounce OR NOT j.is_available THEN due ELSE least(j.run_at, due) END,
          flags = CASE WHEN debounce OR NOT j.is_available OR j.flags IS NOT NULL THEN job_flags END,
          revision = j.revision + 1, updated_at = now()
        WHERE j.locked_at IS NULL;
      EXIT WHEN FOUND;
      -- The job with this key is running, and may have read too early to see this request: it gives up the key.
      UPDATE recallgate_jobs._private_jobs j SET key = NULL WHERE j.key = job_key;
    END LOOP;
  END LOOP;
  RETURN coalesce(jsonb_array_length(jobs), 0);
END $$;

-- When each recurring job was last queued, by any process.
CREATE TABLE recallgate.recurring_jobs (
  name text PRIMARY KEY,
  queued_at timestamptz NOT NULL
);
