# Moves between maps: under load, interrupted at each step, by the mover, and off a node.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Bank qw(answer);
use Tdext::Client qw(query await);
use Tdext::Cluster qw(start_cluster start_node conninfo);
use Test::More;

my ($pe, @nodes) = start_cluster('pe', 3, conf => [ 'tdext.move_lock_wait = 100ms', 'tdext.node_timeout = 60s' ]);
my $ACCOUNTS = 20_000;
my $TOTALS = 'SELECT count(*), count(DISTINCT id), sum(balance) FROM account';
my $WHOLE = "$ACCOUNTS|$ACCOUNTS|0";

sub sql { my ($text) = @_; return $pe->safe_psql('postgres', $text); }
sub map_of { my ($table) = @_; return sql("SELECT map FROM tdext.tables WHERE table_name = '$table'"); }
sub move { my ($table, $map) = @_; return "ALTER TABLE $table SET (map = '$map')"; }
sub await_state { my ($state) = @_; return await($pe, "EXISTS (SELECT FROM tdext.moves WHERE state = '$state')"); }

sub is_sound
{
	my ($label) = @_;

	is(sql("$TOTALS; SELECT problem FROM tdext.tables, tdext.check_table(relid)"), $WHOLE, $label);
	return;
}

sub leaves_nothing
{
	my ($label) = @_;
	my $shards = 0;

	await($pe, 'NOT EXISTS (SELECT FROM tdext.retired_registry UNION ALL SELECT FROM tdext.copy_registry WHERE state <> 0)');
	for my $node (@nodes)
	{
		await($node, 'NOT EXISTS (SELECT FROM pg_prepared_xacts)');
		$shards += $node->safe_psql('postgres', 'SELECT count(*) FROM tdext.tables');
	}
	is( $shards,
		sql(q{SELECT sum(n.count * (1 + fallback::int)) FROM tdext.tables t,
			  LATERAL (SELECT count(DISTINCT node) FROM tdext.amps a WHERE a.map = t.map) n}),
		$label);
	return;
}

sql(qq{
	CREATE TABLE account (id int, balance int, code text UNIQUE) USING tdext
	WITH (unique_primary_index = 'id', fallback, map = 'td_localmap');
	INSERT INTO account SELECT i, 0, md5(i::text) FROM generate_series(1, $ACCOUNTS) i;
	CREATE TABLE entry (id int, amount int) USING tdext WITH (map = 'td_localmap');
	INSERT INTO entry SELECT i, 0 FROM generate_series(1, $ACCOUNTS) i;
	CREATE TABLE stop () USING heap;
	CREATE SEQUENCE transfers;
	CREATE PROCEDURE transfer() LANGUAGE plpgsql AS \$\$
	DECLARE
		payer int;
	BEGIN
		WHILE NOT EXISTS (SELECT FROM stop) LOOP
			payer := 1 + floor(random() * ($ACCOUNTS - 100));
			UPDATE account SET balance = balance - 1 WHERE id = payer;
			UPDATE account SET balance = balance + 1 WHERE id = payer + 100;
			UPDATE entry SET amount = amount + 1 WHERE id = payer;
			COMMIT;
			PERFORM nextval('transfers');
		END LOOP;
	END \$\$;
	CREATE PROCEDURE audit() LANGUAGE plpgsql AS \$\$
	BEGIN
		WHILE NOT EXISTS (SELECT FROM stop) LOOP
			ASSERT (SELECT (count(*), sum(balance)) = ($ACCOUNTS, 0) FROM account);
			COMMIT;
			PERFORM pg_sleep(0.01);
		END LOOP;
	END \$\$});
push @nodes, start_node('fourth');
sql(q{SELECT tdext.create_map('pair', 2)});
sql(q{CREATE TABLE anchor () USING tdext; SELECT tdext.add_node('node4', } . conninfo($nodes[3]) . ')');

# Each kind of move, while transfers and sums run.
my @load = map { Tdext::Client->new($pe)->send_bytes(query("CALL $_()")) } qw(transfer transfer audit);
for my $map (qw(td_map1 td_map2 pair td_localmap td_map1))
{
	await($pe, 'last_value > ' . sql('SELECT last_value + 5 FROM transfers') . ' FROM transfers');
	sql("SET tdext.move_lock_wait = '1min'; " . move($_, $map)) for qw(account entry);
	is(map_of('account') . map_of('entry'), $map x 2, "the tables move to $map under load");
	next if $map ne 'td_map2';
	is( sql("SELECT count(*) FROM tdext.moves WHERE rows_copied = $ACCOUNTS AND rows_travelled::float / $ACCOUNTS BETWEEN 0.2 AND 0.3"),
		2, 'from three nodes to four a quarter of the rows travels, with or without a primary index');
}
sql('INSERT INTO stop DEFAULT VALUES');
is($_->until_ready, 'C:CALL|Z:I', 'no transfer and no sum has failed') for @load;
is(sql('SELECT count(*), sum(amount) FROM entry'), sql("SELECT $ACCOUNTS, last_value FROM transfers"), 'no commit is lost');
is_sound('each account is there once, in equal copies');
like(answer($load[0]->ask(q{INSERT INTO account VALUES (0, 0, md5('7'))})), qr/^23505/, 'a unique index still spans the slices');

# Transactions that began before a move.
my ($old, $cursor, $mover) = @load;
$old->ask("BEGIN ISOLATION LEVEL REPEATABLE READ; $TOTALS");
$cursor->ask('BEGIN; DECLARE c CURSOR FOR SELECT id FROM account WHERE id = 1; FETCH c');
sql('UPDATE account SET balance = balance + 5 WHERE id = 2');
sql(move('account', 'td_map2'));
sql('UPDATE account SET balance = balance + 5 WHERE id = 2');
is(answer($old->ask('SELECT sum(balance) FROM account')), 0, 'an old snapshot reads the old shards');
is(answer($cursor->ask('SELECT sum(balance) FROM account')), 10, 'a new snapshot of an old transaction reads the new ones');
like(answer($old->ask('UPDATE account SET balance = 0 WHERE id = 1')), qr/^40001/, 'an old snapshot cannot write');
like(answer($cursor->ask('DELETE FROM account WHERE CURRENT OF c')), qr/^40001/, 'nor can an old cursor');
$_->ask('ROLLBACK') for $old, $cursor;
sql('UPDATE account SET balance = balance - 10 WHERE id = 2');
for my $map (qw(td_localmap td_map1))
{
	$old->ask('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
	sql(move('entry', $map));
	like(answer($old->ask('SELECT count(*) FROM entry')), qr/^40001/, "a snapshot that has missed the move to $map is refused");
	$old->ask('ROLLBACK');
}

# Each of these leaves a move of the accounts standing at one step, and returns who holds it there.
my %steps = (
	copying => sub {
		my $holder = Tdext::Client->new($nodes[0]);
		my $shards = $nodes[0]->safe_psql('postgres',
			q{SELECT string_agg(relid::text, ',') FROM tdext.tables WHERE table_name = 'account'});

		$holder->ask("BEGIN; LOCK $shards");
		$mover->send_bytes(query(move('account', 'td_map1')));
		await_state('copying');
		return $holder;
	},
	waiting => sub {
		$old->ask('BEGIN; UPDATE account SET balance = balance WHERE id = 1');
		$mover->send_bytes(query(move('account', 'td_map1')));
		await_state('waiting for lock');
		return $old;
	},
	switched => sub {
		$mover->send_bytes(query(move('account', 'td_map1') . '; SELECT pg_sleep(1000)'));
		await($pe, q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')});
		return $old;
	});
leaves_nothing('the old shards are dropped');
for my $step (sort keys %steps)
{
	for my $signal (qw(cancel terminate))
	{
		$mover = Tdext::Client->new($pe);

		my $holder = $steps{$step}->();

		is(sql($TOTALS), $WHOLE, "a reader passes a move that is $step") if $step ne 'copying';
		sql("SELECT pg_${signal}_backend(" . $mover->pid . ')');
		like($mover->until_type('E'), qr/E:57/, "$signal ends it");
		$holder->ask('ROLLBACK');
		is(map_of('account'), 'td_map2', 'the table is where it was');
	}
	is_sound("a move that ended while $step has changed no row");
}

# What commits while the move waits is taken along.
$mover = Tdext::Client->new($pe);
$steps{waiting}->();
sql('DELETE FROM account WHERE id % 3 = 0; INSERT INTO account SELECT i, 0, md5(i::text) FROM generate_series(3, '
	  . $ACCOUNTS . ', 3) i; UPDATE account SET balance = 0 WHERE id > 1');
$old->ask('UPDATE account SET balance = 0 WHERE id = 1; COMMIT');
is($mover->until_ready, 'C:ALTER TABLE|Z:I', 'a move ends when the writer in its way has');
is(sql(q{SELECT changes > 10000 FROM tdext.moves WHERE relid = 'account'::regclass}), 't', 'it has caught up');
is_sound('with loads, deletions and updates');

# The mover goes on after the death of a worker, a node and the PE.
is(sql('SELECT count(*) FROM tdext.advise_maps(0) WHERE needs_move AND proposed_map = $$td_map2$$'), 3, 'the advisor proposes the new map');
$old->ask('BEGIN; LOCK account IN ROW EXCLUSIVE MODE');
is(sql('SELECT tdext.start_mover(2, small_bytes => 0)'), 3, 'the mover queues them');
await($pe, q{(SELECT count(*) = 2 FROM tdext.tables WHERE map = 'td_map2')});
await_state('waiting for lock');
my $worker = sql(q{SELECT pid FROM tdext.moves WHERE relid = 'account'::regclass});
sql("SELECT pg_terminate_backend($worker)");
await($pe, "EXISTS (SELECT FROM tdext.moves WHERE pid <> $worker AND state = 'waiting for lock')");
$nodes[3]->stop('immediate');
$nodes[3]->start;
sql('UPDATE account SET balance = balance WHERE id <= 100');
await($pe, q{EXISTS (SELECT FROM tdext.moves WHERE failures > 0 AND error LIKE '%node4%')});
$pe->stop('immediate');
$pe->append_conf('postgresql.conf', 'wal_level = logical');
$pe->start;
sql('CALL tdext.await_moves()');
is(map_of('account'), 'td_map2', 'the mover resumes');
await($pe, q{(SELECT bool_and(state = 'up') FROM tdext.nodes) AND NOT EXISTS (SELECT FROM tdext.stale_copies)});
is_sound('after kills of its worker, a node and the PE');
leaves_nothing('nothing is left of the moves that failed');

# Journals and subscribers get a transaction's own changes, and nothing of a move or a rewrite.
sql(q{
	CREATE SCHEMA bank;
	SELECT tdext.create_journal('bank', 'jnl');
	CREATE TABLE bank.loan (id int PRIMARY KEY, owed int) USING tdext WITH (primary_index = 'id', fallback, before_journal);
	INSERT INTO bank.loan SELECT i, i FROM generate_series(1, 300) i;
	CREATE PUBLICATION loans FOR TABLE bank.loan;
	SELECT tdext.checkpoint('bank.jnl', 'lent');
	SELECT pg_create_logical_replication_slot('loans', 'pgoutput')});
my $pay = 'UPDATE bank.loan SET owed = owed - 1 WHERE id = 1';
my @changes = (
	(map { move('bank.loan', $_) . "; $pay" } qw(pair td_localmap td_map1)),
	"$pay; " . move('bank.loan', 'td_map2'),
	"ALTER TABLE bank.loan SET (primary_index = 'id, owed'); SAVEPOINT s; DELETE FROM bank.loan; ROLLBACK TO s;"
	  . "ALTER TABLE bank.loan SET (primary_index = 'id'); $pay");
sql("BEGIN; $_; COMMIT") for @changes;
is( sql(q{SELECT kind, count(*) FROM pg_logical_slot_get_binary_changes('loans', NULL, NULL, 'proto_version', '1',
		  'publication_names', 'loans'), chr(get_byte(data, 0)) kind WHERE kind IN ('I', 'U', 'D', 'T') GROUP BY 1}),
	'U|' . @changes,
	'no moved row is published');
is(sql('SELECT count(*) FROM tdext.history(NULL::bank.loan)'), 300 + 2 * @changes, 'nor journaled');
sql(move('bank.jnl', 'td_map1') . q{; SELECT tdext.rollback('bank.loan', 'lent')});
is(sql('SELECT count(*) FROM bank.loan WHERE owed = id'), 300, 'a table rolls back across its moves and that of its journal');
is_sound('with equal copies');

# The mover lends nobody its rights.
like(
	( $pe->psql(
			'postgres', q{BEGIN; CREATE ROLE clerk; ALTER TABLE entry OWNER TO clerk; SET ROLE clerk;
			SELECT tdext.queue_move('entry', 'pair')}))[2],
	qr/permission denied for map "pair"/,
	'a queued move needs a grant of its map');
sql(q{SELECT pg_drop_replication_slot('loans'); DROP PUBLICATION loans; DROP TABLE bank.loan; SELECT tdext.drop_journal('bank.jnl')});

# A dump brings a sparse map, its grants and its tables to another system.
sql(q{CREATE ROLE reader; SELECT tdext.grant_map('pair', 'reader'); ALTER TABLE entry SET (map = pair, colocate = 'books')});
sql('CREATE DATABASE alone');
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';
$pe->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'pg_dump');
$pe->command_ok([ 'pg_restore', '-e', '-j2', '-d', 'alone', $dump ], 'pg_restore');
is( $pe->safe_psql(
		'alone', q{SELECT map, amps, colocation, has_type_privilege('reader', 'tdext_maps.pair', 'USAGE'), (SELECT count(*) FROM entry)
		FROM tdext.tables JOIN tdext.maps ON name = map, tdext.table_map(relid) WHERE kind = 'sparse'}),
	"pair|2|books|t|$ACCOUNTS",
	'a sparse map survives');

# A live node is drained, and a dead one dropped.
like(($pe->psql('postgres', q{SELECT tdext.drop_node('node2')}))[2], qr/holds rows of table/, 'a node with rows stays');
sql(q{SELECT tdext.drain_node('node2'); CALL tdext.await_moves(); SELECT tdext.drop_node('node2')});
is_sound('a drained node is dropped');
sql('DROP TABLE entry, anchor');
$nodes[0]->stop('immediate');
await($pe, q{(SELECT state = 'down' FROM tdext.nodes WHERE name = 'node1')});
sql(q{SELECT tdext.drop_node('node1')});
is_sound('a dead node whose tables have FALLBACK is dropped');
is(sql(q{SELECT protection, string_agg(DISTINCT node, ',') FROM tdext.tables JOIN tdext.amps USING (map) GROUP BY 1}),
	'fallback|node3,node4', 'and the others protect its rows');

done_testing();
