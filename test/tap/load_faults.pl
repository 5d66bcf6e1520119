# A parallel COPY shows its progress, and a load or a pack that is cut short leaves nothing behind.
use strict;
use warnings;

use IO::Handle;
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file system_or_bail);
use Tdext::Server qw(start_server);
use Tdext::Twin qw(create_twins on_both load_rows is_sound);
use Test::More;

# Short WAL segments stay below the limit on file size that stands in for a full disk.
my $node = start_server(
	'faults',
	conf => [ 'tdext.upkeep = off', 'tdext.amp_workers = 3', 'maintenance_work_mem = 1MB', 'work_mem = 64MB' ],
	extra => ['--wal-segsize=1']);

create_twins($node);
$node->safe_psql('postgres', on_both(load_rows(1, 2000)));

my $lines = join '', map { "$_\t" . $_ % 30 . "\t$_" . '.' x 100 . "\n" } 10001 .. 50000;

# Sends the lines to COPY and, with the input still open, waits for both workers to have joined.
# Returns a function that ends the input and returns what psql has said.
sub start_copy
{
	my $input = IO::Handle->new;
	my $output = '';
	my $psql = IPC::Run::start([ 'psql', '-X', '-d', $node->connstr('postgres'), '-c', 'COPY t FROM stdin' ],
		'<pipe', $input, '>&', \$output, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

	$input->blocking(1);
	$input->printflush($lines);
	ok( $node->poll_query_until(
			'postgres', q{
			SELECT count(*) = 1 AND bool_and(relid = 't'::regclass AND tuples_processed > 15000 AND
			  bytes_processed > 4000000 AND (SELECT count(*) FROM pg_stat_activity WHERE leader_pid = p.pid) = 2)
			FROM pg_stat_progress_copy p}),
		'COPY has two workers and one row of progress');
	return sub { $input->close; $psql->finish; return $output; };
}

sub is_untouched
{
	my ($name) = @_;

	is_sound($node, 2000, $name);
	is(join(' ', glob $node->data_dir . '/base/pgsql_tmp/*'), '', "$name: no temporary file");
	return;
}

my %interruptions = (
	'canceling statement' => 'SELECT pg_cancel_backend(pid) FROM pg_stat_progress_copy',
	'terminating' => 'SELECT pg_terminate_backend(min(pid)) FROM pg_stat_activity WHERE leader_pid IS NOT NULL');

for my $message (sort keys %interruptions)
{
	my $end_copy = start_copy();

	$node->safe_psql('postgres', $interruptions{$message});
	like($end_copy->(), qr/$message/, "$message: COPY fails");
	is_untouched($message);
}

# A worker's error can reach the leader at any point of its own parsing.
my $path = $node->basedir . '/bad_lines';
append_to_file($path, $lines =~ s/^(?=(?:3[3-9]|4\d)000\t)/bad/gmr);
my (undef, undef, $errors) = $node->psql(
	'postgres', "COPY t FROM '$path';\n" x 8,
	on_error_stop => 0,
	timeout => $PostgreSQL::Test::Utils::timeout_default);
is(scalar(() = $errors =~ /CONTEXT:  COPY t, line 23000,.*(?!.|\nCOPY)/g), 8, 'the first of many bad lines is reported every time');
is_untouched('bad lines');

my $big_load = load_rows(100001, 160000) =~ s/@/t/r;
my (undef, undef, $error) = $node->psql('postgres', "SET temp_file_limit = '2MB'; $big_load");
like($error, qr/temp_file_limit/, 'a load runs out of temporary space');
is_untouched('no temporary space');

sub limit_file_size
{
	my ($limit) = @_;

	system_or_bail('prlimit', '--pid', $node->{_pid}, "--fsize=$limit:");
	return;
}

limit_file_size(1200 * 1024);
(undef, undef, $error) = $node->psql('postgres', "SET maintenance_work_mem = '64MB'; $big_load");
like($error, qr/could not extend file/, 'a load runs out of disk space');
limit_file_size('unlimited');
is_untouched('a full disk');

is(start_copy()->(), "COPY 40000\n", 'COPY succeeds once nothing is in its way');
$node->safe_psql('postgres', "COPY h FROM stdin;\n$lines\\.\n");

limit_file_size(1200 * 1024);
(undef, undef, $error) = $node->psql('postgres', q{SET maintenance_work_mem = '64MB'; SELECT tdext.pack('t')});
like($error, qr/could not (extend|write)/, 'a pack runs out of disk space');
limit_file_size('unlimited');
is_sound($node, 42000, 'after the failed pack');
$node->safe_psql('postgres', q{SELECT tdext.pack('t')});
is_sound($node, 42000, 'after a pack with room');

done_testing();
