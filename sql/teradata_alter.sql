-- Changing tables in Teradata's spelling; copies, temporary tables, indexes and statistics.
CREATE SCHEMA depot;
\set SHOW_CONTEXT never
\pset format unaligned
SET tdext.dialect = 'teradata';
DATABASE depot;

CREATE MULTISET TABLE part (id INT NOT NULL, name VARCHAR(10) TITLE 'Name', weight DECIMAL(5,1) DEFAULT 1,
  made DATE FORMAT 'DD/MM/YYYY', CONSTRAINT light CHECK (weight < 100))
PRIMARY INDEX (id) PARTITION BY RANGE_N(id BETWEEN 1 AND 30 EACH 10) INDEX by_name (name);
INS part (5, 'bolt', 1.5, DATE '2024-03-05'); INS part (15, 'nut', 2, NULL);
INS part (25, 'Nut', 2, NULL); INS part (25, 'NUT', 2, NULL);

-- CREATE TABLE AS a table keeps kind, indexes and attributes; AS a query does not.
CREATE TABLE same AS part WITH DATA AND STATISTICS;
SHOW TABLE same;
CREATE TABLE other (a, b, c, d) AS part WITH NO DATA UNIQUE PRIMARY INDEX (a);
SHOW TABLE other;
CREATE TABLE derived AS (SEL name, weight * 2 AS twice, made FROM part) WITH DATA;
SHOW TABLE derived;
CREATE MULTISET TABLE listed (n CHAR(2), w NOT NULL) AS (LOCKING ROW FOR ACCESS SEL name, weight FROM part)
WITH DATA NO PRIMARY INDEX;
SEL (SEL COUNT(*) FROM same) AS same, (SEL COUNT(*) FROM other) AS other,
    (SEL COUNT(*) FROM derived) AS derived, (SEL COUNT(*) FROM listed WHERE n = 'nu') AS listed;
CT counted (n INT GENERATED ALWAYS AS IDENTITY, v INT);
INS counted (v) VALUES (1);
CT counted2 AS counted WITH DATA;
INS counted2 (v) VALUES (2);
SEL * FROM counted2 ORDER BY 1;

-- Columns, constraints and options.
ALTER TABLE part ADD colour CHAR(3) DEFAULT 'red' UPPERCASE NOT NULL, ADD name VARCHAR(20), DROP made;
ALTER TABLE part ADD weight FORMAT 'ZZ9.9' NO DEFAULT COMPRESS (1.0, 2.0), RENAME weight TO mass;
ALTER TABLE part, FALLBACK, DATABLOCKSIZE = 32768 BYTES IMMEDIATE;
ALTER TABLE part MODIFY CONSTRAINT light CHECK (mass < 50);
ALTER TABLE part ADD CHECK (id > 0), ADD FOREIGN KEY (id) REFERENCES WITH NO CHECK OPTION other (a);
SHOW TABLE part;
SEL DISTINCT colour, CAST(mass AS CHAR(5)) AS mass FROM part WHERE id = 5;
ALTER TABLE part DROP CONSTRAINT light, DROP CHECK, DROP FOREIGN KEY (id) REFERENCES WITH NO CHECK OPTION other (a);
ALTER TABLE part DROP CONSTRAINT light;
ALTER TABLE other ADD CONSTRAINT named UNIQUE (b), ADD PRIMARY KEY (c);
ALTER TABLE other DROP CONSTRAINT named, DROP PRIMARY KEY (c), ADD d NOT NULL;
ALTER TABLE counted DROP n IDENTITY;
INS counted (77, 2);
SEL * FROM counted ORDER BY 1;
ALTER TABLE part ADD missing FORMAT '9';
ALTER TABLE part DROP id;

-- Ranges and the primary index.
CT saved AS part WITH NO DATA NO PRIMARY INDEX;
ALTER TABLE part MODIFY PRIMARY INDEX DROP RANGE BETWEEN 1 AND 10 ADD RANGE BETWEEN 31 AND 40 WITH INSERT INTO saved;
SEL DISTINCT id, PARTITION FROM part ORDER BY 1;
SEL id FROM saved;
ALTER TABLE part MODIFY DROP RANGE WHERE PARTITION BETWEEN 1 AND 1 WITH DELETE;
SEL ConstraintText, DefinedCombinedPartitions FROM DBC.PartitioningConstraintsV
WHERE DatabaseName = 'depot' AND TableName = 'part';
ALTER TABLE other MODIFY NOT UNIQUE PRIMARY INDEX pi (b) PARTITION BY CASE_N(a < 5, NO CASE);
SHOW TABLE other;
ALTER TABLE other MODIFY NO PRIMARY INDEX NOT PARTITIONED;
HELP INDEX other;
CT rolling (id INT, d DATE) PRIMARY INDEX (id)
PARTITION BY RANGE_N(d BETWEEN CURRENT_DATE - 10 AND CURRENT_DATE + 10 EACH INTERVAL '7' DAY);
INS rolling (1, CURRENT_DATE);
ALTER TABLE rolling TO CURRENT WITH DELETE;
SEL id FROM rolling;
SHOW TABLE rolling;

-- Secondary indexes have their names within a table.
CREATE UNIQUE INDEX by_name (twice) ON derived;
CREATE INDEX (name, made), INDEX dates ALL (made) ORDER BY VALUES (made) ON derived;
CREATE INDEX again (made, name) ON derived;
INS derived ('x', 3, NULL);
HELP INDEX derived;
DROP INDEX by_name ON derived;
DROP INDEX (name, made) ON derived;
DROP INDEX by_name ON derived;
INS derived ('x', 3, NULL);

-- Join and hash indexes are recorded, and keep their tables from being dropped.
CREATE JOIN INDEX ji, NO FALLBACK AS SELECT (p.id, p.name), (s.weight, s.ROWID)
FROM part p INNER JOIN same s ON p.id = s.id PRIMARY INDEX (id);
CREATE JOIN INDEX totals AS SELECT name, SUM(weight) AS total FROM same GROUP BY name;
CREATE HASH INDEX hi (name) ON same BY (name) ORDER BY HASH (name);
COLLECT STATISTICS ON ji COLUMN id;
SEL TableName, TableKind FROM DBC.TablesV WHERE DatabaseName = 'depot' AND TableKind IN ('I', 'N') ORDER BY 1;
SHOW JOIN INDEX totals;
DROP TABLE same;
DROP JOIN INDEX ji; DROP JOIN INDEX totals; DROP HASH INDEX hi;

-- Statistics.
COLLECT STATISTICS USING SAMPLE 10 PERCENT COLUMN (id), COLUMN (name, weight) AS pair, COLUMN PARTITION ON same;
COLLECT STATS ON same INDEX by_name;
COLLECT STAT same COLUMN id;
COLLECT SUMMARY STATISTICS ON same;
SEL ColumnName, StatsName, RowCount, UniqueValueCount FROM DBC.StatsV
WHERE DatabaseName = 'depot' AND TableName = 'same' ORDER BY StatsId;
DROP STATISTICS COLUMN pair ON same;
SHOW STATISTICS ON same;
COLLECT STATISTICS ON same COLUMN nothing;
DROP STATS ON same;
HELP STATISTICS same;

-- RENAME and COMMENT.
RENAME TABLE same TO kept;
RENAME TABLE depot.kept AS depot.part;
COMMENT ON TABLE kept IS 'it''s kept';
COMMENT ON COLUMN kept.name AS 'what it is called';
COMMENT depot.kept.id 'its number';
COMMENT ON DATABASE depot 'all parts';
COMMENT ON kept;
COMMENT ON depot;
HELP TABLE kept;

-- Volatile tables lose their rows at the end of each request unless told otherwise.
CREATE VOLATILE TABLE fleeting (a INT);
CREATE VOLATILE MULTISET TABLE kept, NO LOG AS (SEL id FROM kept) WITH DATA PRIMARY INDEX (id) ON COMMIT PRESERVE ROWS;
INS fleeting (1);
SEL (SEL COUNT(*) FROM fleeting) AS fleeting, (SEL COUNT(*) FROM kept) AS kept;
BT; INS fleeting (1); SEL COUNT(*) FROM fleeting; ET;
COLLECT STATISTICS COLUMN (id) ON kept;
SEL COUNT(*) FROM DBC.TablesV WHERE TableName = 'fleeting';
CREATE VOLATILE TABLE depot.qualified (a INT);
DROP TABLE kept;
SEL COUNT(name) FROM kept;

-- A global temporary table's definition is permanent, and its rows are the session's.
CREATE GLOBAL TEMPORARY TABLE scratch (a INT DEFAULT 4, b CHAR(2) UPPERCASE) UNIQUE PRIMARY INDEX (a)
ON COMMIT PRESERVE ROWS;
INS scratch (b) VALUES ('x');
\set VERBOSITY sqlstate
INS depot.scratch (4, 'y');
\set VERBOSITY default
SEL scratch.a, b FROM scratch;
ALTER TABLE scratch ADD c INT;
CREATE VIEW over_scratch AS SEL a FROM scratch;
\connect
SET tdext.dialect = 'teradata';
SEL COUNT(*) FROM depot.scratch;
INS depot.scratch (1, 'z');
DROP TEMPORARY TABLE depot.scratch;
SEL COUNT(*) FROM depot.scratch;
SHOW TABLE depot.scratch;
DROP TABLE depot.scratch ALL;

SET tdext.dialect = 'postgres';
SET client_min_messages = warning;
DROP SCHEMA depot CASCADE;
