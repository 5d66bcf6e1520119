# ARCHIVE, RESTORE and COPY on one instance: what comes back, and what is refused.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Tdext::Client;
use Tdext::Program qw(use_server utility write_file);
use Tdext::Server qw(start_server);
use Test::More;

my $create = slurp_file('../definitions/create.sql');
my $describe = slurp_file('../definitions/describe.sql');
my $node = start_server('arc', conf => ['wal_level = logical']);

use_server($node);
$node->safe_psql('postgres', 'GRANT CREATE ON DATABASE postgres TO etl; CREATE ROLE reader; CREATE DATABASE empty OWNER etl');
$node->safe_psql('empty', 'CREATE EXTENSION tdext');

sub sql { my ($query, $database) = @_; return $node->safe_psql($database // 'postgres', $query, extra_params => [ '-U', 'etl' ]); }
sub teradata { my ($query, $database) = @_; return sql("SET tdext.dialect = teradata;\n$query", $database); }
sub arc { my ($script, $database) = @_; return utility([ 'arc', '-d', $database // 'postgres' ], "LOGON tdp/etl,secret;\n$script;\nLOGOFF;\n"); }

sub arc_ok
{
	my ($script, $database) = @_;
	my ($code, $output) = arc($script, $database);

	is($code, 0, $script =~ s/\s+/ /gr) or diag $output;
	return $output;
}

sub refused
{
	my ($script, $cause, $name) = @_;
	my ($code, $output) = arc($script);

	ok($code >= 8 && $output =~ $cause, $name) or diag $output;
	return;
}

sub definitions
{
	my ($schema, $database) = @_;
	my ($dump) = run_command([ 'pg_dump', '-s', '-n', $schema, $database // 'postgres' ]);

	return join "\n", sort grep { !/^\\/ } split /\n/, $dump;
}

subtest 'every kind of table' => sub {
	sql($create . q{
		CREATE TYPE mood AS ENUM ('sad', 'ok');
		CREATE TABLE odd (m mood, t text, f float8, b bytea, i interval, twice float8 GENERATED ALWAYS AS (f * 2) STORED) USING heap;
		INSERT INTO odd VALUES ('ok', E'a\tb\n\\\\.\n' || repeat('é', 400000), 0.1::float8 + 0.2, '\x00ff', '-1 day +2 seconds'), (NULL, NULL, NULL, NULL, NULL);
		CREATE TABLE nothing (); INSERT INTO nothing DEFAULT VALUES;
		CREATE TABLE parted (a int PRIMARY KEY) PARTITION BY LIST (a); CREATE TABLE part1 PARTITION OF parted FOR VALUES IN (1);
		INSERT INTO parted VALUES (1);
		CREATE TABLE shop (sales int, tags date);
		CREATE VIEW alike AS SELECT shop.sales, extract(year FROM shop.tags), 'ok'::mood, region(shop.sales), (SELECT count(*) FROM plain)
			FROM (shop JOIN recent ON shop.sales = recent.id), odd WHERE shop.sales IS DISTINCT FROM shop.sales ORDER BY shop.tags;
		REFRESH MATERIALIZED VIEW totals;
		ALTER TABLE plain ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON plain USING (id < 9); GRANT SELECT ON plain TO reader;});
	my $more = 'SELECT md5(string_agg(odd::text, $$$$ ORDER BY f)) FROM odd; SELECT count(*) FROM nothing; TABLE parted; TABLE alike;';
	my ($rows, $definitions) = (sql($describe . $more), definitions('shop'));

	like(arc_ok('ARCHIVE DATA TABLES (Shop), INDEXES, RELEASE LOCK, FILE = shop.arc'), qr/"sales": 2970 rows/, 'rows are counted');
	arc_ok('RESTORE DATA TABLES (shop), RELEASE LOCK, FILE = shop.arc', 'empty');
	is(sql($describe . $more, 'empty'), $rows, 'an empty system gets the rows');
	is(definitions('shop', 'empty'), $definitions, '... and the definitions');
	is(sql('INSERT INTO shop.plain DEFAULT VALUES RETURNING id', 'empty'), 3001, '... and the state of identities');

	sql('DELETE FROM shop.sales; DROP TABLE shop.odd CASCADE; CREATE TABLE shop.later (a int); CREATE TABLE shop.spared (a int)');
	refused('RESTORE DATA TABLES (shop) (EXCLUDE TABLES (spread)), FILE = shop.arc', qr/spread is neither/, 'a mistyped exclusion');
	like(arc_ok('RESTORE DATA TABLES (shop) (EXCLUDE TABLES (spared)), FILE = shop.arc'), qr/"later" is not in the archive/, 'a newer table goes');
	sql('DROP TABLE shop.spared');
	is(sql($describe . $more) . definitions('shop'), $rows . $definitions, 'it restores over itself');

	sql('DROP SCHEMA shop CASCADE', 'empty');
	arc_ok('ARCHIVE DATA TABLES (shop.customers), (shop.odd), (shop.parted), FILE = some.arc');
	arc_ok('RESTORE DATA TABLES (DBC) ALL, FILE = some.arc', 'empty');
	is(sql('SELECT count(*) FROM shop.customers; TABLE shop.parted', 'empty'), "3000\n1", 'a table brings the functions and types that it needs');

	arc_ok('COPY DATA TABLES (twin) (FROM (shop)), FILE = shop.arc');
	sql('DROP SCHEMA shop CASCADE');
	is(sql(($describe . $more) =~ s/shop/twin/gr), $rows =~ s/\|shop\|/|twin|/gr, 'a copy does not depend on the original');
};

utility('bteq', <<'SCRIPT');
.LOGON tdp/etl
CREATE DATABASE Mart AS PERM = 1e6;
CREATE DATABASE Branch FROM mart AS PERM = 0;
DATABASE mart;
CREATE TABLE Dept (id INTEGER NOT NULL, name VARCHAR(20) CHECK (name <> '"mart"."dept"')) UNIQUE PRIMARY INDEX (id) INDEX by_name (name);
CREATE MULTISET TABLE emp (id DECIMAL(9,0) GENERATED ALWAYS AS IDENTITY, dept INTEGER REFERENCES dept (id), hired DATE) PRIMARY INDEX (dept)
  PARTITION BY RANGE_N(hired BETWEEN DATE '2024-01-01' AND DATE '2024-12-31' EACH INTERVAL '1' MONTH);
CT audit (id INTEGER);
CREATE TRIGGER hired AFTER INSERT ON emp REFERENCING NEW ROW AS n FOR EACH ROW (INSERT INTO audit VALUES (n.id););
CREATE MACRO hire (d INTEGER) AS (INSERT INTO emp (dept, hired) VALUES (:d, DATE '2024-12-01'););
CREATE PROCEDURE found (IN d INTEGER) BEGIN INSERT INTO dept VALUES (:d, 'new'); END;
CT mart (dept INTEGER);
CREATE VIEW both_ways AS SEL mart.dept, Mart.dept.name FROM MART.mart JOIN mart.emp ON mart.dept = emp.dept, mart.dept;
CREATE VIEW branch.names AS SELECT name FROM mart.dept;
INS dept (1, 'one'); INS dept (2, 'two');
INSERT INTO emp (dept, hired) SELECT 1 + day_of_year MOD 2, calendar_date FROM sys_calendar.calendar WHERE year_of_calendar = 2024;
SCRIPT
my $counts = 'SELECT (SELECT count(*) FROM mart.dept), (SELECT count(*) FROM mart.emp), count(*) FROM mart.audit;';

subtest "Teradata's objects" => sub {
	my $show = 'SHOW TABLE mart.emp; SHOW TABLE mart.dept; SHOW MACRO mart.hire; SHOW VIEW branch.names;';

	is(sql($counts), '2|366|366', 'the tables are filled');
	arc_ok('DUMP DATA TABLES (mart) ALL, ONLINE, FILE = mart.arc');
	arc_ok('COPY DATA TABLES ALL FROM ARCHIVE, FILE = mart.arc', 'empty');
	is(teradata($show, 'empty'), teradata($show), 'SHOW gives the same text');
	teradata('CALL mart.found(3); EXEC mart.hire(3);', 'empty');
	is(sql("$counts SELECT max(id) FROM mart.emp", 'empty'), "3|367|367\n367", 'routines and triggers work, and no trigger has fired for the old rows');

	arc_ok('COPY DATA TABLES (Test) (FROM (mart)), FILE = mart.arc');
	teradata('CALL test.found(3); EXEC test.hire(3);');
	is(sql($counts . $counts =~ s/mart/test/gr), "2|366|366\n3|367|367", 'copied routines change the copied tables');
	teradata(q{DROP TABLE test.mart; CT test.mart (dept INTEGER); INS test.mart (3);});
	is(sql('SELECT count(*) FROM test.both_ways'), 3, '... and a copied view binds to them anew');
	arc_ok('COPY DATA TABLES (mart.staff) (FROM (mart.emp), NO FALLBACK), (test.units) (FROM (mart.dept)), FILE = mart.arc');
	is(sql(q{INSERT INTO mart.staff (dept, hired) VALUES (1, '2024-01-01') RETURNING id;} . $counts), "367\n2|366|366", 'a table is copied beside its original');
	like(teradata('SHOW TABLE test.units'), qr/'"mart"."dept"'.*by_name/s, '... with its strings and indexes as they were');
	sql('DROP TABLE mart.staff');

	like((utility('arc', 'ANALYZE (mart), DISPLAY LONG, FILE = mart.arc;'))[1], qr/"emp": 366 rows\n.*FK CONSTRAINT/s, 'ANALYZE needs no session');
	like((utility([ 'arc', 'SESSIONS=4', 'filedef=(weekly,./mart.arc)' ], 'ANALYZE FILE = WEEKLY;'))[1], qr/mart.arc" is a sound/, 'parameters');
	arc_ok("ARCHIVE DICTIONARY TABLES (mart) ALL, EXCLUDE (branch), FILE = words.arc;\nCOPY DICTIONARY TABLES (bare) (FROM (mart)), FILE = words.arc");
	is(sql($counts =~ s/mart/bare/gr), '0|0|0', 'a dictionary has no rows');
	refused('RESTORE DICTIONARY TABLES (mart), FILE = words.arc', qr/has rows/, '... and replaces none');
	refused('RESTORE DATA TABLES (mart), FILE = words.arc', qr/only definitions/, '... nor passes for data');
	refused('RESTORE DICTIONARY TABLES (branch), FILE = words.arc', qr/branch is not in archive/, 'EXCLUDE');
	arc_ok("BUILD DATA TABLES (bare), RELEASE LOCK;\nRELEASE LOCK (bare), OVERRIDE;\nDELETE DATABASE (bare)");
	is(sql(q{SELECT to_regclass('bare.emp')}), q{}, 'DELETE DATABASE');
};

subtest 'what refers to a restored table' => sub {
	sql('CREATE PUBLICATION departments FOR TABLE mart.dept WHERE (id > 0)');
	teradata('CALL mart.found(3); EXEC mart.hire(3);');

	my ($code, $output) = arc('RESTORE DATA TABLES (mart.dept), FILE = mart.arc');
	is($code, 4, 'rows that lose their parent give a warning') or diag $output;
	is(sql('SELECT count(*) FROM branch.names; SELECT rowfilter FROM pg_publication_tables'), "2\n(id > 0)", 'a view and a publication remain');
	is(teradata('SHOW VIEW branch.names'), teradata('SHOW VIEW branch.names', 'empty'), '... the view with its text');
	refused('REVALIDATE REFERENCES FOR (mart.emp)', qr/violates foreign key/, 'the key is not valid');
	sql('DELETE FROM mart.emp WHERE dept = 3; DELETE FROM mart.audit WHERE id = 367; DROP PUBLICATION departments');
	arc_ok('REVALIDATE REFERENCES FOR (mart.emp)');
	is(sql(q{SELECT convalidated FROM pg_constraint WHERE conrelid = 'mart.emp'::regclass AND contype = 'f'}), 't', '... until they are gone');

	sql('CREATE MATERIALIZED VIEW branch.frozen AS TABLE mart.dept');
	refused('RESTORE DATA TABLES (mart), FILE = mart.arc', qr/"frozen" depends on/, 'what cannot be set aside stops a restore');
	is(sql("$counts DROP MATERIALIZED VIEW branch.frozen"), '2|366|366', '... which changes nothing');
};

subtest 'partitions' => sub {
	my $months = q{SELECT string_agg(DISTINCT to_char(hired, 'MM'), ',') FROM mart.emp;};

	arc_ok(q{ARCHIVE DATA TABLES (mart.emp) (PARTITIONS WHERE (! hired < DATE '2024-03-10' AND dept = 1 AND hired < CURRENT_DATE + 36500 !)), FILE = spring.arc});
	like(arc_ok('ANALYZE FILE = spring.arc'), qr/91 rows where hired </, 'a part of a partition stands for all of it');
	sql(q{DELETE FROM mart.emp WHERE hired BETWEEN '2024-01-15' AND '2024-11-30'});
	arc_ok('RESTORE DATA TABLES (mart.emp) (PARTITIONS WHERE (! PARTITION >= 3 !)), FILE = spring.arc');
	is(sql($months), '01,03,12', 'a restore keeps to both conditions');
	arc_ok('RESTORE DATA TABLES (mart.emp) (ALL PARTITIONS), FILE = spring.arc');
	is(sql($months), '01,02,03,12', '... and leaves other partitions alone');
	arc_ok(q{RESTORE DATA TABLES (mart.emp) (PARTITIONS WHERE (! hired >= 1240401 !)), FILE = mart.arc});
	is(sql($counts), '2|366|366', '... also from an archive of all');

	teradata(q{ALTER TABLE mart.emp MODIFY PRIMARY INDEX ADD RANGE BETWEEN DATE '2023-12-01' AND DATE '2023-12-31';});
	sql(q{UPDATE mart.emp SET hired = '2023-12-24' WHERE hired = '2024-03-31'});
	arc_ok('RESTORE DATA TABLES (mart.emp) (ALL PARTITIONS), FILE = spring.arc');
	is(sql($counts), '2|367|366', 'new numbers of the partitions change nothing');
	refused("RESTORE DATA TABLES (mart.emp) (PARTITIONS WHERE (! $_ !)), FILE = mart.arc", qr/cannot tell which partitions/, $_)
	  for 'dept = 1', 'PARTITION > 1 AND EXTRACT(DAY FROM hired) = 1';
	refused('ARCHIVE DATA TABLES (mart.dept) (PARTITIONS WHERE (! id = 1 !)), FILE = x', qr/no row partitions/, 'a table without partitions');
	sql(q{DELETE FROM mart.emp WHERE hired < '2024-01-01'});

	teradata(q{CT mart.levels (a INTEGER, s VARCHAR(3)) PRIMARY INDEX (a)
		PARTITION BY (RANGE_N(a BETWEEN 1 AND 30 EACH 10, NO RANGE), CASE_N(s < 'm', NO CASE, UNKNOWN));
		INSERT INTO mart.levels SELECT day_of_year, s FROM sys_calendar.calendar, (SELECT 'a' AS s UNION SELECT 'z') AS x
		WHERE year_of_calendar = 2024;});
	like(arc_ok(q{ARCHIVE DATA TABLES (mart.levels) (PARTITIONS WHERE (! a IN (5, 25) AND s = 'B' !)), FILE = levels.arc}), qr/20 rows archived/, 'two levels');
	sql('DELETE FROM mart.levels');
	like(arc_ok('RESTORE DATA TABLES (mart.levels) (PARTITIONS WHERE (! PARTITION#L1 = 3 !)), FILE = levels.arc'), qr/10 rows restored/, '... and one of them');
	sql('DROP TABLE mart.levels');
};

subtest 'a damaged archive' => sub {
	my $whole = slurp_file('mart.arc');
	my $size = length $whole;

	sql('DELETE FROM mart.audit');
	for my $at (0, 8, 16, 24, 30, (map { int $size * $_ / 7 } 1 .. 6), $size - 1)
	{
		write_file('bad.arc', $whole ^ ("\0" x $at . "\x08"));
		refused('RESTORE DATA TABLES (mart), FILE = bad.arc', qr/damaged|truncated/, "a bit of byte $at");
	}

	my @parts = unpack 'x24 (V/a a8)*', $whole;    # each block's frame, then its fingerprint
	my %files = (
		'no byte' => q{},
		'half' => substr($whole, 0, $size / 2),
		'no last block' => pack('a24 (V/a a8)*', $whole, @parts[ 0 .. $#parts - 2 ]),
		'a block left out' => pack('a24 (V/a a8)*', $whole, @parts[ 0 .. 3, 6 .. $#parts ]),
		'more at the end' => "$whole\n");
	for my $fault (sort keys %files)
	{
		write_file('bad.arc', $files{$fault});
		refused('RESTORE DATA TABLES (mart), FILE = bad.arc', qr/damaged|truncated/, $fault);
	}
	is(sql($counts), '2|366|0', 'nothing has changed');

	refused('ARCHIVE DATA TABLES (mart.absent), FILE = mart.arc', qr/line 2: .*3807/, 'an unknown table');
	$node->safe_psql('postgres', 'CREATE TABLE mart.hidden (a int); ALTER TABLE mart.hidden ENABLE ROW LEVEL SECURITY; GRANT SELECT ON mart.hidden TO etl');
	refused('ARCHIVE DATA TABLES (mart), FILE = mart.arc', qr/row-level security/, 'rows that the user cannot see');
	$node->safe_psql('postgres', 'DROP TABLE mart.hidden');
	ok(slurp_file('mart.arc') eq $whole && !glob('mart.arc.*'), 'a failed ARCHIVE leaves the older file, and no other');
	refused('ARCHIVE DATA TABLES (mart), AMP = 1, FILE = x', qr/supports at "AMP"/, 'an unknown option');
};

# Starts the script, and returns once it waits for the lock that the client holds.
sub start_blocked
{
	my ($script) = @_;

	write_file('blocked', "LOGON tdp/etl;\n$script;\n");
	my $job = IPC::Run::start([ 'tdext', 'arc', 'blocked' ], '>&', \my $output);

	$node->poll_query_until('postgres', 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted') or fail('the script waits');
	return $job;
}

subtest 'a checkpoint of two journals' => sub {
	my $client = Tdext::Client->new($node);

	teradata("CREATE DATABASE $_ AS PERM = 0, DEFAULT JOURNAL TABLE = j, BEFORE JOURNAL; CT $_.t (a INTEGER);") for qw(one two);
	$client->ask('BEGIN; INSERT INTO two.t VALUES (1)');
	my $job = start_blocked('CHECKPOINT (one), (two), NAMED both');
	$client->ask('INSERT INTO one.t VALUES (1); COMMIT');
	ok($job->finish, 'it waits for a writer of both');
	arc_ok("ARCHIVE DATA TABLES (one), FILE = one.arc;\nROLLBACK (one), (two), TO both");
	is(sql('TABLE one.t; TABLE two.t'), "1\n1", '... which lies before it in both');

	teradata('INS one.t (2); CHECKPOINT one.j, NAMED later;');
	refused("RESTORE DATA TABLES (one), FILE = one.arc;\nROLLBACK (one), TO later", qr/to a state after/, 'a rollback is no way around NO AFTER JOURNAL');
};

subtest 'other sessions' => sub {
	my $client = Tdext::Client->new($node);

	# A sequence is read after the snapshot is taken and before any row is.
	sql('CREATE SEQUENCE mart.gate');
	$client->ask('BEGIN; DROP SEQUENCE mart.gate');
	my $job = start_blocked('ARCHIVE DATA TABLES (mart), FILE = busy.arc');
	teradata('CALL mart.found(4); EXEC mart.hire(4); DELETE FROM mart.emp WHERE dept = 1;');
	sql(q{SELECT tdext.pack('mart.emp')});
	$client->ask('ROLLBACK');
	ok($job->finish, 'writers go on during an archive');

	# Its view is made last, when all the rows are in.
	my $before = sql($counts);
	sql(q{CREATE FUNCTION public.pause() RETURNS int LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN 1; END';
		CREATE MATERIALIZED VIEW mart.paused AS SELECT public.pause()});
	arc_ok('ARCHIVE DATA TABLES (mart), FILE = slow.arc');
	sql('DELETE FROM mart.audit');
	$client->ask('SELECT pg_advisory_lock(1)');
	$job = start_blocked('RESTORE DATA TABLES (mart), FILE = slow.arc');
	$node->stop('immediate');
	ok(!$job->finish, 'a crash fails a restore');
	$node->start;
	is(sql($counts), $before =~ s/\d+$/0/r, '... and leaves the old state');

	arc_ok('RESTORE DATA TABLES (mart), FILE = busy.arc');
	is(sql($counts), '2|366|0', 'the archive has one snapshot');
};

done_testing();
