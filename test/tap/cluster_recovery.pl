# FALLBACK in the Teradata dialect and through archives, and the way back from a wiped node.
use strict;
use warnings;

use Tdext::Cluster qw(start_cluster start_node conninfo);
use Tdext::Program qw(use_server utility);
use Test::More;

my ($pe, @nodes) = start_cluster('recovery', 3, conf => ['wal_level = logical']);

use_server($pe);
$pe->safe_psql('postgres', 'GRANT CREATE ON DATABASE postgres TO etl');

sub run_ok
{
	my ($name, $script) = @_;
	my ($code, $output) = utility($name, ".LOGON tdp/etl;\n$script\n");

	is($code, 0, "$name: " . $script =~ s/\n.*//sr) or diag $output;
	return $output;
}

sub rows
{
	return $pe->safe_psql('postgres',
		join q{}, map { "SELECT count(*), md5(string_agg(t::text, '' ORDER BY t::text)) FROM shop.$_ t;" } qw(sales items visits));
}

# The tables that are protected, and the problems of all.
sub protected
{
	return $pe->safe_psql(
		'postgres', q{SELECT string_agg(table_name, ' ' ORDER BY table_name) FROM tdext.tables WHERE protection = 'fallback';
		SELECT problem FROM tdext.tables, tdext.check_table(relid)});
}

sub work
{
	my ($day) = @_;

	run_ok('bteq', <<"SCRIPT");
DATABASE shop;
INSERT INTO sales SELECT day_of_calendar MOD 700, $day FROM sys_calendar.calendar WHERE year_of_calendar BETWEEN 2010 AND 2023;
UPDATE sales SET id = id + 1, amount = amount + 10 WHERE id MOD 7 = $day;
DELETE FROM sales WHERE id MOD 11 = $day;
INSERT INTO visits SELECT day_of_calendar MOD 4000, $day FROM sys_calendar.calendar WHERE year_of_calendar BETWEEN 2010 AND 2023;
MERGE INTO items USING (SELECT id, MAX(amount) AS amount FROM sales GROUP BY 1) s ON items.id = s.id
  WHEN MATCHED THEN UPDATE SET price = s.amount WHEN NOT MATCHED THEN INSERT (s.id, -s.id, s.amount);
SCRIPT
	return;
}

run_ok('bteq', <<'SCRIPT');
CREATE DATABASE shop AS PERM = 1e9, FALLBACK, DEFAULT JOURNAL TABLE = shop.j;
DATABASE shop;
CREATE MULTISET TABLE sales, NO FALLBACK, AFTER JOURNAL (id INTEGER, amount DECIMAL(9,2)) PRIMARY INDEX (id);
CREATE TABLE items, BEFORE JOURNAL, AFTER JOURNAL (id INTEGER, code INTEGER, price DECIMAL(9,2))
  UNIQUE PRIMARY INDEX (id) UNIQUE INDEX (code);
CREATE SET TABLE visits, NO FALLBACK (id INTEGER, visit_day INTEGER) PRIMARY INDEX (id)
  PARTITION BY RANGE_N(visit_day BETWEEN 0 AND 9 EACH 1);
SCRIPT
work(0);
is(protected(), 'items j', 'a table takes FALLBACK from its database, and a journal always has it');
run_ok('bteq', 'ALTER TABLE shop.visits, FALLBACK;');
is(protected(), 'items j visits', 'its owner turns it on');
is( $pe->safe_psql(
		'postgres', q{SELECT count(*) FILTER (WHERE a.node <> b.node) FROM generate_series(0, 999) i,
		LATERAL (VALUES (tdext.hashbucket(tdext.hashrow(i)))) h (bucket)
		JOIN tdext.amps a ON a.amp = tdext.hashamp(bucket) JOIN tdext.amps b ON b.amp = tdext.hashbakamp(bucket)}),
	1000,
	'HASHBAKAMP names an AMP of another node');

run_ok('arc', 'ARCHIVE DATA TABLES (shop), RELEASE LOCK, FILE = whole;');
my $archived = rows();
work(1);
run_ok('arc', "CHECKPOINT (shop.j), WITH SAVE;\nARCHIVE JOURNAL TABLE (shop.j), RELEASE LOCK, FILE = day1;\nDELETE SAVED JOURNAL (shop.j);");
work(2);
run_ok('bteq', <<'SCRIPT');
ALTER TABLE shop.visits MODIFY PRIMARY INDEX DROP RANGE BETWEEN 0 AND 0 EACH 1 WITH DELETE;
CHECKPOINT shop.j, NAMED mistake;
DELETE FROM shop.items WHERE id < 300;
SCRIPT
run_ok('arc', 'ROLLBACK (shop.items), TO mistake, USE CURRENT JOURNAL;');
is(protected(), 'items j visits', 'copies follow merges, dropped duplicates, dropped ranges and rolls');

my $latest = rows();
$nodes[1]->stop('immediate');
$pe->safe_psql('postgres', q{SELECT tdext.rebuild_node('node2', } . conninfo(start_node('wiped')) . ')');
ok($pe->poll_query_until('postgres', q{SELECT bool_and(state = 'up') FROM tdext.nodes}), 'a wiped node is rebuilt');
like(($pe->psql('postgres', 'SELECT count(*) FROM shop.sales'))[2], qr/has lost/, 'a table without FALLBACK is not whole');
run_ok('arc', <<'SCRIPT');
RESTORE DATA TABLES (shop.sales), RELEASE LOCK, FILE = whole;
RESTORE JOURNAL TABLE (shop.j), FILE = day1;
ROLLFORWARD (shop.sales), USE RESTORED JOURNAL;
ROLLFORWARD (shop.sales), USE CURRENT JOURNAL;
SCRIPT
is(rows(), $latest, 'until its archive and its after-journal have given back every commit');
is(protected(), 'items j visits', 'the others never lacked a row');

# Without a node, FALLBACK tables are archived, restored and published.
my $news = 'INSERT INTO news SELECT generate_series(1, 5000); DELETE FROM news WHERE k <= 10';

$pe->safe_psql(
	'postgres', qq{
	CREATE TABLE news (k int) USING tdext WITH (primary_index = 'k', fallback);
	ALTER TABLE news REPLICA IDENTITY FULL;
	CREATE PUBLICATION news FOR TABLE news;
	SELECT pg_create_logical_replication_slot('news', 'pgoutput');
	$news});
$nodes[0]->stop('immediate');
$pe->safe_psql('postgres', $news);
run_ok('arc', "ARCHIVE DATA TABLES (shop.items), (shop.visits), RELEASE LOCK, FILE = outage;\n"
	  . 'RESTORE DATA TABLES (shop.items), (shop.visits), RELEASE LOCK, FILE = outage;');
$nodes[0]->start;
ok($pe->poll_query_until('postgres', q{SELECT bool_and(state = 'up') FROM tdext.nodes}), 'the node catches up');
is(rows() . protected(), "${latest}items j news visits", 'with the restored tables');
is( $pe->safe_psql(
		'postgres', q{SELECT count(*) FILTER (WHERE kind = 'I'), count(*) FILTER (WHERE kind = 'D')
		FROM pg_logical_slot_get_binary_changes('news', NULL, NULL, 'proto_version', '1', 'publication_names', 'news'),
		chr(get_byte(data, 0)) kind}),
	'10000|20',
	'a subscriber gets each change once');

run_ok('arc', 'RESTORE DATA TABLES (shop), RELEASE LOCK, FILE = whole;');
is(rows() . protected(), "${archived}items j news visits", 'a restored database has its copies');

done_testing();
