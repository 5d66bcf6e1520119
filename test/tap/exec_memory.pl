# Query memory on a small machine, which a limit on address space stands in for, and after a crash.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Tdext::Server qw(start_server);
use Test::More;

plan skip_all => 'needs Linux' if $^O ne 'linux';

my $node = start_server('exec_memory',
	conf => [ 'tdext.amp_workers = 1', 'shared_buffers = 16MB', 'restart_after_crash = on', 'jit = off' ]);

$node->safe_psql('postgres',
	q{CREATE TABLE f USING tdext AS SELECT g AS id, md5(g::text) AS name FROM generate_series(1, 10000) g});

# Until it is closed, the cursor holds a join table of about 20 MB.
my $join = q{SELECT a.id FROM f a JOIN f b ON repeat(a.name, 64) = repeat(b.name, 64)};

# The kilobytes of query memory that the server holds.
sub held
{
	my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
	my ($file) = grep { (readlink($_) // q{}) =~ /memfd:tdext/ } glob "/proc/$postmaster/fd/*";

	return (stat $file)[12] / 2;
}

$node->safe_psql('postgres', "SELECT count(*) FROM ($join) s");
cmp_ok(held(), '>', 10_000, 'memory is kept for the next query');

my $offset = -s $node->logfile;

kill 'KILL', $node->safe_psql('postgres', q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'});
$node->wait_for_log(qr/ready to accept connections/, $offset);
cmp_ok(held(), '<', 10_000, 'and given back after a crash');
is($node->safe_psql('postgres', "SELECT count(*) FROM ($join) s"), 10000, 'queries run after it');

# The servers that this process starts from now on inherit the limit.
$node->stop;
system_or_bail('prlimit', "--pid=$$", '--as=' . 600 * 1024 * 1024);
$node->start;

my $cursors = join q{}, map { "DECLARE c$_ CURSOR FOR $join; MOVE 1 IN c$_; " } 1 .. 24;

is($node->safe_psql('postgres', "SET tdext.query_memory = '1TB'; BEGIN; $cursors SELECT count(*) FROM ($join) s"),
	10000, 'queries that together want more than there is spill, whatever their budgets');
is($node->safe_psql('postgres', q{SELECT length(repeat('x', 50000000))}),
	50000000, 'address space is left for private memory');

my $wide = join ', ', map { "sum(id + $_)" } 1 .. 1000;
$cursors = join q{}, map { "DECLARE c$_ CURSOR FOR SELECT $wide FROM f WHERE id < 9 GROUP BY id; MOVE 1 IN c$_; " } 1 .. 12;

my (undef, undef, $error) = $node->psql('postgres', "BEGIN; $cursors");
like($error, qr/bytes of query memory/, 'what cannot spill ends in an error');
is($node->safe_psql('postgres', "SELECT count(*) FROM ($join) s"), 10000, 'which leaves the memory free');

done_testing();
