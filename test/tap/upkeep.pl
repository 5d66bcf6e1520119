# Background upkeep packs, merges and reclaims in every database, and gets in nobody's way.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Tdext::Server qw(start_server);
use Tdext::Twin qw(create_twins on_both load_rows is_sound);
use Test::More;

my $node = start_server(
	'upkeep',
	conf => [ 'tdext.upkeep = on', 'tdext.upkeep_naptime = 50ms', 'autovacuum = off', 'deadlock_timeout = 50ms' ]);

sub settles
{
	my ($condition, $name, $database) = @_;

	return ok($node->poll_query_until($database // 'postgres', "SELECT $condition"), $name);
}

my $into_delta = 'SET tdext.load_min_rows = 65536; ';

create_twins($node);
$node->safe_psql('postgres', $into_delta . on_both(load_rows(1, 20000)));
settles(q{pg_relation_size('t') <= 8192}, 'the delta is packed and gives back its space');
is_sound($node, 20000, 'packed');

$node->safe_psql('postgres', join '; ', map { on_both(load_rows($_ * 5000 + 1, $_ * 5000 + 5000)) } 4 .. 15);
settles(q{count(DISTINCT run) <= 8 FROM tdext.blocks('t')}, 'runs are merged');
is_sound($node, 80000, 'merged');

# VACUUM would wait for more waste if it had a large index to read.
$node->safe_psql('postgres', 'DROP INDEX t_note_idx');

my $reader = $node->background_psql('postgres');
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$node->safe_psql('postgres', on_both('DELETE FROM @ WHERE id % 2 > 0'));
settles(q{sum(rows) = 40000 FROM tdext.blocks('t') WHERE column_name = 'id'}, 'deleted rows are reclaimed');
is($reader->query_safe('SELECT count(*) FROM t'), 80000, 'an old snapshot still sees them');
$reader->quit;

sub shrinks_to_bulk_size
{
	my ($table, $name) = @_;
	my $size = $node->safe_psql(
		'postgres', qq{
		BEGIN;
		CREATE TABLE bulk (LIKE $table INCLUDING CONSTRAINTS) USING tdext;
		INSERT INTO bulk TABLE $table;
		SELECT pg_total_relation_size('bulk');
		ROLLBACK});

	return settles("pg_total_relation_size('$table') < 1.5 * $size", $name);
}

shrinks_to_bulk_size('t', 'the file shrinks after it');
is_sound($node, 40000, 'reclaimed');

# Each of these is done in one transaction, so that upkeep finds it finished.
$node->safe_psql(
	'postgres', q{
	BEGIN;
	CREATE TABLE burst (LIKE h) USING tdext;
	CREATE TABLE hole (LIKE h) USING tdext;
	SAVEPOINT empty;
	} . load_rows(1, 17000) =~ s/@/hole/r . '; ROLLBACK TO empty; ' . load_rows(1, 20000) =~ s/@/hole/r . q{;
	} . $into_delta . load_rows(1, 20000) =~ s/@/burst/r . q{;
	SELECT tdext.pack('burst');
	INSERT INTO burst VALUES (0, 0, 'last');
	COMMIT});
shrinks_to_bulk_size('burst', 'a last row does not keep the delta long');
shrinks_to_bulk_size('hole', 'a container moves into a gap that is smaller than itself');

$node->safe_psql('postgres', 'CREATE DATABASE other; CREATE ROLE owner');
$node->safe_psql(
	'other', qq{
	CREATE EXTENSION tdext;
	CREATE TABLE keyed (id int) USING tdext WITH (unique_primary_index = 'id');
	$into_delta INSERT INTO keyed SELECT generate_series(1, 20000)});
settles(q{pg_relation_size('keyed') <= 8192 AND pg_indexes_size('keyed') <= 16384},
	'in another database, the hash index shrinks with the delta', 'other');

# The last row of this table stalls a worker, and only one that runs as the table's owner.
$node->safe_psql(
	'other', qq{
	CREATE FUNCTION stall(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS \$\$
	BEGIN
	  IF \$1 = 0 AND current_user = 'owner' AND pg_catalog.current_setting('application_name') = '' THEN
	    PERFORM pg_catalog.pg_sleep(600);
	  END IF;
	  RETURN \$1;
	END \$\$;
	CREATE TABLE slow (id int) USING tdext;
	ALTER TABLE slow OWNER TO owner;
	CREATE INDEX ON slow (stall(id));
	$into_delta INSERT INTO slow SELECT generate_series(42000, 0, -1)});

my $is_stalled = q{count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query = 'tdext upkeep: packing slow'};

settles($is_stalled, 'a worker is busy with all rows at once');
$node->safe_psql('other', q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
settles(q{count(*) > 0 FROM tdext.blocks('slow')}, 'after a cancel, smaller steps get on', 'other');

for my $case (
	[ 'other', 'ALTER TABLE slow ADD note text' ],
	[ 'postgres', 'CREATE DATABASE copy TEMPLATE other STRATEGY file_copy ALLOW_CONNECTIONS false' ],
	[ 'postgres', 'DROP DATABASE other' ])
{
	my ($database, $statement) = @{$case};

	settles($is_stalled, 'a worker is busy');
	is($node->psql($database, $statement), 0, "it gives way to $statement");
}

$node->safe_psql('postgres', $into_delta . on_both(load_rows(100001, 105000)));
settles(q{pg_relation_size('t') <= 8192}, 'upkeep goes on afterwards');
unlike(slurp_file($node->logfile), qr/WARNING|PANIC/, 'without a warning');

done_testing();
