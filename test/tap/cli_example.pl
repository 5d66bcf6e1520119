# The manual's example job, as written, as saved on Windows, and on three nodes.
use strict;
use warnings;

use Cwd qw(abs_path);
use File::Basename qw(basename);
use PostgreSQL::Test::Utils;
use Tdext::Cluster qw(start_cluster);
use Tdext::Program qw(use_server utility write_file);
use Tdext::Server qw(start_server);
use Test::More;

my $example = abs_path('../../docs/example');
my $node;
my %utilities = (btq => 'bteq', fld => 'fastload', mld => 'mload', fxp => 'fexp');

for my $saved ('clean', 'Windows', 'three nodes')
{
	my @scripts;

	if ($saved ne 'Windows')
	{
		($node) = $saved eq 'clean' ? start_server('example') : start_cluster('example_cluster', 3);
		use_server($node);
	}
	for my $path (sort glob "$example/*")
	{
		my $text = slurp_file($path);

		$text = "\xEF\xBB\xBF" . $text =~ s/\n\z//r =~ s/\n/\r\n/gr if $saved eq 'Windows';
		write_file(basename($path), $text);
		push @scripts, basename($path) if basename($path) =~ /^\d/;
	}

	my $log = q{};
	for my $script (@scripts)
	{
		my ($code, $output) = utility([ $utilities{ $script =~ s/.*\.//r }, $script ]);

		is($code, 0, "$saved: $script") or diag $output;
		$log .= $output;
	}
	unlike($log, qr/secret/, 'no password is shown');
	like($log, qr/Read +=  5\n.*Table 1 +=  1\n.*Table 2 +=  0\n.*Applied +=  4\n/, "FastLoad's counts");
	like($log, qr/Inserts: 2\n +Updates: 2\n/, "MultiLoad's counts");
	is(slurp_file('catalog.rpt'), <<'REPORT', 'the report');
     |              |            |    Changed
 sku | Article      |      price |         on
----   ------------   ----------   ----------
0001 | Kettle       |     $30.00 | 2024-01-05
0002 | Toaster      |     $42.00 | 2024-03-01
0003 | Espresso pot |  $1,199.00 | 2024-03-03
0004 | ?            |      $9.95 | 2024-03-02
REPORT
	is( $node->safe_psql(
			'postgres', q{SELECT errorfieldname, sourceseq, convert_from(dataparcel, 'UTF8') FROM changes_e1
			UNION ALL SELECT errorfield, sourceseq, convert_from(hostdata, 'UTF8') FROM et_catalog_item}),
		join("\n", ('price|5|5|Whisk|unknown|2024-03-02') x 2),
		'the bad record is in both error tables');
	is( $node->safe_psql('postgres', 'SELECT * FROM catalog_copy ORDER BY 1'),
		$node->safe_psql('postgres', 'SELECT * FROM catalog_item ORDER BY 1'),
		'the export loads back equal');

	$node->safe_psql('postgres', 'DROP TABLE price_changes, catalog_item, catalog_copy, et_catalog_item');
	unlink 'catalog.rpt';
}

done_testing();
