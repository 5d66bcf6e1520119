# BEGIN QUERY LOGGING and the DBC views of the query log.
use strict;
use warnings;
use PostgreSQL::Test::Utils;
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('query_log');

# Runs a script in Teradata's dialect, on past its errors, and returns its rows and its errors.
sub teradata
{
	my ($user, $script) = @_;
	my ($rows, $errors);
	local $ENV{PGOPTIONS} = '-c tdext.dialect=teradata';
	$node->psql(
		'postgres', $script,
		on_error_stop => 0,
		stdout => \$rows,
		stderr => \$errors,
		extra_params => [ '-U', $user ]);
	return wantarray ? ($rows, $errors) : $rows;
}

$node->safe_psql('postgres', 'CREATE ROLE dba LOGIN SUPERUSER');
teradata('dba', <<'SQL');
CREATE USER ann AS PERM = 1e6, PASSWORD = a, ACCOUNT = 'sales';
CREATE USER bob AS PERM = 1e6, PASSWORD = b;
SQL
teradata('ann', 'CT t (a INT);');
is(teradata('dba', 'SEL COUNT(*) FROM DBC.QryLogV'), '0', 'nothing is logged without a rule');
like((teradata('ann', 'BEGIN QUERY LOGGING ON ALL'))[1], qr/only the owner/, 'a user cannot make one');
like((teradata('dba', 'BEGIN QUERY LOGGING LIMIT THRESHOLD = 5 ON ALL'))[1],
	qr/not supported/, 'a threshold is refused');

teradata('dba', <<'SQL');
BEGIN QUERY LOGGING WITH NONE ON dba;
BEGIN QUERY LOGGING ON ALL;
REPLACE QUERY LOGGING WITH SQL LIMIT SQLTEXT = 8 ON bob;
SQL
teradata('ann', <<'SQL');
SET QUERY_BAND = 'job=load;' FOR SESSION;
INS t (1) \; INS t (2);
SEL 1 / (a - a) FROM t;
SEL FROM WHERE;
MODIFY USER ann AS PASSWORD = hush;
SQL
teradata('bob', "SEL 'a long text';");
is( teradata('dba', <<'SQL'), <<'ROWS' =~ s/\n\z//r, 'each request is a row, failed or not');
FLUSH QUERY LOGGING WITH ALL;
SEL QueryText, NumResultRows, ErrorCode, AcctString, DefaultDatabase, QueryBand FROM DBC.QryLogV
WHERE UserName = 'ann' AND FirstRespTime >= StartTime AND AMPCPUTime >= 0 ORDER BY RequestNum;
SQL
SET QUERY_BAND = 'job=load;' FOR SESSION;|0|0|sales|ann|
INS t (1) ; INS t (2);|2|0|sales|ann|=S> job=load;
SEL 1 / (a - a) FROM t;|0|2618|sales|ann|=S> job=load;
SEL FROM WHERE;|0|3706|sales|ann|=S> job=load;
MODIFY USER ann AS PASSWORD = ********|0|0|sales|ann|=S> job=load;
ROWS

my $own = <<'SQL';
SEL UserName, TRIM(StatementType), QueryText, SqlTextInfo
FROM DBC.DBQLogTbl l LEFT JOIN DBC.DBQLSqlTbl s ON s.QueryID = l.QueryID;
SQL
teradata('dba', 'END QUERY LOGGING ON ALL RULES');
is(teradata('bob', $own), "bob|Select|SEL 'a l|SEL 'a long text';", 'a user sees only their own');

append_to_file($node->data_dir . '/tdext_query_log', "\n1 5 10 99 {torn");
$node->restart;
is(teradata('dba', 'SEL COUNT(*) FROM DBC.QryLogV'), '6', 'the log ends with its rules, and skips a torn line');

done_testing();
