# Money moves between accounts while rows are packed, merged, vacuumed and reindexed.  Every reader
# must see the same total, and a standby must replay it all to the same pages.  TDEXT_SECONDS
# makes the run longer.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server(
	'primary',
	allows_streaming => 1,
	conf => [
		'tdext.upkeep = on',
		"tdext.upkeep_naptime = '100ms'",
		'tdext.upkeep_min_rows = 1',
		"wal_consistency_checking = 'tdext'",
		"deadlock_timeout = '200ms'",
		'max_connections = 20',
		"shared_buffers = '16MB'",
		'log_statement = none'
	]);
$node->safe_psql(
	'postgres', q{
	CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL) USING tdext
		WITH (unique_primary_index = 'id');
	INSERT INTO account SELECT i, 0 FROM generate_series(1, 1200) i;
	CREATE TABLE branch (id int PRIMARY KEY, visits int) USING tdext;
	INSERT INTO branch SELECT i, 0 FROM generate_series(1, 20) i;
	CREATE TABLE visit (branch int REFERENCES branch ON DELETE CASCADE) USING tdext;
	CREATE TABLE tally (id int PRIMARY KEY, n int) USING tdext;
	CREATE TABLE heap_tally (id int PRIMARY KEY, n int);
	CREATE FUNCTION expect(ok bool, what text) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		IF ok IS NOT TRUE THEN RAISE 'violated: %', what; END IF;
	END $$});
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

my $balanced = q{SELECT expect(count(*) = 1200 AND sum(balance) = 0, 'the total') FROM account};
my $transfer = q{
	\set a random(1, 600)
	\set b random(601, 1200)
	BEGIN ISOLATION LEVEL %s;
	UPDATE account SET balance = balance - 1 WHERE id = :a;
	UPDATE account SET balance = balance + 1 WHERE id = :b;
	};
my %scripts = (
	'committed@20' => sprintf($transfer, 'READ COMMITTED') . 'COMMIT;',
	'repeatable@10' => sprintf($transfer, 'REPEATABLE READ') . "$balanced; COMMIT;",
	'serializable@5' => sprintf($transfer, 'SERIALIZABLE') . 'COMMIT;',
	'undone@3' => sprintf($transfer, 'READ COMMITTED') . 'ROLLBACK;',
	'bulk@1' => q{UPDATE account SET balance = balance + 1 - 2 * (id % 2) WHERE id <= 400;},
	'set@2' => q{BEGIN; SET LOCAL tdext.load_min_rows = 20;
		UPDATE account SET balance = balance + 1 - 2 * (id % 2) WHERE id BETWEEN 501 AND 700; COMMIT;},
	'scan@3' => "$balanced;",
	'index@3' => "BEGIN; SET LOCAL tdext.vectorize = off; SET LOCAL tdext.enable_row_scan = off;
		SET LOCAL enable_seqscan = off; $balanced WHERE id > 0; COMMIT;",
	'upsert@10' => q{
		\set id random(1, 50)
		BEGIN;
		INSERT INTO tally VALUES (:id, 1) ON CONFLICT (id) DO UPDATE SET n = tally.n + 1;
		INSERT INTO heap_tally VALUES (:id, 1) ON CONFLICT (id) DO UPDATE SET n = heap_tally.n + 1;
		COMMIT;},
	'visit@10' => q{
		\set id random(1, 20)
		BEGIN;
		INSERT INTO visit SELECT id FROM branch WHERE id = :id FOR KEY SHARE;
		UPDATE branch SET visits = visits + 1 WHERE id = :id;
		COMMIT;},
	'close@2' => q{
		\set id random(1, 20)
		DELETE FROM branch WHERE id = :id;
		SELECT expect(NOT EXISTS (SELECT FROM visit WHERE branch NOT IN (SELECT id FROM branch)), 'the key');
		INSERT INTO branch VALUES (:id, 0) ON CONFLICT DO NOTHING;},
	'pack@4' => q{
		\set which random(1, 4)
		SELECT tdext.pack((ARRAY['account', 'branch', 'visit', 'tally'])[:which]);},
	'vacuum@1' => 'VACUUM (TRUNCATE off) account, branch, tally;');

my @files;
for my $name (sort keys %scripts)
{
	my ($file, $weight) = split /@/, $name;
	my $path = $node->basedir . "/$file.sql";
	append_to_file($path, $scripts{$name});
	push @files, '-f', "$path\@$weight";
}
my ($out, $error) = run_command(
	[
		'pgbench', '-n', '-r', '-c6', '-j2', '--max-tries=0', '-T', $ENV{TDEXT_SECONDS} // 4,
		@files, $node->connstr('postgres')
	]);
is($error, '', 'no client fails');
like($out, qr/actually processed: [1-9]\d+/, 'transactions ran');
note $out;

$node->safe_psql('postgres', 'REINDEX TABLE CONCURRENTLY account');
my $verdict = q{
	SELECT (SELECT count(*) || ' ' || sum(balance) FROM account),
		(SELECT count(*) FROM ((TABLE tally EXCEPT ALL TABLE heap_tally)
			UNION ALL (TABLE heap_tally EXCEPT ALL TABLE tally)) d),
		(SELECT count(*) FROM visit WHERE branch NOT IN (SELECT id FROM branch))};
is($node->safe_psql('postgres', $verdict), '1200 0|0|0', 'nothing is lost, doubled or orphaned');
is( $node->safe_psql(
		'postgres', q{SELECT c.* FROM unnest('{account,branch,visit,tally}'::regclass[]) t,
		tdext.check_table(t) c}),
	'',
	'the tables are sound');
$node->wait_for_catchup($standby);
is($standby->safe_psql('postgres', $verdict), '1200 0|0|0', 'the standby agrees');
is(join('', grep { /WARNING/ } split /^/, slurp_file($node->logfile)), '', 'the server has no complaint');

done_testing();
