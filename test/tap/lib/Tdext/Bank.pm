# Two accounts on two nodes, and a receipt on the PE for each transfer between them.
package Tdext::Bank;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(open_bank answer $TRANSFER $BOOKS);

our $TRANSFER = 'CALL transfer()';

# "n,n,n" after n transfers.
our $BOOKS = 'SELECT (SELECT -balance FROM account WHERE id = on_node(1)), '
  . '(SELECT sum(balance) FROM account WHERE balance >= 0), (SELECT count(*) FROM receipt)';

# Makes the tables, and on_node(n [, skip]), which returns an id that lies on that node.
sub open_bank
{
	my ($pe) = @_;

	$pe->safe_psql(
		'postgres', q{
		CREATE TABLE placed USING heap AS
		SELECT node, array_agg(id ORDER BY id) AS ids FROM generate_series(1, 100) id
		JOIN tdext.amps ON amp = tdext.hashamp(tdext.hashbucket(tdext.hashrow(id))) GROUP BY node;
		CREATE FUNCTION on_node(n int, skip int DEFAULT 0) RETURNS int LANGUAGE sql IMMUTABLE
		RETURN (SELECT ids[skip + 1] FROM placed WHERE node = 'node' || n);
		CREATE TABLE receipt () USING heap;
		CREATE TABLE account (id int, balance int) USING tdext WITH (unique_primary_index = 'id');
		CREATE PROCEDURE transfer() LANGUAGE plpgsql AS $$
		BEGIN
			UPDATE account SET balance = balance - 1 WHERE id = on_node(1);
			UPDATE account SET balance = balance + 1 WHERE id = on_node(2);
			INSERT INTO receipt DEFAULT VALUES;
		END $$;
		INSERT INTO account VALUES (on_node(1), 0), (on_node(2), 0)});
	return;
}

# The rows and SQLSTATEs among a Tdext::Client's replies, joined by blanks.
sub answer
{
	my ($replies) = @_;

	return join q{ }, map { /^[DE]:(.*)/s } split /[|]/, $replies;
}

1;
