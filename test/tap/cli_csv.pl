# tdext load: a file as people save it gives the clean file's rows, or a message that names the cause.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Program qw(use_server utility write_file);
use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('csv');
use_server($node);
$node->safe_psql(
	'postgres', q{CREATE TABLE t (id integer, order_date date, price numeric(6,2) CHECK (price > 0), note varchar(9))
	USING tdext WITH (unique_primary_index = 'id')});

# Returns the exit code, the output and the rows.
sub load
{
	my ($contents, @options) = @_;

	write_file('in.csv', $contents);
	$node->safe_psql('postgres', 'TRUNCATE t');
	return (utility([ 'load', @options, 't', 'in.csv' ]), $node->safe_psql('postgres', 'SELECT * FROM t ORDER BY 1'));
}

my $header = "id,order_date,price,note\n";
my $rows = qq{1,2024-03-05,12.50,"a,b"\n2,2024-12-31,7.00,\n};
my $expected = "1|2024-03-05|12.50|a,b\n2|2024-12-31|7.00|";
my $european = "id;order_date;price;note\n1;05.03.2024;12,50;a,b\n2;31.12.2024;7;\n";
my %same = (
	'clean' => ["$header$rows"],
	'no header' => [$rows],
	'Windows' => [ "\xEF\xBB\xBF" . "$header$rows" =~ s/\n/\r\n/gr =~ s/\r\n\z//r ],
	'tabs' => ["id\torder_date\tprice\tnote\n1\t2024-03-05\t12.50\ta,b\n2\t2024-12-31\t7\t\n"],
	'a title and empty rows' => ["Orders, by id\n\n$header,,,\n$rows\n"],
	'another header' => [qq{Note, "Order Date", PRICE, Id,\n"a,b",2024/03/05, 12.5 ,1.0,\n,31 Dec 2024,7,2,\n}],
	'European, with options' => [ $european, qw(--date-order dmy --decimal-comma) ],
	'Latin-1' => [ "\xC9t\xE9\n$header$rows", qw(-c LATIN1) ]);

for my $name (sort keys %same)
{
	my ($code, $output, $found) = load(@{ $same{$name} });
	is("$code $found", "0 $expected", $name) or diag $output;
}

my @refused = (
	[ qr/line 2, column order_date: .*--date-order/, $european ],
	[ qr/line 2, column price: .*--decimal-comma/, $european, qw(--date-order dmy) ],
	[ qr/"cost", which is not a column/, "id,cost,note\n1,2,3\n" ],
	[ qr/no line with 4 fields/, "1 2 3 4\n" ],
	[ qr/end in a bare CR/, "$header$rows" =~ s/\n/\r/gr ],
	[ qr/is empty/, q{} ],
	[ qr/is in UTF-16/, "\xFF\xFEi\0d\0" ]);

for my $case (@refused)
{
	my ($message, @arguments) = @{$case};
	my ($code, $output, $found) = load(@arguments);

	like($output, $message, 'the cause is named');
	ok($code >= 8 && $found eq q{}, '... and nothing is loaded');
}

my ($code, undef, $found) = load("$header${rows}1,,1,\n3,2024-02-30,1,\n4,,-1,\n5,,1,much too long\n6\n");
is("$code $found", "4 $expected", 'bad rows do not stop the good ones');
like(
	join(q{}, sort split /^/, slurp_file('in.csv.rejected')),
	qr/^4,"duplicate.*",1,,1,\n5,"column order_date: invalid date",3,.*\n6,".*check constraint.*\n7,"column note: .*\n8,"too few fields",6\n$/,
	'... and are kept with their line and cause');

done_testing();
