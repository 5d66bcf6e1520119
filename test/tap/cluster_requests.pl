# Bad requests are errors, never crashes: every SQL function with odd arguments, and every service of
# a node with requests that are cut short or have some bytes changed.
use strict;
use warnings;

use List::Util qw(first);
use PostgreSQL::Test::Utils;
use Tdext::Client;
use Tdext::Cluster qw(start_cluster);
use Test::More;

my $trials = $ENV{TDEXT_TRIALS} // 8;

srand($ENV{TDEXT_SEED} // 1);

my ($pe, $node) = start_cluster('pe', 2,
	conf => [
		'autovacuum = off', 'log_statement = none', 'log_min_error_statement = panic',
		'max_prepared_transactions = 10', 'tdext.amp_workers = 1', 'tdext.load_min_rows = 20',
		"tdext.node_timeout = '2min'"
	]);

$pe->safe_psql(
	'postgres', q{
	CREATE ROLE visitor;
	CREATE SCHEMA owned;
	GRANT USAGE ON SCHEMA owned TO visitor;
	SELECT tdext.create_journal('owned', 'journal');
	CREATE TABLE owned.t (k int, v text) USING tdext WITH (primary_index = 'k', before_journal, after_journal);
	INSERT INTO owned.t VALUES (1, 'secret');
	CREATE TABLE owned.heap (k serial PRIMARY KEY) USING heap;
	CREATE VIEW owned.v AS SELECT 1 AS k;

	CREATE FUNCTION sample(type regtype, rel oid) RETURNS text LANGUAGE sql RETURN CASE
		WHEN type = 'regclass'::regtype THEN rel || '::regclass'
		WHEN type = 'oid'::regtype THEN $$'pg_class'::regclass$$
		WHEN type = 'regclass[]'::regtype THEN 'ARRAY[' || rel || ']::regclass[]'
		WHEN type = 'regnamespace'::regtype THEN $$'owned'::regnamespace$$
		WHEN type::text ~ '^("any"|anyelement|record)$' THEN 'ROW(1, NULL)::owned.t'
		WHEN type::text ~ '^any.*array' THEN 'ARRAY[1]'
		WHEN type::text ~ '^any.*range' THEN 'int4range(1, 2)'
		WHEN type::text ~ '^any' THEN '1'
		WHEN type::text ~ '\[\]' THEN $$'{}'::$$ || type
		WHEN type::text ~ 'date|time' THEN $$'2020-01-01 10:00'::$$ || type
		ELSE $$'1'::$$ || type END;

	-- Each function with likely arguments, then with each of them NULL, and with all.
	CREATE FUNCTION calls(rel oid) RETURNS TABLE (name regproc, on_table boolean, has_null boolean, call text) LANGUAGE sql AS $$
		SELECT p.oid, 'regclass'::regtype = ANY (proargtypes) OR 'regclass[]'::regtype = ANY (proargtypes), nulled > 0,
			format('%s %s.%I(%s)', CASE prokind WHEN 'p' THEN 'CALL' ELSE 'SELECT' END, pronamespace::regnamespace, proname,
				(SELECT string_agg(format(CASE WHEN nulled IN (n, pronargs + 1) THEN 'CASE WHEN false THEN %s END' ELSE '%s' END,
					public.sample(type, rel)), ', ' ORDER BY n) FROM unnest(proargtypes) WITH ORDINALITY a (type, n)))
		FROM pg_proc p, generate_series(0, pronargs + 1) nulled
		WHERE pronamespace::regnamespace::text IN ('tdext', 'dbc') AND prokind <> 'w' AND 'internal'::regtype <> ALL (proargtypes)
			AND (nulled = 0 OR NOT proisstrict) $$;

	CREATE FUNCTION outcome(call text) RETURNS text LANGUAGE plpgsql AS $$
	BEGIN
		EXECUTE call;
		RAISE SQLSTATE 'DONE0';
	EXCEPTION WHEN OTHERS THEN
		RETURN SQLSTATE;
	END $$});

my $internal_errors = q{SELECT call FROM calls('%s'::regclass) WHERE CASE WHEN %s THEN outcome(call) = 'XX000' END};

is($pe->safe_psql('postgres', sprintf $internal_errors, 'owned.t', 'true'), q{}, 'functions take NULL and odd values');
is($pe->safe_psql('postgres', sprintf $internal_errors, $_, 'on_table'), q{}, "and $_ for a table")
  for qw(owned.heap owned.heap_pkey owned.heap_k_seq owned.v owned.journal);

# The exceptions show what pg_table_size() does, have no sequence to touch, and pass over others' tables.
is( $pe->safe_psql(
		'postgres', qq{
		SET ROLE visitor;
		SELECT call FROM calls('$_'::regclass) JOIN pg_proc p ON p.oid = name
		WHERE CASE WHEN on_table AND NOT has_null AND provolatile = 'v' AND
			proname NOT IN ('sizes', 'advance_sequences', 'start_mover') THEN outcome(call) = 'DONE0' END}),
	q{},
	"a stranger can do nothing to $_") for qw(owned.t owned.journal);

$node->safe_psql(
	'postgres', q{
	ALTER FUNCTION tdext.node_call RENAME TO real_call;
	CREATE FUNCTION tdext.node_call(bytea) RETURNS bytea LANGUAGE plpgsql
	AS $$ BEGIN RAISE LOG 'call %', encode($1, 'hex'); RETURN tdext.real_call($1); END $$});

sub failure
{
	my ($session, $sql) = @_;
	return $session->ask($sql) =~ /(^|[|])E:/ ? $session->error_field('M') : q{};
}

# The requests that the node gets for each statement.  All is rolled back, so they can be sent again.
my $client = Tdext::Client->new($pe);
my @recordings;

for my $statement (
	'VACUUM owned.t',
	q{BEGIN; CREATE TYPE mood AS ENUM ('sad', 'glad')},
	q{CREATE TABLE a (k int PRIMARY KEY, u int UNIQUE, v text, m mood, n numeric[]) USING tdext WITH (primary_index = 'k')},
	q{INSERT INTO a SELECT i, i, 'v' || i, 'sad', ARRAY[i / 3.0] FROM generate_series(1, 9) i},
	q{INSERT INTO a SELECT i, i, 'w', 'glad', '{1}' FROM generate_series(10, 40) i},
	q{INSERT INTO a SELECT i, i FROM generate_series(38, 46) i ON CONFLICT (k) DO UPDATE SET v = 'x'},
	q{SELECT FROM a WHERE k < 9 FOR UPDATE},
	q{SELECT FROM a TABLESAMPLE SYSTEM (50)},
	q{SELECT v FROM a WHERE u = 3 OR k = 4},
	q{UPDATE a SET v = v || random() WHERE k < 9 RETURNING ctid},
	q{DELETE FROM a WHERE k > 40 AND random() < 2 RETURNING *},
	q{UPDATE a SET v = 'y' WHERE k > 30},
	q{DO $$ BEGIN FOR i IN 1..6 LOOP UPDATE a SET v = 'z' WHERE k = i; END LOOP; END $$},
	q{SELECT v FROM a WHERE ctid = ANY (ARRAY(SELECT ctid FROM a))},
	q{EXPLAIN ANALYZE SELECT m, count(*) FROM a GROUP BY 1},
	q{CREATE INDEX by_v ON a (lower(v)); CLUSTER a USING by_v; REINDEX TABLE a},
	q{ALTER TYPE mood ADD VALUE 'mad'; ALTER TABLE a ADD w int DEFAULT 5; ANALYZE a},
	q{SELECT tdext.pack('a'), tdext.check_table('a'), tdext.blocks('a'), tdext.skew('a'), tdext.sizes('a')},
	q{CREATE TABLE s (k int, v text) USING tdext WITH (primary_index = 'k', multiset = false, fallback)},
	q{INSERT INTO s VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (5, 'e'); SELECT tdext.check_table('s')},
	q{INSERT INTO s SELECT i, 'f' FROM generate_series(1, 6) i RETURNING k; TRUNCATE s},
	q{INSERT INTO owned.t SELECT k, v FROM a; TRUNCATE owned.t},
	q{CREATE TYPE brief AS ENUM (); CREATE TABLE gone (k int, b brief) USING tdext; DROP TABLE gone; DROP TYPE brief},
	q{PREPARE TRANSACTION 'recorded'},
	q{ROLLBACK PREPARED 'recorded'},
	q{SELECT tdext.blocking_pids(0)})
{
	my $offset = -s $node->logfile;

	is(failure($client, $statement), q{}, $statement);
	push @recordings, [ map { pack 'H*', $_ } slurp_file($node->logfile, $offset) =~ /LOG: +call (\w+)/g ];
}
Tdext::Client::await($node, 'NOT EXISTS (SELECT FROM pg_prepared_xacts)');

my $link = Tdext::Client->new($node);
my $hello = first { /^link[.]hello/ } map { @{$_} } @recordings;

sub as_sql
{
	my (@requests) = @_;
	return join q{}, map { sprintf q{SELECT FROM tdext.real_call('\x%s');}, unpack 'H*', $_ } @requests;
}

$link->ask(as_sql($hello, "\0"));
my @services = $link->error_field('D') =~ /(\w+[.]\w+)/g;
my $any_service = join q{|}, map { quotemeta } @services;
my (%refusals, %examples);

# The service of a request, and where its arguments begin, inside the envelope if it has one.
sub dissect
{
	my ($request) = @_;

	$request =~ /\A(?:txn[.]call\0.*?)?($any_service)\0/s or BAIL_OUT('a request is not known');
	return ($1, $+[0]);
}

# The way to a peer stays as it is.
sub damage
{
	my ($request, $start, $trial) = @_;

	return substr $request, 0, $start + int rand(length($request) - $start) if $trial % 4 == 0;
	$start = $+[0] if $request =~ /.*user=tdext_node\0/s;
	return "$request\0" if $start == length $request;
	for (0 .. rand 2)
	{
		my $at = $start + int rand(length($request) - $start);
		my $old = ord substr $request, $at, 1;

		substr $request, $at, 1, chr(($old + 1, $old - 1, $old ^ 1 << rand 8, rand 256, 0, 255)[ rand 6 ] & 255);
	}
	return $request;
}

# Sends requests, of which the last is damaged, and rolls back.  It may wait for what never comes.
sub attempt
{
	my ($service, @requests) = @_;
	my $damaged = as_sql(pop @requests);
	my $replies = $link->ask(as_sql(@requests) . "SET LOCAL statement_timeout = '1s'; $damaged");

	BAIL_OUT("$service has crashed the node: $damaged") if $replies =~ /EOF$/;
	$refusals{$service}++ if $replies =~ /(^|[|])E:/;
	$link->ask('ROLLBACK TO s');
	return;
}

# Makes an envelope expect that nesting level.
sub at_level
{
	my ($level, $request) = @_;

	substr $request, 15, 8, pack 'NN', $level, $level if $request =~ /^txn[.]call/;
	return $request;
}

# Each statement is replayed in a savepoint inside that of the one before.
my @replays;

$link->ask(as_sql($hello));
$link->ask('BEGIN');
for my $recording (@recordings)
{
	my @requests = grep { /^txn[.]call/ && (dissect($_))[0] !~ /^txn/ } @{$recording};

	$examples{ (dissect($_))[0] } //= $_ for @{$recording};
	push @replays, [ map { at_level(@replays + 2, $_) } @requests ];
	is(failure($link, 'SAVEPOINT s;' . as_sql(@{ $replays[-1] })), q{}, 'sound requests are served') if @requests;
	$link->ask('SAVEPOINT s') if !@requests;
}

# A service that has not been replayed gets its own request if one was seen, or those of others.
my %replayed = map { (dissect($_))[0] => 1 } map { @{$_} } @replays;
my @bodies = map { substr $examples{$_}, (dissect($examples{$_}))[1] } grep { $examples{$_} !~ /user=/ } sort keys %examples;
my $envelope = substr $examples{'shard.define'}, 0, index $examples{'shard.define'}, "shard.define\0";

$link->ask('SAVEPOINT s');
for my $service (grep { !$replayed{$_} && !/^(txn[.]call|txn[.]prepare|link[.]hello)/ } @services)
{
	for my $trial (1 .. $trials)
	{
		my $request = at_level(@replays + 2, $examples{$service} // "$envelope$service\0" . $bodies[ rand @bodies ]);

		attempt($service, damage($request, (dissect($request))[1], $trial));
	}
	attempt($service, "$service\0" . "\xff" x 99);
}

# Backwards, so that the rows of earlier statements are where the requests expect them.
while (my $requests = pop @replays)
{
	my %tried;

	$link->ask('RELEASE s; ROLLBACK TO s');
	for my $i (0 .. $#{$requests})
	{
		my ($service, $start) = dissect($requests->[$i]);

		next if $tried{$service}++;
		attempt($service, @{$requests}[ 0 .. $i - 1 ], damage($requests->[$i], $start, $_)) for 1 .. $trials;
	}
}

# These come last, since the link is of no use after one of them has been taken.
attempt('txn.prepare', damage(at_level(2, $examples{'txn.prepare'}), (dissect($examples{'txn.prepare'}))[1], $_)) for 1 .. $trials;
attempt('txn.call', damage(at_level(2, "${envelope}txn.rest\0"), length "txn.call\0", $_)) for 1 .. 4 * $trials;
attempt('link.hello', substr $hello, 0, rand length $hello) for 1 .. $trials;

is(join(q{ }, grep { !$refusals{$_} } @services), q{}, 'each of ' . @services . ' services has refused a damaged request');
unlike(slurp_file($_->logfile), qr/terminated by signal|TRAP/, 'nothing has crashed on ' . $_->name) for $pe, $node;

done_testing();
