# A flipped byte in a container, or in what says who sees its rows, gives an error that names the table and the container.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(check_pg_config slurp_file);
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
$node->safe_psql('postgres', on_both(load_rows(1, 3000) . '; ' . load_rows(3001, 6000) . '; DELETE FROM @ WHERE id = 1') . '; VACUUM t');

my $toast = $node->safe_psql('postgres', q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 't'});
my $file = $node->data_dir . '/' . $node->safe_psql('postgres', "SELECT pg_relation_filepath('$toast')");
my @containers = split /\n/, $node->safe_psql('postgres', q{SELECT DISTINCT container FROM tdext.blocks('t') ORDER BY 1});

# The blocks that a page of a container fills, in the order of writing.
my @blocks = split /\n/,
  $node->safe_psql('postgres',
	"SELECT (ctid::text::point)[0] FROM $toast WHERE length(chunk_data) > 8000 ORDER BY chunk_id, chunk_seq");

sub flip
{
	my ($path, $position, $bits) = @_;

	open my $handle, '+<:raw', $path or die "$path: $!";
	seek $handle, $position, 0;
	read $handle, my $byte, 1;
	seek $handle, $position, 0;
	print {$handle} $byte ^ chr $bits;
	close $handle or die "$path: $!";
	return;
}

# Undoes the damage before.
my @last_damage;

sub damage
{
	my @damage = @_;

	$node->stop;
	flip(@last_damage) if @last_damage;
	flip(@damage);
	@last_damage = @damage;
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

	damage($file, $block * $block_size + $offset, 0x10);
	for my $vectorize (qw(on off))
	{
		my (undef, $rows, $error) = $node->psql('postgres',
			"\\set VERBOSITY verbose\nSET tdext.vectorize = $vectorize; SELECT max(note), sum(id + day) FROM t");

		like($error, qr/XX001: .*container $container\b.*"t"/, "$name: a scan fails, vectorize $vectorize");
		is($rows, '', "$name: and returns nothing");
	}
	is($node->safe_psql('postgres', q{SELECT container FROM tdext.check_table('t')}),
		$container, "$name: check_table names that container alone");

	my $other_load = $container == $containers[0] ? 'id > 3000' : 'id <= 3000';
	my (undef, $saved, $warning) = $node->psql('postgres', 'SELECT sum(id), max(note) FROM tdext.salvage(NULL::t)');

	is($saved, $node->safe_psql('postgres', "SELECT sum(id), max(note) FROM h WHERE $other_load"),
		"$name: salvage returns the other rows");
	like($warning, qr/WARNING: .*container $container\b/, "$name: and names what it skips");
}

# Where the line pointer and the tuple header of the first item with such a chunk_id are in the file.
sub locate
{
	my ($chunk_id) = @_;
	my ($block, $item) =
	  $node->safe_psql('postgres', "SELECT ctid FROM $toast WHERE chunk_id = $chunk_id ORDER BY chunk_seq LIMIT 1") =~ /\d+/g;
	my $pointer = $block * $block_size + 20 + 4 * $item;

	return ($pointer, $block * $block_size + (unpack('V', substr slurp_file($file), $pointer, 4) & 0x7FFF));
}

my (undef, $counters) = locate(1);
my ($entry_pointer, $entry) = locate(2);
my ($mark_pointer, $mark) = locate(1024);
my $first = "container $containers[0] of";

for my $case (
	[ 'the counters are no longer frozen', $counters + 21, 0x01, 'directory of' ],
	[ 'the line pointer of an entry is unused', $entry_pointer + 1, 0x80, $first ],
	[ 'an entry seems aborted', $entry + 21, 0x03, $first ],
	[ 'an entry comes from the future', $entry + 3, 0x10, $first ],
	[ 'an entry seems deleted', $entry + 21, 0x0C, $first ],
	[ 'the line pointer of a mark is dead', $mark_pointer + 2, 0x01, $first ],
	[ 'a mark comes from the future', $mark + 2, 0x10, $first ])
{
	my ($name, $position, $bits, $culprit) = @{$case};

	damage($file, $position, $bits);
	like(($node->psql('postgres', 'SELECT sum(id) FROM t'))[2], qr/$culprit table "t" is damaged/, "$name: a scan fails");
	like($node->safe_psql('postgres', q{SELECT * FROM tdext.check_table('t')}), qr/damaged/, "$name: check_table says so");
}

# The third entry of the TOAST index, after those of the counters and the first container, is dead.
my $index = $node->data_dir . '/' . $node->safe_psql('postgres', "SELECT pg_relation_filepath('${toast}_index')");

damage($index, $block_size + 20 + 4 * 3 + 2, 0x01);
like($node->safe_psql('postgres', q{SELECT * FROM tdext.check_table('t')}), qr/lacks an item/, 'check_table finds a lost index entry');
$node->safe_psql('postgres', "REINDEX TABLE $toast; REINDEX TABLE t");
is_sound($node, 5999, 'with the bytes restored and the index rebuilt');

done_testing();
