# A grant on a database reaches a table that is being created at the same time, in either order.

setup
{
	DO LANGUAGE teradata 'CREATE DATABASE racing AS PERM = 0; CREATE ROLE regress_racer';
}

teardown
{
	DO LANGUAGE teradata 'DELETE DATABASE racing; DROP DATABASE racing; DROP ROLE regress_racer';
}

session creator
step create { BEGIN; DO LANGUAGE teradata 'CREATE TABLE racing.t (a INTEGER)'; }
step created { COMMIT; }
step check { SELECT has_table_privilege('regress_racer', 'racing.t', 'SELECT'); }

session grantor
step grant { BEGIN; DO LANGUAGE teradata 'GRANT SELECT ON racing TO regress_racer'; }
step granted { COMMIT; }

permutation create grant created granted check
permutation grant create granted created check
