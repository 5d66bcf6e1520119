# A snapshot that is older than a change of ranges finds its rows as before, with any condition.

setup
{
  CREATE TABLE p (k int, part int) USING tdext
  WITH (primary_index = 'k', partition_by = 'RANGE_N(part BETWEEN 0 AND 29 EACH 10, 40 AND 49)');
  INSERT INTO p SELECT i, i % 10 FROM generate_series(1, 1000) i;
  INSERT INTO p SELECT i, 10 + i % 20 FROM generate_series(1, 1000) i;
  INSERT INTO p SELECT i, 40 FROM generate_series(1, 1000) i;
  INSERT INTO p VALUES (1, 5);
}

teardown { DROP TABLE p; }

session reader
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS started; }
step rows { SET LOCAL tdext.vectorize = off; }
step look
{
  SELECT (SELECT count(*) FROM p WHERE part < 10) AS first, (SELECT count(*) FROM p WHERE part = 15) AS second,
         (SELECT count(*) FROM p WHERE part = 40) AS last, (SELECT count(*) FROM p WHERE k = 1 AND part < 10) AS probed;
}
step change { UPDATE p SET k = 0 WHERE k = 2 AND part = 2; }
step end { COMMIT; }

session alterer
step drop { SELECT tdext.alter_ranges('p', 'DROP RANGE BETWEEN 0 AND 9', with_delete => true); }
step shift { SELECT tdext.alter_ranges('p', 'ADD RANGE BETWEEN 30 AND 39'); }

permutation begin drop look rows look change end look
permutation begin shift look rows look change end look
