-- SHOWBLOCKS in SQL.  A block is one column of a container, or a page of the delta store; sizes
-- are in sectors of 512 bytes.

CREATE FUNCTION tdext.data_blocks(relid regclass)
    RETURNS TABLE (container bigint, column_name name, encoding text, rows bigint, raw_bytes bigint,
                   sectors bigint)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    WITH packed AS MATERIALIZED (SELECT * FROM tdext.blocks(relid)),
    delta (rows, pages) AS (
        SELECT (SELECT sum(s.rows) FROM tdext.skew(relid) s)
               - (SELECT coalesce(sum(live), 0) FROM (
                      SELECT max(p.rows - deleted_rows) AS live FROM packed p GROUP BY p.container) c),
               (tdext.sizes(relid)).delta_bytes / current_setting('block_size')::integer)
    SELECT p.container, p.column_name, p.encoding, p.rows, p.raw_bytes, (stored_bytes + 511) / 512
    FROM packed p
    UNION ALL
    SELECT NULL, NULL, NULL, ((d.rows + page - 1) / pages)::bigint,
           current_setting('block_size')::bigint, current_setting('block_size')::bigint / 512
    FROM delta d, generate_series(1, pages) page WHERE d.rows > 0;
END;

-- The columns of a report after its date, time, database and table: a name, a type and a value.
CREATE FUNCTION tdext.showblocks_columns(report text, level text)
    RETURNS TABLE (name text, type text, value text)
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF upper(report) IS DISTINCT FROM 'SHOWBLOCKS' THEN
        RAISE feature_not_supported USING MESSAGE = format('the report %L is not supported', report);
    ELSIF (upper(level) IN ('S', 'M', 'L')) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the level of a report must be S, M or L';
    ELSIF upper(level) = 'L' THEN
        RETURN QUERY VALUES
            ('Container', 'BIGINT', 'container'), ('ColumnName', 'VARCHAR(128)', 'column_name'),
            ('CompressionMethod', 'VARCHAR(128)', 'encoding'),
            ('CompressionState', 'CHAR(2)', $v$CASE WHEN encoding IS NULL THEN 'U' ELSE 'C' END$v$),
            ('EstCompRatio', 'FLOAT', 'greatest(0, 100 - 51200.0 * sectors / nullif(raw_bytes, 0))'),
            ('DBSize', 'BIGINT', 'sectors'), ('RowsPerDB', 'BIGINT', 'rows');
        RETURN;
    END IF;
    RETURN QUERY VALUES
        ('TableIDTAI', 'INTEGER', '1024'), ('CompressionMethod', 'VARCHAR(128)', $v$'ALWAYS'$v$),
        ('CompressionState', 'CHAR(2)', $v$CASE count(encoding) WHEN 0 THEN 'U'
                                               WHEN count(*) THEN 'C' ELSE 'PC' END$v$),
        ('EstCompRatio', 'FLOAT', 'greatest(0, 100 - 51200.0 * sum(sectors) / nullif(sum(raw_bytes), 0))'),
        ('EstPctOfUncompDBs', 'FLOAT', '100 * avg((encoding IS NULL)::integer)');
    RETURN QUERY
    SELECT format('PctOfBlocksIn%sto%s', low, high), 'FLOAT',
           format('100 * avg((least(sectors, 2048) BETWEEN %s AND %s)::integer)', low, high)
    FROM (SELECT lag(high, 1, 0) OVER (ORDER BY high) + 1, high
          FROM unnest('{8,24,64,120,168,216,256,360,456,512,760,1024,1304,1632,2048}'::integer[]) high
    ) b (low, high);
    RETURN QUERY VALUES
        ('MinDBSize', 'BIGINT', 'min(sectors)'), ('AvgDBSize', 'BIGINT', 'avg(sectors)'),
        ('MaxDBSize', 'BIGINT', 'max(sectors)'), ('TotalNumDBs', 'BIGINT', 'count(*)');
    IF upper(level) = 'M' THEN
        RETURN QUERY VALUES ('MinRowsPerDB', 'BIGINT', 'min(rows)'),
            ('AvgRowsPerDB', 'BIGINT', 'avg(rows)'), ('MaxRowsPerDB', 'BIGINT', 'max(rows)');
    END IF;
END $$;

-- Without the fourth argument, fallback, the report and its level come one place earlier.
CREATE PROCEDURE dbc.createfsysinfotable(targetdatabasename text, targettablename text,
                                         tabletype text, fallbackopt text, commandopt text,
                                         displayopt text DEFAULT NULL)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    report constant text := CASE WHEN displayopt IS NULL THEN fallbackopt ELSE commandopt END;
    level constant text := coalesce(displayopt, commandopt);
    target constant text := concat(CASE WHEN upper(tabletype) = 'PERM'
                                        THEN tdext.quote_name(targetdatabasename) || '.' END,
                                   tdext.quote_name(targettablename));
BEGIN
    IF (upper(tabletype) IN ('PERM', 'VOLATILE')) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the type of the table must be PERM or VOLATILE';
    END IF;
    PERFORM tdext.run(format(
        'CREATE MULTISET %1$s TABLE %2$s, %3$s FALLBACK (TheDate DATE, TheTime TIME(0), '
        'DataBaseName VARCHAR(128), TableName VARCHAR(128), %4$s) NO PRIMARY INDEX %5$s',
        nullif(upper(tabletype), 'PERM'), target, CASE WHEN upper(fallbackopt) <> 'Y' THEN 'NO' END,
        string_agg(name || ' ' || type, ', '),
        CASE WHEN upper(tabletype) = 'VOLATILE' THEN 'ON COMMIT PRESERVE ROWS' END))
    FROM tdext.showblocks_columns(report, level);
END $$;

CREATE PROCEDURE dbc.populatefsysinfotable(inputdatabasename text, inputtablename text,
                                           commandopt text, displayopt text,
                                           targetdatabasename text, targettablename text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    source constant regclass := format('%I.%I', lower(inputdatabasename), lower(inputtablename));
    target constant regclass := coalesce(
        to_regclass(format('%I.%I', lower(coalesce(targetdatabasename, 'pg_temp')), lower(targettablename))),
        to_regclass(format('pg_temp.%I', lower(targettablename))),
        format('%I.%I', lower(targetdatabasename), lower(targettablename))::regclass);
    names text[];
    selected text;
BEGIN
    SELECT array_agg(lower(name)), string_agg(value, ', ') INTO names, selected
    FROM tdext.showblocks_columns(commandopt, displayopt);
    IF names <> ARRAY(SELECT attname::text FROM pg_attribute
                      WHERE attrelid = target AND attnum > 4 ORDER BY attnum) THEN
        RAISE wrong_object_type USING
            MESSAGE = format('table %s was not created for level %s', target, upper(displayopt));
    END IF;
    EXECUTE format('INSERT INTO %s SELECT current_date, localtime(0), $1, $2, %s '
                   'FROM tdext.data_blocks($3)', target, selected)
    USING lower(inputdatabasename), lower(inputtablename), source;
END $$;

CREATE PROCEDURE dbc.createfsysinfotable_ansi(text, text, text, text, text, text DEFAULT NULL)
    LANGUAGE plpgsql AS 'BEGIN CALL dbc.createfsysinfotable($1, $2, $3, $4, $5, $6); END';
CREATE PROCEDURE dbc.populatefsysinfotable_ansi(text, text, text, text, text, text)
    LANGUAGE plpgsql AS 'BEGIN CALL dbc.populatefsysinfotable($1, $2, $3, $4, $5, $6); END';

SECURITY LABEL FOR tdext ON PROCEDURE dbc.createfsysinfotable IS '{"version": "1", "kind": "macro"}';
SECURITY LABEL FOR tdext ON PROCEDURE dbc.populatefsysinfotable IS '{"version": "1", "kind": "macro"}';
SECURITY LABEL FOR tdext ON PROCEDURE dbc.createfsysinfotable_ansi
    IS '{"version": "1", "kind": "macro"}';
SECURITY LABEL FOR tdext ON PROCEDURE dbc.populatefsysinfotable_ansi
    IS '{"version": "1", "kind": "macro"}';
