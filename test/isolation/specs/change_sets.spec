# Statements that are applied as sets, beside other writers of their rows.  Rows 1 to 200 are
# packed, and row 201 is in the delta.

setup
{
  SET tdext.load_min_rows = 10;
  CREATE TABLE c (k int, v int) USING tdext WITH (unique_primary_index = 'k');
  INSERT INTO c SELECT i, 0 FROM generate_series(1, 200) i;
  INSERT INTO c VALUES (201, 0);
  CREATE TABLE news AS SELECT i AS k FROM generate_series(1, 201) i;
  ANALYZE c, news;
  CREATE FUNCTION applied() RETURNS text LANGUAGE plpgsql AS $$
  DECLARE
    plan jsonb;
  BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) UPDATE c SET v = v + 1 WHERE v < 50' INTO plan;
    RETURN left(jsonb_path_query_first(plan, '$.**.Applied') #>> ARRAY[]::text[], 8);
  END $$;
}
teardown { DROP TABLE c, news; DROP FUNCTION applied; }

session first
setup { SET tdext.load_min_rows = 10; BEGIN; }
step all1 { UPDATE c SET v = v + 1 WHERE v < 50; }
step how1 { SELECT applied(); }
step delete1 { DELETE FROM c WHERE v < 50; }
step shift1 { UPDATE c SET k = k + 1; }
step merge1 { MERGE INTO c USING news ON c.k = news.k WHEN MATCHED THEN UPDATE SET v = v + 1
              WHEN NOT MATCHED THEN INSERT VALUES (news.k, -1); }
step remove1 { DELETE FROM c WHERE k = 7; }
step add1 { MERGE INTO c USING news ON c.k = news.k + 300 WHEN MATCHED THEN DELETE
            WHEN NOT MATCHED THEN INSERT VALUES (news.k + 300, 0); }
step repeatable1 { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM c; }
step commit1 { COMMIT; }
step abort1 { ROLLBACK; }

session second
setup { SET tdext.load_min_rows = 10; BEGIN; }
step some2 { UPDATE c SET v = v + 10 WHERE k = 7; UPDATE c SET v = v + 10 WHERE k = 201; }
step beyond2 { UPDATE c SET v = 100 WHERE k = 7; }
step unchanged2 { UPDATE c SET v = 100 WHERE k = 7 AND v = 0; }
step delete2 { DELETE FROM c WHERE k = 7; }
step lock2 { SELECT * FROM c WHERE k = 7 FOR UPDATE; }
step share2 { SELECT * FROM c WHERE k = 7 FOR KEY SHARE; }
step impatient2 { SET LOCAL deadlock_timeout = '10ms'; }
step few2 { UPDATE c SET v = 0 WHERE k < 31; }
step insert2 { INSERT INTO c VALUES (7, 0); }
step other2 { INSERT INTO c VALUES (500, 100); }
step all2 { UPDATE c SET v = v + 10 WHERE v < 50; }
step repeatable2 { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM c; }
step pack2 { SELECT tdext.pack('c'); }
step commit2 { COMMIT; }

session third
setup { SET tdext.load_min_rows = 10; }
step all3 { UPDATE c SET v = v + 1000 WHERE v < 50; }
step clear3 { DELETE FROM c WHERE v < 50; }
step show { SELECT v, count(*), min(k), max(k) FROM c GROUP BY v ORDER BY v; }

# Others wait for the set, and go on to its new versions.
permutation how1 all1 other2 some2 commit1 commit2 show
permutation all1 all1 lock2 commit1 delete2 commit2 show
permutation all1 unchanged2 commit1 commit2 show
permutation all1 some2 abort1 commit2 show
permutation all1 insert2 commit1 commit2 show
permutation delete1 some2 commit1 commit2 show
permutation all1 all2 commit1 commit2 show
permutation shift1 all2 commit1 commit2 show
permutation repeatable2 all1 commit1 some2 commit2 show

# The set waits for the rows that others hold, and tests them again.
permutation some2 all1 commit2 commit1 show
permutation beyond2 all1 commit2 commit1 show
permutation beyond2 delete1 commit2 commit1 show
permutation delete2 merge1 commit2 commit1 show
permutation lock2 shift1 commit2 commit1 show
permutation repeatable1 some2 commit2 all1 commit1 show

# Sets of the same rows queue.
permutation all2 all1 commit2 all3 commit1 show

# A lock on the key does not wait for a set that keeps it, and holds for the new version.
permutation all1 share2 remove1 commit2 commit1 show
permutation all1 all1 share2 commit1 clear3 commit2 show
permutation all1 share2 abort1 clear3 commit2 show
permutation share2 all1 commit1 clear3 commit2 show

# A set that waits for a new key does not hold up the writer of that key.
permutation impatient2 other2 add1 few2 commit2 commit1 show

# A row that was only moved has not changed.
permutation repeatable1 pack2 commit2 all1 commit1 show
