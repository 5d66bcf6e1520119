# A random history rolls to each checkpoint, and reaches a subscriber, on three nodes.
use strict;
use warnings;

use Tdext::Cluster qw(start_cluster);
use Tdext::History qw(@HISTORY_CONF check_history);
use Test::More;

my ($pe, @nodes) =
  start_cluster('pe', 3, allows_streaming => 1, conf => [ @HISTORY_CONF, 'wal_level = replica' ]);

$pe->append_conf('postgresql.conf', 'wal_level = logical');
check_history($pe, @nodes);

# The rows in each node's own slice of the journal.
sub journal_rows
{
	return map {
		$nodes[ $_ - 1 ]->safe_psql(
			'postgres', qq{
			SELECT 'SELECT count(*) FROM ' || oid::regclass FROM pg_class
			WHERE relname = 'log' AND relnamespace::regnamespace::text ~ '_$_\$' \\gexec})
	} 1 .. @nodes;
}

my $owner = $pe->safe_psql('postgres',
	q{SELECT node FROM tdext.amps JOIN tdext.tables t USING (map)
	  WHERE table_name = 'once' AND amp = tdext.hashamp(tdext.hashbucket(tdext.hashrow(1000)), map)});
my @expected = journal_rows();

$expected[ substr($owner, length 'node') - 1 ]++;
$pe->safe_psql('postgres', 'INSERT INTO once VALUES (1000)');
$pe->safe_psql('postgres', 'SELECT count(*) FROM log');
is_deeply([ journal_rows() ], \@expected, 'an image is written on the node that has the row');

is( $pe->safe_psql(
		'postgres', q{
		CREATE SCHEMA near;
		SET tdext.default_map = td_localmap;
		SELECT tdext.create_journal('near', 'near_log') \gset
		CREATE TABLE on_pe (a int) USING tdext WITH (before_journal);
		RESET tdext.default_map;
		CREATE TABLE near.spread (a int) USING tdext WITH (primary_index = 'a', before_journal);
		INSERT INTO on_pe SELECT generate_series(1, 50);
		INSERT INTO near.spread SELECT generate_series(1, 50);
		ALTER TABLE near.spread SET (map = 'td_localmap');
		SELECT deleted FROM tdext.rollback('on_pe');
		SELECT deleted FROM tdext.rollback('near.spread')}),
	"50\n50",
	'a table and its journal may lie on different maps, and a move is no change');

my $table = 'CREATE TABLE copied (id int PRIMARY KEY, n int)';
my $origin = $pe->connstr('origin');

$pe->safe_psql('postgres', 'CREATE DATABASE origin');
$pe->safe_psql(
	'origin', qq{
	$table;
	INSERT INTO copied SELECT i, 0 FROM generate_series(1, 100) i;
	CREATE PUBLICATION q FOR TABLE copied;
	SELECT pg_create_logical_replication_slot('into_shell', 'pgoutput')});
$pe->safe_psql(
	'postgres', qq{
	$table USING tdext WITH (primary_index = 'n');
	CREATE SUBSCRIPTION into_shell CONNECTION \$\$$origin\$\$ PUBLICATION q WITH (create_slot = false)});
$pe->wait_for_subscription_sync($pe, 'into_shell');
$pe->safe_psql(
	'origin', q{
	BEGIN;
	INSERT INTO copied VALUES (101, 1);
	UPDATE copied SET n = id WHERE id > 90;
	DELETE FROM copied WHERE id < 10;
	COMMIT});
$pe->wait_for_catchup('into_shell');

my $totals = 'SELECT count(*), sum(id), sum(n) FROM copied';

is($pe->safe_psql('postgres', $totals), $pe->safe_psql('origin', $totals), 'a distributed table can be a subscriber');
is($pe->safe_psql('postgres', q{SELECT deleted FROM tdext.rollback('copied', dry_run => true)}),
	92, 'and its journal has what it receives');

done_testing();
