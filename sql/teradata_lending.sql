-- The right to drop a table also lets a user change it, but never run code as its owner.
\set SHOW_CONTEXT never
\pset format unaligned
CREATE ROLE regress_etl;
CREATE ROLE regress_tuner;
SET tdext.dialect = 'teradata';
CREATE DATABASE Depot AS PERM = 1e6;
DATABASE depot;
DO 'BEGIN CREATE DOMAIN depot.trap AS integer; END';
CREATE MULTISET TABLE Parcel (Id INT, Sent DATE) PRIMARY INDEX (id)
PARTITION BY RANGE_N(sent BETWEEN DATE '2024-01-01' AND DATE '2024-02-29' EACH INTERVAL '1' MONTH);
INS parcel (1, '2024-01-05'); INS parcel (2, '2024-02-05');
CT secret (Id INT NOT NULL PRIMARY KEY, Sent DATE);
CREATE FUNCTION half (n INT) RETURNS INT LANGUAGE SQL DETERMINISTIC RETURN n / 2;
GRANT DROP TABLE ON depot.parcel TO regress_etl;
GRANT INDEX ON depot.parcel TO regress_tuner;

SET ROLE regress_tuner;
CREATE INDEX by_day (sent) ON parcel;
CREATE INDEX (id, sent) ON parcel;
DROP INDEX (id, sent) ON parcel;
ALTER TABLE parcel ADD weight INT;
CREATE INDEX (sent) ON secret;

SET ROLE regress_etl;
ALTER TABLE parcel ADD Weight INT DEFAULT 1 CHECK (weight BETWEEN 1 AND 30),
  ADD Seen TIMESTAMP(0) DEFAULT CURRENT_TIMESTAMP(0);
ALTER TABLE parcel MODIFY PRIMARY INDEX DROP RANGE BETWEEN DATE '2024-01-01' AND DATE '2024-01-31'
  ADD RANGE BETWEEN DATE '2024-03-01' AND DATE '2024-03-31' WITH DELETE;
COMMENT ON COLUMN parcel.weight IS 'in kg';
ALTER TABLE secret ADD weight INT;
ALTER TABLE parcel ADD CHECK (half(id) > 0);
ALTER TABLE parcel ADD stolen VARCHAR(99) DEFAULT (pg_read_file('PG_VERSION'));
ALTER TABLE parcel ADD stolen depot.trap;
ALTER TABLE parcel ADD FOREIGN KEY (id) REFERENCES secret (id);
ALTER TABLE parcel MODIFY ADD RANGE BETWEEN half(8) AND 9;
ALTER TABLE parcel TO CURRENT WITH INSERT INTO secret;
RENAME TABLE parcel TO Packet;
SET ROLE NONE;
GRANT TABLE ON depot TO regress_etl;
SET ROLE regress_etl;
RENAME TABLE parcel TO Packet;
ALTER TABLE secret ADD weight INT;
SET ROLE NONE;

-- Names are shown as they were first written.
SHOW TABLE packet;
SEL id, weight FROM packet;
SEL DatabaseName, TableName, ColumnName, CommentString FROM DBC.ColumnsV
WHERE DatabaseName = 'DEPOT' AND ColumnName = 'WEIGHT' ORDER BY 2;

-- A view that loses its table and gets it back keeps its security options.
CREATE VIEW guarded AS SEL id FROM secret;
GRANT SELECT ON guarded TO regress_tuner;
SET tdext.dialect = 'postgres';
ALTER VIEW depot.guarded SET (security_invoker = true);
SET tdext.dialect = 'teradata';
DROP TABLE secret;
CT secret (id INT);
SET ROLE regress_tuner;
SEL * FROM guarded;
SET ROLE NONE;
SHOW SEL * FROM guarded;

-- Functions in SYSLIB are found from every database.
REPLACE FUNCTION SYSLIB.twice (n INT) RETURNS INT LANGUAGE SQL DETERMINISTIC RETURN n * 2;
SEL twice(21) AS answer;

SET tdext.dialect = 'postgres';
SET client_min_messages = warning;
RESET search_path;
DROP SCHEMA depot, syslib CASCADE;
DROP ROLE regress_etl, regress_tuner;
