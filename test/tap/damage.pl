# A flipped byte in a container gives an error that names the table and the container.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(check_pg_config);
use Tdext::Server qw(start_server);
use Tdext::Twin qw(create_twins on_both load_rows contents is_sound);
use Test::More;

my $block_size = 8192;

# With core's checksums on, they would be the first to notice.
my $node = start_server(
	'damage',
	conf => [ 'tdext.upkeep = off', 'autovacuum = off' ],
	extra => check_pg_config('#define PG_MAJORVERSION_NUM 1[5-7]') ? [] : ['--no-data-checksums']);

create_twins($node);
$node->safe_psql('postgres', on_both(load_rows(1, 3000) . '; ' . load_rows(3001, 6000)) . '; VACUUM t');

my $toast = $node->safe_psql('postgres', q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 't'});
my $file = $node->data_dir . '/' . $node->safe_psql('postgres', "SELECT pg_relation_filepath('$toast')");
my @containers = split /\n/, $node->safe_psql('postgres', q{SELECT DISTINCT container FROM tdext.blocks('t') ORDER BY 1});

# The blocks that a page of a container fills, in the order of writing.
my @blocks = split /\n/,
  $node->safe_psql('postgres',
	"SELECT (ctid::text::point)[0] FROM $toast WHERE length(chunk_data) > 8000 ORDER BY chunk_id, chunk_seq");

sub flip
{
	my ($position) = @_;

	$node->stop;
	open my $handle, '+<:raw', $file or die "$file: $!";
	seek $handle, $position, 0;
	read $handle, my $byte, 1;
	seek $handle, $position, 0;
	print {$handle} $byte ^ "\x10";
	close $handle or die "$file: $!";
	$node->start;
	return;
}

my @cases = (
	[ 'the header', $blocks[0], 100, $containers[0] ],
	[ 'the middle of a page', $blocks[4], 4000, $containers[0] ],
	[ 'the last byte of a page', $blocks[-1], $block_size - 1, $containers[1] ]);

for my $case (@cases)
{
	my ($name, $block, $offset, $container) = @{$case};

	flip($block * $block_size + $offset);
	for my $vectorize (qw(on off))
	{
		my (undef, $rows, $error) = $node->psql('postgres',
			"\\set VERBOSITY verbose\nSET tdext.vectorize = $vectorize; SELECT max(note), sum(id + day) FROM t");

		like($error, qr/XX001: .*container $container\b.*"t"/, "$name: a scan fails, vectorize $vectorize");
		is($rows, '', "$name: and returns nothing");
	}
	is($node->safe_psql('postgres', q{SELECT container FROM tdext.check_table('t')}),
		$container, "$name: check_table names that container alone");
	flip($block * $block_size + $offset);
}
is_sound($node, 6000, 'with the bytes restored');

done_testing();
