# tdext cluster: making, growing, stopping and starting a cluster, and how its nodes authenticate.
use strict;
use warnings;

use Carp qw(croak);
use File::Path qw(remove_tree);
use IPC::Run;
use List::Util qw(all);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Tdext::Program qw(utility);
use Test::More;
use Time::HiRes qw(usleep);

my $home = PostgreSQL::Test::Utils::tempdir_short() . q{/it's here};
my $port;
do { $port = PostgreSQL::Test::Cluster::get_free_port() }
  until all { PostgreSQL::Test::Cluster::can_bind('127.0.0.1', $port + $_) } -1, 1 .. 3;

END
{
	local $? = $?;
	utility([ 'cluster', 'stop', $home ]);
	system(qw(pg_ctl stop -s -m immediate -D), "$home/retired1") if -e "$home/retired1/postmaster.pid";
}

sub psql_on
{
	my ($offset, $sql, @options) = @_;
	my $output;

	IPC::Run::run([ qw(psql -XqAtw -d tdext -h), $home, '-p', $port + $offset, @options, '-c', $sql ], '>&', \$output);
	chomp $output;
	return $output;
}

sub cluster
{
	my ($command, @options) = @_;

	return join q{ }, utility([ 'cluster', $command, $home, @options ]);
}

sub await
{
	my ($condition) = @_;

	for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
	{
		return if $condition->();
		usleep(100_000);
	}
	croak 'timed out; ' . cluster('status');
}

sub await_all_up
{
	return await(sub { cluster('status') =~ /^0/ });
}

like(cluster('create', '--help'), qr/^0 .*add-node/s, 'there is help');
like(cluster('create', '--nodes', 'many'), qr/^8 .*--nodes takes a number/, 'a bad number is refused');
like(cluster('start'), qr/^8 .*could not use/, 'a missing cluster is not started');

# The user's own variables must reach neither the program's connections nor the servers' links.
{
	local @ENV{qw(PGPASSWORD PGUSER PGOPTIONS)} = ('wrong', 'nobody_here', '-c tdext.dialect=teradata');
	like(cluster('create', '--nodes', 2, '--port', $port), qr/^0 The cluster is running/, 'create');
}
is(psql_on(0, 'SELECT name, state FROM tdext.nodes'), "node1|up\nnode2|up", 'both nodes are up');
is(psql_on(0, 'SELECT name, amps FROM tdext.maps'), 'td_map1|32', 'they are the first map');
is( psql_on(
		0, q{CREATE TABLE t (k int) USING tdext WITH (primary_index = 'k');
		INSERT INTO t SELECT generate_series(1, 1000);
		SELECT count(*), sum(rows) FROM tdext.skew('t') WHERE rows > 0}),
	'32|1000',
	'a new table spreads over both');
like(cluster('create', '--port', $port), qr/^8 .*exists already/, 'a second create changes nothing');

like(psql_on(1, 'SELECT 1', '-U', 'tdext_node'), qr/no password supplied/, 'the node role needs its password');
like(psql_on(1, q{SELECT rolpassword FROM pg_authid WHERE rolname = 'tdext_node' AND NOT rolsuper}),
	qr/^SCRAM-SHA-256/, 'which is checked by SCRAM');
my ($password) = slurp_file("$home/pgpass") =~ /(\w+)$/;
ok(!(grep { index(slurp_file("$home/$_.log"), $password) >= 0 } qw(pe node1 node2)), 'no log has it');

like(cluster('add-node', '--port', $port), qr/^8 .*node3 did not start/s, 'a port in use is reported');
ok(!-e "$home/node3", 'and leaves nothing behind');
like(cluster('add-node', '--clique', 'east'), qr/^0 node3 .* td_map2/, 'add-node');
psql_on(0, q{SELECT tdext.alter_node('node1', clique => 'east'), tdext.alter_node('node2', clique => 'west')});
is( psql_on(
		0, q{SELECT DISTINCT a.node, b.node FROM tdext.amps a JOIN tdext.amps b ON (b.map, b.amp) = (a.map, a.fallback_amp)
		WHERE a.map = tdext.default_map() ORDER BY 1}),
	"node1|node2\nnode2|node3\nnode3|node2",
	'buddies are in other cliques');
is(psql_on(0, 'SELECT map, (SELECT count(*) FROM t) FROM tdext.tables'), 'td_map1|1000', 'nothing moved');

system(qw(pg_ctl stop -s -D), "$home/node3") == 0 or croak 'pg_ctl failed';
like(cluster('status'), qr/^3 .*node2 +\d+ +running +up.*node3 +\d+ +stopped/s, 'status shows a stopped node');
is(cluster('stop'), '0 ', 'stop');
like(cluster('status'), qr/^3 .*pe +$port +stopped/s, 'status needs no server');
is(cluster('start'), '0 ', 'start');
await_all_up();
is(psql_on(0, 'SELECT count(*) FROM t'), 1000, 'the rows are there');

psql_on(0, q{SELECT tdext.create_map('gone', 1), tdext.queue_move('t', 'gone'), tdext.drop_map('gone')});
await(sub { psql_on(0, 'SELECT state FROM tdext.moves') eq 'failed' });
like(cluster('status'), qr/Moves [(]1;.*\bt +failed, to gone, .*"gone"/s, 'status shows a move that has failed, and why');
psql_on(0, q{SELECT tdext.unqueue_move('t')});

# A lost disk.
psql_on(0, q{CREATE TABLE kept USING tdext WITH (primary_index = 'k', fallback) AS TABLE t});
like(cluster('rebuild-node', 'node3'), qr/^8 .*is not empty/, 'a node that has its data is not rebuilt');
system(qw(pg_ctl stop -s -m immediate -D), "$home/node3") == 0 or croak 'pg_ctl failed';
remove_tree("$home/node3");
is(psql_on(0, 'SELECT count(*) FROM kept'), 1000, 'its buddy serves');
like(cluster('status'), qr/^3 .*node3 +missing +down +2 .*public.kept +partial.*public.t +none/s, 'status says what is unprotected');
like(cluster('rebuild-node', 'node3'), qr/^0 node3 is catching up/, 'rebuild-node');
await_all_up();
is(psql_on(0, q{SELECT protection, (SELECT count(*) FROM tdext.check_table(relid)) FROM tdext.tables WHERE fallback}),
	'fallback|0', 'both copies are back');

# The PE's standby.  The old PE is started again, as if it had only been cut off.
like(cluster('promote'), qr/^8 .*holds no standby/, 'nothing to promote');
like(cluster('add-standby'), qr/^0 .*Commits now wait/, 'add-standby');
like(cluster('status'), qr/^0 .*standby +\d+ +running +up/s, 'it is synchronous');

# Each call commits on several nodes until the promotion cuts it off, and reports what it has committed.
psql_on(
	0, q{CREATE TABLE log (writer int, n int, part int) USING tdext WITH (primary_index = 'n, part', fallback);
	CREATE PROCEDURE write(writer int) LANGUAGE plpgsql AS $$
	BEGIN
	  FOR n IN 1 .. 1e9::int LOOP
	    INSERT INTO log SELECT writer, n, generate_series(1, 4);
	    COMMIT;
	    RAISE NOTICE 'committed %', n;
	  END LOOP;
	END $$});
my @writers = map {
	IPC::Run::start([ qw(psql -Xqw -d tdext -h), $home, '-p', $port, '-c', "CALL write($_)" ], '>&', "$home/writer$_")
} 1, 2;
await(sub { all { slurp_file("$home/writer$_") =~ /committed 20$/m } 1, 2 });
like(cluster('promote'), qr/^0 .*retired1/s, 'promote');
$_->finish for @writers;
for my $writer (1, 2)
{
	my ($acknowledged) = slurp_file("$home/writer$writer") =~ /.*committed (\d+)$/sm;

	is(psql_on(0, "SELECT max(n) - $acknowledged IN (0, 1), count(*) = 4 * max(n) FROM log WHERE writer = $writer"),
		't|t', 'the new PE has every acknowledged commit, and no part of one');
}
await_all_up();
is(psql_on(0, q{SELECT * FROM tdext.check_table('log')}), q{}, 'on both copies');
is(psql_on(0, 'INSERT INTO t VALUES (0); SELECT count(*) FROM t'), 1001, 'it takes writes');
system(qw(pg_ctl start -s -D), "$home/retired1", '-l', "$home/retired1.log", '-o', '-p ' . ($port - 1)) == 0
  or croak 'pg_ctl failed';
like(psql_on(-1, 'DELETE FROM t'), qr/node "node\d" refused the connection.*has been promoted/s, 'the old PE is refused');
is(psql_on(0, 'SELECT count(*) FROM t'), 1001, 'and changes nothing');

done_testing();
