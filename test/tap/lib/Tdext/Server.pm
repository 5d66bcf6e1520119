# Starting a server that has tdext, for the TAP tests.
package Tdext::Server;

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Cluster;

our @EXPORT_OK = qw(start_server);

# Returns a running node whose postgres database has the extension.  `conf` is a list of lines for
# postgresql.conf; the other options go to PostgreSQL::Test::Cluster's init().  Upkeep is off
# unless `conf` turns it on.
sub start_server
{
	my ($name, %options) = @_;
	my $conf = delete $options{conf} // [];
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(%options, extra => [ '--encoding=UTF8', '--locale=C.UTF-8', @{ $options{extra} // [] } ]);
	$node->append_conf('postgresql.conf', join "\n", "shared_preload_libraries = 'tdext'", 'tdext.upkeep = off', @{$conf});
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION tdext');
	return $node;
}

1;
