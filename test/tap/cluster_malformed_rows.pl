# A damaged request about rows is an error on the node, never a crash.  The node's entry point is
# wrapped, so that it damages the calls of one service while the PE runs a statement.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Tdext::Cluster qw(start_cluster);
use Test::More;

my $trials = $ENV{TDEXT_TRIALS} // 12;

srand($ENV{TDEXT_SEED} // 1);

my ($pe, $node) = start_cluster('malformed_rows', 1,
	conf => [ 'autovacuum = off', 'tdext.upkeep = off', 'tdext.amp_workers = 1', 'tdext.load_min_rows = 4', 'log_statement = none' ]);
my $file = $pe->basedir . '/rows';

append_to_file($file, join q{}, map { "$_\t$_\t$_.5\tw$_\t{$_,2}\t1 day\n" } 101 .. 104);
$pe->safe_psql(
	'postgres', q{
	CREATE TABLE t (k int, code int UNIQUE, price numeric(9, 2), word text, pair int[], span interval)
	USING tdext WITH (unique_primary_index = k);
	INSERT INTO t SELECT i, i, i, 'w', ARRAY[i] FROM generate_series(1, 20) i;
	INSERT INTO t VALUES (21, 21);
	ANALYZE t});

# Every sixth call loses its last byte.  In the others a byte near either end changes, which spares
# the owners of the buckets.
$node->safe_psql(
	'postgres', q{
	CREATE TABLE tdext.victim (service bytea);
	CREATE SEQUENCE tdext.damage;
	GRANT ALL ON tdext.victim, tdext.damage TO tdext_node;
	ALTER FUNCTION tdext.node_call RENAME TO real_call;
	GRANT EXECUTE ON FUNCTION tdext.real_call TO tdext_node;
	CREATE FUNCTION tdext.node_call(request bytea) RETURNS bytea LANGUAGE plpgsql AS $$
	DECLARE
	  service bytea := (SELECT service FROM tdext.victim);
	  start int := nullif(position(service IN request), 0) + length(service);
	  luck bigint;
	  place int;
	BEGIN
	  IF start IS NOT NULL AND nextval('tdext.damage') % 6 = 0 THEN
	    request := substr(request, 1, length(request) - 1);
	  ELSIF start IS NOT NULL THEN
	    luck := hashint8(currval('tdext.damage'))::bigint & 2147483647;
	    place := luck / 8 % least(length(request) - start, 300);
	    place := CASE WHEN place < 60 THEN start + place ELSE length(request) + 59 - place END;
	    request := set_byte(request, place, get_byte(request, place) + ('{1,-1,2,-2,4,16,64,128}'::int[])[luck % 8 + 1] & 255);
	  END IF;
	  RETURN tdext.real_call(request);
	END $$});

my @cases = (
	[ 'load.append', "COPY t FROM '$file'" ],
	[ 'index.filter', "COPY t FROM '$file'" ],
	[ 'row.insert', q{INSERT INTO t VALUES (50, 50, 1.5, 'w', '{1}', '1 day')} ],
	[ 'row.admit', 'INSERT INTO t VALUES (50, 50)' ],
	[ 'row.open', q{SELECT * FROM t WHERE k = 3 AND word < 'x'} ],
	[ 'row.open', 'SET LOCAL tdext.vectorize = off; SET LOCAL enable_seqscan = off; SELECT * FROM t WHERE code IN (2, 21)' ],
	[ 'row.update', 'UPDATE t SET price = 1 WHERE k IN (3, 21) RETURNING k' ],
	[ 'row.delete', 'DELETE FROM t WHERE k IN (3, 21) RETURNING k' ],
	[ 'row.lock', 'SELECT * FROM t WHERE k IN (3, 21) FOR UPDATE' ],
	[ 'change.keyed', 'UPDATE t SET price = price + 1 WHERE k = 3' ],
	[ 'change.apply', 'UPDATE t SET price = price + 1' ],
	[ 'change.rows', 'SELECT FROM t WHERE k = 21 FOR SHARE; UPDATE t SET price = price + 1' ]);

for my $case (@cases)
{
	my ($service, $statement) = @$case;

	$node->safe_psql('postgres',
		sprintf q{TRUNCATE tdext.victim; INSERT INTO tdext.victim VALUES ('%s'); ALTER SEQUENCE tdext.damage RESTART %d},
		$service, 1 + int rand 1e9);

	my (undef, undef, $errors) = $pe->psql('postgres', "BEGIN; $statement; ROLLBACK;\n" x $trials, on_error_stop => 0);

	like($errors, qr/ERROR/, "damage to $service is noticed");
	unlike(slurp_file($node->logfile), qr/terminated by signal|TRAP/, 'and nothing has crashed') or last;
}
$node->safe_psql('postgres', 'TRUNCATE tdext.victim');
is($pe->safe_psql('postgres', q{SELECT count(*), sum(price) FROM t; SELECT * FROM tdext.check_table('t')}),
	'21|210.00', 'the table is as it was');

done_testing();
