# Running the tdext program against a test server, in a scratch directory.
package Tdext::Program;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use IPC::Run;
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(use_server utility write_file);

# Points the program at the server, which gets a user etl, and moves to an empty directory.
sub use_server
{
	my ($node) = @_;

	$node->safe_psql('postgres', 'CREATE ROLE etl LOGIN; GRANT ALL ON SCHEMA public TO etl');
	@ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
	chdir PostgreSQL::Test::Utils::tempdir or croak $!;
	return;
}

# Returns the exit code and all output.  The command may be a list of arguments.
sub utility
{
	my ($command, $script) = @_;
	my $output;

	IPC::Run::run([ 'tdext', ref $command ? @{$command} : $command ], '<', \($script // q{}), '>&', \$output);
	return ($? & 127 ? "signal $?" : $? >> 8, $output);
}

sub write_file
{
	my ($path, @contents) = @_;

	open my $file, '>:raw', $path or croak $!;
	print {$file} @contents;
	close $file or croak $!;
	return;
}

1;
