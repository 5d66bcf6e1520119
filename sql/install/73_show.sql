-- SHOW: definitions as runnable Teradata SQL.

CREATE FUNCTION tdext.require_visible(catalog oid, object oid) RETURNS boolean
    LANGUAGE plpgsql STABLE STRICT PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT tdext.is_visible(catalog, object) THEN
        RAISE insufficient_privilege USING DETAIL = 'Teradata error 3523.',
            MESSAGE = 'permission denied for ' || pg_describe_object(catalog, object, 0);
    END IF;
    RETURN true;
END $$;

CREATE FUNCTION tdext.show_options(relid oid) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN (SELECT concat_ws(E',\n     ',
                CASE WHEN fallback THEN 'FALLBACK ' ELSE 'NO FALLBACK ' END, note ->> 'queue',
                upper(replace(before_journal || ' before journal', 'single ', '')),
                upper(replace(after_journal || ' after journal', 'single ', '')),
                'WITH JOURNAL TABLE = '
                    || tdext.qualified_name((tdext.journal_options(relid)).journal_table),
                note ->> 'freespace', note ->> 'datablocksize',
                coalesce(note ->> 'checksum', 'CHECKSUM = DEFAULT'),
                coalesce(note ->> 'mergeblockratio', 'DEFAULT MERGEBLOCKRATIO'),
                note ->> 'blockcompression', note ->> 'blockcompressionalgorithm',
                note ->> 'blockcompressionlevel', note ->> 'loading',
                CASE WHEN starts_with(map, 'td_') THEN coalesce(note ->> 'map', 'MAP = ' || upper(map))
                     ELSE concat('MAP = ', tdext.quote_name(map),
                                 ' COLOCATE USING ' || tdext.quote_name((tdext.table_map(relid)).colocation)) END,
                coalesce(note ->> 'log', CASE WHEN note ? 'on_commit' THEN 'LOG' END))
            FROM tdext.layout_of(relid), tdext.note('pg_class', relid) AS note);

CREATE FUNCTION tdext.show_elements(relid oid) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN (SELECT string_agg(element, E',\n      ' ORDER BY part, place) FROM (
        SELECT 1, place, concat_ws(' ', tdext.quote_name(name), type_text, storage,
                   CASE nullable WHEN 'N' THEN 'NOT NULL' END,
                   CASE WHEN sequence IS NULL THEN default_text ELSE
                       format(E'GENERATED %s AS IDENTITY\n           (START WITH %s INCREMENT BY %s '
                              'MINVALUE %s MAXVALUE %s %sCYCLE)',
                              CASE WHEN is_always THEN 'ALWAYS' ELSE 'BY DEFAULT' END, start,
                              increment, greatest(minimum, -999999999999999999),
                              least(maximum, 999999999999999999), CASE WHEN NOT cycles THEN 'NO ' END)
                   END, compress)
        FROM tdext.columns_of('pg_class'::regclass, relid)
        LEFT JOIN tdext.identity_columns(relid) ON column_number = place
        UNION ALL
        SELECT 2, index_number,
               concat('CONSTRAINT ' || tdext.quote_name(index_name) || ' ',
                      CASE index_type WHEN 'K' THEN 'PRIMARY KEY' ELSE 'UNIQUE' END,
                      ' ( ', tdext.name_list(relid, columns, ' ,'), ' )')
        FROM tdext.secondary_indexes(relid) WHERE index_type IN ('K', 'U')
        UNION ALL
        SELECT 3, place, definition FROM tdext.constraints_of(relid)) e (part, place, element));

CREATE FUNCTION tdext.show_partitioning(relid oid) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN (SELECT CASE WHEN cardinality(levels) = 1 THEN levels[1]
                        ELSE '(' || array_to_string(levels, E',\n') || ')' END
            FROM tdext.partitioning_levels(relid) AS levels);

CREATE FUNCTION tdext.show_table(relid oid) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN (SELECT format(E'CREATE %s %sTABLE %s ,%s\n     (\n      %s)\n%s;',
                CASE WHEN multiset THEN 'MULTISET' ELSE 'SET' END,
                CASE WHEN is_global_temporary THEN 'GLOBAL TEMPORARY '
                     WHEN relpersistence = 't' THEN 'VOLATILE ' END,
                tdext.qualified_name(relid), tdext.show_options(relid), tdext.show_elements(relid),
                concat_ws(E'\n',
                    concat(upper(index_kind), ' ' || tdext.quote_name(index_name),
                           ' ( ' || tdext.name_list(relid, index_columns, ' ,') || ' )'),
                    'PARTITION BY ' || tdext.show_partitioning(relid),
                    (SELECT string_agg(concat(CASE WHEN is_unique THEN 'UNIQUE ' END, 'INDEX',
                                ' ' || tdext.quote_name(s.index_name), CASE WHEN is_all THEN ' ALL' END,
                                ' ( ', tdext.name_list(relid, columns, ' ,'), ' )',
                                ' ORDER BY ' || ordering || ' ( '
                                    || tdext.name_list(relid, ARRAY[order_column], '') || ' )'),
                                E'\n' ORDER BY index_number)
                     FROM tdext.secondary_indexes(relid) s WHERE index_type NOT IN ('K', 'U')),
                    'ON COMMIT ' || (tdext.note('pg_class', relid) ->> 'on_commit') || ' ROWS'))
            FROM tdext.layout_of(relid), pg_class c WHERE c.oid = relid);

-- An object that was made in PostgreSQL's spelling is shown in that.
CREATE FUNCTION tdext.show_object(catalog oid, object oid, OUT "Request Text" text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT CASE WHEN catalog = 'pg_proc'::regclass
                    THEN coalesce(noted || ';', pg_get_functiondef(object))
                WHEN (SELECT relkind = 'v' FROM pg_class WHERE oid = object)
                    THEN coalesce(noted || ';', format('CREATE VIEW %s AS%s',
                                  tdext.qualified_name(object), pg_get_viewdef(object, true)))
                ELSE tdext.show_table(object) END
    FROM (SELECT tdext.note(catalog, object) ->> 'text') n (noted)
    WHERE tdext.require_visible(catalog, object);
END;

-- The relations, and before each view those that it reads.
CREATE FUNCTION tdext.show_objects(relations regclass[]) RETURNS TABLE ("Request Text" text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    WITH RECURSIVE used (relid, depth) AS (
        SELECT unnest(relations)::oid, 0
        UNION
        SELECT refobjid, depth + 1
        FROM used JOIN pg_rewrite r ON ev_class = relid
        JOIN pg_depend ON classid = r.tableoid AND objid = r.oid
        WHERE refclassid = 'pg_class'::regclass AND refobjid <> relid AND depth < 100)
    SELECT tdext.show_object('pg_class'::regclass, relid)
    FROM used GROUP BY relid ORDER BY max(depth) DESC, relid::regclass::text;
END;

CREATE FUNCTION tdext.show_statistics(catalog oid, object oid, OUT "Request Text" text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT format(E'COLLECT %s\n    ON %s;',
                  coalesce(E'STATISTICS\n    ' || string_agg(
                      'COLUMN ( ' || subject || ' )' || coalesce(' AS ' || tdext.quote_name(name), ''),
                      E',\n    ' ORDER BY number), 'SUMMARY STATISTICS'),
                  tdext.qualified_name(object))
    FROM tdext.statistics_of(object) WHERE tdext.require_visible(catalog, object)
    HAVING count(*) > 0;
END;
