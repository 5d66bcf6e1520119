# pg_upgrade of a PE and its node, which gives functions, collations and schemas other OIDs.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Cluster qw(conninfo start_cluster);
use Tdext::Server qw(start_server);
use Test::More;

# Returns the running successor of a server.
sub upgrade
{
	my ($old) = @_;
	my $new = start_server($old->name . '_new', conf => ['max_prepared_transactions = 50']);
	my $bin = $new->config_data('--bindir');

	$new->safe_psql('postgres', 'DROP EXTENSION tdext');
	$_->stop for $old, $new;
	chdir $new->basedir or die "cannot enter the server's directory: $!\n";
	command_ok(
		[
			'pg_upgrade', '--no-sync', '-b', $bin, '-B', $bin, '-d', $old->data_dir, '-D', $new->data_dir,
			'-s', $new->host, '-p', $old->port, '-P', $new->port
		],
		'pg_upgrade of ' . $old->name);
	chdir $ENV{TESTDIR} or die "cannot leave the server's directory: $!\n";
	$new->start;
	return $new;
}

my ($pe, $node) = start_cluster('upgrade', 1);
$pe->safe_psql('postgres', q{
	CREATE SCHEMA kinds;
	CREATE TYPE kinds.mood AS ENUM ('sad');
	CREATE COLLATION kinds.bytes (locale = 'C');
	CREATE FUNCTION kinds.f(integer) RETURNS integer LANGUAGE sql IMMUTABLE RETURN $1;
	CREATE TABLE t (id integer PRIMARY KEY, mood kinds.mood, name text COLLATE kinds.bytes) USING tdext
	WITH (primary_index = 'mood');
	CREATE INDEX ON t (kinds.f(id));
	INSERT INTO t VALUES (1, 'sad', 'one')});

($pe, $node) = map { upgrade($_) } $pe, $node;
$pe->safe_psql('postgres', q{SELECT tdext.alter_node('node1', } . conninfo($node) . ')');
$pe->poll_query_until('postgres', 'SELECT state FROM tdext.nodes', 'up') or die "the node does not come back\n";
is( $pe->safe_psql('postgres', q{
		CREATE OR REPLACE FUNCTION kinds.f(integer) RETURNS integer LANGUAGE sql IMMUTABLE RETURN -$1;
		REINDEX TABLE t;
		ALTER TYPE kinds.mood ADD VALUE 'fine';
		ALTER COLLATION kinds.bytes RENAME TO plain;
		INSERT INTO t VALUES (2, 'fine', 'two');
		SET enable_seqscan = off;
		SELECT * FROM t WHERE kinds.f(id) < 0 ORDER BY name}),
	"1|sad|one\n2|fine|two", 'the table keeps its rows');
is($node->safe_psql('postgres', q{SELECT kinds.f(1), 'a' < 'b' COLLATE kinds.plain}), '-1|t', 'and mirrors go on following');

done_testing();
