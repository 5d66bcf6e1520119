# A probe under concurrent change: rechecks, old snapshots and write skew.

setup
{
  CREATE TABLE p (k int, v int) USING tdext
  WITH (primary_index = 'k', partition_by = 'RANGE_N(v BETWEEN 0 AND 999 EACH 10)');
  INSERT INTO p SELECT i, 0 FROM generate_series(1, 1000) i;
  SELECT tdext.pack('p');
  INSERT INTO p VALUES (0, 0);
  ANALYZE p;
  CREATE FUNCTION plan_of(statement text) RETURNS SETOF text LANGUAGE plpgsql
  AS $$ BEGIN RETURN QUERY EXECUTE 'EXPLAIN (COSTS OFF) ' || statement; END $$;
}

teardown { DROP TABLE p; DROP FUNCTION plan_of; }

session first
step begin1 { BEGIN; }
step serializable1 { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM p WHERE k = -2; }
step add1 { UPDATE p SET v = v + 10 WHERE k IN (0, 1); }
step rekey1 { UPDATE p SET k = -5 WHERE k = 1; }
step insert1 { INSERT INTO p VALUES (-1, 0); }
step pack1 { SELECT tdext.pack('p'); }
step commit1 { COMMIT; }

session second
step plan2 { SELECT line FROM plan_of('UPDATE p SET v = v + 1 WHERE k IN (0, 1)') line WHERE line !~ 'Nodes'; }
step add2 { WITH changed AS (UPDATE p SET v = v + 1 WHERE k IN (0, 1) RETURNING *) SELECT * FROM changed ORDER BY k; }
step join2 { WITH changed AS (UPDATE p SET v = p.v + q.v + 1 FROM p q WHERE p.k = 1 AND q.k = 2 RETURNING p.*) TABLE changed; }
step lock2 { SELECT * FROM p WHERE k IN (1, 2) AND v < 10 FOR UPDATE; }
step snapshot2 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step read2 { SELECT * FROM p WHERE k IN (-5, 0, 1) ORDER BY k; }
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM p WHERE k = -1; }
step insert2 { INSERT INTO p VALUES (-2, 0); }
step commit2 { COMMIT; }

permutation plan2 begin1 add1 add2 commit1
permutation begin1 rekey1 add2 commit1
permutation begin1 add1 join2 commit1
permutation begin1 add1 lock2 commit1
permutation begin1 pack1 add2 commit1
permutation snapshot2 add1 rekey1 pack1 read2 commit2 read2
permutation serializable1 serializable2 insert1 insert2 commit1 commit2
