# Core's executor on distributed tables: which nodes it needs, concurrent writers, and replication.
use strict;
use warnings;

use Tdext::Cluster qw(start_cluster);
use Test::More;

my ($pe, @nodes) = start_cluster('rows', 3,
	conf => [ 'wal_level = logical', 'max_wal_senders = 4', 'deadlock_timeout = 50ms', 'tdext.load_min_rows = 5',
		'wal_retrieve_retry_interval = 100ms' ]);
my $transactions = $ENV{TDEXT_TRANSACTIONS} // 50;

sub value
{
	my ($sql) = @_;

	return $pe->safe_psql('postgres', "SET tdext.vectorize = off; $sql");
}

value(<<'SQL');
CREATE TABLE item (k int PRIMARY KEY, code int UNIQUE, day int) USING tdext
WITH (primary_index = 'k', partition_by = 'RANGE_N(day BETWEEN 0 AND 9 EACH 1)');
INSERT INTO item SELECT i, -i, i % 10 FROM generate_series(1, 9000) i;
CREATE TABLE account (k int, n int) USING tdext WITH (unique_primary_index = 'k');
INSERT INTO account SELECT i, 0 FROM generate_series(1, 30) i;
CREATE TABLE part (k int REFERENCES item, code int REFERENCES item (code)) USING tdext;
CREATE INDEX ON part (k);
CREATE INDEX ON part (code);
INSERT INTO part SELECT i, -i FROM generate_series(1, 48) i;
ANALYZE item;
SQL

is(value(q{SELECT count(*) FROM part GROUP BY (ctid::text::point)[1]::int / 512}), "16\n16\n16",
	'rows without a primary index are spread');
is( value(q{
	BEGIN;
	INSERT INTO part VALUES (70, -71);
	DELETE FROM item WHERE code = -72;
	SELECT seq_scan, idx_scan > 0 FROM pg_stat_xact_user_tables WHERE relname = 'item';
	ROLLBACK}),
	'0|t', 'foreign keys and secondary keys are looked up without a scan');

my $plan = value('EXPLAIN ANALYZE SELECT * FROM item WHERE day = 3 AND k % 100 = 3');
like($plan, qr/rows=90(\.00)? loops.*Nodes: node1, node2, node3/s, 'a scan visits all nodes');
unlike($plan, qr/Rows Removed/, 'and they apply its conditions');
is( value(q{
	CREATE FUNCTION code_of(int) RETURNS int STABLE PARALLEL SAFE LANGUAGE plpgsql
	AS 'BEGIN RETURN (SELECT code FROM item WHERE k = $1); END';
	CREATE TABLE wanted WITH (parallel_workers = 1) AS SELECT generate_series(1, 20) k;
	SET parallel_setup_cost = 0;
	SET parallel_tuple_cost = 0;
	SET parallel_leader_participation = off;
	SELECT sum(code_of(k)) FROM wanted}),
	-210, 'a function in a parallel worker reads the shards');

# Every change keeps the sum of n and the uniqueness of code, wherever it sends the rows.
value(<<'SQL');
CREATE TABLE mixed (k int, id int UNIQUE, code int UNIQUE, n int) USING tdext WITH (primary_index = 'k');
INSERT INTO mixed SELECT i, i, NULL, 0 FROM generate_series(1, 3) i;
CREATE TABLE outcomes (choice int, state text);
CREATE PROCEDURE work(choice int, x int) LANGUAGE plpgsql AS $$
DECLARE
  changed bigint;
BEGIN
  BEGIN
    EXECUTE (ARRAY[
      'UPDATE mixed SET k = $1, n = n + 1 WHERE id = $1 % 3 + 1',
      'INSERT INTO mixed VALUES ($1, $1 % 3 + 1) ON CONFLICT (id) DO UPDATE SET k = -$1, n = mixed.n + 1',
      'INSERT INTO mixed VALUES ($1, NULL, $1 % 20)',
      'INSERT INTO mixed VALUES ($1, NULL, $1 % 20) ON CONFLICT DO NOTHING',
      'INSERT INTO mixed SELECT $1 + i, NULL, $1 % 20 + i FROM generate_series(0, 5) i',
      'UPDATE mixed SET code = code + 1 WHERE code = $1 % 20',
      'DELETE FROM mixed WHERE code BETWEEN $1 % 20 AND $1 % 20 + 9',
      'SELECT tdext.pack(''mixed'')'])[choice] USING x;
    GET DIAGNOSTICS changed = ROW_COUNT;
    ASSERT choice > 2 OR changed = 1, 'a row was not found';
    INSERT INTO outcomes VALUES (choice, 'done');
  EXCEPTION WHEN unique_violation OR deadlock_detected THEN
    INSERT INTO outcomes VALUES (choice, SQLSTATE);
  END;
  ASSERT (SELECT count(code) = count(DISTINCT code) AND count(id) = 3 FROM mixed), 'a row is doubled or lost';
END $$;
SQL
$pe->pgbench(
	"-n -c4 -j2 -t$transactions --random-seed=1",
	0, [qr/processed: (\d+)\/\1/], [qr/seed/],
	'concurrent writers of keys that span the nodes',
	{ work => "\\set choice random(1, 8)\n\\set x random(1, 1000)\nCALL work(:choice, :x);" });
is(value(q{SELECT (SELECT sum(n) FROM mixed) - count(*) FROM outcomes WHERE choice <= 2 AND state = 'done'}),
	0, 'no update is lost');
cmp_ok(value(q{SELECT count(*) FROM outcomes WHERE state = '23505'}), '>', 0, 'the writers did collide');
is(value(q{SELECT * FROM tdext.check_table('mixed')}), q{}, 'the table is sound');

# Another database of a node is as good a publisher as any.
my $tables = q{
	CREATE TABLE keyed (id int PRIMARY KEY, k int, note text) %1$s;
	CREATE TABLE whole (k int, n int) %1$s;
	ALTER TABLE whole REPLICA IDENTITY FULL};
my $publisher = $nodes[0];
$publisher->safe_psql('postgres', 'CREATE DATABASE source');
$publisher->safe_psql(
	'source', sprintf($tables, q{}) . q{;
	INSERT INTO keyed SELECT i, i, 'copied' FROM generate_series(1, 300) i;
	CREATE PUBLICATION p FOR ALL TABLES});
value(sprintf($tables, q{USING tdext WITH (primary_index = 'k')}));
value(q{CREATE SUBSCRIPTION s CONNECTION $$} . $publisher->connstr('source') . q{$$ PUBLICATION p});
$pe->wait_for_subscription_sync($publisher, 's');
$publisher->safe_psql(
	'source', q{
	INSERT INTO whole SELECT i % 20, 0 FROM generate_series(1, 40) i;
	UPDATE keyed SET k = -k WHERE id % 20 = 0;
	UPDATE keyed SET id = -id, note = 'changed' WHERE id % 30 = 0;
	DELETE FROM keyed WHERE id % 7 = 0;
	UPDATE whole SET k = k + 100 WHERE k < 5;
	DELETE FROM whole WHERE k IN (7, 101)});
$publisher->wait_for_catchup('s');
my $contents = join ' UNION ALL ', map { "SELECT count(*), sum(hashtext(t::text)) FROM $_ t" } qw(keyed whole);
is(value("$contents ORDER BY 1"), $publisher->safe_psql('source', "$contents ORDER BY 1"),
	'a subscription copies and applies changes');
value('DROP SUBSCRIPTION s');

my ($key, $new_key) = grep { value("EXPLAIN SELECT * FROM item WHERE k = $_") =~ /Nodes: node1$/m } 1 .. 12;
value("DELETE FROM account WHERE k = $new_key");
$_->stop for @nodes[ 1, 2 ];
is(value("SELECT code FROM item WHERE k = $key"), -$key, 'a lookup needs only the node of its key');
is(value("SET tdext.enable_row_scan = off; SELECT code FROM item WHERE k = $key"), -$key, 'also by an index');
is( value(qq{
	INSERT INTO account VALUES ($new_key, 5);
	UPDATE account SET n = n + 1 WHERE k = $new_key;
	UPDATE item SET day = 0 WHERE k = $key;
	DELETE FROM account WHERE k = $new_key RETURNING n}),
	6, 'and so does a change that makes no new secondary key');

my (undef, $rows, $error) = $pe->psql('postgres', 'SET tdext.vectorize = off; SELECT count(*) FROM item');
is($rows, q{}, 'a scan gives no partial result');
like($error, qr/node "node[23]"/, 'and names a node that is down');

done_testing();
