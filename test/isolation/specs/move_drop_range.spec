# A transaction drops a range whose rows were packed after its snapshot, and sees them go.

setup
{
  CREATE TABLE t (id int) USING tdext WITH (partition_by = 'RANGE_N(id BETWEEN 1 AND 20 EACH 10)');
  INSERT INTO t VALUES (1), (2);
}
teardown { DROP TABLE t; }

session mover
step m_pack { DO $$ BEGIN PERFORM tdext.pack('t'); END $$; }

session dropper
step d_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step d_count { SELECT count(*) FROM t; }
step d_drop { DO $$ BEGIN PERFORM tdext.alter_ranges('t', 'DROP RANGE BETWEEN 1 AND 10', with_delete => true); END $$; }
step d_commit { COMMIT; }

permutation d_begin d_count m_pack d_drop d_count d_commit d_count
