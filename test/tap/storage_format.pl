# A TOAST relation that format version 1 wrote is still read: counters, directory entries, pages,
# and marks of single rows, of groups and of moves.
#
# data/annex_v1 is never regenerated.  TDEXT_WRITE_FIXTURE=FILE writes one for a new format.
use strict;
use warnings;

use Config;
use File::Copy qw(copy);
use Tdext::Server qw(start_server);
use Test::More;

plan skip_all => 'the fixture is little-endian' unless $Config{byteorder} =~ /^1234/;

my $node = start_server('format', conf => ['autovacuum = off']);
$node->stop;
if (PostgreSQL::Test::Utils::run_log([ 'pg_checksums', '--check', $node->data_dir ]))
{
	PostgreSQL::Test::Utils::system_or_bail('pg_checksums', '--disable', '--no-sync', $node->data_dir);
}
$node->start;

my $columns = '(id int, day date, amount numeric(9,2), kind text, ratio float8)';
my $rows = q{SELECT i, DATE '2024-01-01' + i % 90, i * 1.25, nullif('kind ' || i % 5, 'kind 0'), i / 7.0
	FROM generate_series(1, 1500) i};
my $deletions = 'DELETE FROM %1$s WHERE id = 7; DELETE FROM %1$s WHERE id BETWEEN 200 AND 600';
$node->safe_psql(
	'postgres', "
	CREATE TABLE t $columns USING tdext;
	CREATE TABLE h $columns;
	INSERT INTO h $rows;" . sprintf($deletions, 'h'));
my $file = $node->data_dir . '/'
  . $node->safe_psql('postgres', q{SELECT pg_relation_filepath(reltoastrelid) FROM pg_class WHERE relname = 't'});

if ($ENV{TDEXT_WRITE_FIXTURE})
{
	# The lock keeps the first container, with move marks for its other rows.
	$node->safe_psql('postgres', "INSERT INTO t $rows; DELETE FROM t WHERE id = 7;
		BEGIN; SELECT FROM t WHERE id = 9 FOR UPDATE; SELECT tdext.pack('t'); COMMIT;"
		  . sprintf($deletions, 't') . '; VACUUM FREEZE t; CHECKPOINT');
	my $pages = PostgreSQL::Test::Utils::slurp_file($file);

	# Without their log positions the pages fit any cluster.
	substr $pages, 8192 * $_, 8, "\0" x 8 for 0 .. length($pages) / 8192 - 1;
	PostgreSQL::Test::Utils::append_to_file($ENV{TDEXT_WRITE_FIXTURE}, $pages);
	plan skip_all => 'wrote the fixture';
}

my $toast = $node->safe_psql('postgres', q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 't'});
$node->stop;
copy('data/annex_v1', $file) or BAIL_OUT("cannot copy the fixture: $!");
$node->start;
$node->safe_psql('postgres', "REINDEX TABLE $toast");

my $differences = 'SELECT count(*) FROM ((TABLE t EXCEPT ALL TABLE h) UNION ALL (TABLE h EXCEPT ALL TABLE t)) d';
is($node->safe_psql('postgres', 'SELECT count(*) FROM t'), 1098, 'the live rows are found');
is($node->safe_psql('postgres', $differences), 0, 'with their values');
$node->safe_psql('postgres', q{UPDATE t SET id = -id WHERE id < 50; UPDATE h SET id = -id WHERE id < 50; SELECT tdext.pack('t')});
is($node->safe_psql('postgres', $differences), 0, 'and can be changed and merged');

done_testing();
