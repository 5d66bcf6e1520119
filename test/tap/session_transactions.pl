# BT and ET, and the transaction rules of Teradata mode and ANSI mode.
use strict;
use warnings;

use Tdext::Client qw(parse bind_values execute sync);
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('transactions');
my $client = Tdext::Client->new($node, 'tdext.dialect' => 'teradata');

$client->ask('CT t (id INTEGER NOT NULL) UNIQUE PRIMARY INDEX (id)');

# Runs each request and returns its error, if any, and the transaction status after it.
sub outcomes
{
	my (@requests) = @_;
	return join q{ }, map { join q{}, $client->ask($_) =~ /(?:E:|Z:)(\w+)/g } @requests;
}

sub take_rows
{
	return $node->safe_psql('postgres',
		q{WITH gone AS (DELETE FROM t RETURNING id) SELECT string_agg(id::text, ',' ORDER BY id) FROM gone});
}

is(outcomes('BT', 'INS t (1)', 'BEGIN TRANSACTION', 'INS t (2)', 'END TRANSACTION', 'ET'), 'T T T T T I', 'BT nests');
is(take_rows(), '1,2', '... and the outermost ET commits');

is(outcomes('BT', 'BT', 'INS t (1)', 'INS t (1)', 'ET'), 'T T T 23505I 25P01I', 'an error ends the transaction');
like($client->error_field('D'), qr/3510/, '... so that ET is one too many');
is(outcomes('BT', 'INS t (1)', 'SEL FROM'), 'T T 42601I', 'a syntax error does too');
is(outcomes('BT; INS t (1); BT; ET', 'ABORT'), 'T I', 'ABORT ends every level');
is(take_rows(), q{}, 'none of these left a row');

is(outcomes('BEGIN', 'INS t (1)', 'SAVEPOINT s', 'INS t (1)', 'ROLLBACK TO SAVEPOINT s', 'COMMIT'),
	'T T T 23505E T I', "a driver's block keeps PostgreSQL's rules");
is(take_rows(), '1', '... and its savepoints');

$client->exchange(parse('bt', 'BT'), parse('et', 'ET'), parse('ins', 'INS t (?)'), sync());
is( join(q{ }, map { $client->exchange(bind_values(@{$_}), execute(), sync()) =~ /Z:(.)/ } ['bt'], ['bt'], [ 'ins', 7 ],
		['et'], ['et'], ['bt'], [ 'ins', 8 ], [ 'ins', 8 ]),
	'T T T T I T T I',
	'prepared BT and ET count each time');
is(take_rows(), '7', '... with the same rules');

$client->ask('SET tdext.session_mode = ansi');
is(outcomes('INS t (1)', 'INS t (2); INS t (1)', 'SEL FROM', 'INS t (3)', 'COMMIT'),
	'T 23505T 42601T T I', 'ANSI mode opens a transaction, and an error leaves it open');
is(take_rows(), '1,3', '... having undone only its request');
is(outcomes('INS t (1)', 'ROLLBACK'), 'T I', 'ROLLBACK ends it');
is(outcomes('INS t (1); COMMIT; INS t (2); COMMIT WORK; INS t (3)', 'ROLLBACK; INS t (4)', 'COMMIT; INS t (5); INS t (5)'),
	'T T 23505I', 'work after COMMIT in a request opens a transaction');
is(take_rows(), '1,2,4', '... which can be undone');
like($client->exchange((map { (parse(q{}, $_), bind_values(q{}), execute()) } 'INS t (1)', 'COMMIT', 'INS t (2)'), sync()),
	qr/Z:T\z/, '... also in a pipeline');
$client->ask('ROLLBACK');
is(take_rows(), '1', '... with the same result');

$client->exchange(parse(q{}, 'INS t (?)'), sync());
is( join(q{ }, map { $client->exchange(bind_values(q{}, $_), execute(), sync()) } 4, 4, 5),
	'2|C:INSERT 0 1|Z:T 2|E:23505|Z:T 2|C:INSERT 0 1|Z:T',
	'the unnamed statement outlives the savepoints');
$client->ask('COMMIT');
is(take_rows(), '4,5', '... and the rows are committed');

done_testing();
