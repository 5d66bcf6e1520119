# Queries on a cluster: which rows move, and that the answers are heap's.
use strict;
use warnings;

use FindBin;
use PostgreSQL::Test::Utils;
use Tdext::Cluster qw(start_cluster start_node conninfo);
use Test::More;

# Each worker finds hot keys for itself, so their number would change the rows that move.
my ($pe, @nodes) = start_cluster('queries', 2, conf => [ 'jit = off', 'autovacuum = off', 'tdext.amp_workers = 1' ]);

sub sql
{
	my ($statements) = @_;

	return $pe->safe_psql('postgres', "SET search_path = t, public; $statements");
}

push @nodes, start_node('queries_node3');
sql('SELECT tdext.add_node($$node3$$, ' . conninfo($nodes[-1]) . ')');
sql(join "\n", map { slurp_file("$FindBin::RealBin/$_") } '../../sql/setup.sql', 'data/cluster_queries.sql');

# Each case is a name, the movements expected (undef for any) and a query.
sub check
{
	my (@cases) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @found = split /\n/, sql(join '; ', map { "SELECT t.check(\$q\$$_->[2]\$q\$)" } @cases);

	for my $case (@cases)
	{
		my ($name, $moves) = @{$case};

		like(shift @found, defined $moves ? qr/^same: \d+ rows; \Q$moves\E$/ : qr/^same: \d+ rows; /, $name);
	}
	return;
}

# The values of a property in the analyzed plan, greatest first.
sub figures
{
	my ($property, $query) = @_;

	return split /\n/, sql("SELECT t.figures('$property', \$q\$$query\$q\$) ORDER BY 1 DESC");
}

my $joined = 'SELECT count(*), sum(qty) FROM';
check(
	[ 'a join on both primary indexes is local', 'Gather', "$joined orders JOIN lines USING (id)" ],
	[ 'also between integer and numeric', 'Gather', "$joined lines JOIN prices USING (id)" ],
	[ 'and in a semi join', 'Gather', "$joined lines WHERE id IN (SELECT id FROM orders WHERE kind = 1)" ],
	[ 'a small side is duplicated', 'Duplicate, Gather', "$joined lines JOIN kinds USING (kind)" ],
	[ 'a side goes to the primary index of the other', 'Redistribute(o.ref), Gather',
		"$joined orders o JOIN lines l ON o.ref = l.id" ],
	[ 'or both move', 'Redistribute(b.ref), Redistribute(a.ref), Gather',
		'SELECT count(*) FROM orders a FULL JOIN orders b ON a.ref = b.ref AND a.kind < b.kind' ],
	[ 'a key that is computed', 'Redistribute((o.ref + 1)), Gather',
		"$joined orders o JOIN lines l ON o.ref + 1 = l.id" ],
	[ 'another map is not colocated', 'Redistribute(older.id), Gather', "$joined older JOIN lines USING (id)" ],
	[ 'a heap table goes to the nodes', 'Duplicate, Gather', "$joined lines JOIN plain USING (kind)" ],
	[ 'so does a local one', 'Duplicate, Gather', "$joined lines JOIN home USING (kind)" ],
	[ 'and a feed', 'Duplicate, Gather', "$joined lines JOIN generate_series(1, 3) kind USING (kind)" ],
	[ 'groups by the primary index are local', 'Gather', 'SELECT id, avg(qty) FROM lines GROUP BY id' ],
	[ 'few groups end on the PE', 'Gather', 'SELECT kind, avg(qty) FROM lines GROUP BY kind' ],
	[ 'many end on the nodes', 'Redistribute(ref), Gather', 'SELECT ref, count(*) FROM orders GROUP BY ref' ],
	[ 'a window by the primary index is local', 'Gather', 'SELECT id, sum(qty) OVER (PARTITION BY id) FROM lines' ],
	[ 'another is not', 'Redistribute(kind), Gather', 'SELECT id, rank() OVER (PARTITION BY kind ORDER BY id) FROM orders' ],
	[ 'a value goes to the nodes', 'Gather, Duplicate, Gather', "$joined lines WHERE qty > (SELECT avg(qty) FROM lines)" ],
	[ 'the time does not gather rows', 'Gather', "$joined lines WHERE day < current_date AND day < now()" ]);

note 'outer joins';
for my $small (qw(kinds plain home))
{
	check(
		map { [ "$small $_", undef, "SELECT s.kind, count(*), count(l.id) FROM $small s $_ GROUP BY 1" ] }
		  map { ("$_ JOIN lines l ON s.kind = l.kind", "$_ JOIN lines l ON s.kind = l.kind AND s.kind < l.qty",
				 "$_ JOIN lines l ON false", "$_ JOIN (SELECT * FROM lines WHERE qty < 0) l USING (kind)") }
		  qw(LEFT RIGHT FULL));
}
check(
	[ 'a pruned scan without rows', undef,
		'SELECT count(*), count(l.id) FROM h.orders o FULL JOIN (SELECT * FROM lines WHERE id IN (NULL, -1)) l USING (kind)' ],
	[ 'a pruned scan beside a whole one', undef,
		'SELECT count(*), count(l.id) FROM orders o FULL JOIN (SELECT * FROM lines WHERE id = 7) l ON o.ref = l.id' ],
	[ 'a join without keys', undef, 'SELECT s.kind, count(o.id) FROM kinds s LEFT JOIN orders o ON o.id < s.kind GROUP BY 1' ],
	[ 'a shared spool', undef,
		'WITH c AS MATERIALIZED (SELECT ref, count(*) n FROM orders GROUP BY 1) SELECT * FROM c a LEFT JOIN c b ON a.n = b.ref' ],
	[ 'a union of all sites', undef,
		'SELECT kind, count(*) FROM (SELECT kind FROM lines UNION ALL SELECT kind FROM plain UNION ALL SELECT 1 FROM older) u GROUP BY 1' ],
	map {
		(   [ "NOT IN over $_", undef, "SELECT count(*) FROM orders WHERE nullif(id, 7) NOT IN (SELECT $_)" ],
			[ "IN over $_", undef, "SELECT nullif(id, 7) IN (SELECT $_), count(*) FROM orders GROUP BY 1" ])
	} 'id * 2 FROM orders', 'nullif(id * 2, 8) FROM orders', 'id FROM orders WHERE id + 0 = 1 OR id + 0 < 0',
	'id FROM orders WHERE abs(id) <> id');

note 'aggregates in two phases';
check(
	[ 'DISTINCT off the key', undef, 'SELECT count(DISTINCT ref), count(DISTINCT kind), sum(id) FROM orders' ],
	[ 'DISTINCT in groups', undef, 'SELECT kind, count(DISTINCT qty), stddev(qty) FROM lines GROUP BY kind' ],
	[ 'no input', 'Gather', 'SELECT 1, count(*), sum(qty), avg(qty), max(day) FROM lines WHERE qty < 0' ],
	[ 'grouping sets', undef, 'SELECT kind, qty, count(*) FROM lines GROUP BY CUBE (kind, qty)' ],
	[ 'set operations', undef, 'SELECT qty FROM lines EXCEPT ALL SELECT kind FROM orders INTERSECT SELECT kind FROM kinds' ]);
for my $query (
	'SELECT ref, avg(id) FROM orders GROUP BY ref ORDER BY 2 DESC, 1 LIMIT 5 OFFSET 3',
	'SELECT ref, id FROM orders ORDER BY ref DESC NULLS LAST, id',
	'SELECT ref, id FROM orders ORDER BY ref, id OFFSET 29000',
	'SELECT id FROM orders ORDER BY id LIMIT 9223372036854775807 OFFSET 29990')
{
	like(sql("SELECT twin.ordered('$query')"), qr/^same: [1-9]/, $query);
}
is((figures('Rows Moved', 'SELECT * FROM lines ORDER BY qty, id LIMIT 4 OFFSET 1'))[0], 15, 'each node sends its top rows');

note 'routing';
check(
	[ 'equal values spelled differently', undef, 'SELECT count(*) FROM prices a JOIN prices b USING (amount)' ],
	[ 'group together', undef, 'SELECT count(*), max(n) FROM (SELECT count(*) n FROM prices GROUP BY amount) g' ],
	[ 'NULL keys meet', undef, 'SELECT count(*) FROM (SELECT ref FROM orders INTERSECT ALL SELECT nullif(ref, 0) FROM lines) i' ],
	[ 'a bigint key and a numeric', 'Gather', "$joined lines l JOIN h.older o ON o.id = qty WHERE l.id IN (4.0, 4.5, 17.00)" ]);
my $pruned = 'SELECT kind, sum(qty) FROM lines l JOIN h.older o ON o.id = l.qty WHERE l.id = $1 GROUP BY kind';
is(sql(q{SELECT count(DISTINCT t.nodes(format('SELECT * FROM lines, h.older o WHERE lines.id = %s', g))), max(length(t.nodes(
	format('SELECT * FROM lines, h.older o WHERE lines.id = %s', g)))) FROM generate_series(1, 20) g}), '3|9', 'a key is read on one node');

note 'what travels';
cmp_ok((figures('Rows Moved', 'SELECT count(l.id) FROM orders o LEFT JOIN lines l ON l.ref = o.id AND l.qty > o.kind WHERE o.id % 100 = 0'))[0],
	'<', 6000, 'a join filter drops rows before they move');

# Three quarters of the rows have one key, which on one node would make a skew of 2.5.
my $pairs = 'SELECT count(*), sum(o.ref), sum(s.id) FROM';
my $rows = 'SELECT count(*), sum(ref) FROM orders o WHERE';
my $fewer = '(SELECT * FROM skewed WHERE id <= 24000) s';
for my $query (
	(map { ("$pairs skewed s $_ orders o ON s.ref = o.id", "$pairs skewed s $_ orders o ON s.ref = o.id AND s.id % 9 > o.kind",
			"$pairs skewed s $_ orders o ON s.ref + 1 = o.ref - 1", "$pairs $fewer $_ orders o ON s.ref = o.ref",
			"$pairs $fewer $_ orders o ON s.seldom = o.ref") }
		'JOIN', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN'),
	(map { ("$rows $_ (SELECT FROM skewed s WHERE s.ref = o.id)", "$rows $_ (SELECT FROM skewed s WHERE s.ref = o.id AND s.id % 9 > o.kind)") }
		'EXISTS', 'NOT EXISTS'),
	"$rows id NOT IN (SELECT ref FROM skewed)",
	"$rows kind = 1 OR id IN (SELECT ref FROM skewed)",
	'SELECT max(n) FROM (SELECT count(*) n FROM skewed GROUP BY rare) g')
{
	my ($answer, $skew) = split /\n/,
	  sql("SELECT twin.query(\$q\$$query\$q\$); SELECT max(f) FROM t.figures('Node Skew', \$q\$$query\$q\$) f");

	like($answer, qr/^same: 1 rows/, "a hot key in $query");
	cmp_ok($skew // 1, '<', 1.6, 'overloads no node');
}

note 'functions that only the PE has';
check(
	[ 'in a scan', 'Gather', "$joined lines WHERE kind = 1 AND public.odd(qty) AND id < 100" ],
	[ 'guarding a division', 'Gather', "$joined lines WHERE public.odd(qty) AND 10 / (qty % 2) + 0 + 0 > 0" ],
	[ 'in a join', 'Gather', "$joined orders o JOIN lines l ON o.id = l.id AND public.odd(o.kind + l.qty)" ],
	[ 'in an outer join', 'Gather, Gather', "$joined orders o LEFT JOIN lines l ON o.id = l.id AND public.odd(o.kind + l.qty)" ],
	[ 'in an aggregate', 'Gather', 'SELECT kind, bool_and(public.odd(qty)) FROM lines GROUP BY 1' ]);
cmp_ok((figures('Rows Moved', "$joined lines WHERE public.odd(qty) AND id < 100"))[0], '<', 500, 'other conditions stay on the nodes');
is((figures('Rows Moved', "$joined lines WHERE kind = 1 OR day::text = current_setting('port')"))[0], 3, 'a setting is read once');

note 'settings of the session';
my $local = q{SELECT twin.query('SELECT day::timestamptz::text, (qty / 7::float8)::text, count(*) FROM lines GROUP BY 1, 2')};
like(sql("SET timezone = 'America/Lima'; $local; SET timezone = 'UTC'; SET datestyle = 'SQL'; SET extra_float_digits = -3; $local"),
	qr/^same: \d+ rows\nsame: \d+ rows$/, 'govern on the nodes');

note 'EXPLAIN';
my $moving = "$joined orders o JOIN lines l ON o.ref = l.id";
like(sql("EXPLAIN ANALYZE $moving"), qr/Step\ 1\ on\ 3\ nodes .* Redistribute .* Moved:\ rows=[1-9]\d+\ bytes=[1-9]\d+ .* on\ the\ PE/sx, 'in text');
like(sql("EXPLAIN (ANALYZE, VERBOSE, FORMAT YAML) $moving"), qr/Site:\ "Nodes" .* Bytes\ Moved:\ [1-9]/sx, 'in YAML');
like(sql("EXPLAIN (ANALYZE, FORMAT XML) $moving"), qr{<Site>Nodes</Site> .* <Rows-Moved>[1-9]}sx, 'in XML');
like(sql('EXPLAIN VERBOSE SELECT * FROM (SELECT id, coalesce(ref, 1) FROM lines) a FULL JOIN orders b ON a.id + 1 = b.id'),
	qr/Output: .*column_2/, 'with computed columns that are passed on');

note 'a node is down';
my $key = sql(q{SELECT min(g) FROM generate_series(1, 20) g WHERE t.nodes(format('SELECT * FROM lines, h.older o WHERE lines.id = %s', g)) = '["node1"]'});
$nodes[2]->stop;
is(sql("PREPARE p(int) AS $pruned; SET plan_cache_mode = force_generic_plan; EXECUTE p($key)"),
	sql("SET search_path = h; PREPARE p(int) AS $pruned; EXECUTE p($key)"), 'a query that does not need it works');
like(($pe->psql('postgres', 'SELECT count(*) FROM t.lines'))[2], qr/node3/, 'and one that does names it');

done_testing();
