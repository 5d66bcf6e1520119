-- The DBC views, HELP and the SHOWBLOCKS macros.
\set SHOW_CONTEXT never
\pset format unaligned
SET tdext.dialect = 'teradata';
CREATE DATABASE mart AS PERM = 16e6;
DATABASE mart;
CREATE MULTISET TABLE fact, FREESPACE = 5 PERCENT (
  id INTEGER NOT NULL, store BYTEINT COMPRESS (1, 2), amount DECIMAL(12,2) DEFAULT 0,
  note VARCHAR(20) CHARACTER SET UNICODE CASESPECIFIC TITLE 'Note', sold DATE, at_time TIMESTAMP(0),
  took INTERVAL HOUR TO MINUTE, valid PERIOD(DATE), n NUMBER, CONSTRAINT positive CHECK (amount >= 0))
PRIMARY INDEX (id)
PARTITION BY (RANGE_N(store BETWEEN 1 AND 4 EACH 1, NO RANGE), CASE_N(amount < 10, NO CASE)) INDEX (sold, store);
CREATE MULTISET TABLE skewed (k INT, v INT) PRIMARY INDEX (k);
INS fact (id, store, amount) SEL day_of_calendar, day_of_week, day_of_month FROM Sys_Calendar.Calendar
WHERE day_of_calendar <= 4000;
INS skewed SEL 0, id FROM fact;
CREATE VIEW totals AS SEL store, SUM(amount) AS total FROM fact GROUP BY 1;
CREATE MACRO by_store (store BYTEINT DEFAULT 1) AS (SEL total FROM totals WHERE store = :store;);
COMMENT ON COLUMN by_store.store IS 'which one';

SEL TableName, TableKind, ProtectionType, JournalFlag, CheckOpt, PIColumnCount, PartitioningLevels,
    FreeSpacePercent, MapName, CAST(RequestText AS CHAR(12)) AS text
FROM DBC.TablesV WHERE DatabaseName = DATABASE AND CreatorName = USER
  AND CreateTimeStamp > CURRENT_TIMESTAMP - INTERVAL '1' HOUR ORDER BY 1;
SEL TableName, ColumnName, ColumnId, ColumnType, ColumnLength, DecimalTotalDigits, DecimalFractionalDigits,
    Nullable, DefaultValue, ColumnFormat, ColumnTitle, UpperCaseFlag, CharType, CompressValueList,
    PartitioningColumn, CommentString
FROM DBC.Columns WHERE DatabaseName = 'Mart' AND TableName <> 'skewed' ORDER BY 1, 3;
SEL ColumnName, ColumnType FROM DBC.ColumnsQV WHERE DatabaseName = 'mart' AND TableName = 'totals' ORDER BY 1;
SEL IndexNumber, IndexType, ColumnName, ColumnPosition FROM DBC.IndicesVX
WHERE DatabaseName = 'mart' AND TableName = 'fact' ORDER BY 1, 4;
SEL ConstraintText, DefinedCombinedPartitions, PartitioningLevels FROM DBC.IndexConstraints WHERE DatabaseName = 'mart';
SEL ConstraintName, ConstraintText FROM DBC.Table_LevelConstraintsV WHERE DatabaseName = 'mart';
SEL t.TVMNameI FROM DBC.TVM t JOIN DBC.Dbase d ON d.DatabaseId = t.DatabaseId
WHERE d.DatabaseNameI = 'MART' AND t.TableKind = 'V';
SEL InfoData FROM DBC.DBCInfo WHERE InfoKey = 'VERSION';
SEL MapName, MapKind, NumberOfAMPs - HASHAMP() AS one FROM DBC.MapsV;
SEL COUNT(*) FROM DBC.JournalsV;
SEL COUNT(*), SUM(AMPCPUTime) FROM DBC.QryLogV WHERE UserName = USER;
-- The tables beneath the views join by their ids.
SEL t.TVMName, i.IndexNumber, f.FieldName FROM DBC.Dbase d
JOIN DBC.TVM t ON t.DatabaseId = d.DatabaseId JOIN DBC.TVFields f ON f.TableId = t.TVMId
JOIN DBC.Indexes i ON i.TableId = f.TableId AND i.FieldId = f.FieldId
WHERE d.DatabaseNameI = 'MART' AND t.CreateText LIKE '%FREESPACE%' ORDER BY 2, i.FieldPosition;
SEL NamedTblCheckCount, UnnamedTblCheckExist, PrimaryKeyIndexId FROM DBC.TablesV WHERE TableName = 'fact';
REPLACE MACRO here AS (SEL DATABASE AS place;);
EXEC here;
DROP MACRO here;

-- The usual queries for skew and space.
SEL TableName, COUNT(*) - HASHAMP() - 1 AS missing_amps, CASE WHEN 100 - AVG(CurrentPerm) / MAX(CurrentPerm) * 100 > 90 THEN 'skewed'
    WHEN MIN(CurrentPerm) > 0 THEN 'spread' END AS verdict
FROM DBC.TableSize WHERE DatabaseName = 'mart' GROUP BY 1 ORDER BY 1;
SEL CAST(SUM(MaxPerm) AS DECIMAL(18,0)) AS max_perm,
    SUM(CurrentPerm) - (SEL SUM(CurrentPerm) FROM DBC.TableSizeV WHERE DatabaseName = 'mart') AS difference,
    (SEL SUM(CurrentPerm) FROM DBC.AllSpaceV WHERE DatabaseName = 'mart') / SUM(CurrentPerm) AS doubled
FROM DBC.DiskSpaceV WHERE DatabaseName = 'mart';

HELP COLUMN fact.id, mart.fact.sold;
HELP COLUMN total FROM skewed, totals;
HELP COLUMN skewed.*;
HELP COLUMN fact.nothing;
HELP TABLE nothing;
HELP DATABASE nowhere;

-- SHOWBLOCKS.
EXEC DBC.CreateFsysInfoTable('mart', 'Blocks_M', 'PERM', 'N', 'SHOWBLOCKS', 'M');
EXEC DBC.CreateFsysInfoTable('', 'blocks_l', 'volatile', 'showblocks', 'l');
EXEC DBC.PopulateFsysInfoTable('MART', 'skewed', 'SHOWBLOCKS', 'M', 'mart', 'blocks_m');
EXEC DBC.PopulateFsysInfoTable_ANSI('mart', 'skewed', 'SHOWBLOCKS', 'L', '', 'blocks_l');
SEL TableName, CompressionState, TotalNumDBs, MaxRowsPerDB FROM blocks_m WHERE TheDate = DATE;
SEL ColumnName, RowsPerDB FROM blocks_l WHERE DBSize > 0 ORDER BY 1;
EXEC DBC.PopulateFsysInfoTable('mart', 'skewed', 'SHOWBLOCKS', 'S', 'mart', 'blocks_m');
EXEC DBC.CreateFsysInfoTable('mart', 'place', 'PERM', 'N', 'SHOWWHERE', 'M');

SET tdext.dialect = 'postgres';
SELECT split_part(r, '|', 1) AS name, split_part(r, '|', 2) AS kind FROM tdext.run('HELP DATABASE mart') r;
SELECT split_part(r, '|', 5) AS database, split_part(r, '|', 8) AS mode FROM tdext.run('HELP SESSION') r;
SELECT split_part(r, '|', 1) AS name FROM tdext.run('HELP VOLATILE TABLE') r;
SELECT tdext.run('COLLECT STATISTICS COLUMN store ON fact');
SELECT split_part(r, '|', 3) AS "values", split_part(r, '|', 4) AS name FROM tdext.run('HELP STATISTICS fact') r;

-- A note with nonsense in it breaks no view, and every view can be read.
SECURITY LABEL ON TABLE mart.skewed IS 'secret';
SECURITY LABEL FOR tdext ON TABLE mart.skewed IS '{"version": "1", "tags": 1}';
SECURITY LABEL FOR tdext ON TABLE mart.skewed IS
  '{"version": "1", "created": "x", "freespace": "99999999", "name": "other", "statistics_time": "-",
    "statistics.1": "{", "reference.1": "{9}", "level.1": "{{", "right ": "", "on_commit": ""}';
DO $$
DECLARE
    view regclass;
BEGIN
    FOR view IN SELECT oid FROM pg_class WHERE relnamespace = 'dbc'::regnamespace AND relname ~ '(v|base|tvm|s2|tbl|indexes|usage)$' LOOP
        EXECUTE format('SELECT count(v::text) FROM %s v', view);
    END LOOP;
END $$;
SELECT tdext.run('DELETE DATABASE mart; DROP DATABASE mart');
