-- Teradata's character types and BYTEINT, from a PostgreSQL-dialect session.
CREATE SCHEMA strings;
CREATE TABLE strings.s (
    id int, vi tdext.varchar_ci(8), ci tdext.char_ci(5), vs tdext.varchar_cs(8), cs tdext.char_cs(5));
INSERT INTO strings.s SELECT id, v, v, v, v
FROM (VALUES (1, 'pear'), (2, 'PEAR '), (3, 'fig'), (4, ''), (5, ' '), (6, 'Éclat'), (7, 'éCLAT'),
             (8, E'fig\t'), (9, '_'), (10, NULL)) v (id, v);

-- No search path makes a comparison fall back to text.
SET search_path = '';
SELECT count(DISTINCT vi) AS vi, count(DISTINCT ci) AS ci, count(DISTINCT vs) AS vs,
       count(DISTINCT cs) AS cs FROM strings.s;
SELECT array_agg(id ORDER BY vi, id) AS blind, array_agg(id ORDER BY vs, id) AS exact FROM strings.s;
SELECT min(vi) = '' AS min, max(ci) = 'ÉCLAT' AS max, max(vs) FROM strings.s;
SELECT vi = 'PEAR' AS literal, vi = 'PEAR'::text AS text, 'PEAR'::varchar = ci AS varchar,
       vi = 'PEAR'::char(6) AS bpchar, vi = 'PEAR'::name AS name, vi = ci AS char,
       vi IN ('x'::varchar, 'PEAR'::varchar) AS list, ci = ANY ('{x,PEAR}'::text[]) AS array,
       coalesce(vi, 'x'::varchar) = 'PEAR' AS coalesce, vs = 'pear  '::text AS padded
FROM strings.s WHERE id = 1;

-- One CASESPECIFIC operand makes the comparison exact.
SELECT a.vi = b.vs AS vi_vs, a.cs = b.ci AS cs_ci, a.vs = b.cs AS vs_cs, a.vs = 'PEAR' AS literal,
       pg_typeof(coalesce(a.vi, b.vs))
FROM strings.s a, strings.s b WHERE a.id = 1 AND b.id = 2;

-- LIKE follows the case rule and counts trailing blanks.
SELECT pattern, array_agg(id ORDER BY id) FILTER (WHERE vi LIKE pattern) AS vi,
       array_agg(id ORDER BY id) FILTER (WHERE ci LIKE pattern) AS ci,
       array_agg(id ORDER BY id) FILTER (WHERE vs LIKE pattern) AS vs
FROM strings.s, unnest('{pE%,pear,%G,_clat,é%T,\\_,%e%r%,""}'::text[]) WITH ORDINALITY p (pattern, n)
GROUP BY n, pattern ORDER BY n;
SELECT 'a'::tdext.varchar_ci LIKE '\';
RESET search_path;

-- The matcher and the order agree with text's over generated strings.
SELECT setseed(0.25);
CREATE TABLE strings.words AS
SELECT DISTINCT (SELECT coalesce(string_agg(substr('aAbéÉ %_', 1 + floor(random() * 8)::int, 1), ''), '')
                 FROM generate_series(1, n % 11)) COLLATE "C" AS w
FROM generate_series(1, 250) n;
ALTER TABLE strings.words ADD u text COLLATE "C";
UPDATE strings.words SET u = translate(w, 'abé', 'ABÉ');
SELECT count(*) FILTER (WHERE (a.w::tdext.varchar_ci LIKE b.w) <> (a.u LIKE b.u)) AS blind_like,
       count(*) FILTER (WHERE (a.w::tdext.varchar_cs LIKE b.w) <> (a.w LIKE b.w)) AS exact_like,
       count(*) FILTER (WHERE (a.w::tdext.varchar_ci < b.w) <> (rpad(a.u, 12) < rpad(b.u, 12))) AS blind,
       count(*) FILTER (WHERE (a.w::tdext.varchar_cs < b.w) <> (rpad(a.w, 12) < rpad(b.w, 12))) AS exact,
       count(*) FILTER (WHERE (tdext.ci_hash(a.w::tdext.varchar_ci) = tdext.ci_hash(b.w::tdext.char_ci))
                              <> (rtrim(a.u) = rtrim(b.u))) AS hash
FROM strings.words a, strings.words b;
SELECT (SELECT array_agg(w) FROM (SELECT w FROM strings.words ORDER BY w::tdext.varchar_ci, w) s)
       = array_agg(w ORDER BY rpad(u, 12), w) AS sorted
FROM strings.words;
SELECT count(DISTINCT v), count(DISTINCT tdext.ci_hash(v))
FROM unnest(ARRAY[repeat('é', 5000), repeat('É', 5000) || ' ']::tdext.varchar_ci[]) v;

-- Lengths are those of varchar and char; CHAR keeps its padding as text.
INSERT INTO strings.s (vi) VALUES ('123456789');
SELECT '123456789'::tdext.varchar_ci(3) AS cut, ci || '|' AS padded, length(ci)
FROM strings.s WHERE id = 3;
COPY (SELECT vi, ci FROM strings.s WHERE id < 3) TO STDOUT;

-- Unique indexes, and index scans and hash joins on mixed types.
CREATE TABLE strings.k (k tdext.varchar_ci(9) PRIMARY KEY);
INSERT INTO strings.k VALUES ('Pear');
INSERT INTO strings.k VALUES ('PEAR  ');
SET enable_seqscan = off;
SET enable_bitmapscan = off;
EXPLAIN (COSTS OFF) SELECT * FROM strings.k WHERE k = 'PEAR'::varchar;
SELECT * FROM strings.k WHERE k = 'PEAR'::varchar;
RESET enable_seqscan;
RESET enable_bitmapscan;
SET enable_nestloop = off;
SET enable_mergejoin = off;
SELECT id FROM strings.s JOIN strings.k ON k = vs::text ORDER BY 1;
SET enable_mergejoin = on;
SET enable_hashjoin = off;
SELECT id FROM strings.s JOIN strings.k ON k = ci ORDER BY 1;
RESET enable_nestloop;
RESET enable_hashjoin;
SELECT count(*), bool_and(amvalidate(oid)) FROM pg_opclass WHERE opcnamespace = 'tdext'::regnamespace
    AND opcname ~ 'char_c[is]_ops';

-- PostgreSQL's own string types keep their rules.
SELECT 'a'::varchar = 'A' AS varchar, 'a'::varchar = 'A'::text AS text, 'a'::name = 'A'::varchar AS name,
       'a'::char(2) = 'A'::varchar AS bpchar, 'a' = 'A' AS unknown, pg_typeof(max('a'::varchar));

SELECT 127::tdext.byteint + 1 AS sum, (-128)::tdext.byteint AS lowest;
SELECT 128::tdext.byteint;

SET client_min_messages = warning;
DROP SCHEMA strings CASCADE;
