-- What the DBC views, HELP and SHOW share: the databases and objects that the user may know of.

CREATE VIEW tdext.dictionary_schemas AS
SELECT n.oid AS schema_id, nspname AS stored_name, tdext.full_name(nspname, 'pg_namespace', n.oid) AS name,
       pg_get_userbyid(nspowner) AS owner, note,
       coalesce(split_part(note ->> 'account', E'\n', 1), 'DBC') AS account
FROM pg_namespace n, tdext.note('pg_namespace', n.oid) AS note
WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'tdext', 'tdext_maps');

CREATE VIEW tdext.dictionary_objects AS
SELECT catalog, object, s.schema_id, s.name AS database_name, s.account, o.stored_name,
       tdext.full_name(o.stored_name, catalog, object) AS name,
       CASE n.note ->> 'kind' WHEN 'join index' THEN 'I' WHEN 'hash index' THEN 'N'
            WHEN 'macro' THEN 'M' ELSE o.kind END AS kind,
       coalesce(n.note ->> 'creator', pg_get_userbyid(o.owner)) AS creator,
       coalesce(n.note ->> 'altered_by', pg_get_userbyid(o.owner)) AS altered_by,
       tdext.noted_time(n.note ->> 'created') AS created,
       tdext.noted_time(n.note ->> 'altered') AS altered, n.note,
       (SELECT description FROM pg_description
        WHERE objoid = object AND classoid = catalog AND objsubid = 0) AS comment
FROM (SELECT tableoid, oid, relnamespace, relname, relowner,
             CASE WHEN relkind = 'v' THEN 'V'
                  WHEN relnatts = 10 AND (tdext.journal_options(oid)).is_journal THEN 'J' ELSE 'T' END
      FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND oid >= 16384
      UNION ALL
      SELECT tableoid, oid, pronamespace, proname, proowner,
             CASE WHEN prokind = 'p' THEN 'P' WHEN prokind = 'a' THEN 'A'
                  WHEN prorettype = 'trigger'::regtype THEN 'G' ELSE 'F' END
      FROM pg_proc WHERE oid >= 16384 AND pronamespace <> 'tdext'::regnamespace
) o (catalog, object, schema_id, stored_name, owner, kind)
JOIN tdext.dictionary_schemas s USING (schema_id),
     tdext.note(catalog, object) AS n (note)
WHERE tdext.is_visible(catalog, object);

-- Everyone can use a Teradata database, so that alone does not reveal it.
CREATE VIEW tdext.dictionary_databases AS
SELECT s.* FROM tdext.dictionary_schemas s
WHERE CASE WHEN tdext.is_visible('pg_namespace'::regclass, schema_id) THEN true
           WHEN note ->> 'kind' IS NULL THEN has_schema_privilege(schema_id, 'USAGE, CREATE')
           ELSE EXISTS (SELECT FROM tdext.objects_in(schema_id)
                        WHERE tdext.is_visible(catalog, object)) END;

-- Also for a table of another access method, which is shown as it behaves.
CREATE FUNCTION tdext.layout_of(relid oid)
    RETURNS TABLE (multiset boolean, index_kind text, index_name text, index_columns name[],
                   partition_levels integer, column_level integer, partitions bigint,
                   max_partitions bigint, fallback boolean, map text, before_journal text,
                   after_journal text, is_global_temporary boolean)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED ROWS 1
BEGIN ATOMIC
    SELECT coalesce(t.multiset, true), coalesce(t.index_kind, 'no primary index'), t.index_name,
           t.index_columns, coalesce(t.partition_levels, 0), coalesce(t.column_level, 0),
           t.partitions, t.max_partitions, coalesce(t.fallback, false), coalesce(t.map, 'td_map1'),
           coalesce(t.before_journal, 'no'), coalesce(t.after_journal, 'no'),
           EXISTS (SELECT FROM pg_constraint
                   WHERE conrelid = layout_of.relid AND conname = 'tdext_global_temporary')
    FROM (SELECT) one LEFT JOIN tdext.tables t ON t.relid::oid = layout_of.relid;
END;

CREATE FUNCTION tdext.journal_flag(before_journal text, after_journal text) RETURNS tdext.char_ci
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN upper(left(coalesce(before_journal, 'no'), 1)
                 || left(coalesce(replace(after_journal, 'not local', 'single'), 'no'), 1));

-- Sizes by AMP need the right to read the rows; without it they are spread evenly.
CREATE FUNCTION tdext.space_of(relid oid) RETURNS TABLE (amp integer, bytes double precision)
    LANGUAGE plpgsql STABLE STRICT PARALLEL RESTRICTED COST 1000 ROWS 16
    SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF has_table_privilege(relid, 'SELECT') AND NOT row_security_active(relid)
       AND EXISTS (SELECT FROM tdext.tables t WHERE t.relid::oid = space_of.relid) THEN
        RETURN QUERY SELECT s.amp, s.bytes::float8 FROM tdext.skew(relid) s;
    ELSE
        RETURN QUERY SELECT a, (s.table_bytes / n.amps)::float8
                     FROM tdext.sizes(relid) s, tdext.layout_of(relid) l,
                          LATERAL (SELECT coalesce(max(m.amps), 16) FROM tdext.maps m WHERE m.name = l.map) n (amps),
                          generate_series(0, n.amps - 1) a;
    END IF;
END $$;

CREATE FUNCTION tdext.name_list(relid oid, columns name[], separator text) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN (SELECT string_agg(tdext.quote_name(tdext.full_name(attname, 'pg_class', relid, attnum)), separator ORDER BY place)
            FROM unnest(columns) WITH ORDINALITY c (name, place)
            JOIN pg_attribute ON attrelid = relid AND attname = name);

CREATE FUNCTION tdext.qualified_name(relid oid) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED
    RETURN (SELECT tdext.quote_name(CASE relpersistence WHEN 't' THEN session_user::text
                        ELSE tdext.full_name(nspname, 'pg_namespace', n.oid) END)
                   || '.' ||
                   tdext.quote_name(tdext.full_name(relname, 'pg_class', relid))
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = relid);

-- Checks and foreign keys in Teradata's spelling, in an order that a restore keeps.
CREATE FUNCTION tdext.constraints_of(relid oid)
    RETURNS TABLE (place bigint, kind text, name name, definition text)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED ROWS 2
BEGIN ATOMIC
    SELECT row_number() OVER (ORDER BY kind, definition !~ '^CONSTRAINT', length(name), name, listed),
           kind, CASE WHEN definition ~ '^CONSTRAINT' THEN name END, definition
    FROM (SELECT contype::text, conname, 0,
                 CASE WHEN contype = 'f' THEN
                          format('%sFOREIGN KEY ( %s ) REFERENCES %s%s ( %s )',
                                 CASE WHEN conname !~ '_fkey[0-9]*$'
                                      THEN 'CONSTRAINT ' || tdext.quote_name(conname) || ' ' END,
                                 tdext.name_list(relid, tdext.column_names(relid, conkey), ' ,'),
                                 CASE comment WHEN 'Teradata: WITH CHECK OPTION'
                                      THEN 'WITH CHECK OPTION ' END,
                                 tdext.qualified_name(confrelid),
                                 tdext.name_list(confrelid, tdext.column_names(confrelid, confkey), ' ,'))
                      ELSE coalesce(
                          tdext.render_template(relid, substring(comment FROM '^Teradata: (.*)')),
                          'CONSTRAINT ' || tdext.quote_name(conname) || ' '
                              || pg_get_constraintdef(oid, true)) END
          FROM pg_constraint, obj_description(oid, 'pg_constraint') AS comment
          WHERE conrelid = relid AND contype IN ('c', 'f')
            AND conname NOT IN ('tdext_definition', 'tdext_global_temporary')
          UNION ALL
          SELECT 's', NULL, l.place, tdext.render_template(relid, value)
          FROM tdext.noted_list(tdext.note('pg_class', relid), 'reference') l
    ) c (kind, name, listed, definition)
    WHERE definition IS NOT NULL;
END;

-- The number of distinct values of a list of columns: ANALYZE's for one, counted for several.
CREATE FUNCTION tdext.distinct_values(relid oid, columns smallint[]) RETURNS double precision
    LANGUAGE plpgsql STABLE STRICT PARALLEL RESTRICTED COST 1000
    SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names constant name[] := tdext.column_names(relid, columns);
    result double precision;
BEGIN
    IF cardinality(names) = 1 THEN
        SELECT round(CASE WHEN n_distinct < 0 THEN -n_distinct * reltuples ELSE n_distinct END)
               + (null_frac > 0)::integer INTO result
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        JOIN pg_stats ON schemaname = nspname AND tablename = relname AND attname = names[1]
        WHERE c.oid = relid;
    ELSIF cardinality(names) > 1 AND has_table_privilege(relid, 'SELECT') THEN
        EXECUTE format('SELECT count(*) FROM (SELECT DISTINCT %s FROM %s) d',
                       (SELECT string_agg(quote_ident(n), ', ') FROM unnest(names) n), relid::regclass)
        INTO result;
    END IF;
    RETURN result;
END $$;

-- What COLLECT STATISTICS has been asked for; number 0 is the table's summary.
CREATE FUNCTION tdext.statistics_of(relid oid)
    RETURNS TABLE (number integer, subject text, name text, columns smallint[],
                   row_count double precision, collected timestamp)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED ROWS 3
BEGIN ATOMIC
    SELECT s.*, greatest(reltuples, 0)::float8, tdext.noted_time(note ->> 'statistics_time')
    FROM pg_class c, tdext.note('pg_class', relid) AS note,
         LATERAL (SELECT 0, NULL, NULL, NULL
                  UNION ALL
                  SELECT place, subject, nullif(note ->> ('statistics_name.' || place), ''),
                         CASE WHEN value ~ '^(\{[0-9]+\},?)+$' THEN ARRAY(
                             SELECT attnum FROM pg_attribute WHERE attrelid = relid AND attnum > 0
                             AND strpos(value, '{' || (tdext.note('pg_class', relid, attnum) ->> 'tag')
                                               || '}') > 0) END
                  FROM tdext.noted_list(note, 'statistics'),
                       tdext.render_template(relid, value) AS subject
                  WHERE subject IS NOT NULL) s
    WHERE c.oid = relid AND note ? 'statistics_time';
END;

CREATE FUNCTION tdext.comment_on(catalog oid, object oid, "column" integer, parameter_key text)
    RETURNS tdext.varchar_ci LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN CASE WHEN catalog = 'pg_authid'::regclass THEN shobj_description(object, 'pg_authid')
                WHEN catalog <> 'pg_namespace'::regclass AND NOT tdext.is_visible(catalog, object)
                    THEN NULL
                WHEN parameter_key IS NOT NULL THEN tdext.note(catalog, object) ->> parameter_key
                ELSE (SELECT description FROM pg_description
                      WHERE objoid = object AND classoid = catalog AND objsubid = "column") END;

GRANT SELECT ON tdext.dictionary_schemas, tdext.dictionary_objects, tdext.dictionary_databases
    TO PUBLIC;
