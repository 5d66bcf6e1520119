-- Joins in steps: each query runs serially, with workers and spilling, against its heap twin.
CALL twin.reset();
CREATE TABLE h.big AS
SELECT g AS id, nullif(g % 5000, 13) AS dense, (g % 7001)::bigint * 1000003 AS sparse, g % 10 AS few,
       CASE WHEN g % 19 > 0 THEN 'a rather long name ' || g % 4500 END AS name,
       (g % 3000 / 10.0)::numeric(8, 1) AS amount
FROM generate_series(1, 9000) g;
CREATE TABLE h.mid AS
SELECT g AS id, nullif(g + 1000, 1013)::bigint AS dense, (g * 2)::bigint * 1000003 AS sparse,
       CASE WHEN g % 3 = 0 THEN 1 ELSE g END AS skewed, nullif(g % 4, 3) AS few,
       CASE WHEN g % 23 > 0 THEN 'a rather long name ' || g END AS name, (g / 100.0)::numeric(9, 2) AS amount
FROM generate_series(1, 6000) g;
CREATE TABLE t.big USING tdext AS TABLE h.big;
CREATE TABLE t.mid USING tdext AS TABLE h.mid;
ANALYZE h.big, h.mid, t.big, t.mid;

-- Inner joins on each form of key.
SELECT twin.spill('SELECT b.id, m.name FROM big b JOIN mid m USING (dense)');
SELECT twin.spill('SELECT b.id, m.id FROM big b JOIN mid m USING (sparse)');
SELECT twin.spill('SELECT b.id, m.id FROM big b JOIN mid m USING (name)');
SELECT twin.spill('SELECT b.amount, m.amount FROM big b JOIN mid m USING (amount)');
SELECT twin.spill('SELECT b.id, m.name FROM big b JOIN mid m ON b.name = m.name AND b.few = m.few');
SELECT twin.spill('SELECT b.id, m.name FROM big b JOIN mid m ON b.id = m.skewed AND b.few <> m.few');
SELECT twin.spill('SELECT count(*), sum(b.id - m.id) FROM big b JOIN mid m ON b.few IS NOT DISTINCT FROM m.few
                   WHERE b.id < 100 AND m.id < 200');

-- Strings that the join repeats get a dictionary, unless there are too many of them.
SELECT twin.spill('SELECT m.name, count(*) FROM big b JOIN (SELECT id % 10 AS few, left(name, 20) AS name FROM mid WHERE id < 50) m
                   USING (few) GROUP BY 1');
SELECT twin.spill('SELECT count(DISTINCT a.name || a.id), min(a.tag) FROM (SELECT *, id::text AS tag FROM big OFFSET 0) a
                   JOIN (SELECT b.id FROM big b, mid WHERE mid.id <= 4) b USING (id)');

-- Outer joins keep each unmatched row once, whichever side is built.
SELECT twin.spill('SELECT b.id, m.name FROM big b LEFT JOIN mid m ON b.dense = m.dense AND b.few > m.few');
SELECT twin.spill('SELECT b.id, m.name FROM mid m LEFT JOIN big b ON b.dense = m.dense AND b.few > m.few');
SELECT twin.spill('SELECT b.id, m.id, m.name FROM big b FULL JOIN mid m ON b.id = m.skewed AND b.few < 8');
SELECT twin.spill('SELECT b.id, m.id, n.id FROM big b FULL JOIN mid m USING (name) FULL JOIN mid n ON n.sparse = b.sparse');
SELECT twin.modes('SELECT b.id, m.id FROM big b FULL JOIN (SELECT * FROM mid WHERE id < 0) m USING (dense)');

-- Semi and anti joins on either side.
SELECT twin.spill('SELECT id FROM big b WHERE EXISTS (SELECT FROM mid m WHERE m.name = b.name)');
SELECT twin.spill('SELECT name FROM mid m WHERE EXISTS (SELECT FROM big b WHERE b.dense = m.skewed)');
SELECT twin.spill('SELECT id FROM big b WHERE NOT EXISTS (SELECT FROM mid m WHERE m.skewed = b.dense AND m.id > b.id)');
SELECT twin.spill('SELECT name FROM mid m WHERE NOT EXISTS (SELECT FROM big b WHERE b.dense = m.dense AND b.few <> m.few)');

-- NOT IN and IN as a value, with a null on the left, on both sides, and with nothing on the right.
SELECT twin.spill('SELECT id FROM big WHERE dense NOT IN (SELECT id FROM mid WHERE id > 100)');
SELECT twin.spill('SELECT id FROM big WHERE dense NOT IN (SELECT dense FROM mid)');
SELECT twin.modes('SELECT id FROM big WHERE dense NOT IN (SELECT dense FROM mid WHERE id < 0)');
SELECT twin.spill('SELECT id, dense IN (SELECT dense FROM mid), name IN (SELECT name FROM mid WHERE name IS NOT NULL) FROM big');
SELECT twin.modes('SELECT id FROM big b WHERE few = 1 OR EXISTS (SELECT FROM mid m WHERE m.id = b.dense AND m.few > 0)');

-- Scalar subqueries.
CREATE INDEX ON h.mid (skewed);
SELECT twin.spill('SELECT id, (SELECT name FROM mid m WHERE m.skewed = b.id + 1) FROM big b');
SELECT twin.modes('SELECT id, (SELECT name FROM mid m WHERE m.skewed = b.id) FROM big b');
SELECT twin.spill('SELECT id FROM big WHERE name > (SELECT max(name) FROM mid WHERE id < 900)');
SELECT twin.modes('SELECT id FROM big WHERE id = (SELECT id FROM mid WHERE id < 3)');

-- No keys.
SELECT twin.modes('SELECT b.id, m.name FROM big b JOIN mid m ON b.id > m.id + 8990 WHERE b.id > 8980');
SELECT twin.modes('SELECT b.id, m.name FROM (SELECT * FROM big WHERE id < 9) b LEFT JOIN mid m ON m.id < b.id - 4');
SELECT twin.spill('SELECT count(*) FROM big WHERE EXISTS (SELECT FROM mid WHERE few = 2)');

-- One spool read twice, and one filled by two steps.
SELECT twin.spill('WITH s AS (SELECT name, sum(id) AS n FROM big GROUP BY name) SELECT a.name, b.name FROM s a JOIN s b ON a.n = b.n + 2');
SELECT twin.spill('SELECT b.id, u.name FROM big b JOIN (SELECT id, name FROM mid WHERE few = 1 UNION ALL
                   SELECT id, name FROM big WHERE few = 2) u USING (id)');

-- Partitions that are split again, and a key whose rows need several tables.
CREATE VIEW h.many AS SELECT CASE WHEN b.id % 8 = 0 THEN 0 ELSE b.id * 30 + m.id END AS k, b.id FROM h.big b, h.mid m WHERE m.id <= 12;
CREATE VIEW t.many AS SELECT CASE WHEN b.id % 8 = 0 THEN 0 ELSE b.id * 30 + m.id END AS k, b.id FROM t.big b, t.mid m WHERE m.id <= 12;
SET tdext.query_memory = '64kB';
SELECT twin.query('SELECT count(*), count(a.k), count(b.k), sum(a.id), sum(b.id)
                   FROM many a FULL JOIN (SELECT k - 31 AS k, id FROM many UNION ALL SELECT k, id FROM many WHERE id = 1) b
                   ON a.k = b.k AND a.id <> b.id + 7');
RESET tdext.query_memory;
CALL twin.reset();
