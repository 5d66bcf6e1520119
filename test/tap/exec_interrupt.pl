# However a query ends, its workers go, and its memory and temporary files are given back.
use strict;
use warnings;

use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server(
	'exec_interrupt',
	conf => [
		'tdext.amp_workers = 3',
		'tdext.worker_threshold = 0',
		'tdext.query_memory = 1MB',
		'tdext.retained_memory = 0',
		'restart_after_crash = on',
		'max_prepared_transactions = 1',
		'autovacuum = off'
	]);

$node->safe_psql('postgres',
	q{CREATE TABLE f USING tdext AS SELECT g AS id, md5(g::text) AS name FROM generate_series(1, 150000) g});

my $finite = 'SELECT count(*) FROM f a JOIN f b USING (name)';
my $endless = 'SELECT count(*) FROM f a JOIN f b ON a.name < b.name AND a.id + b.id < 0';
my $workers = q{FROM pg_stat_activity WHERE backend_type = 'parallel worker'};

sub has_files
{
	return scalar(@{ [ glob $node->data_dir . '/base/pgsql_tmp/*/*' ] }) > 0;
}

# The kilobytes of the server's query memory that are resident and mapped by a session, which then
# runs a large query; undef without Linux's /proc.
sub resident_after
{
	my ($sql) = @_;
	my (undef, $maps) = $node->psql(
		'postgres',
		"$sql; SELECT pg_read_file('/proc/self/smaps', 0, 10000000, true)",
		on_error_stop => 0);
	return $maps =~ m{/memfd:tdext .*? ^Rss: \s+ (\d+)}xms ? $1 : undef;
}

# Starts the endless query, waits until its workers run, does something, and returns its error.
sub interrupted_by
{
	my ($action) = @_;
	my $error = q{};
	my $client = IPC::Run::start([ 'psql', '-X', '-d', $node->connstr('postgres'), '-c', $endless ],
		'2>', \$error, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

	$node->poll_query_until('postgres', "SELECT count(*) = 2 $workers AND state = 'active'")
	  or BAIL_OUT('workers did not start');
	$action->();
	$client->finish;
	return $error;
}

sub is_clean
{
	my ($name) = @_;
	ok($node->poll_query_until('postgres', "SELECT count(*) = 0 $workers"), "$name: no workers");
	$node->poll_query_until('postgres',
		q{SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'});
	ok(!has_files(), "$name: no files");
	is($node->safe_psql('postgres', $finite), '150000', "$name: the next query is right");
	return;
}

my %signals = (
	'cancel' => [ 'pg_cancel_backend(leader_pid)', qr/canceling statement/ ],
	'leader terminated' => [ 'pg_terminate_backend(leader_pid)', qr/terminating connection/ ],
	'worker terminated' => [ 'pg_terminate_backend(pid)', qr/terminating/ ]);

for my $name (sort keys %signals)
{
	my ($call, $message) = @{ $signals{$name} };
	like(interrupted_by(sub { $node->safe_psql('postgres', "SELECT $call $workers LIMIT 1") }),
		$message, $name);
	is_clean($name);
}

my (undef, undef, $error) = $node->psql('postgres', "SET statement_timeout = '100ms'; $endless");
like($error, qr/statement timeout/, 'statement_timeout');
is_clean('statement_timeout');

(undef, undef, $error) = $node->psql('postgres', "SET temp_file_limit = '100kB'; $finite");
like($error, qr/temp_file_limit/, 'spilling obeys temp_file_limit');
is_clean('temp_file_limit');

$node->safe_psql('postgres',
	'BEGIN; DECLARE c CURSOR FOR SELECT * FROM f a JOIN f b USING (name); FETCH 1 FROM c');
is_clean('disconnect with an open cursor');

is( $node->safe_psql(
		'postgres', q{
			BEGIN;
			DECLARE c CURSOR FOR SELECT count(*) FROM f a JOIN f b USING (name);
			FETCH 1 FROM c;
			SELECT count(*) FROM pg_ls_dir('base/pgsql_tmp') d, pg_ls_dir('base/pgsql_tmp/' || d)}),
	"150000\n0",
	'a spool\'s files go after its last reader');

# With slots to spare, a session goes on while its workers exit; with none, it waits for them.
my $eager = q{SET tdext.worker_threshold = '1us'; SET tdext.query_memory = '1GB'};
my $explain = 'EXPLAIN (ANALYZE) SELECT count(*) FROM f a JOIN f b USING (id)';
my $plans = $node->safe_psql('postgres', "$eager; SET max_parallel_workers = 2;" . "$explain;" x 4);

is(scalar(() = $plans =~ /Workers Launched: 2/g), 4, 'the next query gets the same slots');
is( $node->psql(
		'postgres',
		"$eager; BEGIN; CREATE TABLE g USING tdext AS TABLE f; $explain; DROP TABLE g; $explain;
		 PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'; BEGIN; $explain; TRUNCATE f; $explain; ROLLBACK"),
	0,
	'exiting workers do not get in the way of what follows');

SKIP:
{
	my $large = "SET tdext.query_memory = '1GB'; SELECT count(*) FROM f a JOIN f b ON repeat(a.name, 8) = repeat(b.name, 8)";
	my $resident = resident_after("$large; $large WHERE a.id / (a.id - b.id) > 0");

	skip 'query memory is not visible in /proc', 1 if !defined $resident;
	cmp_ok($resident, '<', 8192, 'memory is given back after a result and after an error');
}

interrupted_by(sub { kill 'KILL', $node->safe_psql('postgres', "SELECT pid $workers LIMIT 1") });
$node->poll_query_until('postgres', 'SELECT true');
is_clean('worker killed');

done_testing();
