# FALLBACK: copies follow every kind of write, and a table outlives dead, frozen and wiped nodes.
use strict;
use warnings;

use Tdext::Client;
use Tdext::Cluster qw(start_cluster start_node conninfo);
use PostgreSQL::Test::Utils;
use Test::More;

my ($pe, @nodes) = start_cluster('pe', 3);

sub outcome
{
	my ($sql) = @_;
	my (undef, $output, $errors) = $pe->psql('postgres', "\\set VERBOSITY verbose\n$sql");

	return $errors || $output;
}

# Runs statements on the heap twins and on the FALLBACK tables.
sub both
{
	my ($sql) = @_;

	$pe->safe_psql('postgres', "SET search_path = $_, public; $sql") for qw(h t);
	return;
}

sub agree
{
	my ($label) = @_;
	my $differences = join ' + ', map {
		"(SELECT count(*) FROM ((TABLE h.$_ EXCEPT ALL TABLE t.$_) UNION ALL (TABLE t.$_ EXCEPT ALL TABLE h.$_)) d)"
	} qw(keyed bag);

	is(outcome("SELECT $differences; SELECT problem FROM tdext.tables, tdext.check_table(relid) WHERE fallback"), 0, $label);
	return;
}

sub await_states
{
	my ($states) = @_;

	ok($pe->poll_query_until('postgres', q{SELECT string_agg(state, ',' ORDER BY id) FROM tdext.nodes}, $states),
		"the nodes are $states");
	return;
}

# Single rows, sets, loads, changed keys, twins and savepoints.
my $round = 0;

sub change_much
{
	my $base = ++$round * 100_000;

	both(qq{
		INSERT INTO keyed VALUES ($base, 1, 'one', 'calm');
		INSERT INTO keyed SELECT $base + i, i % 50, md5(i::text), 'calm' FROM generate_series(1, 20000) i;
		INSERT INTO bag SELECT i % 7, 'twin' FROM generate_series(1, 300) i;
		BEGIN;
		UPDATE keyed SET v = v + 1 WHERE k % 3 = 0;
		UPDATE keyed SET k = -k WHERE k BETWEEN $base AND $base + 50;
		SAVEPOINT s;
		DELETE FROM keyed;
		ROLLBACK TO s;
		DELETE FROM keyed WHERE v = $round;
		UPDATE keyed SET note = 'again' WHERE k = -$base;
		UPDATE bag SET note = 'round $round' WHERE n = $round;
		DELETE FROM bag WHERE n = 6 - $round;
		COMMIT});
	return;
}

$pe->safe_psql(
	'postgres', q{
	CREATE SCHEMA h; CREATE SCHEMA t;
	CREATE TYPE mood AS ENUM ('calm');
	CREATE TABLE h.keyed (k int, v int, note text, m mood);
	CREATE TABLE h.bag (n int, note text);
	CREATE TABLE t.keyed (LIKE h.keyed) USING tdext WITH (unique_primary_index = 'k', fallback);
	CREATE TABLE t.bag (LIKE h.bag) USING tdext;
	CREATE TABLE bare (k int) USING tdext WITH (primary_index = 'k');
	CREATE TABLE doomed (k int) USING tdext WITH (primary_index = 'k');
	CREATE TYPE kind AS ENUM ('first');
	CREATE TABLE kinds (k int, c kind) USING tdext WITH (primary_index = 'k', fallback);
	CREATE UNIQUE INDEX ON t.keyed ((k + 1));
	INSERT INTO bare SELECT generate_series(1, 100)});
change_much();
is( outcome(q{ALTER TABLE t.bag SET (fallback); SELECT table_name, protection FROM tdext.tables ORDER BY 1}),
	"bag|fallback\nbare|none\ndoomed|none\nkeyed|fallback\nkinds|fallback",
	'ALTER TABLE returns with the copy made');
change_much();
agree('copies follow writes');
both(q{BEGIN; INSERT INTO bag VALUES (1, 'before'); ALTER TABLE bag ADD extra int DEFAULT 5;
	INSERT INTO bag VALUES (2, 'after', 6); ALTER TABLE bag ALTER extra TYPE bigint; COMMIT; ALTER TABLE bag DROP extra});
agree('and DDL between them');
is( outcome(
		q{CREATE TABLE odd USING tdext WITH (fallback) AS
		SELECT oid::regproc AS name, (16384 + oid::int % 999)::regclass AS class, proacl FROM pg_proc LIMIT 900;
		DELETE FROM odd WHERE name::oid::int % 2 = 0; SELECT * FROM tdext.check_table('odd'); DROP TABLE odd}),
	q{},
	'values need not be readable from their text');

# Something about each shard of t.keyed that the nodes have, which is the same for both copies.
sub of_shards
{
	my ($expression) = @_;
	my %copies;

	for my $node (@nodes)
	{
		$copies{$_}++ for split /\n/, $node->safe_psql('postgres',
			"SELECT relnamespace::regnamespace, $expression FROM pg_class c WHERE relname = 'keyed'");
	}
	return join ',', values %copies;
}

is(of_shards('(SELECT count(*) FROM tdext.blocks(c.oid) WHERE column_name IS NOT NULL)'), '2,2,2', 'a load keeps its containers');
$pe->safe_psql('postgres', q{SELECT tdext.pack('t.keyed'); VACUUM FREEZE t.keyed});
is(of_shards('(SELECT count(DISTINCT run) FROM tdext.blocks(c.oid)), pg_stat_get_vacuum_count(c.oid) > 0'),
	'2,2,2', 'packing and VACUUM reach both copies');

my $key_on = q{SELECT min(k) FROM generate_series(1, 100) k, tdext.amps
	WHERE amp = tdext.hashamp(tdext.hashbucket(tdext.hashrow(k))) AND node = };
my ($on_first, $on_third) = map { $pe->safe_psql('postgres', "$key_on 'node$_'") } 1, 3;

my $shards = q{SELECT oid FROM pg_class WHERE relname = 'keyed' ORDER BY 1};
my $first_shards = $nodes[0]->safe_psql('postgres', $shards);

# A node dies under three open transactions.
my ($writer, $between, $browser) = map { Tdext::Client->new($pe) } 1 .. 3;
my $count = $pe->safe_psql('postgres', 'SELECT count(*) FROM h.keyed');
$writer->ask('BEGIN; UPDATE t.keyed SET v = -1');
$between->ask('BEGIN; SELECT count(*) FROM t.keyed; DECLARE c CURSOR FOR SELECT ctid FROM t.keyed; FETCH c; CLOSE c');
$browser->ask('BEGIN; DECLARE c CURSOR FOR SELECT ctid FROM t.keyed; FETCH c');
$nodes[0]->stop('immediate');
like($writer->ask('COMMIT'), qr/08006|40001/, 'a transaction that has written on a dead node fails');
agree('a dead node costs no answer');
like($between->ask('SELECT count(*) FROM t.keyed'), qr/[|]D:$count[|]/, 'one that has only read goes on');
like($browser->ask('SELECT count(*) FROM t.keyed'), qr/40001/, 'unless a cursor holds rows of that node');
$_->ask('ROLLBACK') for $between, $browser;
is(outcome('SELECT state FROM tdext.nodes ORDER BY id'), "down\nup\nup", 'and is shown as down');
is(outcome("SELECT k FROM bare WHERE k = $on_third"), $on_third, 'a table without FALLBACK serves the other nodes');
like(outcome('SELECT count(*) FROM bare'), qr/08006: node "node1"/, 'but never a part');
change_much();
both(q{TRUNCATE bag; INSERT INTO bag VALUES (1, 'after truncation'); CREATE INDEX ON bag (n)});
$pe->safe_psql(
	'postgres', q{
	ALTER TYPE mood ADD VALUE 'cross';
	DROP TABLE doomed;
	CREATE TABLE born USING tdext WITH (primary_index = 'k', fallback) AS SELECT generate_series(1, 100) k});
both(
	q{UPDATE keyed SET m = 'cross' WHERE k % 2 = 0;
	ALTER TABLE keyed ADD gone int DEFAULT 3, ADD late text DEFAULT 'old';
	UPDATE keyed SET late = 'new', gone = 4 WHERE k % 5 = 0;
	CREATE INDEX ON keyed (v);
	ALTER TABLE keyed DROP gone;
	ALTER TABLE keyed RENAME late TO later});
$pe->safe_psql(
	'postgres', q{
	DROP TYPE kind CASCADE;
	CREATE TYPE kind AS (a int);
	ALTER TABLE kinds ADD c kind;
	INSERT INTO kinds SELECT i, ROW(i)::kind FROM generate_series(1, 5000) i});
agree('writes and DDL go on');
is( outcome(q{SELECT DISTINCT relid::text, node, needs FROM tdext.stale_copies ORDER BY 1}),
	"born|node1|rebuild\nkinds|node1|catch up\nt.bag|node1|rebuild\nt.keyed|node1|catch up",
	'what it has missed is known');

$nodes[1]->stop('immediate');
like(outcome('SELECT count(*) FROM t.keyed'), qr/08006: neither node "node1" nor node "node2"/, 'both copies down');
$nodes[0]->start;
await_states('catching up,down,up');
like(outcome('SELECT count(*) FROM t.keyed'), qr/08006: neither node/, 'a stale copy serves nothing');
$nodes[1]->start;
await_states('up,up,up');
agree('both have caught up');
is($nodes[0]->safe_psql('postgres', $shards), $first_shards, 'new columns and indexes need no rebuild');
both(q{ALTER TABLE keyed DROP later});
is($nodes[0]->safe_psql('postgres', q{SELECT count(*) FROM pg_class WHERE relname = 'doomed'}), 0, 'what was dropped is gone');
is($_->safe_psql('postgres', 'SELECT count(*) FROM tdext.recovery_registry'), 0, 'the journal is empty') for @nodes;

# After a power failure, whichever copy comes back first is enough.
$_->stop('immediate') for $pe, @nodes;
$pe->start;
await_states('down,down,down');
$_->start for @nodes[ 0, 2 ];
await_states('up,down,up');
both(q{UPDATE keyed SET v = v + 1 WHERE k % 100 = 0});
agree('nodes that failed together have missed nothing');

# A long writer keeps its own table from being switched back, and holds up nobody.
$writer = Tdext::Client->new($pe);
$writer->ask('BEGIN; INSERT INTO t.bag SELECT generate_series(1, 100)');
$nodes[1]->start;
ok( $pe->poll_query_until('postgres',
		q{SELECT count(*) > 0 FROM pg_stat_activity WHERE backend_type = 'tdext recovery' AND wait_event = 'virtualxid'}),
	'the switch waits for it');
is(outcome('BEGIN; LOCK t.bag IN ROW EXCLUSIVE MODE NOWAIT; COMMIT'), q{}, 'without queueing for a lock');
$writer->ask('ROLLBACK');
await_states('up,up,up');

# A writer whose node is fenced, though alive, loses to one that changes the row on the buddy.
my $contended = $pe->safe_psql('postgres', q{SELECT min(k) FROM t.keyed, tdext.amps
	WHERE amp = tdext.hashamp(tdext.hashbucket(tdext.hashrow(k))) AND node = 'node1'});
$writer->ask("BEGIN; UPDATE t.keyed SET v = -1 WHERE k = $contended");
$pe->safe_psql('postgres', q{SELECT tdext.rebuild_node('node1')});
both("UPDATE keyed SET v = v + 1 WHERE k = $contended");
like($writer->ask('COMMIT'), qr/40001/, 'the writer on the fenced node is told to try again');
await_states('up,up,up');

# A frozen node is fenced.  An old snapshot is still served when it is back.
my $reader = $pe->background_psql('postgres');
my $sum = $reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT sum(v) FROM t.keyed');
my @processes = (slurp_file($nodes[1]->data_dir . '/postmaster.pid') =~ /^(\d+)/,
	split /\n/, $nodes[1]->safe_psql('postgres', 'SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()'));
kill 'STOP', @processes;
my $frozen = outcome('UPDATE h.keyed SET v = v + 1; UPDATE t.keyed SET v = v + 1');
kill 'CONT', @processes;
is($frozen, q{}, 'a write outlasts a frozen node');
await_states('up,up,up');
is($reader->query_safe('SELECT sum(v) FROM t.keyed'), $sum, 'an old snapshot is unchanged');
$reader->quit;
agree('the copies are equal');

# A node takes no new connections, and then dies.  Two statements wait for it, and meanwhile an older
# session changes their rows: a packed one, and one in the delta.
my @keys = ($on_third, $pe->safe_psql('postgres', "$key_on 'node3' AND k > $on_third"));
my $bump = 'UPDATE kinds SET c.a = (c).a + 1 WHERE k';
my @late = map { Tdext::Client->new($pe) } @keys;
$writer->ask("$bump = $keys[1]");
kill 'STOP', slurp_file($nodes[2]->data_dir . '/postmaster.pid') =~ /^(\d+)/;
$late[$_]->send_bytes(Tdext::Client::query("$bump = $keys[$_]")) for 0, 1;
Tdext::Client::await($pe, q{count(*) = 2 FROM pg_stat_activity WHERE query LIKE 'UPDATE kinds%' AND state = 'active' AND wait_event IS NOT NULL});
$writer->ask("$bump = $_") for @keys;
$nodes[2]->kill9;
like($_->until_ready, qr/40001|UPDATE 1/, 'no update is lost in a failover') for @late;

# A spare takes the place of that node.
change_much();
$nodes[2] = start_node('spare');
is(outcome(q{SELECT FROM tdext.rebuild_node('node3', } . conninfo($nodes[2]) . ')'), q{}, 'rebuild_node');
await_states('up,up,up');
like(outcome('SELECT count(*) FROM bare'), qr/ERROR/, 'a table without FALLBACK has lost rows, and says so');
is(outcome('TRUNCATE bare; INSERT INTO bare SELECT generate_series(1, 100); SELECT count(*) FROM bare'), 100, 'until it is loaded again');
agree('the spare has the same rows');
$nodes[1]->stop('immediate');
agree('and serves them, with those of its neighbour');
$nodes[1]->start;
await_states('up,up,up');

my $copy = $nodes[1]->safe_psql('postgres',
	q{SELECT oid::regclass FROM pg_class WHERE relname = 'born' AND relnamespace::regnamespace::text LIKE '%\_1'});
$nodes[1]->safe_psql('postgres', "DELETE FROM $copy WHERE k = $on_first");
like(outcome(q{SELECT problem FROM tdext.check_table('born')}), qr/differ from their fallback copy/, 'a difference is found');
is( outcome(q{ALTER TABLE born SET (fallback = false); ALTER TABLE born SET (fallback); SELECT * FROM tdext.check_table('born')}),
	q{}, 'and repaired');

# The only current copy is lost with its disk.  The stale one must not pass for it.
$nodes[0]->stop('immediate');
$pe->safe_psql('postgres', 'DELETE FROM born');
$nodes[1]->stop('immediate');
$pe->safe_psql('postgres', q{SELECT tdext.rebuild_node('node2', } . conninfo(start_node('empty')) . ')');
$nodes[0]->start;
$pe->poll_query_until('postgres',
	q{SELECT count(*) > 0 FROM tdext.stale_copies WHERE relid = 'born'::regclass AND node = 'node1' AND needs = 'rebuild'});
like(outcome("SELECT k FROM born WHERE k = $on_first"), qr/ERROR/, 'a copy whose journal is lost serves nothing');
is(outcome('TRUNCATE born; INSERT INTO born SELECT generate_series(1, 100); SELECT count(*) FROM born'), 100, 'TRUNCATE repairs that');
ok($pe->poll_query_until('postgres', q{SELECT protection FROM tdext.tables WHERE table_name = 'born'}, 'fallback'), 'and its copies');

done_testing();
