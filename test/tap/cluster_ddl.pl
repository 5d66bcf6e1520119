# DDL reaches all nodes or none, and only when it changes a shard or a mirror.
use strict;
use warnings;

use IPC::Run;
use List::Util qw(sum uniq);
use PostgreSQL::Test::Utils;
use Tdext::Cluster qw(conninfo start_cluster start_node);
use Test::More;

my ($pe, @nodes) = start_cluster('ddl', 2, conf => [ 'autovacuum = off', 'autovacuum_naptime = 1' ]);

sub sql { my ($text) = @_; return $pe->safe_psql('postgres', $text); }

sub error_of
{
	my ($text, $database) = @_;
	return ($pe->psql($database // 'postgres', $text))[2];
}

sub on_nodes
{
	my ($query) = @_;
	return map { $_->safe_psql('postgres', $query) } @nodes;
}

# The answer that all nodes give, or all that they give.
sub agreed { my ($query) = @_; return join ' <> ', uniq on_nodes($query); }

sub shard
{
	my ($table) = @_;
	return "(SELECT oid::regclass FROM pg_class WHERE relname = '$table')";
}

sub columns_of
{
	my ($table) = @_;
	return agreed("SELECT string_agg(attnum || attname, ' ' ORDER BY attnum) FROM pg_attribute "
		  . 'WHERE attnum > 0 AND NOT attisdropped AND attrelid = ' . shard($table));
}

sub rows_on_nodes
{
	my ($table) = @_;
	return on_nodes('SELECT coalesce(sum(rows), 0) FROM tdext.skew(' . shard($table) . ')');
}

my $shards = q{SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'tdext\_shard\_%'};

sql(q{
	CREATE TYPE mood AS ENUM ('sad', 'fine');
	CREATE TABLE t (id integer PRIMARY KEY, gone text, mood mood) USING tdext WITH (primary_index = 'id');
	INSERT INTO t SELECT i, i, 'fine' FROM generate_series(1, 1000) i;
	ALTER TABLE t DROP COLUMN gone, ADD COLUMN n integer DEFAULT 7});
is(columns_of('t'), '1id 3mood 4n', 'shards keep the attribute numbers');
is(sum(rows_on_nodes('t')), 1000, 'and hold the rows');

# One node refuses what the other has done.
$nodes[1]->safe_psql('postgres', q{CREATE TYPE taken AS (a integer)});
like(error_of(q{CREATE DOMAIN taken AS text; ALTER TABLE t ADD COLUMN x taken}),
	qr/type "taken" already exists/, 'a failure on one node fails the command');
is($nodes[0]->safe_psql('postgres', q{SELECT to_regtype('taken') IS NULL}) . columns_of('t'),
	't1id 3mood 4n', 'and leaves the other unchanged');
sql(q{
	BEGIN;
	CREATE TABLE kept (a integer) USING tdext;
	SAVEPOINT s;
	CREATE TABLE lost (a integer) USING tdext;
	DROP TABLE t;
	ROLLBACK TO s;
	COMMIT;
	CREATE TEMP TABLE scratch (a integer) USING tdext;
	CREATE MATERIALIZED VIEW summary USING tdext AS SELECT count(*) FROM t});
is(agreed($shards), 2, 'savepoints cover shards, and temporary tables and materialized views have none');

# With a node down.
sql('CREATE DOMAIN remark AS text; CREATE TABLE noted (r remark) USING tdext');
$nodes[1]->stop;
is( error_of(q{
		COMMENT ON TABLE t IS 'x'; GRANT SELECT ON t TO PUBLIC; CREATE ROLE ann; CREATE ROLE bob;
		ALTER TABLE t ALTER COLUMN n SET DEFAULT 8, ALTER COLUMN n SET STATISTICS 5,
			ADD CHECK (n > 0) NOT VALID, ENABLE ROW LEVEL SECURITY;
		CREATE SCHEMA elsewhere; ALTER TABLE kept SET SCHEMA elsewhere; ALTER TABLE elsewhere.kept OWNER TO ann;
		CREATE TYPE unused AS ENUM (); ALTER TYPE unused ADD VALUE 'x'; DROP TYPE unused;
		CREATE TABLE here (a integer) USING tdext WITH (map = td_localmap); DROP TABLE here;
		EXPLAIN SELECT * FROM elsewhere.kept}),
	'', 'what changes no shard needs no node');
like(error_of('ALTER TABLE t ADD COLUMN x integer'), qr/node "node2"/, 'a change of shards needs them all');

# Mirrors change without a node that is known to be down, and it follows when it is back.
my $state = q{SELECT state FROM tdext.nodes WHERE name = 'node2'};
$pe->poll_query_until('postgres', $state, 'down') or die "the node is not declared down\n";
sql(q{
	ALTER TYPE mood ADD VALUE 'calm';
	DROP TABLE noted; DROP DOMAIN remark; CREATE TYPE remark AS (words text);
	CREATE TABLE copied (r remark) USING tdext WITH (fallback)});
like(error_of('SELECT * FROM t'), qr/node "node2" has not caught up/, 'a node with outdated mirrors serves nothing');
$nodes[1]->start;
$pe->poll_query_until('postgres', $state, 'up') or die "the node does not come back\n";
$nodes[1]->poll_query_until('postgres', 'SELECT count(*) = 0 FROM pg_prepared_xacts') or die "a commit does not reach the node\n";
is(columns_of('t'), '1id 3mood 4n', 'and changes none without');
is(agreed(q{SELECT enum_range(NULL::mood), ROW('a')::remark}), '{sad,fine,calm}|(a)', 'a node that was down catches up with mirrors');
sql('DROP TABLE copied');

# A concurrent build waits for a writer, and holds up no other.
my ($input, $output) = ("BEGIN; INSERT INTO t SELECT generate_series(1001, 1010); SELECT 'begun';\n", '');
my $timer = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
my $writer = IPC::Run::start([ 'psql', '-XAtq', $pe->connstr('postgres') ], \$input, \$output, $timer);
$writer->pump until $output =~ /begun/;
my $builder = IPC::Run::start([ 'psql', '-Xq', $pe->connstr('postgres'), '-c', 'CREATE INDEX CONCURRENTLY by_n ON t (n)' ]);
ok($pe->poll_query_until('postgres', q{SELECT phase = 'waiting for writers before build' FROM pg_stat_progress_create_index}),
	'CREATE INDEX CONCURRENTLY waits');
sql('INSERT INTO t SELECT generate_series(1011, 1020)');
$input .= "COMMIT;\n";
$writer->finish;
ok($builder->finish, 'and ends');
is(agreed(q{SELECT indisvalid FROM pg_index WHERE indexrelid = } . shard('by_n')) . sql(q{SELECT * FROM tdext.check_table('t')}),
	't', 'with an index of all rows on each node');

# Indexes come and go under writers.
my $script = PostgreSQL::Test::Utils::tempdir . '/write.sql';
sql(q{
	CREATE TABLE busy (id integer, code serial) USING tdext WITH (primary_index = 'id');
	INSERT INTO busy SELECT generate_series(1, 500)});
append_to_file($script, q{\set id random(1, 500)
	BEGIN;
	UPDATE busy SET code = DEFAULT WHERE id = :id;
	INSERT INTO busy VALUES (-:id);
	COMMIT;});
my $bench = IPC::Run::start([ 'pgbench', '-n', '-c2', '-t150', '-f', $script, $pe->connstr('postgres') ], '>', \$output);
is( sql(q{
		CREATE UNIQUE INDEX CONCURRENTLY by_code ON busy (code);
		SELECT * FROM tdext.check_table('busy');
		REINDEX INDEX CONCURRENTLY by_code;
		SELECT * FROM tdext.check_table('busy');
		DROP INDEX CONCURRENTLY by_code;} x 3),
	'', 'a concurrent build misses no row');
ok($bench->finish, 'and fails no writer');
sql('DROP TABLE busy');

# VACUUM FULL keeps the rows that an older snapshot sees.
($input, $output) = ("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 'begun';\n", '');
my $reader = IPC::Run::start([ 'psql', '-XAtq', $pe->connstr('postgres') ], \$input, \$output, $timer);
$reader->pump until $output =~ /begun/;
sql(q{SELECT tdext.pack('t'); UPDATE t SET n = 8 WHERE id <= 500; VACUUM FULL t; CLUSTER t USING by_n});
$input .= "SELECT count(*), sum(n) FROM t WHERE id <= 1000;\n";
$reader->finish;
is($output, "begun\n1000|7000\n", 'VACUUM FULL and CLUSTER leave an older snapshot its rows');

# An index function runs on nodes without rights.
sql(q{
	CREATE FUNCTION peek(n integer) RETURNS integer LANGUAGE plpgsql IMMUTABLE SECURITY DEFINER AS $$
	BEGIN
		RETURN (SELECT sum(rows) FROM pg_class c, tdext.skew(c.oid) WHERE relname = 't' AND n > 0);
	END $$;
	CREATE TABLE spy (n integer) USING tdext;
	CREATE INDEX ON spy (peek(n));
	ALTER TABLE spy OWNER TO bob});
like(error_of('INSERT INTO spy VALUES (1)'), qr/permission denied for table t/, q{mirrored code cannot read another owner's shard});
like(
	error_of(q{
		CREATE FUNCTION private(integer) RETURNS integer LANGUAGE internal STRICT AS 'int4abs';
		REVOKE EXECUTE ON FUNCTION private FROM PUBLIC;
		CREATE OR REPLACE FUNCTION peek(n integer) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN private(n); END';
		INSERT INTO spy VALUES (1)}),
	qr/function private\(integer\) does not exist/, 'nor call a restricted function in an untrusted language');
like(
	error_of(q{
		CREATE SCHEMA tdext_shard_1_1; CREATE DOMAIN tdext_shard_1_1.d AS text;
		ALTER TABLE spy ADD COLUMN d tdext_shard_1_1.d}),
	qr/Nodes keep such names/, q{nor can a mirror take a shard's schema});
is( sql(q{
		CREATE FUNCTION helper(integer) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 1';
		CREATE OR REPLACE FUNCTION peek(n integer) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT helper(n)';
		DROP FUNCTION helper;
		CREATE FUNCTION helper(integer) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 2';
		INSERT INTO spy VALUES (1) RETURNING n}),
	1, 'nodes get what the body of a function calls, whenever that is made');
sql('DROP OWNED BY bob; DROP FUNCTION peek');
is(agreed(q{SELECT count(*) FROM pg_proc WHERE proname = 'peek'}), 0, 'a mirror goes with its original');

# Extensions, and what cannot be mirrored.
SKIP:
{
	skip 'contrib is not installed', 1 if !sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'citext'});
	is( sql(q{
			CREATE EXTENSION citext SCHEMA elsewhere;
			CREATE TABLE names (name elsewhere.citext PRIMARY KEY, aliases elsewhere.citext[]) USING tdext WITH (primary_index = 'name');
			INSERT INTO names VALUES ('Ann', '{Annie}');
			ALTER EXTENSION citext SET SCHEMA public;
			SELECT aliases FROM names WHERE name = 'ANN';
			DROP TABLE names}),
		'{Annie}', q{another extension's type});
}
like(
	error_of(q{
		CREATE TYPE raw;
		CREATE FUNCTION raw_in(cstring) RETURNS raw LANGUAGE internal IMMUTABLE STRICT AS 'int4in';
		CREATE FUNCTION raw_out(raw) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'int4out';
		CREATE TYPE raw (input = raw_in, output = raw_out, like = integer);
		CREATE TABLE odd (a raw) USING tdext}),
	qr/a distributed table cannot use type (public\.)?raw/,
	'a base type outside an extension is refused');

# Maps and access methods.
my $digest = 'SELECT md5(string_agg(t::text, NULL ORDER BY id)) FROM t';
my $rows = sql($digest);
push @nodes, start_node('ddl_node3');
sql('SELECT tdext.add_node($$node3$$, ' . conninfo($nodes[2]) . ')');
for my $case (
	[ 'SET (map = td_map2)', 'td_map2', 3 ],
	[ 'SET (map = td_localmap)', 'td_localmap', 0 ],
	[ 'SET (map = td_map1)', 'td_map1', 2 ],
	[ q{SET (primary_index = 'n, id')}, 'td_map1', 2 ],
	[ 'SET ACCESS METHOD heap', '', 0 ],
	[ q{SET ACCESS METHOD tdext, SET (unique_primary_index = 'id')}, 'td_map2', 3 ],
	[ 'SET UNLOGGED', 'td_map2', 3 ],
	[ 'SET LOGGED', 'td_map2', 3 ])
{
	my ($change, $map, $holders) = @{$case};

	sql("ALTER TABLE t $change");
	$pe->poll_query_until('postgres', 'SELECT NOT EXISTS (SELECT FROM tdext.retired_registry)');
	is_deeply(
		[
			sql($digest),
			sql(q{SELECT map, (SELECT count(*) FROM tdext.check_table(relid)) FROM tdext.tables WHERE table_name = 't'}),
			scalar grep { $_ > 0 } rows_on_nodes('t')
		],
		[ $rows, $map ? "$map|0" : '', $holders ],
		$change);
}
is(sql(q{SELECT count(*), sum(rows) FROM tdext.skew('t')}), '48|1020', 'tdext.skew() has the AMPs of all nodes');

# A row that lies on the wrong node is found.
my $stray = $nodes[0]->safe_psql('postgres', 'SELECT ' . shard('t'));
$nodes[0]->safe_psql('postgres', "INSERT INTO $stray (id) SELECT generate_series(5001, 5020)");
like(sql(q{SELECT problem FROM tdext.check_table('t')}), qr/^node "node1": \d+ rows of table "t" belong to another slice$/,
	'tdext.check_table() names the node');
sql('TRUNCATE t');
is(sum(rows_on_nodes('t')), 0, 'TRUNCATE empties every shard');

is(sql(slurp_file('data/damaged_values.sql')), 't', 'nodes take sound nested values, and refuse or survive damaged ones');

# Autovacuum analyzes a shell, also one whose count of rows a crash has lost.
sql(q{INSERT INTO t SELECT i, 'sad', i % 4 + 1 FROM generate_series(1, 3000) i});
$pe->append_conf('postgresql.conf', 'autovacuum = on');
$pe->reload;
ok( $pe->poll_query_until(
		'postgres', q{SELECT reltuples = 3000 AND n_distinct = 4 FROM pg_class JOIN pg_stats ON tablename = relname
					  WHERE relname = 't' AND attname = 'n'}),
	'statistics come by themselves');
sql('CREATE TABLE unseen USING tdext WITH (autovacuum_enabled = off) AS SELECT generate_series(1, 5000) id');
$pe->stop('immediate');
$pe->append_conf('postgresql.conf', "tdext.upkeep = on\ntdext.upkeep_naptime = 500");
$pe->start;
sql('ALTER TABLE unseen RESET (autovacuum_enabled)');
ok($pe->poll_query_until('postgres', q{SELECT reltuples = 5000 FROM pg_class WHERE relname = 'unseen'}), 'and after a crash');
sql('DROP TABLE unseen');

# A copy of the PE's database has no part in the cluster.
$pe->safe_psql('template1', 'CREATE DATABASE copy TEMPLATE postgres');
like(error_of('TRUNCATE t', 'copy'), qr/node "node\d"/, 'a copy cannot reach the shards');
error_of('DROP TABLE t CASCADE', 'copy');
sql('DROP DATABASE copy WITH (FORCE)');
is(sql('SELECT count(*) FROM t'), 3000, 'and the original is whole');

sql('DROP SCHEMA elsewhere CASCADE; DROP TABLE t CASCADE');
is(agreed($shards) . agreed('SELECT count(*) FROM tdext.twin_registry WHERE scope <> 0'), '00', 'nothing is left of dropped tables');
like(error_of('DROP EXTENSION tdext CASCADE'), qr/while the database has nodes/, 'the extension outlasts the nodes');
sql('SELECT tdext.drop_node(name) FROM unnest(ARRAY(SELECT name FROM tdext.nodes)) name; DROP EXTENSION tdext CASCADE');

done_testing();
