# pg_upgrade between two servers of one version; test/long/upgrade.sh crosses versions.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Tdext::Server qw(start_server);
use Test::More;

my $describe = slurp_file('../definitions/describe.sql');
my $old = start_server('upgrade_old');
$old->safe_psql('postgres', slurp_file('../definitions/create.sql'));
my $expected = $old->safe_psql('postgres', $describe);
$old->stop;

my $new = start_server('upgrade_new');
$new->safe_psql('postgres', 'DROP EXTENSION tdext');
$new->stop;

my $bin = $new->config_data('--bindir');
chdir $new->basedir or die "cannot enter the node's directory: $!\n";
command_ok(
	[
		'pg_upgrade', '--no-sync', '-b', $bin, '-B', $bin, '-d', $old->data_dir, '-D', $new->data_dir,
		'-s', $new->host, '-p', $old->port, '-P', $new->port
	],
	'pg_upgrade');
chdir $ENV{TESTDIR} or die "cannot leave the node's directory: $!\n";

$new->start;
is($new->safe_psql('postgres', $describe), $expected, 'definitions and rows are unchanged');
$new->safe_psql('postgres', 'SELECT tdext.pack(relid) FROM tdext.tables; VACUUM');
is($new->safe_psql('postgres', $describe), $expected, 'and stay so when the tables are packed');

done_testing();
