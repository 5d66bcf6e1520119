# What reaches a Teradata-dialect session from outside: cancel, NOTIFY, timeouts and monitoring.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Client qw(query parse bind_values execute sync);
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('idle', allows_streaming => 1, conf => ['compute_query_id = on']);

sub connect_teradata { my (%settings) = @_; return Tdext::Client->new($node, 'tdext.dialect' => 'teradata', %settings); }

sub activity
{
	my ($client, $column) = @_;
	return "SELECT $column FROM pg_stat_activity WHERE pid = " . $client->pid;
}

my $client = connect_teradata();
my $one = qr/^T:\d+\|D:1\|C:SELECT 1\|Z:I$/;

for my $messages ([ query('SEL pg_sleep(600)') ], [ parse(q{}, 'SEL pg_sleep(600)'), bind_values(q{}), execute(), sync() ])
{
	$client->send_bytes(@{$messages});
	ok($node->poll_query_until('postgres', activity($client, q{wait_event = 'PgSleep'})), 'the statement runs');
	is($node->safe_psql('postgres', activity($client, 'query')), 'SEL pg_sleep(600)', '... shown as it was sent');
	$client->cancel;
	like($client->until_ready, qr/E:57014\|Z:I$/, '... and is cancelled');
}
$client->cancel;
like($client->ask('SEL 1'), $one, 'a cancel while idle is ignored');

my %query_ids;
for my $text ('SEL 1', 'SEL 2', 'SEL 1, 2')
{
	$client->ask($text);
	$query_ids{ $node->safe_psql('postgres', activity($client, 'query_id')) }++;
}
is(scalar keys %query_ids, 2, 'query ids follow the statement, not its wrapper');

$client->ask('SEL nope');
like(slurp_file($node->logfile), qr/STATEMENT:  SEL nope\n/, "the log has the client's text");

$client->ask('LISTEN news');
$node->safe_psql('postgres', 'NOTIFY news');
is($client->receive, 'A:news', 'a notification arrives while idle');
$client->ask('BT');
$node->safe_psql('postgres', 'NOTIFY news');
is($client->ask('ET'), 'C:COMMIT|A:news|Z:I', '... and waits for the end of a transaction');

is(connect_teradata(idle_session_timeout => 100)->until_ready, 'E:57P05|EOF', 'idle_session_timeout');

# Cancels wake the session, which must not disarm the timer.
my $sleeper = connect_teradata(idle_in_transaction_session_timeout => 300);
$sleeper->ask('BT');
$sleeper->cancel;
is($sleeper->until_ready, 'E:25P03|EOF', 'idle_in_transaction_session_timeout');

like(connect_teradata(idle_session_timeout => 1000)->ask('SEL pg_sleep(1.2)'),
	qr/C:SELECT 1\|Z:I$/, 'a running statement is not idle');
like(connect_teradata(statement_timeout => 200)->ask('SEL pg_sleep(600)'), qr/E:57014\|Z:I$/, 'statement_timeout');

$node->safe_psql('postgres', 'SELECT pg_terminate_backend(' . $client->pid . ')');
is($client->until_ready, 'E:57P01|EOF', 'an idle session is terminated');

# A dialect from the configuration file; the walsender and the standby inherit it too.
$node->safe_psql('postgres', 'CREATE TABLE t AS SELECT 1 AS a');
$node->append_conf('postgresql.conf', "tdext.dialect = teradata\nmax_standby_streaming_delay = 0");
$node->restart;
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

my $reader = Tdext::Client->new($standby);
is($reader->ask('BT; SEL a FROM t'), 'C:BEGIN|T:23|D:1|C:SELECT 1|Z:T', 'a standby speaks the dialect');
$node->safe_psql('postgres', 'DROP TABLE t');
like($reader->until_ready, qr/^E:40001\|EOF/, 'a recovery conflict ends an idle transaction');

done_testing();
