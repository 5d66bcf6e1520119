# Two writers of one row of a SET table.  INSERT ... SELECT drops it if the other commits.

setup { CREATE TABLE s (k int, v int) USING tdext WITH (primary_index = 'k', multiset = false); }
teardown { DROP TABLE s; }

session first
setup { BEGIN; }
step insert1 { INSERT INTO s VALUES (1, 1); }
step load1 { INSERT INTO s SELECT 1, i FROM generate_series(1, 20000) i; }
step commit1 { COMMIT; }
step abort1 { ROLLBACK; }

session second
step insert2 { INSERT INTO s VALUES (1, 1); }
step sibling2 { INSERT INTO s VALUES (1, 0); }
step select2 { INSERT INTO s SELECT 1, i FROM generate_series(0, 1) i RETURNING v; }
step load2 { INSERT INTO s SELECT 1, i FROM generate_series(-19990, 10) i; }
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM s; }
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM s; }
step ignore2 { INSERT INTO s VALUES (1, 1) ON CONFLICT DO NOTHING; }
step pack1 { SELECT tdext.pack('s'); }
step commit2 { COMMIT; }
step show { SELECT count(*), count(DISTINCT v) AS different FROM s; }

permutation insert1 sibling2 insert2 commit1 show
permutation insert1 select2 commit1 show
permutation insert1 select2 abort1 show
permutation insert1 load2 commit1 show
permutation load1 sibling2 insert2 commit1 show
permutation load1 select2 commit1 show
permutation load1 load2 commit1 show
permutation load1 load2 abort1 show

# Dropping a row for one that the snapshot cannot see would not be serializable.
permutation serializable2 insert1 commit1 select2 commit2 show
permutation repeatable2 insert1 commit1 ignore2 commit2 show

# A row that was only moved is the same row.
permutation insert1 commit1 serializable2 pack1 select2 commit2 show
