# Journals through dumps, prepared transactions, spilled logs, full disks and standbys.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('faults', allows_streaming => 1, conf => ['max_prepared_transactions = 2']);
my $dir = PostgreSQL::Test::Utils::tempdir;

sub as_keeper
{
	my ($database, $sql) = @_;
	return $node->safe_psql($database, $sql, extra_params => [ '-U', 'keeper' ]);
}

sub error_of
{
	my ($server, $sql) = @_;
	return ($server->psql('source', $sql))[2];
}

$node->safe_psql('template1', 'CREATE EXTENSION tdext');
$node->safe_psql('postgres', join ';', 'CREATE ROLE keeper LOGIN',
	map { "CREATE DATABASE $_ OWNER keeper" } qw(source plain parallel bare));
as_keeper(
	'source', q{
	CREATE SCHEMA s;
	SELECT tdext.create_journal('s', 'z_log');
	CREATE TABLE s.unjournaled (a int) USING tdext;
	SELECT tdext.set_journal_defaults('s', 'single', 'dual');
	CREATE TYPE s.mood AS ENUM ('sad', 'glad');
	CREATE TABLE s.a (gone int, id int, note text) USING tdext WITH (primary_index = 'id');
	CREATE TABLE s.b (m s.mood[], r regclass) USING tdext;
	ALTER TABLE s.a DROP gone;
	SELECT tdext.checkpoint('s.z_log', 'empty');
	INSERT INTO s.a SELECT i, 'née ' || i FROM generate_series(1, 2000) i;
	INSERT INTO s.b VALUES ('{sad}', 's.a');
	SELECT tdext.checkpoint('s.z_log', 'loaded');
	DELETE FROM s.a WHERE id > 10;
	UPDATE s.b SET m = '{glad}'});

my $rolls = q{
	SELECT string_agg(table_name || ' ' || after_journal, ', ' ORDER BY table_name) FROM tdext.tables;
	SELECT count(*) FROM tdext.history(NULL::s.a);
	BEGIN;
	INSERT INTO s.a VALUES (0, 'since');
	SELECT sum(deleted), sum(inserted) FROM tdext.rollback_database('s', 'loaded');
	SELECT count(*), max(note), (SELECT b FROM s.b) FROM s.a;
	SELECT sum(deleted), sum(inserted) FROM tdext.rollback_database('s', 'empty');
	ROLLBACK};
my $expected = as_keeper('source', $rolls);

like($expected, qr/^a dual, b dual, unjournaled no, z_log no\n3990\n2[|]1991\n2000[|].*[(][{]sad[}],s[.]a[)]\n2001[|]0$/,
	'the source rolls back');
$node->command_ok([ qw(pg_dump -U keeper --no-comments -d source -f), "$dir/plain.sql" ], 'a plain dump');
as_keeper('plain', slurp_file("$dir/plain.sql"));
is(as_keeper('plain', $rolls), $expected, 'history and checkpoints survive it, and its loads are not journaled');
$node->command_ok([ qw(pg_dump -U keeper -n s -Fd -d source -f), "$dir/archive" ], 'a dump to a directory');
for my $options (['-j2'], [ '--clean', '-1' ])
{
	$node->command_ok([ qw(pg_restore -U keeper -e -d parallel), @{$options}, "$dir/archive" ], "pg_restore @{$options}");
	is(as_keeper('parallel', $rolls), $expected, 'they survive that too');
}
as_keeper('plain', 'DROP TABLE s.a');
$node->command_ok([ qw(pg_restore -U keeper -e -t a -d plain), "$dir/archive" ], 'one table, beside its journal');
like(
	($node->psql('plain', q{SELECT tdext.rollback('s.a', 'loaded')}))[2],
	qr/across its restore/, 'cannot be rolled into the history of the one that it replaces');
$node->command_ok([ qw(pg_restore -U keeper -e --schema-only -d bare), "$dir/archive" ], 'only the definitions');
is(as_keeper('bare', q{INSERT INTO s.a VALUES (1, 'x'); SELECT deleted FROM tdext.rollback('s.a')}),
	1, 'make an empty journal that works');

my $many = q{INSERT INTO s.a SELECT i, repeat(md5(i::text), 50) FROM generate_series(1, 4000) i RETURNING 1};
my $since = q{SELECT deleted, inserted FROM tdext.rollback('s.a', 'c', dry_run => true)};

$node->safe_psql('source', q{SELECT tdext.checkpoint('s.z_log', 'c')});
like(error_of($node, "SET temp_file_limit = '1MB'; $many"), qr/temp_file_limit/, 'a large change log spills');
is($node->safe_psql('source', $since), '0|0', 'a change that cannot be logged leaves no image');
$node->safe_psql(
	'source', qq{
	BEGIN;
	$many; SAVEPOINT s; $many; SELECT count(*) FROM tdext.history(NULL::s.a); ROLLBACK TO s;
	DELETE FROM s.a WHERE id = 4000;
	PREPARE TRANSACTION 'p'});
$node->stop('immediate');
$node->start;
is($node->safe_psql('source', $since), '0|0', 'the images of a prepared transaction are not seen');
like(
	error_of($node, q{SET lock_timeout = '10ms'; SELECT tdext.checkpoint('s.z_log', wait => false)}),
	qr/lock timeout/, 'and no checkpoint passes it');
$node->safe_psql('source', q{COMMIT PREPARED 'p'});
is($node->safe_psql('source', $since), '3999|0', 'they commit with it, without those of its savepoint');

$node->backup('base');

my $standby = PostgreSQL::Test::Cluster->new('standby');

$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

my $start = $node->lsn('insert');
my $event = $node->safe_psql('source', q{DELETE FROM s.a WHERE id = 5; SELECT tdext.checkpoint('s.z_log', 'logged')});

$node->wait_for_catchup($standby);
is($standby->safe_psql('source', $since), $node->safe_psql('source', $since), 'a standby reads the journal');
like(error_of($standby, q{SELECT tdext.checkpoint('s.z_log')}), qr/read-only/, 'but takes no checkpoint');
$standby->promote;
cmp_ok($standby->safe_psql('source', q{SELECT tdext.checkpoint('s.z_log')}), '>', $event, 'once promoted, it numbers on');
$node->command_like(
	[ 'pg_waldump', '-p', $node->data_dir, '-s', $start, '-e', $node->lsn('flush') ],
	qr/custom213.*RESTORE_POINT z_log_$event\n.*RESTORE_POINT logged/s,
	'a checkpoint is in the WAL, with its restore points');

done_testing();
