# A dump of the PE holds all the rows, and restores into a cluster of another size or one instance.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Cluster qw(conninfo start_cluster start_node);
use Tdext::Server qw(start_server);
use Test::More;

my ($source) = start_cluster('source', 2);
my ($target, @nodes) = start_cluster('target', 3);
my $single = start_server('single');
my $dir = PostgreSQL::Test::Utils::tempdir;
my $describe = slurp_file('../definitions/describe.sql') . <<'SQL';
SELECT md5(string_agg(m::text, NULL ORDER BY id)) FROM shop.moved m;
SELECT count(*) FROM tdext.tables, tdext.check_table(relid);
SQL

sub as_keeper
{
	my ($server, $sql) = @_;
	return $server->safe_psql('postgres', $sql, extra_params => [ '-U', 'keeper' ]);
}

# Each system has its own maps.
sub described
{
	my ($server) = @_;
	return as_keeper($server, $describe) =~ s/td_(?:local)?map\d*/a map/gr;
}

sub run_tool
{
	my ($server, $tool, @arguments) = @_;
	return $server->command_ok([ $tool, '-U', 'keeper', '-d', 'postgres', @arguments ], "$tool @arguments[0 .. 1]");
}

$_->safe_psql('postgres', 'CREATE ROLE keeper LOGIN; ALTER DATABASE postgres OWNER TO keeper') for $source, $target, $single;
as_keeper($source, slurp_file('../definitions/create.sql'));

# This table names a map that neither of the others has.
$source->safe_psql('postgres', q{SELECT tdext.add_node('node3', } . conninfo(start_node('source_node3')) . ')');
as_keeper($source, q{
	CREATE TYPE shop.mood AS ENUM ('sad', 'fine');
	CREATE TABLE shop.moved (id integer UNIQUE, moods shop.mood[]) USING tdext WITH (primary_index = 'moods', map = td_map2);
	INSERT INTO shop.moved SELECT i, array_fill('fine'::shop.mood, ARRAY[i % 20 + 1]) FROM generate_series(1, 500) i});
my $expected = described($source);

run_tool($source, 'pg_dump', '-Fp', '-n', 'shop', '-f', "$dir/plain.sql");
run_tool($source, 'pg_dump', '-j2', '-Fd', '-n', 'shop', '-f', "$dir/archive");

as_keeper($single, slurp_file("$dir/plain.sql"));
is(described($single), $expected, 'a plain dump restores into one instance');

run_tool($target, 'pg_restore', '-j2', '-e', "$dir/archive");
is(described($target), $expected, 'a parallel dump restores into a larger cluster');
is(as_keeper($target, q{SELECT count(DISTINCT amp / 16) FROM tdext.skew('shop.sales') WHERE rows > 0}),
	3, 'and spreads over all its nodes');

run_tool($target, 'pg_restore', '--clean', '-1', "$dir/archive");
is(described($target), $expected, 'it restores over itself in one transaction');

as_keeper($target, 'DROP TABLE shop.moved');
run_tool($source, 'pg_dump', '-t', 'shop.moved', '-f', "$dir/one.sql");
as_keeper($target, slurp_file("$dir/one.sql"));
is(described($target), $expected, 'one table restores');

run_tool($single, 'pg_dump', '-Fc', '-n', 'shop', '-f', "$dir/single");
run_tool($target, 'pg_restore', '--clean', '-e', "$dir/single");
is(described($target), $expected, 'a dump of one instance restores into a cluster');

$nodes[0]->stop;
$target->command_fails_like([ 'pg_dump', '-d', 'postgres', '-f', "$dir/partial.sql" ],
	qr/node "node1"/, 'a dump fails rather than miss the rows of a node');

done_testing();
