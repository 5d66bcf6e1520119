# Membership, and what links do about strangers, dead and frozen nodes, cancels and too many sessions.
use strict;
use warnings;

use Carp qw(croak);
use PostgreSQL::Test::Utils;
use Tdext::Client qw(query await);
use Tdext::Cluster qw(start_node conninfo);
use Tdext::Server qw(start_server);
use Test::More;

my $pe = start_server('pe', conf => ['log_statement = all']);
my @nodes = map { start_node("node$_", conf => ['log_statement = all']) } 1 .. 2;

sub outcome
{
	my ($server, $sql) = @_;
	my (undef, $output, $errors) = $server->psql('postgres', "\\set VERBOSITY verbose\n$sql");

	return $errors || $output;
}

sub add_node
{
	my ($name, $conninfo) = @_;

	return outcome($pe, "SELECT tdext.add_node('$name', $conninfo)");
}

my $maps = q{SELECT string_agg(name || ':' || amps, ' ' ORDER BY name) FROM tdext.maps};

await($nodes[0], q{NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type ~ 'keeper|resolver')});
pass('an instance outside any cluster keeps no worker for one');

# node1 wants a password, and node2 a certificate.
chdir PostgreSQL::Test::Utils::tempdir or croak $!;
my $keys = $nodes[1]->data_dir;
system_or_bail(qw(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2),
	'-subj', '/CN=tdext_node', '-keyout', "$keys/server.key", '-out', "$keys/server.crt");
chmod 0600, "$keys/server.key" or croak $!;
$nodes[0]->safe_psql('postgres', q{SET log_statement = none; ALTER ROLE tdext_node PASSWORD 'sesame'});
$nodes[1]->append_conf('postgresql.conf', "ssl = on\nssl_ca_file = 'server.crt'\nlisten_addresses = '127.0.0.1'");
for my $i (0, 1)
{
	unlink $nodes[$i]->data_dir . '/pg_hba.conf' or croak $!;
	$nodes[$i]->append_conf('pg_hba.conf',
		"local all tdext_node scram-sha-256\nlocal all all trust\n" . ($i ? 'hostssl all tdext_node 127.0.0.1/32 cert' : q{}));
	$nodes[$i]->restart;
}
my $first = conninfo($nodes[0]) . q{ || ' password=sesame'};
my $with_certificate = sprintf q{'host=127.0.0.1 port=%d dbname=postgres user=tdext_node sslmode=verify-ca }
  . q{sslrootcert=%s/server.crt sslcert=%s/server.crt sslkey=%s/server.key'},
  $nodes[1]->port, ($keys) x 3;

$pe->safe_psql('postgres', 'CREATE ROLE visitor LOGIN; CREATE TABLE near (k int) USING tdext; INSERT INTO near VALUES (1)');
like(outcome($pe, "SET ROLE visitor; SELECT tdext.add_node('one', $first)"), qr/42501/, 'only a superuser adds nodes');
like(add_node('one', 'NULL'), qr/22004/, 'NULL is refused');
like(add_node('one', q{'sesame'}), qr/22023(?!.*sesame)/s, 'so is a bad connection string, which is not repeated');
like(add_node('one', conninfo($nodes[0]) . q{ || ' password=sesame2'}), qr/08006: node "one" cannot be reached/,
	'a wrong password');
like(add_node('one', $pe->connstr('postgres') =~ s/^|$/\$\$/gr), qr/is a PE/, 'the PE is no node');
$nodes[0]->safe_psql('postgres', q{CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0});
$nodes[0]->safe_psql('latin', 'CREATE EXTENSION tdext; GRANT EXECUTE ON FUNCTION tdext.node_call TO tdext_node');
like(add_node('one', "$first || ' dbname=latin'"), qr/encoding LATIN1.*encoding UTF8/, 'encodings must agree');

is(outcome($pe, "BEGIN; SELECT FROM tdext.add_node('gone', $first); ROLLBACK; $maps"), 'td_map1:16', 'a rollback');
is(add_node('one', $first), q{}, 'SCRAM');
like(add_node('again', $first), qr/of this cluster already/, 'a node joins once');
like(add_node('one', $with_certificate), qr/42710/, 'names are unique');
is(add_node('two', $with_certificate), q{}, 'a certificate');
is(outcome($pe, $maps), 'td_map1:16 td_map2:16 td_map3:32', 'each made a map');
like(outcome($nodes[0], "SELECT tdext.add_node('two', $with_certificate)"), qr/is a node/, 'a node has no nodes');
like(outcome($pe, "SELECT tdext.alter_node('two', $first)"), qr/not that node/, 'nodes cannot be mixed up');

$pe->safe_psql(
	'postgres', q{
	CREATE TABLE t (k int, v int) USING tdext WITH (unique_primary_index = 'k');
	INSERT INTO t SELECT i, i FROM generate_series(1, 1000) i});
my $sum = 'SELECT sum(v) + (SELECT k FROM near) FROM t';
is(outcome($pe, $sum), 500501, 'a query uses both');
like(outcome($pe, q{SELECT tdext.drop_node('two')}), qr/2BP01/, 'a node with rows stays');

# Another database on the same instances is a cluster of its own, and can be dropped.
$_->safe_psql('postgres', "CREATE DATABASE other;\n\\c other\nCREATE EXTENSION tdext") for $pe, $nodes[1];
$nodes[1]->safe_psql('other', 'GRANT EXECUTE ON FUNCTION tdext.node_call TO tdext_node');
is( $pe->safe_psql(
		'other', "SELECT FROM tdext.add_node('only', $with_certificate || ' dbname=other'); "
		  . 'CREATE TABLE t USING tdext AS SELECT 7 AS v; TABLE t'),
	7, 'a second cluster');
await($pe, q{EXISTS (SELECT FROM pg_stat_activity WHERE datname = 'other' AND backend_type = 'tdext resolver')});
is(outcome($pe, "DROP DATABASE other; $sum"), 500501, 'goes with its resolver, and leaves the first');
await($nodes[1], q{NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = 'other')});

# Strangers.
$nodes[0]->safe_psql('postgres', 'CREATE ROLE visitor; GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA tdext TO visitor');
like(outcome($nodes[0], q{SET SESSION AUTHORIZATION visitor; SELECT tdext.node_call('')}),
	qr/42501/, 'a grant is not enough to call a node');
like(outcome($nodes[0], "SELECT tdext.node_call('$_')"), qr/08P01/, "a malformed request: '$_'")
  for q{}, 'link.hello', 'link.hello\000\000\000\000\001', 'link.cancel\000\000\000\000\001';
like(outcome($nodes[0], q{SELECT tdext.node_call('link.hello\000\000\000\000\077')}), qr/not 63/, 'another version');
like(outcome($pe, 'REFRESH MATERIALIZED VIEW tdext.node_registry'), qr/42809/, 'the list of nodes cannot be emptied');

# A node that waits is not dead, and a cancel reaches it.
my $holder = Tdext::Client->new($pe);
$holder->ask('BEGIN; UPDATE t SET v = v WHERE k = 1');
like(outcome($pe, q{SET statement_timeout = '300ms'; UPDATE t SET v = 0 WHERE k = 1}), qr/57014/, 'statement_timeout');
await($_, 'NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted)') for @nodes;

# The cap: the holder has the only place.
$pe->append_conf('postgresql.conf', "tdext.max_node_sessions = 1\ndeadlock_timeout = '50ms'");
$pe->restart;
($holder, my $waiter) = map { Tdext::Client->new($pe) } 1, 2;
$holder->ask("BEGIN; $sum");
$waiter->send_bytes(query($sum));
await($pe, q{wait_event = 'Extension' FROM pg_stat_activity WHERE pid = } . $waiter->pid);
$holder->ask('COMMIT');
like($waiter->until_ready, qr/D:500501/, 'a second session gets the place when the first commits');

$holder->ask("BEGIN; $sum");
$waiter->ask('BEGIN; SELECT pg_advisory_xact_lock(1)');
$holder->send_bytes(query('SELECT pg_advisory_xact_lock(1); COMMIT'));
like($waiter->ask("$sum; COMMIT"), qr/D:500501/, 'or a spare one, if the first waits for it');
$holder->until_ready;
$pe->append_conf('postgresql.conf', 'tdext.max_node_sessions = 0');
$pe->restart;

# A frozen node, and a dead one.
my $session = $pe->background_psql('postgres', on_error_stop => 0);
is($session->query_safe($sum), 500501, 'a session has its links');
my ($postmaster) = slurp_file($nodes[0]->data_dir . '/postmaster.pid') =~ /^(\d+)/;
kill 'STOP', $postmaster;
my $frozen = outcome($pe, "SET tdext.node_timeout = 500; $sum");
kill 'CONT', $postmaster;
like($frozen, qr/08006: node "one" does not answer/, 'a frozen node is named');
$nodes[0]->stop;
like(outcome($pe, $sum), qr/08006: node "one"/, 'a dead one too');
$nodes[0]->start;
ok($pe->poll_query_until('postgres', "SELECT ($sum) = 500501"), 'it serves again');
is($session->query_safe($sum), 500501, 'also the session whose link it closed');
$session->quit;

is(outcome($pe, "DROP TABLE t; SELECT FROM tdext.drop_node('one'); $maps"), 'td_map1:16 td_map4:16', 'drop_node');
is(outcome($pe, q{SELECT DISTINCT node FROM tdext.amps WHERE map = 'td_map4'}), 'two', 'leaves a map of the rest');

# A node's database that gets the extension anew can serve a younger PE, and only that.
$pe->safe_psql('postgres', 'CREATE TABLE t USING tdext AS SELECT 1 AS k; INSERT INTO t VALUES (2)');
await($nodes[1], q{EXISTS (SELECT FROM pg_stat_activity WHERE usename = 'tdext_node')});
$nodes[1]->safe_psql('postgres',
	'DROP EXTENSION tdext CASCADE; CREATE EXTENSION tdext; GRANT EXECUTE ON FUNCTION tdext.node_call TO tdext_node');
$nodes[1]->safe_psql('postgres', q{SELECT format('DROP SCHEMA %I CASCADE', nspname) FROM pg_namespace WHERE nspname ~ '^tdext_shard' \gexec});
my $young = start_node('young');
is(outcome($young, "SELECT FROM tdext.add_node('two', $with_certificate); CREATE TABLE t USING tdext AS SELECT 7 AS k; TABLE t"),
	7, 'a node can begin again in another cluster');
await($pe, q{state = 'down' FROM tdext.nodes});

unlike(slurp_file($_->logfile), qr/sesame|736573616d65/, 'no password in the log of ' . $_->name) for $pe, @nodes;

done_testing();
