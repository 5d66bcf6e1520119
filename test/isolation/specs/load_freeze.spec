# As on heap, a snapshot older than a load sees its rows only after COPY FREEZE.

setup { CREATE TABLE f (k int) USING tdext WITH (unique_primary_index = 'k'); }
teardown { DROP TABLE f; }

session reader
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step count { SELECT count(*), EXISTS (SELECT FROM tdext.blocks('f')) AS containers FROM f; }
teardown { COMMIT; }

session loader
setup { BEGIN; TRUNCATE f; }
step copy { COPY f FROM PROGRAM 'seq 2000'; }
step freeze { COPY f FROM PROGRAM 'seq 2000' (FREEZE); }
step duplicate { COPY f FROM PROGRAM 'seq 2000; echo 7' (FREEZE); }
step commit { COMMIT; }

permutation copy commit count
permutation freeze commit count
permutation duplicate commit count
