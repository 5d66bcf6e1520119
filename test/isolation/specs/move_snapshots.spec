# Old snapshots and open cursors keep their view while rows are deleted, moved and vacuumed.

# On a cluster, the few rows of one transaction go to one node.
setup
{
  CREATE TABLE t (id int PRIMARY KEY, n int) USING tdext;
  INSERT INTO t VALUES (1, 0), (2, 0);
  DO $$ BEGIN PERFORM tdext.pack('t'); END $$;
  INSERT INTO t VALUES (3, 0), (4, 0);
}
teardown { DROP TABLE t; }

session reader
step r_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS started; }
step r_open { BEGIN; DECLARE c CURSOR FOR SELECT * FROM t; FETCH c; }
step r_fetch { FETCH ALL c; }
step r_rows { SELECT string_agg(t::text, ' ' ORDER BY id) FROM t; }
step r_by_index { SET LOCAL enable_seqscan = off; SELECT string_agg(t::text, ' ') FROM t WHERE id > 0; }
step r_commit { COMMIT; }

session other
step o_change { UPDATE t SET n = 1 WHERE id = 1; DELETE FROM t WHERE id IN (2, 4); INSERT INTO t VALUES (5, 0); }
step o_pack { DO $$ BEGIN PERFORM tdext.pack('t'); END $$; }
step o_vacuum { VACUUM t; }
step o_full { VACUUM FULL t; }
step o_cluster { CLUSTER t USING t_pkey; }
step o_reindex { REINDEX TABLE t; }

permutation r_repeatable o_change o_pack o_vacuum r_rows r_by_index r_commit r_rows
permutation r_open o_change o_pack o_vacuum r_fetch r_commit
permutation r_repeatable o_change o_pack o_reindex r_by_index r_commit
permutation r_repeatable o_change o_full r_rows r_by_index r_commit r_rows
permutation r_repeatable o_change o_pack o_full r_rows r_by_index r_commit r_rows
permutation r_repeatable o_change o_pack o_cluster r_rows r_by_index r_commit r_rows
