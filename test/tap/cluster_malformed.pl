# A damaged plan or batch is an error on a node, never a crash.  The messages that a node gets for
# some queries are recorded, and sent to it again with a few bytes changed.
use strict;
use warnings;

use Tdext::Cluster qw(start_cluster);
use Test::More;

my $trials = $ENV{TDEXT_TRIALS} // 150;

srand($ENV{TDEXT_SEED} // 1);

my ($pe, $node) = start_cluster('cluster_malformed', 2,
	conf => [ 'autovacuum = off', 'tdext.amp_workers = 1', 'log_statement = none', 'log_min_error_statement = panic' ]);

$pe->safe_psql(
	'postgres', q{
	CREATE TABLE a USING tdext AS
	SELECT g AS id, nullif(g % 5, 0) AS k, (g / 8.0)::numeric(9, 3) AS price, 1e25 / g AS wide, g / 4.0::float8 AS f,
		date '2020-01-01' + g AS day, repeat('é', g % 9) AS word, g * interval '1 h' AS span, ARRAY[g, 2] AS pair, g % 2 = 0 AS yes
	FROM generate_series(1, 40) g;
	CREATE TABLE b USING tdext AS SELECT g AS id, g % 7 AS k, 'b' || g AS name FROM generate_series(1, 40) g;
	CREATE TABLE here AS SELECT g AS id, 'h' || g AS name FROM generate_series(1, 5) g;
	ANALYZE});

my @queries = (
	q{SELECT a.*, b.name FROM a FULL JOIN b ON a.k = b.k AND a.id <> b.id ORDER BY word, wide DESC LIMIT 30},
	q{SELECT CASE k WHEN 1 THEN upper(word) ELSE coalesce(nullif(word, ''), id::text) END, greatest(f, 2), pair[1], pair::int8[]
	  FROM a WHERE (k IN (1, 2, 3) OR word LIKE '%é_') AND day > '2020-01-03' AND yes IS NOT NULL AND ARRAY[k] <> pair
		AND price < (SELECT avg(price) + stddev(wide) + corr(f, id) FROM a)},
	q{SELECT k, sum(price) FILTER (WHERE yes), min(word), avg(span), count(DISTINCT day) FROM a GROUP BY ROLLUP (k)},
	q{SELECT rank() OVER w, lag(word, 1, 'x') OVER w, sum(wide) OVER w FROM a
	  WINDOW w AS (PARTITION BY k ORDER BY day RANGE BETWEEN '9 days' PRECEDING AND CURRENT ROW)},
	q{SELECT here.name, count(*) FROM a JOIN here ON here.id = a.k WHERE a.id NOT IN (SELECT k FROM b) GROUP BY 1});

$node->safe_psql(
	'postgres', q{
	ALTER FUNCTION tdext.node_call RENAME TO real_call;
	GRANT EXECUTE ON FUNCTION tdext.real_call TO tdext_node;
	CREATE FUNCTION tdext.node_call(bytea) RETURNS bytea LANGUAGE plpgsql
	AS $$ BEGIN RAISE LOG 'call %', encode($1, 'hex'); RETURN tdext.real_call($1); END $$});

# The calls that the node gets for a query, with those from its peer before the first fetch.
sub record
{
	my ($query) = @_;
	my $offset = -s $node->logfile;

	$pe->safe_psql('postgres', $query);

	my @calls = map { pack 'H*', $_ } PostgreSQL::Test::Utils::slurp_file($node->logfile, $offset) =~ /LOG: +call (\w+)/g;

	return map { my $name = $_; grep { /\Q$name\E\0/ } @calls } qw(link.hello step.open stream.append step.fetch);
}

my @recordings = map { [ record($_) ] } @queries;

sub damage
{
	my ($call) = @_;

	# The names of the handle and of the inbox, and the way to the peer, stay as they are.
	$call =~ /step\.open\0(?:.*tdext_node\0|.{41})|stream\.append\0.{17}/s or BAIL_OUT('a call is not known');

	my $start = $+[0];

	# One object for another is harder to notice than one that does not exist.
	if (rand() < 0.4)
	{
		my @places;

		pos $call = $start;
		push @places, $-[0] while $call =~ /\0\0[\0-\x20][^\0]/g;
		substr $call, $places[ rand @places ], 4, substr $call, $places[ rand @places ], 4 if @places;
		return $call;
	}
	for (0 .. rand 1.5)
	{
		my $at = $start + int rand(length($call) - $start);
		my $old = ord substr $call, $at, 1;
		my @choices = ($old + 1, $old - 1, $old + 2, $old - 2, $old ^ 1 << rand 8, rand 256, 0);

		substr $call, $at, 1, chr($choices[ rand @choices ] & 255);
	}
	return $call;
}

sub as_sql
{
	my (@calls) = @_;
	return map { sprintf "SELECT length(tdext.real_call('\\x%s'));\n", unpack 'H*', $_ } @calls;
}

my %seen;

for my $index (0 .. $#queries)
{
	my ($hello) = @{ $recordings[$index] };
	my @calls = grep { !/^link\.hello/ } @{ $recordings[$index] };
	my @targets = grep { $calls[$_] !~ /step\.fetch\0/ } 0 .. $#calls;
	my @script = as_sql($hello);

	is($node->psql('postgres', join q{}, @script, 'BEGIN;', as_sql(@calls), 'ROLLBACK;'), 0, "query $index can be replayed");

	# A stream whose end is lost is waited for until the PE gives up.
	push @script, "SET statement_timeout = '100ms';\n";
	for my $trial (1 .. $trials)
	{
		my @damaged = @calls;
		my $target = $trial % 2 ? 0 : $targets[ rand @targets ];

		$damaged[$target] = damage($calls[$target]);
		push @script, "BEGIN;\n", as_sql(@damaged), "ROLLBACK;\n";
	}

	my ($status, undef, $errors) = $node->psql('postgres', join(q{}, @script), on_error_stop => 0);

	is($status, 0, "query $index: the node survives") or diag(substr $errors, -500);
	$seen{$_}++ for $errors =~ /ERROR: +(malformed \w+)/g;
}

cmp_ok($seen{"malformed $_"} // 0, '>', 0, "a malformed $_ is noticed") for qw(step batch);
unlike(PostgreSQL::Test::Utils::slurp_file($node->logfile), qr/terminated by signal|TRAP/, 'nothing has crashed');

done_testing();
