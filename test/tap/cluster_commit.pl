# Two-phase commit: the PE or a node crashes at each step, and the resolver cleans up after them.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Tdext::Bank qw(open_bank answer $TRANSFER $BOOKS);
use Tdext::Client qw(query await);
use Tdext::Cluster qw(start_cluster);
use Test::More;

# Only what a commit flushes itself survives a crash.  A session that waits wakes the resolver.
my ($pe, @nodes) = start_cluster(
	'pe', 2,
	allows_streaming => 1,
	conf => [
		'synchronous_commit = off',
		"wal_writer_delay = '10s'",
		'max_prepared_transactions = 20',
		"deadlock_timeout = '20ms'",
		"tdext.node_timeout = '2min'"
	]);
my $transfers = 0;

open_bank($pe);

sub ask { my ($server, $sql) = @_; return answer(Tdext::Client->new($server)->ask($sql)); }

# Returns a session whose transfer has reached that step on that server.
sub stall_transfer
{
	my ($server, $step) = @_;

	ask($server, "SELECT tdext.stall_commits('$step')");
	my $session = Tdext::Client->new($pe)->send_bytes(query($TRANSFER));
	await($server, 'tdext.stalled_process() IS NOT NULL');
	return $session;
}

# The books are read first: nothing stale may be served while a transaction is in doubt.
sub check_books
{
	my ($name) = @_;

	is(ask($pe, $BOOKS), "$transfers,$transfers,$transfers", $name);
	await($_, 'NOT EXISTS (SELECT FROM pg_prepared_xacts)') for @nodes;
	return;
}

# Each step, and whether a transfer commits if the PE crashes there, and if a node does.  The last
# comes first, so that one crash finds a transfer at every step.
my @cases = (
	[ node_after_commit => 1, 1 ],
	[ node_before_commit => 1, 1 ],
	[ after_first_commit => 1, 1 ],
	[ after_decision => 1, 1 ],
	[ after_prepare => 0, 1 ],
	[ node_after_prepare => 0, 0 ],
	[ node_before_prepare => 0, 0 ],
	[ before_prepare => 0, 0 ]);

sub crash_at_every_step
{
	my ($victim, $column) = @_;
	my @sessions = map { Tdext::Client->new($pe) } @cases;

	ask($pe, q{CREATE TABLE half (id int, step text) USING tdext WITH (primary_index = 'id');
		CREATE TABLE whole (step text) USING heap});
	$sessions[$_]->ask("BEGIN; INSERT INTO whole VALUES ('$cases[$_][0]'); "
		  . "INSERT INTO half VALUES (on_node(1), '$cases[$_][0]'), (on_node(2), '$cases[$_][0]')")
	  for 0 .. $#cases;
	for my $i (0 .. $#cases)
	{
		my $stalled = $cases[$i][0] =~ /^node/ ? $nodes[1] : $pe;

		ask($stalled, "SELECT tdext.stall_commits('$cases[$i][0]')");
		$sessions[$i]->send_bytes(query('COMMIT'));
		await($stalled, 'tdext.stalled_process() IS NOT NULL');
	}
	$victim->stop('immediate');
	ask($victim == $pe ? $nodes[1] : $pe, 'SELECT tdext.stall_commits(NULL)');
	for my $i ($victim == $pe ? () : 0 .. $#cases)
	{
		is(answer($sessions[$i]->until_ready), $cases[$i][$column] ? q{} : '08006', "the client's outcome at $cases[$i][0]");
	}
	$victim->start;
	for my $case (@cases)
	{
		is(ask($pe, "SELECT count(*) FROM (SELECT step FROM half UNION ALL TABLE whole) parts WHERE step = '$case->[0]'"),
			3 * $case->[$column], $victim->name . " crashes at $case->[0]");
	}
	await($_, 'NOT EXISTS (SELECT FROM pg_prepared_xacts)') for @nodes;
	ask($pe, 'DROP TABLE half, whole');
	return;
}

crash_at_every_step($pe, 1);
crash_at_every_step($nodes[1], 2);

# A node that is slow to commit is not taken for dead.
ask($nodes[1], q{SELECT tdext.stall_commits('node_before_commit')});
my $session = Tdext::Client->new($pe)->send_bytes(query("SET tdext.node_timeout = '3s'; $TRANSFER"));
await($nodes[1], q{now() - query_start > '3.2 s' FROM pg_stat_activity WHERE pid = tdext.stalled_process()});
ask($nodes[1], 'SELECT tdext.stall_commits(NULL)');
$session->until_ready;
$transfers++;
unlike(slurp_file($pe->logfile), qr/does not answer/, 'a slow commit is waited for');

# The PE loses the xid of a prepared transaction, and commits others under it.
stall_transfer($pe, 'after_prepare');
$_->stop('immediate') for $pe, $nodes[1];
$pe->start;
ask($pe, 'DO $$ BEGIN FOR i IN 1..20 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$');
$nodes[1]->start;
check_books('an xid that is used again decides nothing');

$session = stall_transfer($pe, 'after_prepare');
ask($pe, 'SELECT pg_terminate_backend(tdext.stalled_process()), tdext.stall_commits(NULL)');
$session->until_ready;
$transfers = ask($pe, 'SELECT count(*) FROM receipt');
check_books('a session that is terminated has one outcome');

# The resolver rolls back a dead transaction, and so has seen the live one and the strangers too.
ask($nodes[0], "BEGIN; PREPARE TRANSACTION '$_'") for 'other', 'tdext_0000000000000001_1_3_00000001';
is(ask($pe, q{BEGIN; INSERT INTO account VALUES (on_node(1, 1), 100); PREPARE TRANSACTION 'mine'}), q{}, 'PREPARE on the PE');
stall_transfer($pe, 'after_prepare');
$pe->stop('immediate');
$pe->start;
await($nodes[0], 'count(*) <= 3 FROM pg_prepared_xacts');
is(ask($pe, 'SELECT count(*) FROM account'), 2, 'it is invisible');
is(ask($nodes[0], 'SELECT count(*) FROM pg_prepared_xacts'), 3, 'live and foreign transactions are left alone');
ask($pe, q{COMMIT PREPARED 'mine'});
is(ask($pe, 'DELETE FROM account WHERE balance = 100 RETURNING balance'), 100, 'COMMIT PREPARED reaches the node');
ask($nodes[0], "ROLLBACK PREPARED '$_'") for 'other', 'tdext_0000000000000001_1_3_00000001';
ask($pe, "BEGIN; $TRANSFER; PREPARE TRANSACTION 'mine'");
ask($pe, q{ROLLBACK PREPARED 'mine'});
check_books('so does ROLLBACK PREPARED');

like(ask($pe, "BEGIN; $TRANSFER; CREATE TEMP TABLE scratch () USING heap; PREPARE TRANSACTION 'mine'"),
	qr/^0A000/, 'the PE fails after the nodes are prepared');
check_books('and they roll back');

# A new resolver forgets at once what it can.
my $resolver = q{FROM pg_stat_activity WHERE backend_type = 'tdext resolver'};
await($pe, "count(*) = 1 $resolver");
ask($pe, "SELECT pg_terminate_backend(pid) $resolver");
await($pe, 'NOT EXISTS (SELECT FROM tdext.decision_registry)');
await($nodes[0], 'bool_and(is_floor) FROM tdext.ledger_registry');
pass('the resolver comes back, and the backlog drains');

like(ask($pe, 'CREATE ROLE visitor; GRANT EXECUTE ON FUNCTION tdext.stall_commits TO visitor; SET ROLE visitor; '
		  . q{SELECT tdext.stall_commits('after_prepare')}), qr/^42501/, 'only a superuser stalls commits');
is(ask($pe, q{SELECT tdext.stall_commits('later')}), '22023', 'at a step that exists');

# No node commits before the synchronous standby has the decision, even if the client stops waiting.
$pe->append_conf('postgresql.conf', q{synchronous_standby_names = '*'});
$pe->backup('base');
$pe->restart;
$session = Tdext::Client->new($pe)->send_bytes(query($TRANSFER));
await($pe, q{count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'});
$session->cancel;
is(answer($session->until_ready), q{}, 'a cancelled wait for the standby commits on the PE');
$transfers++;
$pe->wait_for_log(qr/waiting for a synchronous standby/);
is(ask($_, 'SELECT count(*) FROM pg_prepared_xacts'), 1, 'but not on ' . $_->name) for @nodes;
is(ask($pe, "SET statement_timeout = 100; $BOOKS"), '57014', 'and readers wait');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($pe, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', qq{synchronous_standby_names = ''\nhot_standby_feedback = on});
$standby->start;
check_books('until the standby has it');
$pe->wait_for_catchup($standby, 'replay', $pe->lsn('flush'));
is(ask($standby, $BOOKS), "$transfers,$transfers,$transfers", 'a standby reads the nodes');

stall_transfer($pe, 'after_decision');
$pe->stop('immediate');
$standby->promote;
$pe = $standby;
$transfers++;
check_books('and completes a commit once it is promoted');

done_testing();
