# Writers that meet a moved row.  Rows 1 and 2 start packed and rows 3 and 4 in the delta, and
# tdext.pack() moves all four.  No level of isolation may notice.

# On a cluster, the few rows of one transaction go to one node.
setup
{
  CREATE TABLE t (id int PRIMARY KEY, n int) USING tdext;
  INSERT INTO t VALUES (1, 0), (2, 0);
  CREATE FUNCTION bump() RETURNS void LANGUAGE sql AS 'UPDATE t SET n = n + 1 WHERE id = 1';
  CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE NOTICE '% of %', TG_OP, OLD; RETURN NULL; END $$;
  DO $$ BEGIN PERFORM tdext.pack('t'); END $$;
  INSERT INTO t VALUES (3, 0), (4, 0);
}
teardown { DROP TABLE t; DROP FUNCTION bump, tell; }

session mover
step m_begin { BEGIN; }
step m_pack { DO $$ BEGIN PERFORM tdext.pack('t'); END $$; }
step m_insert { INSERT INTO t VALUES (5, 0); }
step m_commit { COMMIT; }
step m_abort { ROLLBACK; }
step m_update { UPDATE t SET n = n + 10 WHERE id IN (1, 3); }
step m_watch { CREATE CONSTRAINT TRIGGER tell AFTER UPDATE OR DELETE ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION tell(); }
step m_vacuum { VACUUM (TRUNCATE off, INDEX_CLEANUP on) t; }

session writer
step w_begin { BEGIN; }
step w_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM FROM t; END $$; }
step w_update_packed { UPDATE t SET n = n + 1 WHERE id = 1 RETURNING *; }
step w_update_delta { UPDATE t SET n = n + 1 WHERE id = 3 RETURNING *; }
step w_delete { DELETE FROM t WHERE id IN (2, 4) RETURNING *; }
step w_skip_locked { SELECT * FROM t ORDER BY id DESC FOR UPDATE SKIP LOCKED; }
step w_nowait { SELECT * FROM t ORDER BY id FOR KEY SHARE NOWAIT; }
step w_duplicate { INSERT INTO t VALUES (3, 0); }
step w_upsert { INSERT INTO t VALUES (1, 0), (3, 0) ON CONFLICT (id) DO UPDATE SET n = 7 RETURNING *; }
step w_twice { WITH first AS (UPDATE t SET n = 1 WHERE id = 1 RETURNING bump()) UPDATE t SET n = 2 FROM first WHERE id = 1; }
step w_rows { SELECT string_agg(t::text, ' ' ORDER BY id) FROM t; }
step w_by_index { SET LOCAL enable_seqscan = off; SELECT string_agg(t::text, ' ') FROM t WHERE id > 0; }
step w_commit { COMMIT; }

# They wait for the mover, and go on whether it commits or not.
permutation m_begin m_pack w_update_packed m_commit w_rows
permutation m_begin m_pack w_update_delta m_commit w_rows
permutation m_begin m_pack w_delete m_commit w_rows
permutation m_begin m_pack w_update_packed m_abort w_update_delta w_delete w_rows
permutation m_begin m_pack w_skip_locked m_commit
permutation m_begin m_pack w_skip_locked m_abort
permutation m_begin m_pack w_nowait m_commit
permutation m_begin m_pack w_duplicate m_commit
permutation m_begin m_pack w_upsert m_commit

# A real update after the move is found and rechecked.
permutation m_begin m_pack m_update w_update_packed m_commit w_rows
permutation m_begin m_pack m_update w_update_delta m_commit w_rows

# So is one before the move, and past both, the statement's own conflicting changes.
permutation m_begin m_update m_pack w_update_delta m_commit w_rows
permutation m_begin m_update m_pack w_twice m_commit w_rows

# A deferred trigger gets its old row, though the place where the statement found it has been reused.
permutation m_watch m_begin m_pack w_begin w_update_delta m_commit m_vacuum m_insert w_commit
permutation m_watch m_begin m_pack w_begin w_delete m_commit m_vacuum m_insert w_commit

# An old snapshot changes rows in their new place, and then sees each row once.
permutation w_repeatable m_pack w_update_packed w_update_delta w_delete w_rows w_by_index w_update_delta w_commit w_rows
permutation w_repeatable m_pack m_insert m_pack w_update_packed w_update_delta w_rows w_by_index w_commit w_rows
permutation w_repeatable m_pack w_upsert w_rows w_commit

# It still fails if the row was really changed.
permutation w_repeatable m_pack m_update w_update_packed w_commit
permutation w_repeatable m_pack m_update w_update_delta w_commit
