# CREATE EXTENSION names the missing setting, and puts nothing in public once it is there.
use strict;
use warnings;

use Tdext::Server qw(start_server);
use Test::More;

my $node = start_server('preload');

is( $node->safe_psql(
		'postgres', q{SELECT count(*) FROM pg_depend
			WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'public'::regnamespace}),
	'0',
	'no object is in public');
$node->safe_psql('postgres', 'DROP EXTENSION tdext; CREATE EXTENSION tdext; DROP EXTENSION tdext');

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
my (undef, undef, $error) = $node->psql('postgres', 'CREATE EXTENSION tdext');
like($error, qr/must be loaded through shared_preload_libraries/, 'the error names the setting');

done_testing();
