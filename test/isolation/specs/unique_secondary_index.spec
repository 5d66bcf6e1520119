# Writers of one secondary key, whose rows have different primary indexes and so may lie on different
# nodes.  They wait for each other as they would in one btree.

setup
{
  CREATE TABLE u (k int, code int UNIQUE, late int UNIQUE INITIALLY DEFERRED, span int4range,
                  EXCLUDE USING gist (span WITH &&)) USING tdext WITH (primary_index = 'k');
  CREATE TABLE b (k int, code int UNIQUE) USING tdext WITH (primary_index = 'k');
  INSERT INTO u VALUES (1, 1);
  SELECT tdext.pack('u');
}

teardown { DROP TABLE u, b; }

session first
setup { BEGIN; SAVEPOINT s; }
step insert1 { INSERT INTO u VALUES (2, 5); }
step keep1 { UPDATE u SET span = '[0,1)' WHERE k = 1; }
step delete1 { DELETE FROM u WHERE k = 1; }
step again1 { INSERT INTO u VALUES (6, 1); }
step late1 { INSERT INTO u VALUES (2, NULL, 5); }
step span1 { INSERT INTO u VALUES (2, NULL, NULL, '[1,5)'); }
step row1 { INSERT INTO b VALUES (0, 500); }
step load1 { INSERT INTO b SELECT i, i FROM generate_series(1, 2000) i; }
step undo1 { ROLLBACK TO s; }
step commit1 { COMMIT; }

session second
setup { BEGIN; }
step insert2 { INSERT INTO u VALUES (3, 5); }
step old2 { INSERT INTO u VALUES (3, 1); }
step update2 { UPDATE u SET code = 5 WHERE k = 1; }
step upsert2 { INSERT INTO u VALUES (3, 5) ON CONFLICT (code) DO UPDATE SET late = 7; }
step late2 { INSERT INTO u VALUES (3, NULL, 5); }
step span2 { INSERT INTO u VALUES (3, NULL, NULL, '[4,9)'); }
step ignore2 { INSERT INTO u VALUES (3, NULL, NULL, '[4,9)') ON CONFLICT ON CONSTRAINT u_span_excl DO NOTHING; }
step row2 { INSERT INTO b VALUES (-1, 500); }
step load2 { INSERT INTO b SELECT -i, 500 * i FROM generate_series(0, 2000) i WHERE i NOT IN (2, 3, 4); }
step commit2 { COMMIT; }
step show { SELECT *, (SELECT count(*) FROM b) FROM u ORDER BY k; }

permutation insert1 insert2 commit1 commit2 show
permutation insert1 insert2 undo1 commit2 commit1 show
permutation insert1 update2 commit1 commit2 show
permutation insert1 upsert2 commit1 commit2 show
permutation insert1 upsert2 undo1 commit2 commit1 show
permutation keep1 old2 commit1 commit2 show
permutation delete1 old2 commit1 commit2 show

# One who waits has no entry yet, so the key's holder does not wait for it in turn.
permutation delete1 old2 again1 commit1 commit2 show

permutation late1 late2 commit2 commit1 show
permutation late1 late2 commit2 undo1 commit1 show
permutation span1 span2 commit1 commit2 show
permutation span1 span2 undo1 commit2 commit1 show
permutation span1 ignore2 commit1 commit2 show
permutation row1 load2 commit1 commit2 show
permutation load1 row2 commit1 commit2 show
permutation load1 load2 commit1 commit2 show
permutation load1 load2 undo1 commit2 commit1 show
