# Starting a PE and its nodes, for the TAP tests.
package Tdext::Cluster;

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use Tdext::Server qw(start_server);

our @EXPORT_OK = qw(start_cluster start_node conninfo);

# A stopped server with the extension and the node role, of which every node is a copy.
my $template;

# Returns a running node that belongs to no cluster yet.  `conf` lists lines for postgresql.conf.
sub start_node
{
	my ($name, %options) = @_;

	if (!$template)
	{
		$template = start_server('template', conf => ['max_prepared_transactions = 50']);
		$template->safe_psql('postgres',
			'CREATE ROLE tdext_node LOGIN; GRANT EXECUTE ON FUNCTION tdext.node_call TO tdext_node');
		$template->stop;
		$template->backup_fs_cold('node');
	}
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init_from_backup($template, 'node');
	$node->append_conf('postgresql.conf', join "\n", @{ $options{conf} // [] });
	$node->start;
	return $node;
}

# What tdext.add_node() takes for a node, as an SQL literal.
sub conninfo
{
	my ($node) = @_;

	return '$$' . $node->connstr('postgres') . ' user=tdext_node$$';
}

# Returns a running PE called $name, and its $count nodes, which it knows as node1, node2 and so on.
# Their postgres databases are the cluster.  `conf` applies to all; other options are those of the
# PE's start_server().
sub start_cluster
{
	my ($name, $count, %options) = @_;
	my @nodes = map { start_node("${name}_node$_", conf => $options{conf}) } 1 .. $count;
	my $pe = start_server($name, %options);

	$pe->safe_psql('postgres',
		'SELECT ' . join ', ', map { "tdext.add_node('node$_', " . conninfo($nodes[ $_ - 1 ]) . ')' } 1 .. $count);
	return ($pe, @nodes);
}

1;
