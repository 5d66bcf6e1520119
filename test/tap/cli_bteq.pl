# BTEQ: exit codes, flow, requests, import and export, and reports.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Program qw(use_server utility write_file);
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('bteq');
use_server($node);

sub bteq { my ($script) = @_; return utility('bteq', ".LOGON tdp/ETL,it's\n$script"); }
sub exit_code { my ($script) = @_; return (bteq($script))[0]; }
sub output { my ($script) = @_; return (bteq(".SET ECHOREQ OFF\n$script"))[1]; }

# What a script writes with the report exported.
sub report
{
	my ($script) = @_;

	unlink 'report';
	bteq(".EXPORT REPORT FILE=report\n$script");
	return slurp_file('report');
}

subtest 'exit codes' => sub {
	is(exit_code("CT t (id INTEGER NOT NULL, s VARCHAR(5)) UNIQUE PRIMARY INDEX (id);\n"), 0, 'success');
	is((utility('bteq', "SEL 1;\n"))[0], 2, 'not logged on');
	is(exit_code("CT t (id INTEGER);\n"), 4, 'the table exists');
	is(exit_code("DROP TABLE nope;\nSEL 1;\n"), 8, 'the highest severity stays');
	is(exit_code(".SET ERRORLEVEL (3807, 1) SEVERITY 0,\n UNKNOWN SEVERITY 9\nDROP TABLE nope;\n"), 0, 'ERRORLEVEL');
	is(exit_code("DROP TABLE nope;\n.QUIT ERRORCODE\n"), 3807 % 256, 'QUIT ERRORCODE');
	is(exit_code(".SET MAXERROR 4\nDROP TABLE nope;\n.QUIT 0\n"), 8, 'MAXERROR ends the job');

	is((utility('bteq', "$_\nSEL 1;\n"))[0], 0, $_) for 'LOGON tdp/etl,secret;', '.LOGON tdp/etl; -- nightly', '.LOGON tdp/etl /* nightly */';

	is(exit_code(".SET RETLIMIT * *; .QUIT 5\n"), 5, 'a command after a semicolon runs');
	is(exit_code("RELEASE MLOAD t IN APPLY;\n"), 0, 'RELEASE MLOAD');

	my ($code, $output) = bteq("SEL 1;\n.FROBNICATE\n");
	is($code, 8, 'an unknown command');
	like($output, qr/line 3: unknown or unsupported command "FROBNICATE"/, '... names its line');

	delete local $ENV{PGHOST};
	write_file('services', "[tdp]\nhost=", $node->host, "\n");
	local $ENV{PGSERVICEFILE} = 'services';
	is(exit_code("SEL 1;\n"), 0, "LOGON's host is a libpq service");
};

subtest 'flow' => sub {
	write_file('inner.btq', ".REMARK 'skipped'\nINS t (1, 'a');\n");
	like(
		output(<<'SCRIPT'), qr/One row added.*\nempty\n.*nested else\n.*from the shell\n.*reached\n(?!.*wrong)/s, 'IF, GOTO, RUN, OS');
.RUN FILE = inner.btq, SKIP = 1
.IF ACTIVITYCOUNT ^= 1 THEN .QUIT 1
SEL * FROM t WHERE id = 2;
.IF ACTIVITYCOUNT = 0 THEN .REMARK 'empty'
.IF ERRORCODE <> 0 THEN
  .QUIT 2
.ELSEIF ERRORLEVEL = 0 THEN
  .IF ACTIVITYCOUNT > 0 THEN
    .QUIT 3
  .ELSE
    .REMARK 'nested else'
  .ENDIF
.ENDIF
.OS echo from the shell
.GOTO later
.QUIT 4
/* .LABEL later */
.LABEL Later
.REMARK 'reached'
SCRIPT
};

subtest 'requests' => sub {
	like(output("INS t (2, 'b')\n;INS t (1, 'z');\nSEL COUNT(*) AS n FROM t;\n"),
		qr/Failure 2801 .*Statement# 2.*-\n +1\n/s, 'a multi-statement request fails whole');
	like(output(<<'SCRIPT'), qr/Procedure has been .*Macro has been .*x;y/s, 'procedures and macros are taken whole');
REPLACE PROCEDURE p (IN n INTEGER)
BEGIN
  IF n > 0 THEN
    INSERT INTO t VALUES (n, CASE WHEN n > 5 THEN 'x;y' ELSE 'z' END);
  END IF;
END;
REPLACE MACRO m AS (
  SEL s FROM t WHERE id = 7;
);
CALL p(7);
EXEC m;
SCRIPT
	unlike((bteq("CREATE USER u AS PERM = 0, PASSWORD = hunter2;\n"))[1], qr/hunter2|it's/, 'no password is echoed');
};

subtest 'import and export' => sub {
	write_file('rows', "id,s\n10,x');--\n11,\nbad,y\n12,z\n");
	like(output(<<'SCRIPT'), qr/statements: 4,  Accepted : 3,  Rejected : 1/, 'USING and REPEAT');
.IMPORT VARTEXT ',' FILE = rows, SKIP = 1
.QUIET ON
.REPEAT *
USING (id VARCHAR(9), s VARCHAR(9)) INS t (:id, :s);
SCRIPT
	is($node->safe_psql('postgres', 'SELECT s FROM t WHERE id = 10'), q{x');-}, 'values stay data');

	is(exit_code(<<'SCRIPT'), 0, 'INDICDATA out and in');
.EXPORT INDICDATA FILE = data
SEL id, s FROM t WHERE id IN (1, 11) ORDER BY 1;
.EXPORT RESET
.IMPORT INDICDATA FILE = data
USING id (INTEGER), s (VARCHAR(5)) INS t (:id + 100, :s);
=1
SCRIPT
	is(exit_code(".EXPORT DATA FILE = data\nSEL nope FROM t;\n.QUIT ERRORCODE\n"), 5628 % 256, 'an export fails as its query does');
	is(slurp_file('data'), pack('SClS/aa SClS/aa', 8, 0, 1, 'a', "\n", 7, 0x40, 11, q{}, "\n"), '... in the documented bytes');
	is($node->safe_psql('postgres', 'SELECT id, s IS NULL FROM t WHERE id > 100 ORDER BY 1'), "101|f\n111|t", '... with the NULL');
};

subtest 'reports' => sub {
	my $query = "SEL id, s FROM t WHERE id IN (1, 11) ORDER BY 1;\n";

	is(report($query), "         id  s\n-----------  -----\n          1  a\n         11  ?\n", 'the default layout');
	is( report(".SET TITLEDASHES OFF\n.SET NULL AS 'none'\n.SET SEPARATOR '|'\n$query"),
		"         id|s\n          1|a\n         11|none\n", 'settings');
	is(report(".FOLDLINE ON ALL\n.SIDETITLES\n.RETLIMIT 1\n$query"), "id           1\n s a\n", 'FOLDLINE and SIDETITLES');
	is( report(".SET WIDTH 20\n.HEADING 'Page &PAGE'\nSEL 'abcdefghij' || 'abcdefghij' || 'cut' (TITLE '');\n"),
		"       Page 1\nabcdefghijabcdefghij\n", 'WIDTH and HEADING');
};

done_testing();
