# Crash recovery keeps exactly the committed loads, changes and moves.
use strict;
use warnings;

use Tdext::Server qw(start_server);
use Tdext::Twin qw(create_twins on_both load_rows is_sound);
use Test::More;

sub crash
{
	my ($node, @sessions) = @_;

	# A commit flushes the WAL of the open transactions too.
	$node->safe_psql('postgres', 'CREATE TABLE flush (); DROP TABLE flush');
	$node->stop('immediate');
	$_->{run}->kill_kill for @sessions;
	$node->start;
	return;
}

my $node = start_server('crash',
	conf => [ 'max_prepared_transactions = 2', 'tdext.upkeep = off', 'wal_level = minimal', 'max_wal_senders = 0' ]);

create_twins($node);
$node->safe_psql('postgres', 'CREATE UNLOGGED TABLE unlogged USING tdext AS SELECT generate_series(1, 2000)');
$node->safe_psql('postgres', on_both(load_rows(1, 20000) . '; ' . load_rows(20001, 20500)));
$node->safe_psql('postgres',
	on_both('DELETE FROM @ WHERE id % 10 = 0; UPDATE @ SET day = 0 WHERE id % 10 = 1'));
crash($node);
is_sound($node, 18450, 'loads and changes');
is($node->safe_psql('postgres', 'SELECT count(*) FROM unlogged'), 0, 'an unlogged table is emptied');

my $session = $node->background_psql('postgres');
$session->query_safe('BEGIN; ' . on_both(load_rows(30001, 40000) . '; DELETE FROM @ WHERE id < 5000'));
$node->safe_psql('postgres', 'CHECKPOINT');
crash($node, $session);
is_sound($node, 18450, 'an open load');

$node->safe_psql('postgres', on_both(load_rows(30001, 40000)));
$session = $node->background_psql('postgres');
$session->query_safe(q{BEGIN; SELECT tdext.pack('t')});
crash($node, $session);
is_sound($node, 28450, 'the same keys again, and an open pack');

$node->safe_psql('postgres', q{SELECT tdext.pack('t'); VACUUM t});
$node->safe_psql('postgres', 'BEGIN; ' . on_both(load_rows(40001, 42000)) . q{; PREPARE TRANSACTION 'load'});
crash($node);
is_sound($node, 28450, 'a committed pack and a prepared load');
$node->safe_psql('postgres', q{COMMIT PREPARED 'load'});
is_sound($node, 30450, 'the prepared load, committed');

# Under wal_level = minimal, files that a transaction has made are synced rather than logged.
$node->safe_psql('postgres', 'BEGIN; ' . on_both('TRUNCATE @; ' . load_rows(1, 5000)) . '; COMMIT');
crash($node);
is_sound($node, 5000, 'a load that skips the WAL');

done_testing();
