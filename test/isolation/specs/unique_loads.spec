# A load that has stored rows but not checked them yields to other writers, and cannot deadlock
# with them.  An index expression holds it at that point, by a lock that no node would see.

setup
{
  CREATE FUNCTION pause(v int) RETURNS int LANGUAGE plpgsql IMMUTABLE
  AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(v); RETURN v; END';
  CREATE TABLE u (k int, v int) USING tdext WITH (unique_primary_index = 'k', map = 'td_localmap');
  CREATE INDEX ON u (pause(v));
}

teardown { DROP TABLE u; DROP FUNCTION pause; }

session holder
step hold { SELECT pg_advisory_lock(1); }
step release { SELECT pg_advisory_unlock(1); }

session first
step load1 { INSERT INTO u SELECT i, 1 FROM generate_series(1, 1000) i; }
step show { SELECT v, count(*) FROM u GROUP BY v; }

session second
setup { BEGIN; }
step insert2 { INSERT INTO u VALUES (5, 2); }
step load2 { INSERT INTO u SELECT i, 2 FROM generate_series(1000, 1999) i; }
step commit2 { COMMIT; }
step abort2 { ROLLBACK; }

permutation hold load1 insert2 release commit2 show
permutation hold load1 load2 release commit2 show
permutation hold load1 load2 release abort2 show
