# CREATE INDEX CONCURRENTLY must index rows that are loaded into a container after its first scan.
# The index expression holds the build at an advisory lock.

setup
{
  CREATE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
  BEGIN
    PERFORM pg_advisory_xact_lock_shared(1);
    RETURN $1;
  END $$;
  CREATE TABLE t (id int) USING tdext;
  INSERT INTO t VALUES (0);
}
teardown { DROP TABLE t; DROP FUNCTION gate; }

session builder
step b_create { CREATE UNIQUE INDEX CONCURRENTLY ON t (gate(id)); }
step b_count { SET enable_seqscan = off; SELECT count(*) FROM t WHERE gate(id) >= 0; }

session loader
step l_close { SELECT pg_advisory_lock(1); }
step l_load { INSERT INTO t SELECT generate_series(1, 20000); DELETE FROM t WHERE id = 5; }
step l_packed { SELECT count(*) FROM t WHERE ctid >= '(2147483648,0)'; }
step l_open { SELECT pg_advisory_unlock(1); }

permutation l_close b_create l_load l_packed l_open b_count
