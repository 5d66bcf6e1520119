# After VACUUM FREEZE nothing in a table needs the commit log, and transaction ids may wrap around.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('freeze', conf => [ 'autovacuum = off', 'max_prepared_transactions = 1' ]);
$node->safe_psql(
	'postgres', q{
	UPDATE pg_database SET datallowconn = true;
	CREATE TABLE empty () USING tdext;
	CREATE TABLE t (id int PRIMARY KEY, n int) USING tdext;
	INSERT INTO t SELECT i, 0 FROM generate_series(1, 2000) i;
	DELETE FROM t WHERE id <= 10;
	SELECT tdext.pack('t');
	DELETE FROM t WHERE id <= 20;
	BEGIN; DELETE FROM t; ROLLBACK;
	BEGIN; SELECT FROM t WHERE id = 100 FOR KEY SHARE; PREPARE TRANSACTION 'locker';
	UPDATE t SET n = 1 WHERE id = 100});
$node->restart;
my (undef, undef, $error) = $node->psql('postgres', 'SELECT FROM t WHERE id = 100 FOR UPDATE NOWAIT');
like($error, qr/could not obtain lock/, 'a prepared lock that passed to a new version survives a restart');
$node->safe_psql('postgres', q{COMMIT PREPARED 'locker'});

# Each jump lands on the first id of a segment of the commit log, which needs no earlier page.
my $epoch = 0;
for my $xid (0x50000000, 0xA0000000, 0xF0000000, 0x00100000)
{
	$node->command_ok([qw(vacuumdb --all --freeze --quiet)], 'VACUUM FREEZE');
	is( $node->safe_psql(
			'postgres', q{SELECT max(age(relfrozenxid)) < 10 FROM pg_class WHERE relkind IN ('r', 't')}),
		't',
		'every horizon advances');
	$node->stop;
	$epoch++ if $xid < 0x50000000;
	unlink glob $node->data_dir . '/pg_xact/*';
	append_to_file(sprintf('%s/pg_xact/%04X', $node->data_dir, $xid >> 20), "\0" x 8192);
	system_or_bail('pg_resetwal', '-x', $xid, '-u', $xid, '-e', $epoch, $node->data_dir);
	$node->start;
	is($node->safe_psql('postgres', 'SELECT count(*), sum(n) FROM t'), '1980|1', "the rows are there at xid $xid");
	$node->safe_psql('postgres', 'UPDATE t SET n = n WHERE id = (SELECT max(id) FROM t WHERE ctid >= $$(2147483648,0)$$)');
}
$node->safe_psql('postgres', q{SELECT tdext.pack('t')});
is($node->safe_psql('postgres', q{SELECT count(*), (SELECT count(*) FROM tdext.check_table('t')) FROM t}),
	'1980|0', 'and can be merged afterwards');

done_testing();
