# A dump of the PE holds all the rows, and restores into a cluster of another size or one instance.
# The three systems are databases of the same servers.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Cluster qw(conninfo start_cluster start_node);
use Test::More;

my ($source, $larger, $single) = qw(postgres larger single);
my ($pe, @nodes) = start_cluster('dump', 2);
my $dir = PostgreSQL::Test::Utils::tempdir;
my $describe = slurp_file('../definitions/describe.sql');

sub as_keeper
{
	my ($database, $sql) = @_;
	return $pe->safe_psql($database, $sql, extra_params => [ '-U', 'keeper' ]);
}

# Each system has its own maps, and its own means to protect a table.
sub described
{
	my ($database) = @_;
	return as_keeper($database, $describe =~ s/SELECT t[.][*],/SELECT to_jsonb(t) - 'map' - 'protection',/r);
}

sub run_tool
{
	my ($database, $tool, @arguments) = @_;
	return $pe->command_ok([ $tool, '-U', 'keeper', '-d', $database, @arguments ], "$tool @arguments[0 .. 1]");
}

$pe->safe_psql($source, "CREATE ROLE keeper LOGIN; ALTER DATABASE $source OWNER TO keeper");
as_keeper($source, slurp_file('../definitions/create.sql'));

# This table names a map that neither of the others has.
push @nodes, start_node('dump_node3');
$pe->safe_psql($source, q{SELECT tdext.add_node('node3', } . conninfo($nodes[2]) . ')');
as_keeper($source, q{
	CREATE TYPE shop.mood AS ENUM ('sad', 'fine');
	CREATE TABLE shop.moved (id integer UNIQUE, moods shop.mood[]) USING tdext WITH (primary_index = 'moods', map = td_map2);
	INSERT INTO shop.moved SELECT i, array_fill('fine'::shop.mood, ARRAY[i % 20 + 1]) FROM generate_series(1, 500) i});
my $expected = described($source);

$pe->safe_psql($source, "CREATE DATABASE $_ OWNER keeper;\n\\c $_\nCREATE EXTENSION tdext") for $larger, $single;
$_->safe_psql('postgres',
	"CREATE DATABASE $larger;\n\\c $larger\nCREATE EXTENSION tdext; GRANT EXECUTE ON FUNCTION tdext.node_call TO tdext_node")
  for @nodes;
$pe->safe_psql($larger,
	'SELECT ' . join ', ', map { "tdext.add_node('node$_', " . conninfo($nodes[ $_ - 1 ]) . " || ' dbname=$larger')" } 1 .. 3);

run_tool($source, 'pg_dump', '-Fp', '-n', 'shop', '-f', "$dir/plain.sql");
as_keeper($single, slurp_file("$dir/plain.sql"));
is(described($single), $expected, 'a plain dump restores into one instance');

run_tool($source, 'pg_dump', '-j2', '-Fd', '-n', 'shop', '-f', "$dir/archive");
run_tool($larger, 'pg_restore', '-j2', '-e', "$dir/archive");
is(described($larger), $expected, 'a parallel dump restores into a larger cluster');
is(as_keeper($larger, q{SELECT count(DISTINCT amp / 16) FROM tdext.skew('shop.sales') WHERE rows > 0}),
	3, 'and spreads over all its nodes');

run_tool($larger, 'pg_restore', '--clean', '-1', "$dir/archive");
is(described($larger), $expected, 'it restores over itself in one transaction');

as_keeper($larger, 'DROP TABLE shop.moved');
run_tool($source, 'pg_dump', '-t', 'shop.moved', '-f', "$dir/one.sql");
as_keeper($larger, slurp_file("$dir/one.sql"));
is(described($larger), $expected, 'one table restores');

run_tool($single, 'pg_dump', '-Fc', '-n', 'shop', '-f', "$dir/single");
run_tool($larger, 'pg_restore', '--clean', '-e', "$dir/single");
is(described($larger), $expected, 'a dump of one instance restores into a cluster');

# A dump of the whole database drops the extension, which would take the nodes along.
run_tool($single, 'pg_dump', '-Fc', '-f', "$dir/whole");
$pe->command_fails_like([ 'pg_restore', '--clean', '--if-exists', '-d', $larger, "$dir/whole" ],
	qr/while the database has nodes.*errors ignored on restore: 1$/ms, 'a clean restore of a database leaves out one step');
is(described($larger), $expected, 'restores the rest');
is(as_keeper($larger, q{SELECT count(DISTINCT amp / 16) FROM tdext.skew('shop.sales') WHERE rows > 0}), 3, 'and keeps the nodes');

$nodes[0]->stop;
$pe->command_fails_like([ 'pg_dump', '-d', $larger, '-f', "$dir/partial.sql" ],
	qr/node "node1"/, 'a dump fails rather than miss the rows of a node');

done_testing();
