# Each loader, killed at random points and run again, ends with the rows of an unbroken run.
use strict;
use warnings;

use IPC::Run;
use Tdext::Program qw(use_server utility write_file);
use Tdext::Server qw(start_server);
use Test::More;
use Time::HiRes qw(time);

my $node = start_server('restart');
use_server($node);
srand($ENV{SEED} // 1);

# Some records are bad and some repeat; adding to a total shows any record that is applied twice.
write_file('data', map { $_ % 97 ? ($_ % 1500) . "|$_\n" : "bad|$_\n" } 1 .. 3000, 1 .. 20);

my $changes = <<'SCRIPT';
.LAYOUT l; .FIELD id * VARCHAR(9); .FIELD n * VARCHAR(9);
.DML LABEL add DO INSERT FOR MISSING UPDATE ROWS;
UPDATE t SET n = n + :n WHERE id = :id;
INSERT INTO t VALUES (:id, :n);
.IMPORT INFILE data FORMAT VARTEXT LAYOUT l APPLY add;
SCRIPT
my $start = ".LOGTABLE job_log;\n.LOGON tdp/etl;\nINSERT INTO t VALUES (-1, 0);\n";
my $fastload = "SET RECORD VARTEXT;\nDEFINE id (VARCHAR(9)), n (VARCHAR(9)) FILE = data;\n"
  . "BEGIN LOADING t ERRORFILES errors, e2 CHECKPOINT 200;\nINSERT INTO t VALUES (:id, :n);\nEND LOADING;\n";
my @jobs = (
	[ 'fastload', 'errors_log', "LOGON tdp/etl;\n$fastload" ],
	[ 'fastload', 'errors_log', "LOGON tdp/etl;\nDROP TABLE errors;\nDROP TABLE e2;\n$fastload" ],
	[ 'mload', 'job_log', "$start.BEGIN MLOAD TABLES t ERRORTABLES errors uv CHECKPOINT 200;\n$changes.END MLOAD;\n" ],
	[ 'tpump', 'job_log', "$start.BEGIN LOAD ERRORTABLE errors PACK 100;\n$changes.END LOAD;\n" ]);

sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }

sub start_over
{
	sql(q{SET ROLE etl; DROP TABLE IF EXISTS t, errors, e2;
		CREATE TABLE t (id integer, n integer) USING tdext WITH (primary_index = 'id')});
	return;
}

sub outcome
{
	return sql(q{SELECT count(*), md5(string_agg(t::text, '' ORDER BY id, n)),
		(SELECT array_agg(sourceseq ORDER BY sourceseq) FROM errors) FROM t});
}

# Kills the job after that long, unless it ends first; true if there is work left.
sub interrupt
{
	my ($utility, $log, $script, $seconds) = @_;
	my $job = IPC::Run::start([ 'tdext', $utility, 'script' ], '>&', \my $output);

	Time::HiRes::sleep($seconds);
	$job->signal('KILL');
	$job->finish;
	$node->poll_query_until('postgres', q{SELECT count(*) = 0 FROM pg_stat_activity WHERE usename = 'etl'});
	return sql("SELECT to_regclass('$log') IS NOT NULL OR NOT EXISTS (SELECT FROM t)") eq 't';
}

for my $job (@jobs)
{
	my ($utility, $log, $script) = @{$job};

	write_file('script', $script);
	start_over();

	my $started = time;
	is((utility($utility, $script))[0], 0, "$utility runs unbroken");
	my ($duration, $expected) = (time - $started, outcome());

	for (1 .. $ENV{ROUNDS} // 1)
	{
		my $kills = 0;

		start_over();
		$kills++ while $kills < 5 && interrupt(@{$job}, rand $duration / 2);
		if ($kills == 5)
		{
			my ($code, $output) = utility($utility, $script);
			is($code, 0, '... and after five kills') or diag $output;
		}
		is(outcome(), $expected, "... with the same rows after $kills kills");
	}
}

start_over();
write_file('data', "1|1\nbad|2\nbad|3\n", map { "$_|1\n" } 4 .. 200);
my $limited = "$start.BEGIN MLOAD TABLES t ERRORTABLES errors uv ERRLIMIT 1 CHECKPOINT 100;\n$changes.END MLOAD;\n";
is((utility('mload', $limited))[0], 12, 'a job stops at its error limit');
write_file('data', map { "$_|1\n" } 1 .. 200);
like((utility('mload', $limited))[1], qr/first 100 records of "data" are not those/, 'a restart refuses another file');

done_testing();
