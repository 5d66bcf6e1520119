# Rows that the mover cannot claim stay where they are, and exist once.  The mover's old snapshot
# stands in for the time between reading a row and claiming it.

# On a cluster, the few rows of one transaction go to one node.
setup
{
  CREATE TABLE t (id int PRIMARY KEY, n int) USING tdext;
  INSERT INTO t VALUES (1, 0), (2, 0);
  DO $$ BEGIN PERFORM tdext.pack('t'); END $$;
  INSERT INTO t VALUES (3, 0), (4, 0);
}
teardown { DROP TABLE t; }

session mover
step m_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM FROM t; END $$; }
step m_pack { DO $$ BEGIN PERFORM tdext.pack('t'); END $$; }
step m_rows { SELECT string_agg(t::text, ' ' ORDER BY id) FROM t; }
step m_commit { COMMIT; }

session writer
step w_begin { BEGIN; }
step w_lock { SELECT id FROM t WHERE id IN (1, 3) ORDER BY id FOR KEY SHARE; }
step w_change { UPDATE t SET n = 1 WHERE id IN (1, 3); DELETE FROM t WHERE id = 2; }
step w_commit { COMMIT; }
step w_abort { ROLLBACK; }
step w_places { SELECT *, split_part(ltrim(ctid::text, '('), ',', 1) AS block FROM t ORDER BY id; }
step w_by_index { SET enable_seqscan = off; SELECT string_agg(t::text, ' ') FROM t WHERE id > 0; RESET enable_seqscan; }

permutation w_begin w_lock m_pack w_places w_commit m_pack w_places w_by_index
permutation w_begin w_change m_pack m_rows w_commit w_by_index m_pack w_by_index
permutation w_begin w_change m_pack w_abort w_by_index m_pack w_by_index
permutation m_repeatable w_change m_pack m_rows m_commit m_rows w_by_index
