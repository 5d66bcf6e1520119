# A writer follows a row whose primary index another has changed, though it may now be on another
# node.  Of the keys that the row passes through, some are sure to lie apart.

setup
{
  CREATE TABLE m (k int, id int UNIQUE, n int) USING tdext WITH (primary_index = 'k');
  INSERT INTO m VALUES (1, 1, 0), (2, 2, 0);
  SELECT tdext.pack('m');
  CREATE PROCEDURE wander() LANGUAGE plpgsql AS $$
  BEGIN
    FOR i IN 1..6 LOOP
      UPDATE m SET k = k + 10 WHERE id = 1;
      UPDATE m SET n = n + 1 WHERE id = 1;
    END LOOP;
  END $$;
}

teardown { DROP TABLE m; DROP PROCEDURE wander; }

session first
setup { BEGIN; SAVEPOINT s; }
step wander1 { CALL wander(); }
step undo1 { ROLLBACK TO s; }
step move1 { UPDATE m SET k = -7 WHERE id = 1; }
step delete1 { DELETE FROM m WHERE id = 1; }
step commit1 { COMMIT; }

session second
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM m; }
step update2 { UPDATE m SET n = n + 100, k = k + 1 WHERE id = 1 RETURNING *; }
step recheck2 { UPDATE m SET n = n + 100 WHERE id = 1 AND n = 0 RETURNING *; }
step delete2 { DELETE FROM m WHERE id = 1 RETURNING *; }
step lock2 { SELECT * FROM m WHERE id = 1 FOR UPDATE; }
step merge2 { MERGE INTO m USING (VALUES (1)) v(id) ON m.id = v.id WHEN MATCHED THEN UPDATE SET n = n + 100; }
step upsert2 { INSERT INTO m VALUES (3, 1, 0) ON CONFLICT (id) DO UPDATE SET n = m.n + 100 RETURNING *; }
step commit2 { COMMIT; }
step show { SELECT * FROM m ORDER BY id; }

permutation wander1 update2 commit1 show
permutation wander1 recheck2 commit1 show
permutation wander1 delete2 commit1 show
permutation wander1 lock2 commit1
permutation wander1 merge2 commit1 show
permutation wander1 upsert2 commit1 show
permutation wander1 delete1 update2 commit1 show
permutation wander1 undo1 move1 update2 commit1 show
permutation repeatable2 wander1 update2 commit1 commit2 show
