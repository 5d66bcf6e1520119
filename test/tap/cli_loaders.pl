# FastLoad, MultiLoad, TPump and FastExport: what they store, and where each other record goes.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Program qw(use_server utility write_file);
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('loaders', conf => ['log_statement = all']);
use_server($node);

my $LOGON = ".LOGON tdp/etl,secret;\n";

sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }

sub run_ok
{
	my ($name, $script) = @_;
	my ($code, $output) = utility($name, $LOGON . $script);

	is($code, 0, "$name runs") or diag $output;
	return $output;
}

sub fastload
{
	my ($definition, $options, $null_if) = @_;
	my $output = run_ok('fastload', <<"SCRIPT");
DROP TABLE t; DROP TABLE e1; DROP TABLE e2;
CREATE $definition;
SET RECORD VARTEXT "," QUOTE OPTIONAL;
DEFINE id (VARCHAR(11)), s (VARCHAR(9)${\($null_if // q{})}), d (VARCHAR(10)) FILE = data;
BEGIN LOADING t ERRORFILES e1, e2;
INSERT INTO t VALUES (:id, :s, :d ${\($options // q{})});
END LOADING;
SCRIPT
	return join q{ }, $output =~ /Total .* =  (\d+)/g;
}

subtest 'FastLoad' => sub {
	my $columns = q{(id INTEGER NOT NULL, s VARCHAR(5), d DATE FORMAT 'YYYY-MM-DD')};

	write_file(
		'data', (map { "$_,row,2024-01-01\n" } 1 .. 300),
		qq{1,ROW  ,2024-01-01\n2,other,2024-01-01\n}, qq{x,a,2024-01-01\n301,a,2024-02-30\n,a,2024-01-01\n302,a\n},
		qq{303,"a,""\nb",\n304,n/a,2024-01-01\n305,truncated,2024-01-01\n306,\xff,2024-01-01\n});
	is(fastload("SET TABLE t $columns UNIQUE PRIMARY INDEX (id)", q{}, q{, NULLIF = 'n/a'}), '310 5 1 303 1', 'read, rejected, violations, loaded, duplicates');
	is( sql('SELECT sourceseq, errorfieldname FROM e1 ORDER BY 1'), "303|id\n304|d\n305|id\n306|d\n310|s",
		'each bad record has its number and field');
	is(sql('SELECT * FROM e2'), '2|other|2024-01-01', 'the violation');
	is(sql('SELECT s FROM t WHERE id > 300 ORDER BY id'), qq{a,"\nb\n\ntrunc}, 'quotes, NULLIF and truncation');
	is(fastload("SET TABLE t $columns UNIQUE PRIMARY INDEX (id)"), '310 5 1 303 1', 'the same after COPY has failed');
	is(fastload("MULTISET TABLE t $columns PRIMARY INDEX (id)"), '310 5 0 304 1', 'MULTISET keeps no duplicate');
	is(fastload("MULTISET TABLE t $columns NO PRIMARY INDEX"), '310 5 0 305 0', 'NoPI keeps it');

	# Other spellings of keys, whole duplicates, and a first record that COPY is unsure of.
	write_file('data', "0,first one,2024-01-01\n", (map { "$_,row,2024-01-01\n" } 1 .. 300),
		(map { ("+0$_,other,\n", " $_,ROW ,2024-01-01\n") } 1 .. 100), "-0,later,\n", "7,n/a,\n");
	for my $check (q{}, q{CHECK (s <> 'later')})
	{
		my $log = -s $node->logfile;

		is(fastload("SET TABLE t (id INTEGER, s VARCHAR(5) NOT NULL $check, d DATE) UNIQUE PRIMARY INDEX (id)"),
			$check ? '503 1 101 301 100' : '503 0 102 301 100', "many repeated keys $check");
		is(sql('SELECT s, count(*) FROM t GROUP BY 1 ORDER BY 1'), "first|1\nrow|300", '... of which the first records win');
		unlike(slurp_file($node->logfile, $log), qr/ERROR:.*(duplicate|uniq)/i, '... and no statement fails on them') if !$check;
	}

	write_file('data', "1,a\\b,2024-02-29,\n", "2,a\tb,\n", "3,,\n", "-4, b ,2024-01-01\n", "2147483648,a,\n", "5,a,2023-02-29\n", "6,a,,x\n");
	is(fastload("MULTISET TABLE t $columns PRIMARY INDEX (id)"), '7 3 0 4 0', 'unusual lines');
	is(sql('SELECT * FROM t ORDER BY id'), "-4| b |2024-01-01\n1|a\\b|2024-02-29\n2|a\tb|\n3||", '... keep their values');

	write_file('data', map { "$_,a,0" . ($_ % 9 + 1) . "/02/2024\n" } 1 .. 100);
	is(fastload("SET TABLE t $columns PRIMARY INDEX (id)", q{(DATE, FORMAT 'DD/MM/YYYY')}), '100 0 0 100 0', 'a FORMAT');
	is(sql('SELECT d FROM t WHERE id = 2'), '2024-02-03', '... is applied');

	run_ok('fastload', "SHOW VERSIONS;\nRELEASE MLOAD t;\nHELP TABLE t;\nSHOW;\n");

	my $part = "SET RECORD VARTEXT ',';\nBEGIN LOADING t ERRORFILES e1, e2;\nDEFINE FILE=%s;\nINSERT t.*;\n";
	write_file($_, "$_,a,2024-01-01\n") for 1, 2;
	is((utility('fastload', "${LOGON}DELETE FROM t;\n" . sprintf $part, 1))[0], 4, 'a load without END LOADING pauses');
	run_ok('fastload', sprintf "${part}END LOADING;\n", 2);
	is(sql('SELECT count(*) FROM t'), 2, '... and a second script adds its file');
	utility('fastload', "${LOGON}DELETE FROM t;\n" . sprintf $part, 1);
	like((utility('fastload', "${LOGON}DROP TABLE e1;\n" . sprintf $part, 2))[1], qr/paused load of t are gone/, '... but does not start over');
	sql('DROP TABLE e1_log, e2');

	my $again = "SET RECORD VARTEXT ',';\nERRLIMIT 5;\nDEFINE FILE=data;\nBEGIN LOADING t ERRORFILES e1, e2;\nINSERT t.*;\n";
	like((utility('fastload', $LOGON . $again))[1], qr/line 5: RDBMS error 2636/, 'the table must be empty');
	my ($code, $output) = utility('fastload', "${LOGON}DELETE FROM t;\n$again");
	is($code, 12, 'ERRLIMIT stops a load');
	is(sql('INSERT INTO t VALUES (1) RETURNING id'), 1, '... and leaves the table usable');
};

# The same changes through each of the engine's ways must leave the same table.
subtest 'MultiLoad and TPump' => sub {
	my (%rows, @records, $missing);

	srand 7;
	%rows = map { $_ => 0 } 1 .. 150;
	for my $n (1 .. 600)
	{
		my ($operation, $id) = ((qw(U U U D S))[ rand 5 ], 1 + int rand 300);

		push @records, "$operation|$id|$n\n";
		$missing++ if $operation ne 'U' && !exists $rows{$id};
		$rows{$id} += $n if $operation eq 'U' || ($operation eq 'S' && exists $rows{$id});
		delete $rows{$id} if $operation eq 'D';
	}
	write_file('changes', @records, "U|1000|1e99\n");

	for my $utility (qw(mload tpump))
	{
		my ($begin, $end, $errors) =
		  $utility eq 'mload'
		  ? ('BEGIN IMPORT MLOAD TABLES totals, history', 'END MLOAD', 'SELECT (SELECT count(*) FROM et_totals), count(*) FROM uv_totals')
		  : ('BEGIN LOAD ERRORTABLE pumped PACK 50 SERIALIZE ON', 'END LOAD',
			q{SELECT count(errorfield), count(*) - count(errorfield) FROM pumped});
		my $log_start = -s $node->logfile;
		my $output = run_ok($utility, <<"SCRIPT");
.LOGTABLE job_log;
.SET source TO 'chan' || 'ges';
DROP TABLE totals; DROP TABLE history;
CREATE TABLE totals (id INTEGER, n INTEGER) UNIQUE PRIMARY INDEX (id);
CREATE MULTISET TABLE history (note VARCHAR(20));
INSERT INTO totals SELECT day_of_year, 0 FROM sys_calendar.calendar WHERE year_of_calendar = 2024 AND day_of_year <= 150;
.$begin;
.LAYOUT change;
.FIELD op * VARCHAR(1);
.FIELD id * VARCHAR(9) KEY;
.FIELD n * VARCHAR(9);
.FIELD note op || '-' || id;
.DML LABEL upsert DO INSERT FOR MISSING UPDATE ROWS;
UPDATE totals SET n = n + :n WHERE id = :id;
INSERT INTO totals (id, n) VALUES (:id, :n);
.DML LABEL strict;
UPDATE totals SET n = n + :n WHERE id = :id;
.DML LABEL remove;
DELETE FROM totals WHERE id = :id;
.DML LABEL record;
INSERT INTO history (note = :note);
.IMPORT INFILE &source FORMAT VARTEXT '|' LAYOUT change
  APPLY upsert WHERE op = 'u' APPLY strict WHERE op = 'S' APPLY remove WHERE op = 'D' APPLY record;
.$end;
.IF &SYSINSCNT2 = 601 AND NOT (&SYSRC <> 0) THEN;
.DISPLAY 'recorded &SYSINSCNT2.' TO FILE *;
.ELSE;
.LOGOFF 8;
.ENDIF;
SCRIPT
		is( sql('SELECT id, n FROM totals ORDER BY 1'),
			join("\n", map { "$_|$rows{$_}" } sort { $a <=> $b } keys %rows), "$utility applies changes in order");
		is(sql($errors), "1|$missing", '... and logs the bad record and the missing rows');
		like($output, qr/^recorded 601$/m, '... and sets its variables');
		is(sql(q{SELECT to_regclass('job_log') IS NULL}), 't', '... and drops its log');
		unlike($output, qr/one by one/, '... without giving up on sets');
		is(slurp_file($node->logfile, $log_start) =~ /tdext_round =/ ? 'sets' : 'records', $utility eq 'mload' ? 'sets' : 'records', '... in its own way');
	}

	write_file('limit', "100\n");
	like(run_ok('mload', <<'SCRIPT'), qr/Deletes: [1-9]/, 'a delete task');
.LOGTABLE job_log;
.BEGIN DELETE MLOAD TABLES totals;
DELETE FROM totals WHERE id > :most;
.LAYOUT l;
.FIELD most * VARCHAR(9);
.IMPORT INFILE limit FORMAT VARTEXT LAYOUT l;
.END MLOAD;
SCRIPT
	is(sql('SELECT max(id) <= 100 FROM totals'), 't', '... takes its value from a file');

	write_file('twice', "1|1\n1|1\n1|2\n");
	for my $mark (qw(MARK IGNORE))
	{
		run_ok('mload', <<"SCRIPT");
.LOGTABLE job_log;
DELETE FROM totals; DROP TABLE et_totals; DROP TABLE uv_totals;
.BEGIN MLOAD TABLES totals;
.LAYOUT l; .FIELD id * VARCHAR(9); .FIELD n * VARCHAR(9);
.DML LABEL i $mark DUPLICATE INSERT ROWS;
INSERT totals.*;
.IMPORT INFILE twice FORMAT VARTEXT LAYOUT l APPLY i;
.END MLOAD;
SCRIPT
		is(sql('SELECT sourceseq FROM uv_totals ORDER BY 1'), "2\n3", "with a unique index, $mark logs every duplicate");
	}
};

subtest 'the faster ways agree with the slowest' => sub {
	my $job = <<'SCRIPT';
.LOGTABLE job_log;
DROP TABLE k; DROP TABLE et_k; DROP TABLE uv_k;
CREATE SET TABLE k (id INTEGER, s VARCHAR(5)) %s PRIMARY INDEX (id);
.BEGIN MLOAD TABLES k;
.LAYOUT l; .FIELD id * VARCHAR(9); .FIELD s * VARCHAR(9);
.DML LABEL i IGNORE DUPLICATE INSERT ROWS;
INSERT k.*;
.DML LABEL u MARK EXTRA ROWS;
UPDATE k SET s = s || 'x' WHERE id = :id;
.IMPORT INFILE keys FORMAT VARTEXT LAYOUT l APPLY i;
%s
.END MLOAD;
SCRIPT
	my @others = map { "$_|a\n" } 2 .. 70;

	write_file('keys', "1|first one\n1|later\n", @others);
	run_ok('mload', sprintf $job, 'UNIQUE', q{});
	is(sql('SELECT s FROM k WHERE id = 1'), 'first', 'the first record of a key wins, though COPY cannot take it');
	write_file('update', "1|a\n", @others);
	run_ok('mload', sprintf $job, q{}, '.IMPORT INFILE update FORMAT VARTEXT LAYOUT l APPLY u;');
	is(sql('SELECT sourceseq, dbcerrorcode FROM uv_k'), '1|2806', 'MARK EXTRA ROWS');

	write_file('keys', @others, "2|a\n");
	run_ok('mload', sprintf $job, 'UNIQUE', q{});
	is(sql('SELECT sourceseq FROM uv_k'), 70, 'a set logs a repeated unique key');
	like(run_ok('mload', sprintf $job, q{}, q{}), qr/Inserts: 69\n.*Duplicates ignored: 1\n/s, '... and counts a duplicate row');

	my $logged = 'SELECT * FROM uv_k WHERE sourceseq = 70';

	run_ok('mload', sprintf $job, 'UNIQUE', q{});
	my $alone = sql($logged);
	write_file('keys', @others, @others, "|null\n", "|again\n");
	run_ok('mload', sprintf $job, 'UNIQUE', q{});
	is(sql("$logged; SELECT count(*), max(sourceseq) FROM uv_k"), "$alone\n70|140", 'many repeated keys are logged as one is');
};

# TPump applies records one by one, so MultiLoad must leave what it leaves.
subtest 'records that depend on each other across keys' => sub {
	my %cases = (
		'a subquery on the target' => [ q{}, 'UPDATE o SET n = (SELECT MAX(p.n) + 1 FROM o AS p) WHERE id = :id' ],
		'a unique value that is given up' => [ 'UNIQUE INDEX (n)', 'DELETE FROM o WHERE id = :id' ],
		'a unique value that moves' => [ 'UNIQUE INDEX (n)', 'UPDATE o SET n = n + 5000 WHERE id = :id' ],);

	write_file('order', map { ("I|1$_|$_\n", "C|$_|0\n") } 101 .. 200);
	for my $case (sort keys %cases)
	{
		my ($index, $change) = @{ $cases{$case} };
		my %rows;

		for my $utility (qw(mload tpump))
		{
			my ($begin, $end) = $utility eq 'mload' ? ('MLOAD TABLES o', 'MLOAD') : ('LOAD ERRORTABLE et_o', 'LOAD');

			run_ok($utility, <<"SCRIPT");
.LOGTABLE job_log;
DROP TABLE o; DROP TABLE et_o; DROP TABLE uv_o;
CREATE TABLE o (id INTEGER, n INTEGER) UNIQUE PRIMARY INDEX (id) $index;
INSERT INTO o SELECT day_of_year, day_of_year FROM sys_calendar.calendar WHERE year_of_calendar = 2024;
.BEGIN $begin;
.LAYOUT l; .FIELD op * VARCHAR(1); .FIELD id * VARCHAR(9); .FIELD n * VARCHAR(9);
.DML LABEL c; $change;
.DML LABEL i; INSERT o (:id, :n);
.IMPORT INFILE order FORMAT VARTEXT LAYOUT l APPLY c WHERE op = 'C' APPLY i WHERE op = 'I';
.END $end;
SCRIPT
			$rows{$utility} = sql('SELECT * FROM o ORDER BY id');
		}
		is($rows{mload}, $rows{tpump}, $case);
	}
};

subtest 'support commands' => sub {
	write_file('padded', "7|\0ab\0\0\n8|cd  \n");
	my ($code, $output) = utility('mload', <<'SCRIPT');
.SET pw TO 'hunter2';
.LOGON tdp/etl,&pw;
.ROUTE MESSAGES TO FILE routed;
.LOGTABLE job_log;
CT padded (id INTEGER, s VARCHAR(9));
.BEGIN MLOAD TABLES padded;
.LAYOUT l; .FIELD id * VARCHAR(9); .FIELD s * VARCHAR(9) DROP LEADING NULLS AND TRAILING NULLS;
.DML LABEL i; INSERT padded.*;
.IMPORT INFILE padded FORMAT VARTEXT LAYOUT l APPLY i;
.END MLOAD;
SCRIPT
	is($code, 0, 'the script runs') or diag $output;
	unlike($output, qr/hunter2|Inserts/, 'neither a password nor a routed message is shown');
	like(slurp_file('routed'), qr/Inserts: 2/, 'ROUTE MESSAGES');
	is(sql('SELECT s FROM padded ORDER BY id'), "ab\ncd  ", 'DROP NULLS');

	write_file('wanted', "8\n9\n7\n");
	run_ok('fexp', <<'SCRIPT');
.BEGIN EXPORT;
.LAYOUT l; .FIELD id * VARCHAR(9);
.IMPORT INFILE wanted FORMAT VARTEXT LAYOUT l;
.EXPORT OUTFILE picked FORMAT VARTEXT;
DATABASE public;
SELECT id, TRIM(s) FROM padded WHERE id = :id;
.END EXPORT;
SCRIPT
	is(slurp_file('picked'), "8|cd\n7|ab\n", "FastExport's IMPORT");

	$output = run_ok('bteq', <<'SCRIPT');
.SET WIDTH 99
.SHOW CONTROLS
.SET INDICDATA ON
SELECT id, NULLIF(id, 7) FROM padded WHERE id = 7;
.EXPORT DATA FILE = plain
.SET RECORDMODE OFF
.MESSAGEOUT FILE = said
SELECT s (TITLE '') FROM padded WHERE id = 7;
SCRIPT
	like($output, qr/WIDTH += 99\n.*^0000  40 07 00 00 00 00 00 00 00$/ms, 'SHOW CONTROLS and INDICDATA');
	is(slurp_file('plain'), "ab\n", 'RECORDMODE OFF exports text');
	like(slurp_file('said'), qr/One row found/, 'MESSAGEOUT');
};

subtest 'every record format loads back through MLSCRIPT' => sub {
	run_ok('bteq', <<'SCRIPT');
CREATE MULTISET TABLE wide (a BYTEINT, b SMALLINT, c BIGINT, d DECIMAL(2,1), e DECIMAL(38,10), f FLOAT, g DATE,
  h TIME(2), i TIMESTAMP(0), j CHAR(4), k VARCHAR(9), l VARBYTE(4), m BYTE(2)) NO PRIMARY INDEX;
CREATE TABLE table1 AS wide WITH NO DATA;
INS wide (-128, 32767, -9223372036854775807, -0.5, 1234567890123456789012345678.0123456789, 1.5E300, DATE '1899-12-31',
  TIME '23:59:59.50', TIMESTAMP '2024-02-29 00:00:01', 'é', 'a|"b"', '000A'XB, 'FF00'XB);
INS wide (,,,,,,,,,,,,);
INS wide (0, 0, 0, 0, 0, 0, DATE '9999-12-31', TIME '00:00:00', TIMESTAMP '0001-01-01 00:00:00', '', '', ''XB, '0000'XB);
SCRIPT
	for my $format ('FASTLOAD', 'BINARY', 'UNFORMAT', q{VARTEXT '|' QUOTE OPTIONAL})
	{
		my $columns = $format =~ /VARTEXT/ ? 'a, b, c, d, e, f, g, h, i, j, k' : q{*};

		sql('TRUNCATE table1' . ($columns eq q{*} ? q{} : '; ALTER TABLE table1 DROP l, DROP m'));
		run_ok('fexp', ".BEGIN EXPORT;\n.EXPORT OUTFILE 'a&b' FORMAT $format MLSCRIPT back.mld;\nSEL $columns FROM wide;\n.END EXPORT;\n");
		is((utility([ 'mload', 'back.mld' ]))[0], 0, "$format: the script runs");
		is(sql('SELECT * FROM table1 ORDER BY a'), sql("SELECT $columns FROM wide ORDER BY a"), '... and the rows are equal');
	}

	run_ok('fexp', ".BEGIN EXPORT;\n.EXPORT OUTFILE text MODE RECORD FORMAT TEXT;\nSEL a (CHAR(4)), k (CHAR(2)) FROM wide WHERE a < 0;\n.END EXPORT;\n");
	is(slurp_file('text'), "-128a|\n", 'TEXT in RECORD mode');
	write_file('text', "-128a|\r\n   7\r\n");
	run_ok('fastload', "CT fixed (a BYTEINT, k CHAR(2));\nSET RECORD TEXT;\nDEFINE a (CHAR(4)), k (CHAR(2)) FILE=text;\n"
		  . "BEGIN LOADING fixed ERRORFILES f1, f2;\nINSERT INTO fixed VALUES (:a, :k);\nEND LOADING;\n");
	is(sql('SELECT a, k FROM fixed ORDER BY 1'), "-128|a|\n7|  ", '... loads, also with its blanks cut');
};

done_testing();
