# Write skew is detected although the rows that were read have moved, and not where there is none.

# The table is local, since a cluster tracks reads by table and not by row.
setup
{
  CREATE TABLE t (id int PRIMARY KEY, n int) USING tdext WITH (map = 'td_localmap');
  INSERT INTO t VALUES (1, 0), (2, 0);
  DO $$ BEGIN PERFORM tdext.pack('t'); END $$;
  INSERT INTO t VALUES (3, 0), (4, 0);
}
teardown { DROP TABLE t; }

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; }
step a_read { SELECT n FROM t WHERE id = 1; }
step a_delete { DELETE FROM t WHERE id = 3; }
step a_delete_own { DELETE FROM t WHERE id = 1; }
step a_commit { COMMIT; }

session b
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; }
step b_start { SELECT 1 AS started; }
step b_read { SELECT n FROM t WHERE id = 3; }
step b_scan { SET LOCAL enable_seqscan = on; SELECT sum(n) FROM t; }
step b_delete { DELETE FROM t WHERE id = 1; }
step b_delete_other { DELETE FROM t WHERE id = 2; }
step b_commit { COMMIT; }

session mover
step m_pack { DO $$ BEGIN PERFORM tdext.pack('t'); END $$; }

permutation a_read b_read a_delete b_delete a_commit b_commit
permutation a_read b_read m_pack a_delete b_delete a_commit b_commit
permutation a_read b_start m_pack b_read a_delete b_delete a_commit b_commit
permutation a_read b_start m_pack a_delete b_read b_delete a_commit b_commit
permutation a_read b_start m_pack a_delete b_scan b_delete a_commit b_commit
permutation a_read b_read a_delete_own b_delete_other a_commit b_commit
