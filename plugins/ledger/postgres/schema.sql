-- Makes the ledger in an empty schema, and leaves any other alone.
DO $make$ BEGIN
  PERFORM pg_advisory_xact_lock(1215261796, 0); -- "Hold"
  IF NOT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = current_schema()) THEN

    CREATE TABLE holdfast_format (version integer NOT NULL);
    INSERT INTO holdfast_format VALUES (1);

    -- The last version given out. A row would leave a dead copy at each commit.
    CREATE SEQUENCE clock;

    -- Free space lets a run's head be rewritten in its page. A vacuum that truncates would lock out readers.
    CREATE TABLE entries (key bytea PRIMARY KEY, version bigint NOT NULL, value bytea NOT NULL)
      WITH (fillfactor = 85, toast_tuple_target = 8160, vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0.02);
    -- Compression would run under the lock.
    ALTER TABLE entries ALTER value SET STORAGE EXTERNAL;

    -- Transactions are numbered from 1, and number n gets the version base + n. They come in
    -- waves, in which none touches what an earlier one writes. The *_ends say where each wave ends
    -- in the other arrays. A check is listed once in a wave, and the use_* say who depends on it.
    CREATE PROCEDURE commit_batch(
      txns integer, check_ends integer[], put_ends integer[], delete_ends integer[],
      check_keys bytea[], check_versions bigint[], use_checks integer[], use_txns integer[],
      put_txns integer[], put_keys bytea[], put_values bytea[],
      delete_txns integer[], delete_keys bytea[],
      INOUT base bigint, INOUT conflicts integer[]
    ) LANGUAGE plpgsql AS $commit$
    DECLARE
      c integer := 0; p integer := 0; d integer := 0;
      held boolean[];
    BEGIN
      -- Rows cannot be locked for absent keys, so writers take turns. Each statement
      -- below takes its snapshot after this, and sees all that the last writer did.
      PERFORM pg_advisory_xact_lock(1215261796, 'entries'::regclass::oid::integer);

      -- setval is logged, so the commit makes it durable. Nothing rests on the time: it
      -- only keeps versions new when the database has gone back to an older state.
      base := setval('clock', greatest(nextval('clock'), (date_part('epoch', clock_timestamp()) * 1e6)::bigint) + txns) - txns;
      conflicts := '{}';

      FOR wave IN 1 .. cardinality(check_ends) LOOP
        IF check_ends[wave] > c THEN
          held := array(
            SELECT k.version = coalesce((SELECT e.version FROM entries e WHERE e.key = k.key), 0)
            FROM (SELECT unnest(check_keys[c+1 : check_ends[wave]]) AS key, unnest(check_versions[c+1 : check_ends[wave]]) AS version) k);
          IF false = ANY (held) THEN
            conflicts := conflicts || array(SELECT DISTINCT u.txn FROM unnest(use_checks, use_txns) u(n, txn) WHERE NOT held[u.n - c]);
          END IF;
          c := check_ends[wave];
        END IF;

        IF put_ends[wave] > p THEN
          INSERT INTO entries
          SELECT w.key, base + w.txn, w.value
          FROM (SELECT unnest(put_txns[p+1 : put_ends[wave]]) AS txn, unnest(put_keys[p+1 : put_ends[wave]]) AS key,
            unnest(put_values[p+1 : put_ends[wave]]) AS value) w
          WHERE w.txn <> ALL (conflicts)
          ON CONFLICT (key) DO UPDATE SET version = excluded.version, value = excluded.value;
          p := put_ends[wave];
        END IF;

        IF delete_ends[wave] > d THEN
          DELETE FROM entries WHERE key = ANY (array(
            SELECT w.key
            FROM (SELECT unnest(delete_txns[d+1 : delete_ends[wave]]) AS txn, unnest(delete_keys[d+1 : delete_ends[wave]]) AS key) w
            WHERE w.txn <> ALL (conflicts)));
          d := delete_ends[wave];
        END IF;
      END LOOP;

      -- Here, and not at the client's word: the server then never holds the
      -- lock while it waits for a host, which may be frozen or cut off.
      COMMIT;
    END $commit$;

  END IF;
  COMMIT;
END $make$
