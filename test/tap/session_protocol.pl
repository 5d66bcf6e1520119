# The session adapter, message by message: simple, extended and pipelined protocol, COPY, errors.
use strict;
use warnings;

use Tdext::Client qw(message query parse bind_values describe execute sync);
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('protocol');
my $client = Tdext::Client->new($node, 'tdext.dialect' => 'teradata');

sub statement
{
	my ($text, @values) = @_;
	return parse(q{}, $text), bind_values(q{}, @values), execute();
}

subtest 'simple protocol' => sub {
	is( $client->ask('CREATE MULTISET TABLE t, NO FALLBACK (id INTEGER, s VARCHAR(9)) PRIMARY INDEX (id)'),
		'C:CREATE TABLE|Z:I', 'DDL has its own tag');
	is($client->ask(q{INS t (1, 'Pear')}), 'C:INSERT 0 1|Z:I', 'INSERT has its count');
	is( $client->ask(q{SEL id, s FROM t WHERE s = 'PEAR  '}),
		'T:23,1043|D:1,Pear|C:SELECT 1|Z:I',
		'a NOT CASESPECIFIC column is described as varchar');
	is($client->ask('/* nothing */ ;'), 'I|Z:I', 'an empty request');
	is( $client->ask(q{INS t (2, 'a;b'); SEL s FROM t WHERE id = 2 -- why}),
		'C:INSERT 0 1|T:1043|D:a;b|C:SELECT 1|Z:I',
		'one result per statement');
	is( $client->ask(q{SEL '$td0$ $td00$', 1 AS a$td0}) =~ s/^T:[^|]*//r,
		'|D:$td0$ $td00$,1|C:SELECT 1|Z:I',
		'text that looks like the end of a wrapper stays text');
	is( $client->ask(q{INS t (3, 'x'); SEL id / 0 FROM t}) =~ s/T:\d+\|//r,
		'C:INSERT 0 1|E:22012|Z:I', 'a request fails');
	is($client->ask('SEL id FROM t WHERE id = 3'), 'T:23|C:SELECT 0|Z:I', '... as a whole');
};

subtest 'errors point into the request' => sub {
	is($client->ask("SEL '\xc3\xa9'; SEL id FROM FROM t"), 'E:42601|Z:I', 'syntax error before any result');
	is($client->error_field('P'), 22, '... placed in characters');
	like($client->ask("SEL '\xc3\xa9'; SEL nope FROM t"), qr/\|E:42703\|Z:I$/, 'unknown column');
	is($client->error_field('P'), 14, '... placed in its statement');
	is($client->ask("SEL '\xff'"), 'E:22021|Z:I', 'invalid bytes');

	my $latin = Tdext::Client->new($node, 'tdext.dialect' => 'teradata', client_encoding => 'LATIN1');
	like($latin->ask("SEL '\xe9', CHARACTER_LENGTH('\xe9')"), qr/\|D:\xe9,1\|/, 'another client encoding');
};

subtest 'extended protocol' => sub {
	is( $client->exchange(parse('by_name', 'SEL id, s FROM t WHERE s = ?'), describe('S', 'by_name'), sync()) =~
		  s/t:25\b/t:1043/r,
		'1|t:1043|T:23,1043|Z:I',
		'Describe gives parameter and column types');
	is( $client->exchange(bind_values('by_name', 'pear'), execute(), sync()),
		'2|D:1,Pear|C:SELECT 1|Z:I', 'an inferred parameter compares without case');
	is( $client->exchange(parse(q{}, 'SEL id FROM t WHERE s = $1', 1043), bind_values(q{}, 'PEAR '), execute(), sync()),
		'1|2|D:1|C:SELECT 1|Z:I',
		'so does a varchar parameter');
	is( $client->exchange(parse(q{}, 'SEL id FROM t ORDER BY 1'), bind_values(q{}), execute(1), execute(5), sync()),
		'1|2|D:1|s|D:2|C:SELECT 1|Z:I', 'a portal is suspended and resumed');
	is($client->send_bytes(parse('flushed', 'SEL 1'), message('H'))->receive, '1', 'Flush sends what is ready');
	is($client->exchange(message('C', "Sflushed\0"), sync()), '3|Z:I', "the client's Close is answered once");

	$client->exchange(parse('drop', 'DROP TABLE u'), sync());
	$client->ask('CT u (a INTEGER)');
	is($client->exchange(bind_values('drop'), execute(), sync()), '2|C:DROP TABLE|Z:I', 'prepared DDL has its tag');

	$node->safe_psql('postgres', 'ALTER TABLE t RENAME s TO other');
	is($client->exchange(bind_values('by_name', 'pear'), execute(), sync()), 'E:42703|Z:I',
		'DDL has a prepared statement translated anew');
	$node->safe_psql('postgres', 'ALTER TABLE t RENAME other TO s');
};

subtest 'pipelines' => sub {
	is( $client->send_bytes(
			statement(q{INS t (?, 'p')}, 10), statement('SEL FROM'), statement(q{INS t (11, 'p')}),
			query('SEL 1'), sync(),
			statement(q{SEL id FROM t WHERE s = 'P'}), sync())->until_ready(2),
		'1|2|C:INSERT 0 1|E:42601|Z:I|1|2|C:SELECT 0|Z:I',
		'an error skips to Sync and undoes the batch');
	is( $client->exchange((map { statement(q{INS t (?, 'many')}, $_) } 100 .. 599), sync()),
		('1|2|C:INSERT 0 1|' x 500) . 'Z:I',
		'a pipeline longer than any buffer');

	my $switching = Tdext::Client->new($node);
	my $same = q{SELECT CASE WHEN 'a' = 'A' THEN 'yes' ELSE 'no' END};
	my $replies = $switching->exchange(
		statement($same), statement('SET tdext.dialect = teradata'),
		statement($same), statement('SET tdext.dialect = postgres'),
		statement($same), sync());
	is(join(q{ }, $replies =~ /D:(\w+)/g), 'no yes no', 'the dialect changes within a pipeline');
	$replies = $switching->send_bytes(map { query($_) } 'SET tdext.dialect = teradata', $same, 'RESET ALL', $same)
	  ->until_ready(4);
	is(join(q{ }, $replies =~ /D:(\w+)/g), 'yes no', '... and between queries sent together');

	$client->send_bytes($_) for split //, join q{}, statement('SEL id FROM t WHERE id = 1'), sync();
	is($client->until_ready, '1|2|D:1|C:SELECT 1|Z:I', 'messages that arrive a byte at a time');
};

subtest 'large messages' => sub {
	for my $size (8100 .. 8103, 8130 .. 8195, 3_000_000)
	{
		my $reply = $client->ask('SEL id /*' . ('x' x $size) . '*/ FROM t WHERE id = 1');
		is($reply, 'T:23|D:1|C:SELECT 1|Z:I', "a query of $size bytes") if $size % 50 == 0 || $reply !~ /D:1/;
	}
	is( $client->exchange(parse(q{}, 'SEL CHARACTER_LENGTH(?)', 25), bind_values(q{}, 'x' x 20_000_000), execute(), sync()),
		'1|2|D:20000000|C:SELECT 1|Z:I',
		'a 20 MB bind');
	is($client->exchange(bind_values('missing', 'x' x 1_000_000), execute(), sync()),
		'E:26000|Z:I', 'an error in a large message');
};

subtest 'COPY' => sub {
	my @rows = map { message('d', "$_\tcopied\n") } 1000 .. 2999;

	is($client->send_bytes(query('COPY t FROM STDIN'))->receive, 'G', 'COPY asks for rows');
	is($client->exchange(@rows, message('c')), 'C:COPY 2000|Z:I', '... and takes them');
	is( $client->send_bytes(statement('COPY t FROM STDIN'), sync(), @rows, message('c'),
			statement(q{SEL id FROM t WHERE id = 1 AND s = 'PEAR'}), sync())->until_ready,
		'1|2|G|C:COPY 2000|1|2|D:1|C:SELECT 1|Z:I',
		'extended COPY whose rows do not wait, with Teradata SQL behind it');
	is( $client->send_bytes(query('COPY t FROM STDIN'), message('d', "bad\trow\n"), @rows, message('c'),
			query('SEL TOP 1 id FROM t ORDER BY 1'))->until_ready(2),
		'G|E:22P02|Z:I|T:23|D:1|C:SELECT 1|Z:I',
		'rows after a failed COPY are dropped');
	is($client->ask('COPY (SEL TOP 1 id FROM t) TO STDOUT'), 'H|d|c|C:COPY 1|Z:I', 'COPY of a Teradata query');
};

subtest 'broken frames end only their session' => sub {
	my $broken = Tdext::Client->new($node, 'tdext.dialect' => 'teradata');

	is($broken->exchange(message('Q', 'no terminator')), 'E:08P01|Z:I', 'a malformed Query is an error');
	is($broken->exchange(message('P', 'x'), sync()), 'E:08P01|Z:I', 'so is a malformed Parse');
	is($broken->exchange(message('?')), 'E:08P01|EOF', 'an unknown type is fatal');
	$broken = Tdext::Client->new($node, 'tdext.dialect' => 'teradata');
	is($broken->exchange("Q\0\0\0\1"), 'EOF', 'so is an impossible length');
	is($client->ask('SEL id FROM t WHERE id = 1'), 'T:23|D:1|C:SELECT 1|Z:I', 'others go on');
};

done_testing();
