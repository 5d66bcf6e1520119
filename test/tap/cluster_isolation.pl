# One snapshot across nodes, savepoints, settings, deadlocks and SERIALIZABLE.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Bank qw(open_bank answer $TRANSFER $BOOKS);
use Tdext::Client qw(query await);
use Tdext::Cluster qw(start_cluster);
use Test::More;

my ($pe, @nodes) = start_cluster('pe', 3,
	conf => [ "deadlock_timeout = '20ms'", "tdext.node_timeout = '2min'", 'autovacuum = off', 'log_statement = none' ]);
open_bank($pe);

my ($one, $two, $three) = map { Tdext::Client->new($pe) } 1 .. 3;

sub ask { my ($session, $sql) = @_; return answer($session->ask($sql)); }

sub await_blocked { my ($session) = @_; return await($pe, 'tdext.blocking_pids(' . $session->pid . q{) <> '{}'}); }

# The snapshot is taken on the PE alone; the nodes hear of it only later.
sub hold_snapshot { my ($session, $level) = @_; return ask($session, "BEGIN ISOLATION LEVEL $level; SELECT count(*) FROM receipt"); }

for my $level ('REPEATABLE READ', 'SERIALIZABLE')
{
	my $n = hold_snapshot($one, $level);

	ask($two, $_) for "BEGIN; SAVEPOINT s; $TRANSFER; COMMIT", q{SELECT tdext.pack('account')}, $TRANSFER, 'VACUUM account';
	is(ask($one, "$BOOKS; COMMIT"), "$n,$n,$n", "$level does not see later commits, packing or VACUUM");
}

ask($one, "BEGIN; DECLARE late CURSOR FOR $BOOKS");
ask($two, $TRANSFER);
is(ask($one, "$BOOKS; FETCH late; COMMIT"), '5,5,5 4,4,4', 'a cursor keeps its snapshot beside a newer one');

hold_snapshot($one, 'REPEATABLE READ');
my $exported = ask($one, 'SELECT pg_export_snapshot()');
ask($two, $TRANSFER);
is(ask($three, "BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$exported'; $BOOKS; COMMIT"),
	'5,5,5', 'an exported snapshot');
is(ask($one, $TRANSFER), '40001', 'an update of a row that has changed since');
ask($one, 'ROLLBACK');

# One node has committed, and the other has not.
for my $level ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')
{
	my $n = hold_snapshot($one, 'REPEATABLE READ');

	ask($three, q{SELECT tdext.stall_commits('after_first_commit')});
	$two->send_bytes(query($TRANSFER));
	await($pe, 'tdext.stalled_process() IS NOT NULL');
	await($nodes[0], 'NOT EXISTS (SELECT FROM pg_prepared_xacts)');
	is(ask($one, "$BOOKS; COMMIT"), "$n,$n,$n", 'an older snapshot sees neither half');
	$one->send_bytes(query("BEGIN ISOLATION LEVEL $level; $BOOKS; COMMIT"));
	await($nodes[1], q{EXISTS (SELECT FROM pg_stat_activity WHERE usename = 'tdext_node' AND wait_event = 'Extension')});
	ask($three, 'SELECT tdext.stall_commits(NULL)');
	$two->until_ready;
	$n++;
	is(answer($one->until_ready), "$n,$n,$n", "$level waits for the second half");
}

# The history outgrows shared memory.
my $files = q{(SELECT count(*) FROM pg_ls_tmpdir() WHERE name LIKE '%tdext%')};
ask($two, q{CREATE TABLE log (id int) USING tdext WITH (primary_index = 'id')});
my $insert = 'DO $$ BEGIN FOR i IN 1..%d LOOP INSERT INTO log VALUES (on_node(3)); COMMIT; END LOOP; END $$';
hold_snapshot($one, 'REPEATABLE READ');
ask($two, sprintf $insert, 1100);
hold_snapshot($three, 'REPEATABLE READ');
ask($two, sprintf $insert, 2000);
cmp_ok($nodes[2]->safe_psql('postgres', "SELECT $files"), '>=', 2, 'old snapshots keep history in files');
is(ask($one, 'SELECT count(*) FROM log; COMMIT') . q{ } . ask($three, 'SELECT count(*) FROM log; COMMIT'),
	'0 1100', 'and are derived from those');
await($nodes[2], "$files = 0");

my $memory = 'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';
is( ask($two, "DO \$\$ DECLARE before bigint := ($memory); BEGIN "
		  . 'FOR i IN 1..500 LOOP INSERT INTO log VALUES (on_node(3)); COMMIT; END LOOP; '
		  . "ASSERT ($memory) - before < 1e6; END \$\$"),
	q{}, 'the commits of a procedure leave no memory behind');

# VACUUM needs no survey to have passed.  Another try is for a snapshot of the resolver's own.
my $size = q{SELECT sum(pg_relation_size(oid)) FROM pg_class WHERE relname = 'log'};
cmp_ok($nodes[2]->safe_psql('postgres', $size), '>', 0, 'the rows take space');
ask($two, $_) for 'DELETE FROM log', ('VACUUM log') x 5;
is($nodes[2]->safe_psql('postgres', $size), 0, 'VACUUM right after DELETE reclaims it');

ask($one, $_) for 'BEGIN', 'SELECT * FROM account LIMIT 5';
ok( $nodes[0]->poll_query_until(
		'postgres', q{SELECT bool_and(backend_xmin IS NULL) FROM pg_stat_activity WHERE state = 'idle in transaction'}),
	'an idle READ COMMITTED transaction holds nothing back');
ask($one, 'COMMIT');

# Runs statements on a heap table and on a distributed one, and compares the answers.
sub like_heap
{
	my ($name, @statements) = @_;
	my %answers;

	for my $method ('heap', 'tdext')
	{
		my $options = $method eq 'tdext' ? q{WITH (primary_index = 'k')} : q{};

		ask($one, "CREATE TABLE t (k int PRIMARY KEY, v int) USING $method $options");
		ask($one, 'INSERT INTO t SELECT i, i FROM generate_series(1, 30) i');
		$answers{$method} = [ map { ask($one, $_) } @statements, 'SELECT count(*), sum(k), sum(v) FROM t', 'DROP TABLE t' ];
	}
	return is_deeply($answers{tdext}, $answers{heap}, $name);
}

like_heap(
	'savepoints',
	'BEGIN; SAVEPOINT a; SAVEPOINT b; UPDATE t SET v = v + 100; RELEASE b; SAVEPOINT c; DELETE FROM t WHERE k < 9',
	'SAVEPOINT d; SAVEPOINT e; INSERT INTO t VALUES (1, 1); RELEASE d; SELECT sum(v) FROM t',
	'ROLLBACK TO c; SELECT sum(v) FROM t; UPDATE t SET v = 0 WHERE k = 3; ROLLBACK TO a; SELECT sum(v) FROM t',
	'UPDATE t SET v = -v WHERE k > 20; COMMIT');
like_heap(
	'one node fails while the others work',
	'BEGIN; UPDATE t SET v = v + 1',
	(
		map { ("SAVEPOINT a; $_", 'ROLLBACK TO a; SELECT sum(v) FROM t') }
		  'INSERT INTO t SELECT i, 0 FROM generate_series(1500, 30, -1) i',
		'UPDATE t SET v = 1 / (k - 17)',
		'SELECT sum(1 / (k - 17)) FROM t',
		'SET LOCAL statement_timeout = 30; UPDATE t SET v = 0 WHERE k < 20 OR pg_sleep(100) IS NULL'),
	'COMMIT');
like_heap(
	'exception blocks inside a loop over the table',
	'INSERT INTO t SELECT i, i FROM generate_series(31, 5000) i',
	q{DO $$ DECLARE r record; BEGIN
		FOR r IN SELECT k FROM t LOOP
			CONTINUE WHEN r.k % 100 <> 0;
			BEGIN
				UPDATE t SET v = 0 WHERE k = r.k;
				INSERT INTO t VALUES (r.k + 2500, 1);
			EXCEPTION WHEN unique_violation THEN
				UPDATE t SET v = v + 1 WHERE k = r.k;
			END;
		END LOOP; END $$});
like_heap(
	"a cursor that is first fetched inside a savepoint, with tdext.vectorize $_",
	"SET tdext.vectorize = $_; INSERT INTO t SELECT i, i FROM generate_series(31, 12000) i",
	'BEGIN; DECLARE c CURSOR FOR SELECT v > 0 FROM t; UPDATE t SET v = 0 WHERE k < 100',
	'SAVEPOINT a; FETCH 2 c; DELETE FROM t WHERE k < 10; ROLLBACK TO a; MOVE 11990 c; ROLLBACK TO a',
	'FETCH ALL c; COMMIT; RESET tdext.vectorize') for 'on', 'off';
like_heap(
	"a cursor that fails far ahead of its reader, with tdext.vectorize $_",
	"SET tdext.vectorize = $_; INSERT INTO t SELECT i, i FROM generate_series(31, 12000) i",
	'BEGIN; UPDATE t SET v = 0 WHERE k < 100; DECLARE c CURSOR FOR SELECT 1 / (k - 11999) FROM t',
	'SAVEPOINT a; DELETE FROM t WHERE k < 10; MOVE ALL c',
	'ROLLBACK TO a; CLOSE c; UPDATE t SET v = 1 WHERE k < 50; COMMIT; RESET tdext.vectorize') for 'on', 'off';
like_heap(
	'a function that workers could run sees what its transaction has written',
	q{CREATE OR REPLACE FUNCTION lookup(int) RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE AS
	  $$ BEGIN RETURN (SELECT v FROM t WHERE k = $1); END $$},
	'BEGIN; SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0; SET LOCAL tdext.worker_threshold = 0',
	'SET LOCAL min_parallel_table_scan_size = 0; SET LOCAL parallel_leader_participation = off',
	'SELECT sum(lookup(ids[1])) FROM placed; UPDATE t SET v = -v; SELECT sum(lookup(ids[1])) FROM placed',
	'SELECT sum(lookup(k)) FROM t; COMMIT');
like_heap(
	'commands see each other as on heap',
	'BEGIN; INSERT INTO t VALUES (40, 1), (40, 2) ON CONFLICT (k) DO UPDATE SET v = 0',
	'ROLLBACK; BEGIN; INSERT INTO t SELECT k + 100, v FROM t; DECLARE c CURSOR FOR SELECT sum(v) FROM t',
	'UPDATE t SET v = v + 1 FROM generate_series(1, 2); FETCH c; COMMIT',
	q{CREATE OR REPLACE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS
	  $$ BEGIN UPDATE t SET v = v + 1 WHERE k = OLD.k; RETURN OLD; END $$;
	  CREATE TRIGGER touch BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION touch()},
	'DELETE FROM t WHERE k = 5');

ask($one, q{CREATE TABLE moment (id int, at timestamptz) USING tdext; INSERT INTO moment VALUES (1, '2020-01-01 00:00Z')});
my $hour = 'SELECT sum(extract(hour FROM at)) FROM moment';
is( join(q{ },
		map { ask($one, $_) } "SET TimeZone = 'Asia/Tokyo'; $hour",
		"BEGIN; SET LOCAL TimeZone = 'Europe/Paris'; $hour; ROLLBACK", $hour,
		"BEGIN; SET TimeZone = 'UTC'; SAVEPOINT a; UPDATE moment SET id = 1; ROLLBACK TO a; $hour; COMMIT"),
	'9 1 9 0',
	'settings follow the session');

sub lock_row { my ($node, $skip) = @_; return "UPDATE spot SET v = v + 1 WHERE id = on_node($node, " . ($skip // 0) . ')'; }

ask($one, q{CREATE TABLE spot (id int, v int) USING tdext WITH (unique_primary_index = 'id');
	INSERT INTO spot SELECT i, 0 FROM generate_series(1, 100) i});
ask($one, 'BEGIN; SAVEPOINT a; ' . lock_row(1));
is(ask($two, 'SET lock_timeout = 20; ' . lock_row(1)), '55P03', 'lock_timeout');
$two->send_bytes(query(lock_row(1)));
await_blocked($two);
ask($one, 'ROLLBACK TO a');
is(answer($two->until_ready), q{}, 'a savepoint that rolls back releases its rows');
ask($one, 'ROLLBACK');

# Each session takes a lock, and then waits for that of the next.
sub deadlock
{
	my ($name, @locks) = @_;
	my @sessions = ($one, $two, $three)[ 0 .. $#locks ];

	ask($sessions[$_], "BEGIN; $locks[$_]") for 0 .. $#locks;
	for my $i (0 .. $#locks)
	{
		$sessions[$i]->send_bytes(query($locks[ ($i + 1) % @locks ]), query('ROLLBACK'));
		await_blocked($sessions[$i]) if $i < $#locks;
	}
	return is(join(q{}, map { answer($_->until_ready(2)) } @sessions), '40P01', "one victim of a deadlock $name");
}

deadlock('on one node', lock_row(1), lock_row(1, 1));
deadlock('between nodes', lock_row(1), lock_row(2));
deadlock('between three nodes', lock_row(1), lock_row(2), lock_row(3));
deadlock('between a node and the PE', 'LOCK receipt', lock_row(2));
like($one->error_field('D'), qr/lock on node "node2".*lock on the PE/s, 'which is told the cycle');
$nodes[2]->stop;
deadlock('while another node is down', lock_row(1), lock_row(2));
$nodes[2]->start;
await($pe, q{bool_and(state = 'up') FROM tdext.nodes});

my @frozen = slurp_file($nodes[2]->data_dir . '/postmaster.pid') =~ /^(\d+)/;
END { kill 'CONT', @frozen; }
ask($_, 'BEGIN; ' . lock_row($_ == $one ? 1 : 2)) for $one, $two;
push @frozen, split q{ }, $nodes[2]->safe_psql('postgres', q{SELECT pid FROM pg_stat_activity WHERE usename = 'tdext_node'});
kill 'STOP', @frozen;
$_->send_bytes(query(lock_row($_ == $one ? 2 : 1)), query('ROLLBACK')) for $one, $two;
is(join(q{}, map { answer($_->until_ready(2)) } $one, $two), '40P01', 'one victim while another node is frozen');
kill 'CONT', splice @frozen;

# Write skew, in the order in which the writer finds the reader and in the other.
my $read = 'SELECT FROM spot WHERE v < 0';
for my $order ([ $read, lock_row(1), $read, lock_row(2) ], [ lock_row(1), $read, lock_row(2), $read ])
{
	hold_snapshot($_, 'SERIALIZABLE') for $one, $two;
	my @answers = (ask($one, "$order->[0]; $order->[1]; COMMIT"), ask($two, "$order->[2]; $order->[3]; COMMIT"));

	is("@answers", ' 40001', 'SERIALIZABLE refuses write skew');
	ask($two, 'ROLLBACK');
}
hold_snapshot($_, 'SERIALIZABLE') for $one, $two;
is(ask($one, lock_row(1) . '; COMMIT') . ask($two, "$read; INSERT INTO log VALUES (1); COMMIT"), q{}, 'but not one conflict');

# A node forgets its history when it restarts, or loses its keeper.
for my $forget (
	sub { $nodes[0]->restart },
	sub {
		$nodes[0]->safe_psql('postgres',
			q{SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE backend_type = 'tdext horizon keeper'});
	})
{
	hold_snapshot($one, 'REPEATABLE READ');
	ask($three, $TRANSFER);
	my $n = hold_snapshot($two, 'REPEATABLE READ');
	ask($three, lock_row(2));
	$forget->();
	is(ask($three, $TRANSFER), q{}, 'the node goes on');
	is(ask($one, $BOOKS), '72000', 'a snapshot that needs lost history is too old');
	is(ask($two, $BOOKS), "$n,$n,$n", 'one that does not is served');
	ask($_, 'ROLLBACK') for $one, $two;
}

ask($one, "BEGIN; $TRANSFER");
ask($two, 'BEGIN; SAVEPOINT a; ' . lock_row(1));
$nodes[0]->restart;
is(ask($one, 'COMMIT'), '08006', 'a transaction that has lost writes cannot commit');
is(ask($two, 'ROLLBACK TO a; ' . lock_row(1) . '; COMMIT'), q{}, 'unless it has rolled them back');

done_testing();
