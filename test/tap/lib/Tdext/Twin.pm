# A tdext table `t` and its heap twin `h`, for tests of recovery and damage.
package Tdext::Twin;

use strict;
use warnings;

use Exporter qw(import);
use Test::More;

our @EXPORT_OK = qw(create_twins on_both load_rows contents is_sound);

sub create_twins
{
	my ($node) = @_;

	$node->safe_psql(
		'postgres', q{
		CREATE TABLE h (id int, day int, note text) USING heap;
		CREATE TABLE t (LIKE h) USING tdext
		  WITH (primary_index = 'id', partition_by = 'RANGE_N(day BETWEEN 0 AND 29 EACH 1)');
		CREATE UNIQUE INDEX ON t (note)});
	return;
}

# The statements, once with each table in place of @.
sub on_both
{
	my ($statements) = @_;

	return join ";\n", map { $statements =~ s/@/$_/gr } qw(h t);
}

sub load_rows
{
	my ($low, $high) = @_;

	return "INSERT INTO @ SELECT i, i % 30, md5(i::text) FROM generate_series($low, $high) i";
}

sub summary_query
{
	my ($table) = @_;

	return "SELECT count(*), sum(hashtext(x::text)) FROM $table x";
}

sub contents
{
	my ($node, $table) = @_;

	return $node->safe_psql('postgres', summary_query($table));
}

# Passes if both tables have the same $rows rows, and the containers and the index are sound.
sub is_sound
{
	my ($node, $rows, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($found, $wanted, @problems) = split /\n/,
	  $node->safe_psql('postgres', join '; ', summary_query('t'), summary_query('h'), q{SELECT * FROM tdext.check_table('t')});

	like($found, qr/^$rows\|/, "$name: $rows rows");
	is($found, $wanted, "$name: heap's rows");
	is("@problems", '', "$name: no problem");
	return;
}

1;
