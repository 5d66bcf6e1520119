# The daily cycle of archives and journals, between one instance and three nodes in both directions.
use strict;
use warnings;

use Tdext::Cluster qw(start_cluster);
use Tdext::Program qw(use_server utility);
use Tdext::Server qw(start_server);
use Test::More;

my $one = start_server('cycle_one');
my ($three) = start_cluster('cycle_three', 3);

use_server($_) for $one, $three;
$_->safe_psql('postgres', 'GRANT CREATE ON DATABASE postgres TO etl') for $one, $three;

sub on
{
	my ($node, $name, $script) = @_;

	return utility([ $name, '-h', $node->host, '-p', $node->port ], ".LOGON tdp/etl;\n$script\n");
}

sub run_ok
{
	my ($node, $name, $script) = @_;
	my ($code, $output) = on($node, $name, $script);

	is($code, 0, "$name: " . $script =~ s/\n.*//sr) or diag $output;
	return $output;
}

sub rows
{
	my ($node, $database, @tables) = @_;

	return $node->safe_psql('postgres',
		join q{}, map { "SELECT count(*), md5(string_agg(t::text, '' ORDER BY t::text)) FROM $database.$_ t;" } @tables ? @tables : qw(sales items));
}

# A bulk load with duplicate rows, changes to packed and new rows, and one that is undone.
sub work
{
	my ($node, $database, $day) = @_;

	run_ok($node, 'bteq', <<"SCRIPT");
DATABASE $database;
INSERT INTO sales SELECT day_of_calendar MOD 700, $day FROM sys_calendar.calendar WHERE year_of_calendar BETWEEN 2020 AND 2023;
UPDATE sales SET id = id + 1, amount = amount + 10 WHERE id MOD 7 = $day;
DELETE FROM sales WHERE id MOD 11 = $day;
INSERT INTO items (name) VALUES ('day $day');
BT; DELETE FROM items; ABORT;
SCRIPT
	return;
}

for my $case ([ 'grown', $one, $three ], [ 'shrunk', $three, $one ])
{
	my ($database, $source, $target) = @{$case};
	my $day = sub { "RESTORE JOURNAL TABLE ($database.j), FILE = day$_[0];\nROLLFORWARD ($database), USE RESTORED JOURNAL;\n" };
	my @saved;

	run_ok($source, 'bteq', <<"SCRIPT");
CREATE DATABASE $database AS PERM = 1e9, DEFAULT JOURNAL TABLE = $database.j;
CREATE MULTISET TABLE $database.sales, BEFORE JOURNAL, AFTER JOURNAL (id INTEGER, amount DECIMAL(9,2)) PRIMARY INDEX (id);
CREATE TABLE $database.items, BEFORE JOURNAL, AFTER JOURNAL (id INTEGER GENERATED ALWAYS AS IDENTITY, name VARCHAR(9))
  UNIQUE PRIMARY INDEX (id) UNIQUE INDEX (name);
SCRIPT

	# The first day's journal also has changes that the full archive has.
	work($source, $database, 0);
	run_ok($source, 'arc', "ARCHIVE DATA TABLES ($database), RELEASE LOCK, FILE = whole;");
	$saved[0] = rows($source, $database);
	for my $n (1 .. 3)
	{
		work($source, $database, $n);
		$saved[$n] = rows($source, $database);
		run_ok($source, 'arc', "CHECKPOINT ($database.j), WITH SAVE, NAMED day$n;\nARCHIVE JOURNAL TABLE ($database.j), RELEASE LOCK, FILE = day$n;\n"
			  . "DELETE SAVED JOURNAL ($database.j);");
	}
	work($source, $database, 4);

	run_ok($target, 'arc', "RESTORE DATA TABLES ($database), RELEASE LOCK, FILE = whole;");
	is(rows($target, $database), $saved[0], "$database: the full archive restores");
	run_ok($target, 'arc', $day->(1));
	is((on($target, 'arc', $day->(3)))[0], 12, 'a day that is left out is refused');
	is(rows($target, $database), $saved[1], '... and changes nothing');
	run_ok($target, 'arc', $day->(2) . $day->(3));
	is(rows($target, $database), $saved[3], 'every row is back, up to the last saved checkpoint');
	is($target->safe_psql('postgres', "INSERT INTO $database.items (name) VALUES ('new') RETURNING id > 4"), 't', 'identities go on after them');

	my $now = rows($source, $database);
	my $back = "ROLLBACK ($database), TO mistake, USE CURRENT JOURNAL, RELEASE LOCK";

	run_ok($source, 'arc', "CHECKPOINT ($database), NAMED Mistake;");
	work($source, $database, 5);
	like(run_ok($source, 'arc', "$back, DRY RUN;"), qr/"items": 1 rows would be deleted, 0 inserted/, 'a dry run counts');
	is((on($source, 'arc', "ROLLBACK ($database.sales), TO unknown;"))[0], 12, 'an unknown checkpoint is refused');
	run_ok($source, 'arc', "$back;");
	is(rows($source, $database), $now, 'ROLLBACK undoes a day');

	run_ok($source, 'arc', "COPY DATA TABLES (${database}_copy) (FROM ($database)), FILE = whole;\n"
		  . "COPY JOURNAL TABLE (${database}_copy.j) (FROM ($database.j), APPLY TO (${database}_copy.sales)), FILE = day1;\n"
		  . "ROLLFORWARD (${database}_copy), TO day1, USE RESTORED JOURNAL;\n"
		  . "COPY DATA TABLES ($database.beside) (FROM ($database.sales)), FILE = whole;\n"
		  . "COPY DATA TABLES ($database.plain) (FROM ($database.sales), NO JOURNAL), FILE = whole;");
	is(rows($source, "${database}_copy") . rows($source, $database), $saved[1] . $now, 'a copy rolls forward by itself');
	like((on($source, 'arc', "ROLLBACK ($database.plain);"))[1], qr/has no journal/, 'NO JOURNAL');
	run_ok($source, 'bteq', "CHECKPOINT $database.j, NAMED two;\nDELETE FROM $database.beside WHERE id < 99;");
	run_ok($source, 'arc', "ROLLBACK ($database.sales), TO two;");
	is(rows($source, $database), $now, 'changes to a copy are not taken for changes to its original');

	run_ok($source, 'arc', "RESTORE DATA TABLES ($database.sales), FILE = whole;\n"
		  . join(q{}, map { $day->($_) =~ s/\($database\)/($database.sales)/r } 1 .. 3)
		  . "ROLLFORWARD ($database.sales), TO mistake, USE CURRENT JOURNAL;");
	is(rows($source, $database), $now, 'a table is recovered in place, last from the current journal');
}

done_testing();
