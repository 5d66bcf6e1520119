# The action of a foreign key under REPEATABLE READ objects to rows that the transaction does not
# see, also where it would be applied as a set, or by the node that has the key.

setup
{
  SET tdext.load_min_rows = 10;
  CREATE TABLE parent (id int PRIMARY KEY);
  CREATE TABLE by_key (id int REFERENCES parent ON DELETE CASCADE) USING tdext WITH (primary_index = 'id');
  CREATE TABLE by_set (id int, n int) USING tdext WITH (primary_index = 'n');
  INSERT INTO parent VALUES (1);
  INSERT INTO by_set SELECT 1, i FROM generate_series(1, 50) i;
  ALTER TABLE by_set ADD FOREIGN KEY (id) REFERENCES parent ON DELETE CASCADE;
  ANALYZE by_set;
}
teardown { DROP TABLE by_key, by_set, parent; }

session deleter
setup { SET tdext.load_min_rows = 10; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM parent; }
step delete { DELETE FROM parent; }
step commit { COMMIT; }

session writer
step keyed { INSERT INTO by_key VALUES (1); }
step set { INSERT INTO by_set VALUES (1, 51); }
step show { SELECT (SELECT count(*) FROM by_key) AS by_key, count(*) AS by_set FROM by_set; }

permutation delete commit show
permutation keyed delete commit show
permutation set delete commit show
