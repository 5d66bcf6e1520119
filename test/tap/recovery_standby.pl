# A hot standby reads what the primary loads and moves, and can take over.  A base backup recovers
# to a point in time.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use Tdext::Server qw(start_server);
use Tdext::Twin qw(create_twins on_both load_rows contents is_sound);
use Test::More;

my $primary = start_server(
	'primary',
	allows_streaming => 1,
	has_archiving => 1,
	conf => [ 'tdext.upkeep = off', 'hot_standby_feedback = on' ]);

create_twins($primary);
$primary->safe_psql('postgres', on_both(load_rows(1, 10000)));
$primary->backup('base');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'archive_mode = off');
$standby->start;
is_sound($standby, 10000, 'a standby from a base backup');

$primary->safe_psql('postgres',
	on_both(load_rows(10001, 20000) . '; ' . load_rows(20001, 20500) . '; DELETE FROM @ WHERE id % 10 = 0'));
$primary->wait_for_catchup($standby);
is_sound($standby, 18450, 'streamed loads and deletes');
$primary->safe_psql('postgres', q{SELECT pg_create_restore_point('before_pack')});

my $reader = $standby->background_psql('postgres');
my $summary = 'SELECT count(*), sum(hashtext(x::text)) FROM t x';
my $before = $reader->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; $summary");
$primary->safe_psql('postgres', on_both('DELETE FROM @ WHERE id <= 1000') . q{; SELECT tdext.pack('t')});
$primary->wait_for_catchup($standby);
is($reader->query_safe($summary), $before, 'an old snapshot on the standby outlives a pack');
$reader->query_safe('COMMIT');
is($reader->query_safe($summary), contents($primary, 'h'), 'its next snapshot sees the new containers');
$reader->quit;

$primary->safe_psql('postgres', 'VACUUM t; ' . on_both(load_rows(30001, 35000)));
$primary->wait_for_catchup($standby);
is_sound($standby, 22550, 'a load into vacuumed space');
is($standby->safe_psql('postgres', 'SELECT note FROM t WHERE id = 30001'),
	$standby->safe_psql('postgres', q{SELECT md5('30001')}), 'a look-up by primary index on the standby');

my (undef, undef, $error) = $standby->psql('postgres', "COPY t FROM stdin;\n\\.\n");
like($error, qr/during recovery/, 'a standby refuses to load');

# The ids of a load that never commits must not be given out again.
my $writer = $primary->background_psql('postgres');
$writer->query_safe('BEGIN; ' . on_both(load_rows(40001, 45000)));
my $segment = $primary->safe_psql('postgres', 'SELECT pg_walfile_name(pg_switch_wal())');
$primary->wait_for_catchup($standby);
$primary->poll_query_until('postgres', "SELECT last_archived_wal >= '$segment' FROM pg_stat_archiver")
  or die 'the WAL was not archived';
$primary->stop('immediate');
$writer->{run}->kill_kill;

$standby->promote;
$standby->safe_psql('postgres', on_both(load_rows(42001, 47000)) . q{; SELECT tdext.pack('t')});
is_sound($standby, 27550, 'loading and packing after promotion');
$standby->stop;

my $restored = PostgreSQL::Test::Cluster->new('restored');
$restored->init_from_backup($primary, 'base', has_restoring => 1, standby => 0);
$restored->append_conf('postgresql.conf',
	"archive_mode = off\nrecovery_target_name = 'before_pack'\nrecovery_target_action = promote");
$restored->start;
$restored->poll_query_until('postgres', 'SELECT NOT pg_is_in_recovery()') or die 'recovery did not end';
is_sound($restored, 18450, 'point-in-time recovery');
$restored->safe_psql('postgres', on_both(load_rows(30001, 32000)));
is_sound($restored, 20450, 'a load on the new timeline');

done_testing();
