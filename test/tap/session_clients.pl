# Real clients against a role whose default is the Teradata dialect: TLS, psql, pgbench, pg_dump, JDBC.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('clients');
my ($data, $port) = ($node->data_dir, $node->port);

system_or_bail(qw(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes),
	qw(-subj /CN=localhost -days 2), '-keyout', "$data/server.key", '-out', "$data/server.crt");
chmod 0600, "$data/server.key";
$node->safe_psql(
	'postgres', q{CREATE ROLE analyst LOGIN SUPERUSER PASSWORD 'secret';
	ALTER ROLE analyst SET tdext.dialect = 'teradata'});
$node->append_conf('postgresql.conf', "ssl = on\nlisten_addresses = '127.0.0.1'");
unlink "$data/pg_hba.conf";
$node->append_conf('pg_hba.conf', "local all all trust\nhostssl all analyst 127.0.0.1/32 scram-sha-256");
$node->restart;

my $tls = "host=127.0.0.1 port=$port user=analyst password=secret sslmode=require channel_binding=require";

sub psql_output
{
	my ($database, $script) = @_;
	my ($out, $error);

	IPC::Run::run([ qw(psql -XAtq -v ON_ERROR_STOP=1), "$tls dbname=$database" ], \$script, \$out, \$error);
	chomp $out;
	return $out . $error;
}

is( psql_output(
		'postgres', <<'SQL'), "Pear\n2\nt", 'psql over TLS with channel binding');
CREATE SET TABLE sales, FALLBACK (id INTEGER, item VARCHAR(9), sold DATE FORMAT 'YYYY-MM-DD')
PRIMARY INDEX (id)
PARTITION BY RANGE_N(sold BETWEEN DATE '2024-01-01' AND DATE '2024-12-31' EACH INTERVAL '1' MONTH);
COPY sales FROM STDIN;
1	Pear	2024-02-03
\.
SEL item FROM sales WHERE item = 'PEAR';
SEL PARTITION FROM sales;
SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid();
SQL
is(psql_output('postgres', 'SEL id /*' . ('x' x 1_000_000) . '*/ FROM sales'), '1', 'a large request over TLS');
like(psql_output('postgres', '\d sales'), qr/^id\|integer\|.*^item\|.*^sold\|date\|/ms, '\d');
like(psql_output('postgres', "\\dt\n\\l\n\\dn\n\\du\n\\dx\n\\df tdext.*\n\\d+ sales"), qr/\A(?!.*ERROR).*sales/s,
	'the other describe commands');
is(psql_output('postgres', "\\set FETCH_COUNT 1\nSEL TOP 1 id FROM sales"), '1', 'FETCH_COUNT');
is( psql_output(
		'postgres', q{SEL id AS pg_class FROM sales /* FROM pg_class */
			WHERE item = 'PEAR' AND item <> 'pg_catalog.x'}),
	'1',
	"a catalog's name in a string, comment or alias does not change the dialect");

my $script = $node->basedir . '/script.sql';
my $statements = "\\set n random(2, 1000000000)\nBT;\nINS sales (:n, 'x', DATE '2024-05-05');\n"
  . "SEL TOP 1 item FROM sales WHERE id = :n;\nET;\n";
append_to_file($script, $statements);
append_to_file("$script.pipelined", "\\startpipeline\n$statements\\endpipeline\n");
for my $run ([ simple => $script ], [ extended => $script ], [ prepared => $script ], [ prepared => "$script.pipelined" ])
{
	my ($mode, $file) = @{$run};
	command_like([ qw(pgbench -n -c 2 -t 25 -M), $mode, '-f', $file, "$tls dbname=postgres" ],
		qr{processed: 50/50}, "pgbench in $mode mode" . ($file eq $script ? q{} : ', pipelined'));
}

my $check = q{SEL COUNT(*), MAX(PARTITION) FROM sales WHERE item IN ('PEAR', 'X')};
my $dump = $node->basedir . '/dump';
is(psql_output('postgres', $check), '201|5', 'every transaction is there');
$node->safe_psql('postgres', 'CREATE DATABASE plain; CREATE DATABASE custom');
command_ok([ 'pg_dump', '-f', "$dump.sql", "$tls dbname=postgres" ], 'pg_dump');
is(psql_output('plain', slurp_file("$dump.sql")) =~ s/\s+//gr, q{}, 'psql restores it');
is(psql_output('plain', $check), '201|5', '... whole');
command_ok([ qw(pg_dump -Fd -j2 -f), $dump, "$tls dbname=postgres" ], 'parallel pg_dump');
command_ok([ qw(pg_restore -e -j2 -d), "$tls dbname=custom", $dump ], 'pg_restore restores it');
is(psql_output('custom', $check), '201|5', '... whole');
like(psql_output('template1', 'SEL 1'), qr/needs the tdext extension/, 'a database without the extension says so');

my ($found) = run_command(
	[
		'java', '-cp', $ENV{TDEXT_JDBC_JAR}, 'JdbcSession.java',
		"jdbc:postgresql://127.0.0.1:$port/postgres?user=analyst&password=secret&sslmode=require"
	]);
is( $found . "\n", <<'EXPECTED', 'JDBC');
batch 300
described varchar
prepared Pear 12 3.00
cursor 45150
columns id name price in public at 2
copy 1
cancel 57014 true
EXPECTED

done_testing();
