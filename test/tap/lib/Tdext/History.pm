# A seeded random history of journaled tables, with concurrent writers, packing and crashes.
#
# TDEXT_SEED chooses the history, and TDEXT_ROUNDS its length.
package Tdext::History;

use strict;
use warnings;

use Exporter qw(import);
use File::Copy qw(move);
use IPC::Run ();
use PostgreSQL::Test::Utils;
use Tdext::Server qw(start_server);
use Test::More;

our @EXPORT_OK = qw(@HISTORY_CONF check_history);

our @HISTORY_CONF = (
	'deadlock_timeout = 20ms', 'tdext.load_min_rows = 30', 'wal_keep_size = 4GB', 'log_statement = none');

my $seed = $ENV{TDEXT_SEED} // 1;
my $rounds = $ENV{TDEXT_ROUNDS} // 2;
my $checkpoints_per_round = 3;

# For pgbench, with their weights.
my %scripts = (
	'BEGIN; SELECT setseed(:seed); CALL step(2); COMMIT' => 24,
	'BEGIN; SELECT setseed(:seed); CALL step(1); ROLLBACK' => 3,
	'BEGIN; SELECT setseed(:seed); CALL mark(); COMMIT' => 2,
	q{SELECT tdext.pack((ARRAY['loose', 'ranged', 'once', 'keyed', 'log'])[1 + floor(:seed * 5)]::regclass)} => 3);

sub script_options
{
	my $dir = PostgreSQL::Test::Utils::tempdir;
	my @options;

	for my $script (sort keys %scripts)
	{
		my $file = "$dir/script" . @options;

		append_to_file($file, "\\set seed random(0, 999999) / 1000000.0\n" . ($script =~ s/; /;\n/gr) . ";\n");
		push @options, "--file=$file\@$scripts{$script}";
	}
	return @options;
}

sub sql
{
	my ($server, $text) = @_;
	return $server->safe_psql('postgres', $text);
}

# Runs writers until they have taken some checkpoints, and then crashes a server under them.
sub write_and_crash
{
	my ($pe, $victim, $round) = @_;
	my $wanted = sql($pe, "SELECT count(*) + $checkpoints_per_round FROM copies");
	my $errors = q{};
	my $writers = IPC::Run::start(
		[   qw(pgbench --no-vacuum --client=3 --time=3600), '--random-seed=' . ($seed * 1000 + $round),
			script_options(), $pe->connstr('postgres')
		],
		'>', \my $report, '2>', \$errors);

	$pe->poll_query_until('postgres', "SELECT count(*) >= $wanted FROM copies") or diag('no checkpoints');
	$writers->pump_nb;
	is($errors =~ s/^pgbench: setting random seed.*\n//r, q{}, "round $round: the writers meet no error");
	$victim->stop('immediate');
	$writers->kill_kill;
	$victim->start;
	$pe->poll_query_until('postgres', q{SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'})
	  or diag('the writers are still there');
	return;
}

sub wait_until_resolved
{
	my (@servers) = @_;

	$_->poll_query_until('postgres', 'SELECT count(*) = 0 FROM pg_prepared_xacts') or diag('in doubt') for @servers;
	$servers[0]->poll_query_until('postgres', q{SELECT bool_and(state = 'up') FROM tdext.nodes}) or diag('a node is down');
	return;
}

sub start_subscriber
{
	my ($pe) = @_;
	my $subscriber = start_server('subscriber', conf => ['wal_retrieve_retry_interval = 50ms']);
	my $origin = $pe->connstr('postgres');

	sql($pe, 'CREATE PUBLICATION p FOR ALL TABLES');
	sql($subscriber,
		    'CREATE TABLE loose (id int, n numeric(8, 2), note text);'
		  . 'CREATE TABLE ranged (LIKE loose); CREATE TABLE once (LIKE loose);'
		  . 'CREATE TABLE keyed (LIKE loose, tags int[], PRIMARY KEY (id));'
		  . 'CREATE TABLE copies (event bigint, digest text);'
		  . 'CREATE VIEW contents AS '
		  . sql($pe, q{SELECT pg_get_viewdef('contents')})
		  . "CREATE SUBSCRIPTION s CONNECTION \$\$$origin\$\$ PUBLICATION p");
	$subscriber->wait_for_subscription_sync($pe, 's');
	return $subscriber;
}

sub is_replicated
{
	my ($pe, $subscriber, $what) = @_;

	$pe->wait_for_catchup('s');
	return is(sql($subscriber, 'TABLE contents'), sql($pe, 'TABLE contents'), "the heap subscriber equals $what");
}

sub check_rolls
{
	my ($pe) = @_;
	my @copies = split /\n/, sql($pe, 'SELECT event, digest FROM copies ORDER BY event');
	my $last = sql($pe, 'TABLE contents');

	for my $direction (qw(back forward))
	{
		my @wanted = $direction eq 'back' ? reverse @copies : @copies;
		my $rolls = join q{}, map {
			"SELECT FROM tdext.roll${direction}_database('public', event => $_) LIMIT 1 \\gset\n"
			  . "SELECT $_, digest FROM contents;\n"
		} map { /^(\d+)/ } @wanted;

		is(sql($pe, $rolls), join("\n", @wanted), "rolling $direction gives the copy at each checkpoint");
	}
	sql($pe, q{SELECT tdext.rollforward_database('public')});
	is(sql($pe, 'TABLE contents'), $last, 'rolling to the end gives the last state');
	is(sql($pe, 'SELECT count(*) FROM tdext.tables, tdext.check_table(relid)'), 0, 'the tables and indexes are sound');
	return;
}

sub check_crashed_roll
{
	my ($pe) = @_;
	my $before = sql($pe, 'TABLE contents');
	my $session = $pe->background_psql('postgres');

	$session->query_safe(q{BEGIN; SELECT tdext.rollback_database('public')});
	sql($pe, 'CHECKPOINT');
	$pe->stop('immediate');
	$session->{run}->kill_kill;
	$pe->start;
	is(sql($pe, 'TABLE contents'), $before, 'a crash in the middle of a roll leaves the old state');
	return;
}

# Puts each server's first backup in its place, and replays its WAL up to a checkpoint.
sub check_restore_point
{
	my (@servers) = @_;
	my ($event, $digest) =
	  split /[|]/, sql($servers[0], "SELECT * FROM copies ORDER BY event OFFSET $checkpoints_per_round LIMIT 1");

	$_->stop for @servers;
	for my $server (reverse @servers)
	{
		my $data = $server->data_dir;

		move($data, "$data.old") or BAIL_OUT("could not move $data: $!");
		move($server->backup_dir . '/first', $data) or BAIL_OUT("could not move the backup of $data: $!");
		chmod oct(700), $data;
		$server->append_conf('postgresql.conf',
			"restore_command = 'cp $data.old/pg_wal/%f %p'\nrecovery_target_name = 'log_$event'\n"
			  . "recovery_target_action = promote");
		$server->set_recovery_mode;
		$server->start;
		$server->poll_query_until('postgres', 'SELECT NOT pg_is_in_recovery()') or diag('still in recovery');
	}
	wait_until_resolved(@servers);
	is(sql($servers[0], 'TABLE contents'), $digest, 'recovery to the restore point of a checkpoint gives its copy');
	return;
}

# The PE has wal_level = logical, and all servers have @HISTORY_CONF.
sub check_history
{
	my ($pe, @nodes) = @_;
	my @servers = ($pe, @nodes);

	sql($pe, slurp_file('data/history.sql'));
	sql($pe, 'CALL mark(); SELECT setseed(0.5); DO $$ BEGIN FOR i IN 1..20 LOOP CALL step(0); END LOOP; END $$');
	$_->stop for @servers;
	$_->backup_fs_cold('first') for @servers;
	$_->start for reverse @servers;

	my $subscriber = start_subscriber($pe);

	for my $round (1 .. $rounds)
	{
		write_and_crash($pe, $servers[ ($round - 1) % @servers ], $round);
		wait_until_resolved(@servers);
	}
	is_replicated($pe, $subscriber, 'its publisher');
	check_crashed_roll($pe);
	check_rolls($pe);
	is_replicated($pe, $subscriber, 'it after the rolls');
	sql($pe, q{SELECT tdext.checkpoint('log', with_save => true); SELECT tdext.delete_journal('log', 'saved')});
	is_replicated($pe, $subscriber, 'it after a deletion in the journal, which it lacks');
	like(($pe->psql('postgres', 'CREATE PUBLICATION j FOR TABLE log'))[2], qr/cannot publish journal/, 'nor can it be named');
	$subscriber->stop;
	check_restore_point(@servers);
	return;
}

1;
