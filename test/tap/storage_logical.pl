# Logical replication carries every change of a tdext table, and no move, into and out of one.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Server qw(start_server);
use Test::More;

my $publisher = start_server('publisher', allows_streaming => 'logical', conf => [ "logical_decoding_work_mem = '64kB'", 'max_prepared_transactions = 2' ]);
my $subscriber = start_server('subscriber', conf => [ 'tdext.debug_pack_at_commit = on', 'max_prepared_transactions = 2' ]);
my $tables = q{
	CREATE TABLE keyed (id int PRIMARY KEY, n int, note text) USING tdext;
	CREATE TABLE whole (id int, n int) USING tdext;
	ALTER TABLE whole REPLICA IDENTITY FULL;
	CREATE TABLE once (id int UNIQUE) USING tdext WITH (primary_index = 'id', multiset = false);
	CREATE TABLE ranged (id int PRIMARY KEY, k int) USING tdext
		WITH (primary_index = 'id', partition_by = 'RANGE_N(k BETWEEN 0 AND 3 EACH 1)');
	CREATE TABLE bystander (id int PRIMARY KEY, note text)};
$_->safe_psql('postgres', $tables) for $publisher, $subscriber;
$publisher->safe_psql(
	'postgres', q{
	CREATE FUNCTION long_text(int) RETURNS text LANGUAGE sql
		RETURN (SELECT string_agg(md5($1 || '.' || i), '') FROM generate_series(1, 500) i);
	INSERT INTO keyed SELECT i, 0, 'first' FROM generate_series(1, 1500) i;
	CREATE PUBLICATION p FOR ALL TABLES});
my $origin = $publisher->connstr . ' dbname=postgres';
$subscriber->safe_psql('postgres', "CREATE SUBSCRIPTION s CONNECTION '$origin' PUBLICATION p WITH (streaming, two_phase)");
$subscriber->wait_for_subscription_sync($publisher, 's');

sub replicates
{
	my ($what, $sql) = @_;
	my $contents = join ' UNION ALL ',
	  map { "SELECT '$_', count(*), sum(hashtext(t::text)) FROM $_ t" } qw(keyed whole once ranged bystander);
	$contents .= ' ORDER BY 1';
	$publisher->safe_psql('postgres', $sql);
	$publisher->wait_for_catchup('s');
	return is($subscriber->safe_psql('postgres', $contents), $publisher->safe_psql('postgres', $contents), $what);
}

replicates(
	'a load into containers, and a toasted row after it', q{
	BEGIN;
	INSERT INTO keyed SELECT i, 0, 'loaded' FROM generate_series(2001, 3500) i;
	INSERT INTO whole SELECT i % 600, 0 FROM generate_series(1, 1200) i;
	INSERT INTO bystander VALUES (1, long_text(1));
	COMMIT});
is($publisher->safe_psql('postgres', q{SELECT count(*) FROM keyed WHERE ctid >= '(2147483648,0)'}),
	3000, 'the loads were packed');
replicates(
	'changes to packed rows', q{
	UPDATE keyed SET n = 1 WHERE id % 100 = 0;
	UPDATE keyed SET id = -id WHERE id = 7;
	UPDATE keyed SET note = long_text(2) WHERE id = 8;
	DELETE FROM keyed WHERE id BETWEEN 1000 AND 2100;
	UPDATE whole SET n = 1 WHERE id = 3;
	DELETE FROM whole WHERE id = 4});
replicates('moves, which are no change', q{SELECT tdext.pack('keyed'), tdext.pack('whole'); VACUUM FULL whole});
replicates(
	'a long value that an update leaves alone, and a rolled-back savepoint', q{
	BEGIN;
	UPDATE keyed SET n = 2 WHERE id = 8;
	SAVEPOINT s;
	DELETE FROM keyed;
	ROLLBACK TO s;
	UPDATE keyed SET n = 3 WHERE id = 8;
	COMMIT});
replicates('loads that drop duplicate rows',
	'INSERT INTO once SELECT i % 700 FROM generate_series(1, 1400) i; INSERT INTO once SELECT generate_series(1, 1000)');
replicates(
	'changes of whole sets, a dropped range and a rewrite', q{
	INSERT INTO ranged SELECT i, i % 4 FROM generate_series(1, 4000) i;
	MERGE INTO ranged USING generate_series(2000, 5000) i ON id = i
		WHEN MATCHED AND k = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET k = 3 WHEN NOT MATCHED THEN INSERT VALUES (i, 0);
	SELECT tdext.alter_ranges('ranged', 'DROP RANGE BETWEEN 0 AND 0 EACH 1', true);
	ALTER TABLE ranged SET (primary_index = 'k')});
replicates(
	'prepared transactions', q{
	BEGIN; DELETE FROM ranged WHERE k = 3; PREPARE TRANSACTION 'undone'; ROLLBACK PREPARED 'undone';
	BEGIN; UPDATE ranged SET k = 1 WHERE k = 2; PREPARE TRANSACTION 'done'; COMMIT PREPARED 'done'});
$subscriber->safe_psql('postgres', 'CREATE TABLE made (id int)');
$publisher->safe_psql(
	'postgres', q{
	SELECT pg_create_logical_replication_slot('made', 'pgoutput');
	CREATE TABLE made USING tdext WITH (primary_index = 'id', multiset = false)
	AS SELECT i % 2 AS id FROM generate_series(1, 6) i});
is( $publisher->safe_psql(
		'postgres', q{
		SELECT count(*) FROM pg_logical_slot_get_binary_changes('made', NULL, NULL, 'proto_version', '1', 'publication_names', 'p')
		WHERE get_byte(data, 0) = ascii('I')}),
	2,
	'CREATE TABLE AS shows only the rows that a SET table keeps');
replicates('TRUNCATE', 'TRUNCATE whole; INSERT INTO whole VALUES (1, 1)');
is($subscriber->safe_psql('postgres', q{SELECT count(*) > 0 FROM keyed WHERE ctid >= '(2147483648,0)'}),
	't', 'the subscriber applied changes to packed rows');

done_testing();
