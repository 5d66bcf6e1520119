# Definitions and rows survive pg_dump and pg_restore in every form, without a superuser.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('dump');
my $dir = PostgreSQL::Test::Utils::tempdir;
my $describe = slurp_file('../definitions/describe.sql');
my $databases = 0;

$node->safe_psql('postgres', 'CREATE ROLE keeper LOGIN');
$node->safe_psql('template1', 'CREATE EXTENSION tdext');

sub as_keeper
{
	my ($database, $sql) = @_;
	return $node->safe_psql($database, $sql, extra_params => [ '-U', 'keeper' ]);
}

sub new_database
{
	my $name = 'db' . ++$databases;
	$node->safe_psql('postgres', "CREATE DATABASE $name OWNER keeper");
	return $name;
}

sub run_tool
{
	my ($tool, $database, @arguments) = @_;
	return $node->command_ok([ $tool, '-U', 'keeper', '-d', $database, @arguments ], "$tool @arguments[0 .. 1]");
}

my $source = new_database();
as_keeper($source, slurp_file('../definitions/create.sql'));
my $expected = as_keeper($source, $describe);
like($expected, qr/unique primary index.*\n.*unique primary index.*\n.*no partition.*\n.*duplicate row/,
	'the source enforces its definitions');

my $plain = new_database();
run_tool('pg_dump', $source, '--no-comments', '-Fp', '-f', "$dir/plain.sql");
as_keeper($plain, slurp_file("$dir/plain.sql"));
is(as_keeper($plain, $describe), $expected, 'a plain dump restores');

my $parallel = new_database();
run_tool('pg_dump', $source, '-j2', '-Fd', '-n', 'shop', '-f', "$dir/archive");
run_tool('pg_restore', $parallel, '-j2', '-e', "$dir/archive");
is(as_keeper($parallel, $describe), $expected, 'a parallel dump restores');

run_tool('pg_restore', $parallel, '--clean', '-1', "$dir/archive");
is(as_keeper($parallel, $describe), $expected, 'it restores over itself in one transaction');

as_keeper($parallel, 'DROP TABLE shop.tags');
run_tool('pg_dump', $source, '-t', 'shop.tags', '--inserts', '--rows-per-insert=700', '-f', "$dir/one.sql");
as_keeper($parallel, slurp_file("$dir/one.sql"));
is(as_keeper($parallel, $describe), $expected, 'one table restores from INSERT statements');

my $heap = new_database();
run_tool('pg_restore', $heap, '--no-table-access-method', '-e', "$dir/archive");
is(as_keeper($heap, 'SELECT count(*) FROM tdext.tables; SELECT count(*) FROM shop.sales'),
	"0\n2970", 'the rows restore into heap tables');
as_keeper($heap, 'ALTER TABLE shop.customers SET ACCESS METHOD tdext');
is(as_keeper($heap, 'SELECT index_kind FROM tdext.tables'),
	'unique primary index', 'which get their definitions back when converted');

done_testing();
