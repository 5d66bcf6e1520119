# No snapshot sees a duplicate while sessions insert, load, update, delete and pack the same few keys.
use strict;
use warnings;

use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('unique', conf => [ 'deadlock_timeout = 20ms', 'tdext.load_min_rows = 5' ]);
my $transactions = $ENV{TDEXT_TRANSACTIONS} // 250;

$node->safe_psql(
	'postgres', <<'SQL');
CREATE TABLE u (k int, v int) USING tdext
WITH (unique_primary_index = 'k', partition_by = 'RANGE_N(v BETWEEN 0 AND 3 EACH 1)');
CREATE TABLE s (k int, v int) USING tdext WITH (primary_index = 'v', multiset = false);
CREATE TABLE refusals (state text);

CREATE PROCEDURE work(target text, choice int, k int) LANGUAGE plpgsql AS $$
DECLARE
  duplicates bigint;
BEGIN
  BEGIN
    EXECUTE format((ARRAY[
      'INSERT INTO %s VALUES ($1, $1 %% 3)',
      'INSERT INTO %s VALUES ($1, $1 %% 3) ON CONFLICT DO NOTHING',
      'INSERT INTO %s SELECT i, i %% 3 FROM generate_series($1, $1 + 2) i',
      'INSERT INTO %s SELECT i, i %% 3 FROM generate_series($1, $1 + 7) i',
      'UPDATE %s SET k = k + 3 WHERE k BETWEEN $1 AND $1 + 4',
      'UPDATE %s SET v = (v + 1) %% 3 WHERE k = $1',
      'DELETE FROM %s WHERE k BETWEEN $1 AND $1 + 20',
      'SELECT tdext.pack(%L)'])[choice], target) USING k;
    IF k % 10 = 0 THEN
      RAISE SQLSTATE 'TD000';
    END IF;
  EXCEPTION WHEN unique_violation OR deadlock_detected OR SQLSTATE 'TD000' THEN
    INSERT INTO refusals VALUES (SQLSTATE);
  END;
  EXECUTE format('SELECT count(*) - count(DISTINCT %s) FROM %s', CASE target WHEN 'u' THEN 'k' ELSE 'k * 3 + v' END, target)
  INTO duplicates;
  ASSERT duplicates = 0, format('%s has %s duplicates', target, duplicates);
END $$;
SQL

for my $table (qw(u s))
{
	$node->pgbench(
		"-n -c4 -j2 -t$transactions --random-seed=1",
		0, [qr/processed: (\d+)\/\1/], [qr/seed/],
		"writers of table $table",
		{ "work_$table" => "\\set choice random(1, 8)\n\\set k random(1, 60)\nCALL work('$table', :choice, :k);" });
	is($node->safe_psql('postgres', "SELECT * FROM tdext.check_table('$table')"), q{}, "table $table is sound");
	cmp_ok($node->safe_psql('postgres', "WITH gone AS (DELETE FROM refusals RETURNING *) SELECT count(*) FROM gone WHERE state = '23505'"),
		'>', 0, 'the writers did collide');
}

done_testing();
