# Loads and changes of distributed tables, and what the PE sends to the nodes for them.
use strict;
use warnings;

use IO::Handle;
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Tdext::Cluster qw(start_cluster);
use Test::More;

my ($pe, @nodes) = start_cluster('load', 2,
	conf => [ 'tdext.upkeep = off', 'autovacuum = off', 'tdext.amp_workers = 3', 'log_statement = none' ]);
my $rows = 30000;

sub run
{
	my ($sql) = @_;

	return $pe->safe_psql('postgres', $sql);
}

sub error_of
{
	my ($sql) = @_;

	return ($pe->psql('postgres', $sql))[2];
}

sub data_file
{
	my ($name, $text) = @_;

	append_to_file($pe->basedir . "/$name", $text);
	return $pe->basedir . "/$name";
}

# Both tables have the same rows, and each row of the first lies on its node and in its indexes.
sub agree
{
	my ($table, $heap, $name) = @_;

	return is(
		run(qq{
		SELECT count(*) FROM ((TABLE $table EXCEPT ALL TABLE $heap) UNION ALL (TABLE $heap EXCEPT ALL TABLE $table)) d;
		SELECT count(*) FROM tdext.check_table('$table')}),
		"0\n0", $name);
}

# COPY, with enough input for workers.
run(q{
	CREATE TYPE pair AS (a int, b text);
	CREATE TABLE t (k int, g int, pad text, code int UNIQUE) USING tdext WITH (unique_primary_index = k);
	CREATE TABLE h (LIKE t);
	CREATE TABLE pairs (k int, p pair[]) USING tdext WITH (primary_amp = k);
	CREATE TABLE heap_pairs (LIKE pairs)});
my $lines = join '', map { "$_\t" . $_ % 997 . "\t" . "$_." x 20 . "\t$_\n" } 1 .. $rows;
my $good = data_file('good', $lines);

like(
	error_of(sprintf "COPY t FROM '%s'", data_file('bad', $lines =~ s/^(?=2[5-9]000\t)/bad/gmr)),
	qr/invalid input syntax.*COPY t, line 25000, column k/s,
	'the first bad line is named');
like(
	error_of(sprintf "COPY t FROM '%s'", data_file('twice', "${lines}7\t0\t\t0\n")),
	qr/violates the unique primary index/,
	'a duplicate key is refused');
like(
	error_of(sprintf "COPY t FROM '%s'", data_file('codes', $lines . join '', map { "-$_\t0\t\t0\n" } 1 .. 9)),
	qr/unique constraint "t_code_key".*COPY t, line 3000\d/s,
	'so is a duplicate in an index, by its line');
run("COPY t FROM '$good'; COPY h FROM '$good'");
agree('t', 'h', 'COPY loads every row');
is(run(q{SELECT count(DISTINCT run), sum(rows) FROM tdext.blocks('t') WHERE column_name = 'k'}),
	"2|$rows", 'as one run on each node');

my $pairs = data_file('pairs', join '', map { qq{$_\t{"($_,x)"}\n} } 1 .. 2000);
run("COPY pairs FROM '$pairs'; COPY heap_pairs FROM '$pairs'");
agree('pairs', 'heap_pairs', 'values that name their type arrive whole');

# Runs a statement, and returns how many calls its transaction makes on all nodes.  The backend that
# serves it is the one that prepares, and its first and last calls open the link and begin the commit.
sub calls_for
{
	my ($statement) = @_;
	my @offsets = map { -s $_->logfile } @nodes;
	my $calls = 0;

	run($statement);
	for my $i (0 .. $#nodes)
	{
		my $log = slurp_file($nodes[$i]->logfile, $offsets[$i]);
		my ($pid) = $log =~ /\[(\d+)\].*PREPARE TRANSACTION/ or next;
		my ($before) = $log =~ /(.*?)\[$pid\][^\n]*PREPARE TRANSACTION/s;

		$calls += -2 + (() = $before =~ /\[$pid\].*node_call/g);
	}
	return $calls;
}

$_->safe_psql('postgres', q{ALTER ROLE tdext_node SET log_statement = 'all'}) for @nodes;

# Rows that pass through the PE take a call for every few hundred.
run(q{
	CREATE TABLE same (LIKE t) USING tdext WITH (primary_index = k);
	CREATE TABLE other (LIKE t) USING tdext WITH (primary_index = g);
	CREATE TABLE heap_same (LIKE t);
	CREATE TABLE heap_other (LIKE t);
	ANALYZE t});
cmp_ok(calls_for('INSERT INTO same SELECT * FROM h'), '>', 30, 'rows of the PE take many calls');
run('TRUNCATE same');
my @changes = (
	[ 'same', 'stay', 'INSERT INTO same SELECT * FROM t' ],
	[ 'other', 'move', 'INSERT INTO other SELECT * FROM t WHERE k % 3 > 0' ],
	[ 'same', 'stay', 'UPDATE same SET pad = same.pad || t.g FROM t WHERE same.k = t.k' ],
	[ 'other', 'move', 'UPDATE other SET pad = t.pad || t.g FROM t WHERE other.k = t.k' ],
	[ 'other', 'move', 'UPDATE other SET g = g + 1' ],
	[
		'other', 'move', 'MERGE INTO other USING t ON other.k = t.k WHEN MATCHED AND t.g < 99 THEN DELETE
			WHEN MATCHED THEN UPDATE SET code = 0 WHEN NOT MATCHED THEN INSERT VALUES (t.k, t.g, t.pad)'
	],
	[ 'same', 'stay', 'DELETE FROM same USING t WHERE same.k = t.k AND t.g < 500' ],
	[ 'made', 'move', 'CREATE TABLE made USING tdext WITH (primary_index = g) AS TABLE t' ]);

for my $change (@changes)
{
	my ($table, $rows_do, $statement) = @$change;
	my $plan = run("BEGIN; EXPLAIN (ANALYZE) $statement; ROLLBACK");
	my $calls = calls_for($statement);
	my $name = substr $statement, 0, 24;

	unlike($plan, qr/Gather/, "$name: no row is gathered");
	ok($calls > 0 && $calls <= 16, "$name: a few calls");
	is($plan =~ /Redistribute|Duplicate|Forwarded/ ? 'move' : 'stay', $rows_do, "$name: rows $rows_do");
	run($statement =~ s/\b(same|other|made)\b/heap_$1/gr =~ s/USING tdext WITH \(.*?\)//r);
	agree($table, "heap_$table", "$name: the result is heap's");
}
like(
	run('BEGIN; EXPLAIN (ANALYZE) UPDATE other SET g = g + 1; ROLLBACK'),
	qr/Applied: as a set, on the nodes.*Rows Updated: \d+\s+Rows Forwarded: \d+/s,
	'EXPLAIN counts the forwarded rows');

for my $statement ('UPDATE t SET g = g + 1 WHERE k = 77', 'DELETE FROM t WHERE k = 78')
{
	is(calls_for($statement), 1, "$statement: one call");
	like(run("EXPLAIN $statement"), qr/Applied: by the node that has the key/, "$statement: EXPLAIN says so");
	run($statement =~ s/\bt\b/h/r);
}
agree('t', 'h', 'one-row changes have the result of heap');

# A foreign key costs calls for each of its values, and none when an update leaves it alone.
run(q{
	CREATE TABLE lines (k int, code int REFERENCES t (code), n int) USING tdext WITH (primary_index = k);
	CREATE TABLE heap_lines (LIKE lines)});
my $referring = join '', map { "$_\t" . ($_ % 3 + 1) . "\t0\n" } 1 .. 2000;
like(
	error_of(sprintf "COPY lines FROM '%s'", data_file('orphan', "${referring}0\t-1\t0\n")),
	qr/violates foreign key constraint.*\(code\)=\(-1\)/s,
	'COPY refuses a row that refers to nothing');
for my $statement (sprintf("COPY lines FROM '%s'", data_file('referring', $referring)),
	'INSERT INTO lines SELECT * FROM lines', 'UPDATE lines SET n = k')
{
	cmp_ok(calls_for($statement), '<', 60, substr($statement, 0, 12) . ': few calls with a foreign key');
	run($statement =~ s/\blines\b/heap_lines/gr);
}
agree('lines', 'heap_lines', 'and the result is that of heap');

# A transaction's own locks in the delta make rows contended, which their nodes then change.
run('CREATE TABLE held (k int, n int) USING tdext WITH (primary_index = k); INSERT INTO held SELECT generate_series(1, 100), 0');
my $locking = 'BEGIN; SELECT count(*) FROM (SELECT FROM held FOR SHARE) s';
cmp_ok(calls_for("$locking; UPDATE held SET n = n + 1; COMMIT") - calls_for("$locking; COMMIT"), '<', 20, 'contended rows take few calls');
is(run('SELECT n, count(*) FROM held GROUP BY n'), '1|100', 'and are changed once');
$_->safe_psql('postgres', 'ALTER ROLE tdext_node RESET log_statement') for @nodes;

# A node stops in the middle of a COPY.
my $input = IO::Handle->new;
my $output = '';
my $psql = IPC::Run::start([ 'psql', '-X', '-d', $pe->connstr('postgres'), '-c', 'COPY same FROM stdin' ],
	'<pipe', $input, '>&', \$output, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

$input->blocking(1);
$input->printflush($lines);
ok( $pe->poll_query_until(
		'postgres', q{
		SELECT tuples_processed > 10000 AND EXISTS (SELECT FROM pg_stat_activity WHERE leader_pid = p.pid)
		FROM pg_stat_progress_copy p}),
	'workers share the COPY');
$nodes[1]->stop('immediate');
$input->close;
$psql->finish;
like($output, qr/ERROR.*node2/, 'the error names the node');
$nodes[1]->start;
ok($pe->poll_query_until('postgres', 'SELECT (SELECT count(*) FROM same) = (SELECT count(*) FROM heap_same)'),
	'and no node keeps a row');

done_testing();
