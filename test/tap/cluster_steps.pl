# Steps across nodes: what moves arrives whole, however little memory there is, and however a query
# ends, nothing of it stays on any node.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use Tdext::Client;
use Tdext::Cluster qw(start_cluster);
use Test::More;

my ($pe, @nodes) = start_cluster('cluster_steps', 3, conf => [ 'jit = off', 'autovacuum = off', 'tdext.amp_workers = 1' ]);

$pe->safe_psql(
	'postgres', q{
	CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
	CREATE SCHEMA h;
	CREATE SCHEMA t;
	CREATE TABLE h.f AS
	SELECT g AS id, g * 7 % 20000 AS k, CASE WHEN g % 5 < 3 THEN 77 ELSE g % 50000 END AS hot, md5(g::text) AS name
	FROM generate_series(1, 60000) g;
	CREATE TABLE h.d AS SELECT g AS id, g % 50000 AS k, 'd' || g AS name FROM generate_series(1, 55000) g;
	CREATE TABLE h.v AS
	SELECT g AS id, g % 7 AS k, nullif(g % 3, 0)::int2 AS small, (g - 1500) * 6000000000000000 AS big, g % 2 = 0 AS yes,
		(g / 8.0)::numeric(12, 3) AS price, (ARRAY[g / 4.0, 1e30 * g, 'NaN', g, NULL])[g % 5 + 1] AS wide,
		CASE WHEN g % 2 = 0 THEN 1.50 ELSE 2 END AS mixed, g / 4.0::float8 AS f8, (g % 64)::float4 AS f4,
		date '2020-01-01' + g AS day, g * interval '1 min' AS span, md5(g::text)::uuid AS uid,
		nullif(repeat('é', g % 4), 'é') AS word, repeat(md5(g::text), g % 3) AS long, ('\x00ff' || g % 10 || '0')::bytea AS raw,
		(enum_range(NULL::mood))[g % 3 + 1] AS mood, ARRAY[g, NULL] AS pair, jsonb_build_object('g', g) AS doc,
		(ARRAY['a', 'A ', 'b'])[g % 3 + 1]::tdext.varchar_ci AS ci
	FROM generate_series(1, 3000) g;
	CREATE TABLE t.f (LIKE h.f) USING tdext;
	CREATE TABLE t.d (LIKE h.d) USING tdext;
	CREATE TABLE t.v (LIKE h.v) USING tdext;
	INSERT INTO t.f TABLE h.f;
	INSERT INTO t.d TABLE h.d;
	INSERT INTO t.v TABLE h.v;
	CREATE TABLE public.here AS SELECT g * 3 AS id FROM generate_series(1, 5000) g;
	CREATE FUNCTION public.name_of(int) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT max(name) FROM d WHERE k = $1); END';
	ANALYZE});

my $tight = q{SET tdext.amp_workers = 2; SET tdext.worker_threshold = 0; SET tdext.query_memory = '64kB'};

my $session = Tdext::Client->new($pe);

# Compares a query with its heap twin, and returns the spools of its plan.
sub same
{
	my ($name, $query, $settings) = @_;
	my $heap = $session->ask("RESET ALL; SET search_path = h, public; $query");
	my $ours = $session->ask('RESET ALL; SET search_path = t, public; ' . ($settings // q{}) . "; $query");
	my ($plan) = $session->ask("EXPLAIN (ANALYZE, FORMAT JSON) $query") =~ /D:(.*)\|C:EXPLAIN/s;

	s/^(?:C:\w+\|)+// for $heap, $ours;
	ok($heap =~ /\|D:/ && $ours eq $heap, $name) or diag(sprintf "heap: %.500s\nours: %.500s", $heap, $ours);
	$plan = decode_json($plan)->[0]{Plan};
	$plan = $plan->{Plans}[-1] while !$plan->{Steps};
	return map { +{ %{ $_->{Operations}[-1] }, Site => $_->{Site} } } @{ $plan->{Steps} };
}

sub of_kind
{
	my ($kind, @spools) = @_;
	return grep { $_->{'Spool Kind'} eq $kind } @spools;
}

my $join = 'SELECT count(*), sum(f.id + d.id), max(f.name || d.name) FROM f JOIN d ON f.k = d.k';
my @moved = of_kind('Redistribute', same('redistributed join', $join));

is(scalar(grep { $_->{'Rows Moved'} > 0 && $_->{'Bytes Moved'} > $_->{'Rows Moved'} } @moved), 2, 'both sides move');
ok((grep { $_->{Spilled} > 0 } of_kind('Redistribute', same('the same with workers and no memory', $join, $tight))),
	'an inbox spills');

for my $key (qw(small big yes price wide mixed f8 day span uid word long raw mood pair doc ci))
{
	my @spools = same("every type moves, by $key",
		"SELECT v.*, count(*) OVER (PARTITION BY $key) FROM v ORDER BY id");

	ok(of_kind('Redistribute', @spools), "rows are redistributed by $key");
}

my $aggregates = q{count(*), count(small), sum(small), sum(big), sum(price), sum(wide), sum(mixed), sum(f8), sum(f4), sum(span),
	avg(small), avg(big), avg(price), avg(wide), avg(f8), avg(span), var_samp(small), stddev_pop(price), variance(mixed),
	round(stddev(f8)::numeric, 6), round(corr(f8, f4)::numeric, 6), min(price), max(wide), min(long), max(day), max(mood), min(pair),
	bool_and(yes), bit_xor(id), regr_count(f8, small), avg(price) FILTER (WHERE id > 2995)};

for my $rest ('', 'WHERE id < 0', 'GROUP BY k ORDER BY k')
{
	my @groups = of_kind('Groups', same("aggregates in two phases: $rest", "SELECT $aggregates FROM v $rest"));

	ok(@groups == 2 && $groups[0]{Site} eq 'Nodes', 'the nodes aggregate first');
}

for my $order ('word NULLS FIRST, wide DESC, id', 'long DESC, span', 'mood, f8 DESC OFFSET 1100 LIMIT 1200')
{
	my @gathers = of_kind('Gather', same("merging by $order", "SELECT * FROM v ORDER BY $order"));

	ok($gathers[0]{'Merge Keys'}, 'the PE merges');
}

for my $query (
	'SELECT count(*), count(d.name), sum(f.id + d.id) FROM f LEFT JOIN d ON f.hot = d.k',
	'SELECT count(*), sum(id) FROM f WHERE EXISTS (SELECT FROM d WHERE d.k = f.hot AND d.id <> f.id)')
{
	my @spools = same('a hot key', $query, $tight);

	is(scalar(grep { $_->{'Hot Keys'} } @spools), 1, 'is found');
	is(scalar(grep { $_->{'Node Skew'} > 1.7 } of_kind('Redistribute', @spools)), 0, 'and overloads no node');
}

for my $key ('k', 'name')
{
	my @spools = same("a join filter on $key from all nodes",
		"SELECT count(*), sum(id) FROM f a WHERE id % 200 = 0 AND EXISTS (SELECT FROM f b WHERE b.$key = a.$key AND b.hot <= a.id)");

	ok((grep { $_->{'Rows Moved'} } of_kind('Join Table', @spools)), 'its keys move');
	is(scalar(grep { $_->{'Rows Moved'} > 5000 } of_kind('Redistribute', @spools)), 0, 'and few rows do');
}

same('the PE sends a table', 'SELECT count(*), sum(f.id) FROM f JOIN here ON here.id = f.k', $tight);
same('the PE sends what it has gathered',
	'SELECT count(*), sum(id) FROM f WHERE k IN (SELECT k FROM d ORDER BY name, id LIMIT (SELECT count(*) FROM v))');
same('later workers read what earlier ones have spilled',
	'WITH c AS (SELECT id, max(name) n FROM f GROUP BY 1) SELECT count(*), max(n) FROM c WHERE id > (SELECT avg(id) FROM c)', $tight);
same('and add to it',
	'SELECT name FROM (SELECT name FROM f UNION ALL SELECT name FROM f WHERE k > (SELECT avg(k) FROM d)) u ORDER BY 1 OFFSET 59999 LIMIT 3',
	$tight);

my @printed = of_kind('Gather', same('nodes print values, and read times by the clock of the PE', q{
	SELECT count(DISTINCT concat_ws('/', mood, day, price) || format('%s %L', span, word) || array_to_string(pair, '+', '-')),
		max(concat(mood::text, yes)), max(day::text::date), max(span::text::interval), bool_and(left('now', 3 + k)::timestamptz = now())
	FROM v}, 'SET tdext.exchange_threshold = 0'));

is(scalar(grep { $_->{'Rows Moved'} > 9 } @printed), 0, 'without sending their rows');
same('a step on the PE runs queries of its own', 'SELECT id, name_of(k) FROM f WHERE id % 6000 = 1 ORDER BY 1');
same('rescans',
	'SELECT g, (SELECT count(*) FROM f JOIN d USING (k) WHERE f.id < g * random() * 0 + g) FROM generate_series(1, 4) g ORDER BY 1');
same('values of megabytes',
	'SELECT max(length(x)), sum(n) FROM (SELECT x, count(*) OVER (PARTITION BY x) n FROM (SELECT repeat(long, 20000) x FROM v WHERE id < 60) a) b');

is( $pe->safe_psql(
		'postgres', q{
		BEGIN;
		DECLARE a CURSOR FOR SELECT f.id FROM t.f JOIN t.d USING (k) WHERE d.id <= 20000 ORDER BY 1;
		DECLARE b CURSOR FOR SELECT name FROM t.f;
		FETCH a; MOVE 20000 b; SAVEPOINT s; MOVE 29999 a;
		DELETE FROM t.f WHERE id = 30002;
		FETCH a; ROLLBACK TO s; MOVE ALL b;
		\echo :ROW_COUNT
		FETCH a; COMMIT}),
	"1\n30002\n40000\n30003",
	'cursors take turns with each other, with writes and with savepoints');

sub is_clean
{
	my ($name) = @_;
	my $busy = q{SELECT count(*) = 0 FROM pg_stat_activity
		WHERE backend_type = 'parallel worker' OR usename = 'tdext_node' AND state <> 'idle'};
	my $empty = q{SELECT count(*) = 0 FROM pg_ls_dir('base/pgsql_tmp', true, false)};

	ok(!(grep { !$_->poll_query_until('postgres', $busy) } @nodes), "$name: no work goes on");
	ok(!(grep { !$_->poll_query_until('postgres', $empty) } $pe, @nodes), "$name: no file stays");
	return;
}

my $failing = 'SELECT count(*) FROM t.f JOIN t.d ON f.k / (f.id - 59999) = d.k';
my $endless = 'SELECT count(*) FROM t.f JOIN t.d ON f.name || d.name = d.name || f.k';
my (undef, $result, $errors) = $pe->psql(
	'postgres', qq{$tight; SET search_path = t; BEGIN; SAVEPOINT s;
	$failing; ROLLBACK TO s;
	SET statement_timeout = '200ms'; $endless; ROLLBACK TO s;
	SET temp_file_limit = '20kB'; $join; ROLLBACK TO s;
	$join; COMMIT; $failing},
	on_error_stop => 0);

is_deeply(
	[ $errors =~ /ERROR: +(division by zero|.*statement timeout|temporary file size exceeds|.*)/g ],
	[ 'division by zero', 'canceling statement due to statement timeout', 'temporary file size exceeds', 'division by zero' ],
	'the error of one node, or a timeout, ends the query on all');
is($result, $pe->safe_psql('postgres', "SET search_path = h; $join"), 'and the transaction goes on');
is_clean('errors');

$pe->safe_psql('postgres', "$tight; BEGIN; DECLARE c CURSOR FOR SELECT * FROM t.f JOIN t.d USING (k); FETCH c");
is_clean('leaving with an open cursor');

my $error = q{};
my $client = IPC::Run::start([ 'psql', '-X', '-d', $pe->connstr('postgres'), '-c', $tight, '-c', $endless ],
	'>', \$result, '2>', \$error, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
my $workers = q{FROM pg_stat_activity WHERE backend_type = 'parallel worker'};

$nodes[1]->poll_query_until('postgres', "SELECT count(*) > 0 $workers") or BAIL_OUT('workers did not start');
$nodes[1]->safe_psql('postgres', "SELECT pg_terminate_backend(leader_pid) $workers");
$client->finish;
like($error, qr/node2/, 'a node that is lost in a query is named');
is_clean('a lost node');

$pe->safe_psql(
	'postgres', q{
	CREATE TABLE h.kept AS SELECT id, k FROM h.f WHERE id % 10 = 0;
	CREATE TABLE t.kept USING tdext WITH (fallback = true) AS TABLE h.kept;
	CREATE TABLE h.late AS TABLE h.kept;
	CREATE TABLE t.late USING tdext WITH (fallback = true) AS TABLE h.kept});
$nodes[2]->stop;
$pe->poll_query_until('postgres', q{SELECT state = 'down' FROM tdext.nodes WHERE name = 'node3'}) or BAIL_OUT('no node is down');
same('a node that serves two slices',
	'SELECT count(*), sum(a.id - b.id), count(DISTINCT a.ctid::text) FROM kept a LEFT JOIN kept b ON a.k = b.id', $tight);

# A writer keeps its table from going back to the node.
my $writer = Tdext::Client->new($pe);

$writer->ask('BEGIN; UPDATE t.late SET k = k');
$nodes[2]->start;
$pe->poll_query_until('postgres', q{SELECT array_agg(DISTINCT relid::text) = '{t.late}' FROM tdext.stale_copies})
  or BAIL_OUT('the node does not catch up');
ok(of_kind('Redistribute', same('tables of one map with different servers', 'SELECT count(*), count(a.k + b.k) FROM kept a FULL JOIN late b USING (id)')),
	'do not join in place');

done_testing();
