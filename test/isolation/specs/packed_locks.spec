# Locks on a packed row, and how a key-share lock passes to the row's later versions.

setup
{
  CREATE TABLE t (id int PRIMARY KEY, n int) USING tdext;
  INSERT INTO t VALUES (1, 0), (2, 0), (3, 0);
}
setup { DO $$ BEGIN PERFORM tdext.pack('t'); END $$; }
teardown { DROP TABLE t; }

session a
setup { BEGIN; }
step a_key_share { SELECT * FROM t WHERE id = 1 FOR KEY SHARE; }
step a_share { SELECT * FROM t WHERE id = 1 FOR SHARE; }
step a_delete_1_2 { DELETE FROM t WHERE id <= 2; }
step a_savepoint { SAVEPOINT s; }
step a_rollback_to { ROLLBACK TO s; }
step a_prepare { PREPARE TRANSACTION 'packed_locks'; }
step a_commit { COMMIT; }
step a_commit_prepared { COMMIT PREPARED 'packed_locks'; }

session b
step b_begin { BEGIN; }
step b_update { UPDATE t SET n = n + 1 WHERE id = 1; }
step b_update_key { UPDATE t SET id = 9 WHERE id = 1; }
step b_update_all { UPDATE t SET n = n + 1 RETURNING *; }
step b_commit { COMMIT; }

session c
step c_pack { DO $$ BEGIN PERFORM tdext.pack('t'); END $$; }
step c_delete { DELETE FROM t WHERE id = 1 RETURNING *; }
step c_nowait { SELECT * FROM t FOR UPDATE NOWAIT; }
step c_skip { SELECT * FROM t FOR UPDATE SKIP LOCKED; }

permutation a_key_share b_update c_delete a_commit
permutation b_begin b_update b_update a_key_share b_commit c_pack c_delete a_commit
permutation a_key_share b_update_key a_commit
permutation b_begin b_update_key a_key_share b_commit a_commit
permutation a_share c_nowait c_skip b_update a_commit
permutation a_savepoint a_share b_update a_rollback_to a_commit
permutation a_delete_1_2 b_update_all a_commit
permutation a_key_share a_prepare b_update c_nowait a_commit_prepared c_nowait
