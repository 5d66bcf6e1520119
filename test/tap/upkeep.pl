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
$node->safe_psql('postgres', on_both('DELETE FROM @ WHERE id % 4 > 0'));
settles(q{sum(rows) = 20000 FROM tdext.blocks('t') WHERE column_name = 'id'}, 'deleted rows are reclaimed');
is($reader->query_safe('SELECT count(*) FROM t'), 80000, 'an old snapshot still sees them');
$reader->quit;

# A quarter of the rows is left.  A container moves only if there is room for all of it in front.
settles(q{pg_table_size('t') < 3 * sum(stored_bytes) FROM tdext.blocks('t')}, 'the file shrinks after it');
is_sound($node, 20000, 'reclaimed');

$node->safe_psql('postgres', 'CREATE DATABASE other; CREATE ROLE owner');
$node->safe_psql(
	'other', qq{
	CREATE EXTENSION tdext;
	CREATE TABLE keyed (id int) USING tdext WITH (unique_primary_index = 'id');
	$into_delta INSERT INTO keyed SELECT generate_series(1, 20000)});
settles(q{pg_relation_size('keyed') <= 8192 AND pg_indexes_size('keyed') <= 16384},
	'in another database, the hash index shrinks with the delta', 'other');

# The index of this table stalls a worker, and only one that runs as the table's owner.
$node->safe_psql(
	'other', qq{
	CREATE FUNCTION stall(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS \$\$
	BEGIN
	  IF current_user = 'owner' AND pg_catalog.current_setting('application_name') = '' THEN
	    PERFORM pg_catalog.pg_sleep(600);
	  END IF;
	  RETURN \$1;
	END \$\$;
	CREATE TABLE slow (id int) USING tdext;
	ALTER TABLE slow OWNER TO owner;
	CREATE INDEX ON slow (stall(id));
	$into_delta INSERT INTO slow SELECT generate_series(1, 2000)});

for my $case (
	[ 'other', 'ALTER TABLE slow ADD note text' ],
	[ 'postgres', 'CREATE DATABASE copy TEMPLATE other STRATEGY file_copy ALLOW_CONNECTIONS false' ],
	[ 'postgres', 'DROP DATABASE other' ])
{
	my ($database, $statement) = @{$case};

	settles(q{count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query = 'tdext upkeep: packing slow'},
		'a worker is busy');
	is($node->psql($database, $statement), 0, "it gives way to $statement");
}

$node->safe_psql('postgres', $into_delta . on_both(load_rows(100001, 105000)));
settles(q{pg_relation_size('t') <= 8192}, 'upkeep goes on afterwards');
unlike(slurp_file($node->logfile), qr/WARNING|PANIC/, 'without a warning');

done_testing();
