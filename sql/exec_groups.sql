-- Aggregation in steps: each query runs serially, with workers and spilling, against its heap twin.
CALL twin.reset();
CREATE TABLE h.f AS
SELECT g AS id, g % 7 AS few, (g * 7919) % 5003 AS many, g::bigint * 1000003 % 9001 * 1000003 AS sparse,
       nullif(g % 5, 0)::smallint AS small, (g % 1000 / 100.0 - 3)::numeric(12, 2) AS price,
       CASE WHEN g % 11 > 0 THEN round(g / 7.0, g % 4) END AS loose, (g % 64) / 4.0::float8 AS dbl,
       (g % 8 / 2.0)::real AS flt, nullif(g % 3, 0) = 1 AS flag, date '2024-01-01' + g % 400 AS day,
       'tag' || g % 13 AS tag, CASE WHEN g % 17 > 0 THEN 'a rather long name ' || g % 6007 END AS name,
       ('c' || g % 4)::char(5) AS code, g % 90 * interval '1 hour' AS span
FROM generate_series(1, 12000) g;
CREATE TABLE t.f (LIKE h.f) USING tdext;
INSERT INTO t.f SELECT * FROM h.f WHERE id <= 6000;
SELECT FROM tdext.pack('t.f');
INSERT INTO t.f SELECT * FROM h.f WHERE id BETWEEN 6001 AND 11500;
SELECT FROM tdext.pack('t.f');
INSERT INTO t.f SELECT * FROM h.f WHERE id > 11500;

-- Without keys, also over no rows.
SELECT twin.spill('SELECT count(*), count(small), sum(id), sum(sparse), sum(price), sum(loose), avg(small),
                          avg(price), avg(loose), min(day), max(name), min(loose), bool_and(flag), bool_or(flag) FROM f');
SELECT twin.modes('SELECT count(*), sum(price), avg(id), max(tag), sum(dbl), stddev(id), bit_or(id) FROM f WHERE id < 0');
SELECT twin.modes('SELECT few, count(*) FROM f WHERE id < 0 GROUP BY few');

-- Keys that index an array, and keys that are hashed.
SELECT twin.spill('SELECT few, small, flag, tag, code, count(*), sum(price), min(id) FROM f GROUP BY 1, 2, 3, 4, 5');
SELECT twin.spill('SELECT many, count(small), sum(loose), avg(price), max(name) FROM f GROUP BY 1');
SELECT twin.spill('SELECT sparse, name, count(*), min(tag) FROM f GROUP BY 1, 2');
SELECT twin.spill('SELECT price, dbl, span, count(*) FROM f GROUP BY 1, 2, 3');
SELECT twin.spill('SELECT count(*), sum(n * n) FROM (SELECT count(*) AS n FROM f GROUP BY round(loose / 9, few)) s');
SELECT twin.spill('SELECT DISTINCT name FROM f');
SELECT twin.spill('SELECT day, sum(id) FROM f GROUP BY day HAVING sum(id) > 185000');

-- Sums keep the display scale of their inputs, and leave 96 bits for numeric when they must.
SELECT twin.spill('SELECT few, sum(CASE WHEN few > 3 THEN price ELSE 0 END), sum(price / 7), avg(loose / 3) FROM f GROUP BY 1');
SELECT twin.spill('SELECT many, sum(price * 1e30), sum(9223372036854775807 - id), avg(id * 1e-50) FROM f GROUP BY 1');
SELECT twin.spill($$SELECT few, sum(v), avg(v), max(v), variance(v) FROM (SELECT few, CASE id WHEN 7 THEN 'NaN'
    WHEN 8 THEN 'Infinity' WHEN 9 THEN 'Infinity' WHEN 11993 THEN '-Infinity' ELSE loose END AS v FROM f) s GROUP BY 1$$);

-- Variances, exact for integers and numerics.
SELECT twin.spill('SELECT few, stddev(id), var_pop(sparse), stddev_pop(sparse), stddev_samp(price), variance(loose),
                          stddev(few), avg(price) FROM f GROUP BY 1');
SELECT twin.spill('SELECT variance(id * 1e-16383), stddev(9e131071 + id), stddev(price * (1 - few)), stddev(id * 1e40) FROM f WHERE id < 5');
SELECT twin.spill('SELECT id, stddev(price), stddev_pop(price) FROM f WHERE id < 20 GROUP BY 1');
SELECT twin.spill($$SELECT few, sum(dbl), sum(flt), avg(dbl), avg(flt), min(dbl), max(flt), sum(-0.0::float8 * dbl),
                           round(stddev(dbl)::numeric, 8), round(var_pop(flt)::numeric, 8) FROM f GROUP BY 1$$);
SELECT twin.modes('SELECT sum(dbl * 1e307) FROM f');

-- Aggregates that run through their own functions.
SELECT twin.spill('SELECT many, bit_xor(id), sum(span), avg(span), sum(price::money), regr_count(small, id) FROM f GROUP BY 1');
SELECT twin.spill('SELECT round(corr(dbl, small)::numeric, 8), max(ARRAY[few, id]), min(span) FROM f');

-- A state that its function expands in place is not copied for each row.
CREATE AGGREGATE h.gather(anycompatible) (SFUNC = array_append, STYPE = anycompatiblearray, COMBINEFUNC = array_cat,
                                          INITCOND = '{}', PARALLEL = SAFE);
SELECT twin.spill('SELECT many, cardinality(h.gather(name)), id IN (1, 2), 7 = ANY (h.gather(id)) FROM f GROUP BY 1, 3');
SELECT (jsonb_path_query_first(p::jsonb, '$.**."Peak Memory"'))::int < 20000 AS small
FROM twin.plan('SELECT h.gather(id) FROM f GROUP BY flag', 'ANALYZE, FORMAT JSON') p;

-- The least and greatest strings of a few groups.
SELECT twin.spill('SELECT few, min(tag), max(tag), min(name COLLATE "C"), max(name COLLATE "C"), max(code),
                          min(md5(name) COLLATE "C"), max(md5(name) COLLATE "C"), min(loose), max(loose * 1e30) FROM f GROUP BY 1');

-- FILTER guards its arguments.
SELECT twin.spill('SELECT tag, sum(100 / few) FILTER (WHERE few > 0), count(*) FILTER (WHERE flag),
                          max(name) FILTER (WHERE id < 0), count(*) FROM f GROUP BY 1');

-- DISTINCT aggregates, grouping sets and set operations are built from the same groups.
SELECT twin.spill('SELECT few, count(DISTINCT name), sum(DISTINCT small), count(*) FROM f GROUP BY 1');
SELECT twin.spill('SELECT small, tag, grouping(small, tag), sum(price) FROM f GROUP BY ROLLUP (small, tag)');
SELECT twin.spill('SELECT many FROM f INTERSECT ALL SELECT small FROM f');
SELECT twin.spill('SELECT few FROM f EXCEPT ALL SELECT small FROM f');
SELECT twin.spill('SELECT name FROM f UNION SELECT tag FROM f');

-- Groups that never repeat pass the first table unmerged, and those that keep coming let it grow.
CREATE TABLE h.n AS SELECT g::bigint AS n FROM generate_series(0, 399) g;
CREATE TABLE t.n USING tdext AS TABLE h.n;
SET search_path = t;
SELECT count(*), sum(c), max(c)
FROM (SELECT count(*) AS c FROM n a, n b, n c WHERE c.n < 3 GROUP BY (a.n * 1200 + b.n * 3 + c.n) * 1000003) s;
SELECT count(*), min(c), max(c)
FROM (SELECT count(*) AS c FROM n a, n b, n c WHERE c.n < 8 GROUP BY (a.n * 400 + b.n) * 1000003) s;

-- With next to no memory, partitions are split again.
SET tdext.query_memory = '64kB';
SELECT count(*), min(c), max(c), sum(k)
FROM (SELECT a.n * 400 + b.n AS k, count(*) AS c FROM n a, n b, n c WHERE c.n < 2 GROUP BY 1) s;
RESET tdext.query_memory;
RESET search_path;
CALL twin.reset();
