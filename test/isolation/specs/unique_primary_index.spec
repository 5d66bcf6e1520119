# Two writers of one key: the second waits for the first, whichever way each of them writes.

setup
{
  CREATE TABLE u (k int, v text) USING tdext WITH (unique_primary_index = 'k');
  INSERT INTO u SELECT k, 'packed' FROM generate_series(1, 30) k;
  SELECT tdext.pack('u');
  DELETE FROM u WHERE k > 1;
  INSERT INTO u VALUES (2, 'delta');
}

teardown { DROP TABLE u; }

session first
setup { BEGIN; SAVEPOINT s; }
step insert1 { INSERT INTO u VALUES (5, 'first'); }
step load1 { INSERT INTO u SELECT i, 'first' FROM generate_series(5, 20005) i; }
step update1 { UPDATE u SET k = 5 WHERE k = 1; }
step keep1 { UPDATE u SET v = 'kept' WHERE k = 1; }
step delete1 { DELETE FROM u; }
step pack1 { SELECT tdext.pack('u'); }
step undo1 { ROLLBACK TO s; }
step commit1 { COMMIT; }

session second
step insert2 { INSERT INTO u VALUES (5, 'second'); }
step load2 { INSERT INTO u SELECT i, 'second' FROM generate_series(-19995, 5) i WHERE i NOT IN (1, 2); }
step update2 { UPDATE u SET k = 5 WHERE k = 2; }
step ignore2 { INSERT INTO u VALUES (5, 'second') ON CONFLICT DO NOTHING; }
step other2 { INSERT INTO u VALUES (-1, 'second'); }
step packed2 { INSERT INTO u VALUES (1, 'second'); }
step delta2 { INSERT INTO u VALUES (2, 'second'); }
step reload2 { INSERT INTO u SELECT i, 'second' FROM generate_series(1, 20000) i; }
step show { SELECT count(*), count(DISTINCT k) AS keys, string_agg(v, ' ' ORDER BY k) FILTER (WHERE k IN (1, 2, 5)) FROM u; }

permutation insert1 other2 insert2 commit1 show
permutation insert1 insert2 undo1 commit1 show
permutation insert1 load2 commit1 show
permutation insert1 load2 undo1 commit1 show
permutation insert1 update2 commit1 show
permutation insert1 ignore2 commit1 show
permutation insert1 ignore2 undo1 commit1 show
permutation load1 other2 insert2 commit1 show
permutation load1 insert2 undo1 commit1 show
permutation load1 load2 commit1 show
permutation load1 load2 undo1 commit1 show
permutation update1 insert2 commit1 show
permutation update1 packed2 commit1 show

# An update that keeps the key goes on holding it.
permutation keep1 packed2 keep1 commit1 show
permutation keep1 reload2 commit1 show

# A key whose row is being deleted is free only if that commits.
permutation delete1 packed2 commit1 show
permutation delete1 packed2 undo1 commit1 show
permutation delete1 reload2 commit1 show
permutation delete1 reload2 undo1 commit1 show

# A key whose row is being packed is never free.
permutation pack1 delta2 commit1 show
permutation pack1 packed2 commit1 show
permutation pack1 reload2 commit1 show
