# Step plans beside other extensions that hook the planner and the executor, loaded in either order.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Server qw(start_server);
use Test::More;

my ($libdir) = run_command([ 'pg_config', '--pkglibdir' ]);
plan skip_all => 'pg_stat_statements is not installed' if !-e "$libdir/pg_stat_statements.so";

my $query = 'SELECT k, count(*) FROM facts JOIN generate_series(1, 2) k USING (k) GROUP BY k ORDER BY k';
my $node = start_server('neighbours',
	conf => [ 'auto_explain.log_min_duration = 0', 'auto_explain.log_analyze = on' ]);
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION pg_stat_statements;
	CREATE TABLE facts USING tdext AS SELECT g % 4 AS k FROM generate_series(1, 4000) g});

for my $order ('tdext, pg_stat_statements, auto_explain', 'auto_explain, pg_stat_statements, tdext')
{
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$order'");
	$node->restart;
	$node->safe_psql('postgres', 'SELECT pg_stat_statements_reset()');
	my $offset = -s $node->logfile;

	is($node->safe_psql('postgres', "SET tdext.worker_threshold = 0; $query"), "1|1000\n2|1000", "answer with $order");
	like(slurp_file($node->logfile, $offset), qr/Scan\ facts .* actual\ rows=2000/x, 'auto_explain logs the steps');
	is( $node->safe_psql(
			'postgres', q{SELECT calls, rows FROM pg_stat_statements WHERE query LIKE 'SELECT k, count%'}),
		'1|2',
		'pg_stat_statements counts the query');
}

done_testing();
