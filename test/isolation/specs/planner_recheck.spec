# Steps find the rows of an UPDATE, DELETE or MERGE under its snapshot.  When another session has
# changed one meanwhile, the conditions are tested again on the new version, as on heap.
setup
{
  CREATE TABLE stock (id int, kind int, qty int) USING tdext;
  CREATE TABLE kinds (kind int, least_qty int) USING tdext;
  INSERT INTO stock SELECT g, g % 2, 10 FROM generate_series(1, 6) g;
  INSERT INTO kinds VALUES (1, 5), (1, 6);
}
setup { DO $$ BEGIN PERFORM tdext.pack('stock'); END $$; }
teardown { DROP TABLE stock, kinds; }

session other
step change { BEGIN; UPDATE stock SET qty = 0 WHERE id = 1; UPDATE stock SET kind = 0 WHERE id = 3;
              UPDATE stock SET qty = 20 WHERE id = 5; }
step commit { COMMIT; }

session main
step by_filter { UPDATE stock SET qty = qty + 1 WHERE kind = 1 AND qty > 5; }
step by_join { UPDATE stock s SET qty = qty + 1 FROM kinds k WHERE k.kind = s.kind AND qty > least_qty; }
step by_subquery { DELETE FROM stock s WHERE qty > (SELECT max(least_qty) FROM kinds k WHERE k.kind = s.kind); }
step by_merge { MERGE INTO stock s USING (SELECT kind, max(least_qty) FROM kinds GROUP BY kind) k
                ON k.kind = s.kind AND qty > max WHEN MATCHED THEN UPDATE SET qty = qty + 1; }
step set_subquery { UPDATE stock s SET qty = qty + (SELECT count(*) FROM kinds k WHERE k.kind = s.kind); }
step show { SELECT * FROM stock WHERE id % 2 = 1 ORDER BY id; }

permutation change by_filter commit show
permutation change by_join commit show
permutation change by_subquery commit show
permutation change by_merge commit show
permutation change set_subquery commit show
