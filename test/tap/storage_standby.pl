# VACUUM removes the index entries of deleted packed rows without pruning any heap page.  A standby
# query that can still see those rows must be cancelled, not given fewer of them.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Tdext::Server qw(start_server);
use Test::More;

my $primary = start_server('primary', allows_streaming => 1, conf => [ 'autovacuum = off', 'max_standby_streaming_delay = 0' ]);
$primary->safe_psql(
	'postgres', q{
	CREATE TABLE t (id int PRIMARY KEY) USING tdext;
	INSERT INTO t SELECT generate_series(1, 2000);
	VACUUM t});
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my $reader = $standby->background_psql('postgres', on_error_stop => 0);
my $count = 'SELECT count(*) FROM t WHERE id < 100';
is($reader->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; $count"), 99, 'the standby reads packed rows');

$primary->safe_psql('postgres', 'DELETE FROM t WHERE id < 50');
$primary->wait_for_catchup($standby);
is($reader->query_safe($count), 99, 'its snapshot does not see the marks');

# VACUUM commits nothing, so its records may still be in the WAL buffers.
$primary->safe_psql('postgres', 'VACUUM t; SELECT pg_switch_wal()');
$primary->wait_for_catchup($standby);
like(slurp_file($standby->logfile), qr/conflict with recovery/, 'it is ended before the index entries go');
is($standby->safe_psql('postgres', $count), 50, 'a new snapshot sees the deletion');
$reader->quit;

done_testing();
