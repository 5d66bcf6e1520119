-- What Teradata's DDL reads from the catalog.  src/dialect/ddl/notes.h describes notes.
-- STRICT also keeps a function about one object from being inlined into a view over all of them.

CREATE FUNCTION tdext.note(catalog regclass, object oid, "column" integer DEFAULT 0) RETURNS jsonb
    AS 'MODULE_PATHNAME', 'td_note_read_sql' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 20;
CREATE FUNCTION tdext.role_note(role oid) RETURNS jsonb
    LANGUAGE sql STABLE STRICT PARALLEL SAFE RETURN tdext.note('pg_authid', role);

-- Anyone can write a note, so a bad value must not break a view for everyone.
CREATE FUNCTION tdext.noted_number(value text) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN value ~ '^[0-9]{1,18}$' THEN value::bigint END;
CREATE FUNCTION tdext.noted_time(value text) RETURNS timestamp
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN CASE WHEN value ~ '^[0-9]{1,11}$' THEN to_timestamp(value::bigint)::timestamp END;
CREATE FUNCTION tdext.noted_list(note jsonb, key text) RETURNS TABLE (place integer, value text)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 5
BEGIN ATOMIC
    SELECT substring(e.key FROM '[0-9]+$')::integer, e.value FROM jsonb_each_text(note) e
    WHERE e.key ~ ('^' || noted_list.key || '\.[0-9]{1,9}$');
END;

CREATE FUNCTION tdext.full_name(stored name, catalog regclass, object oid, "column" integer DEFAULT 0)
    RETURNS text
    AS 'MODULE_PATHNAME', 'td_note_full_name_sql' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.quote_name(text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_template_quote_name_sql' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.render_template(relid oid, template text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_template_render_sql' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.partitioning_levels(relid oid) RETURNS text[]
    AS 'MODULE_PATHNAME', 'td_partitioning_levels_sql' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;
CREATE FUNCTION tdext.is_visible(catalog oid, object oid) RETURNS boolean
    AS 'MODULE_PATHNAME', 'td_dictionary_is_visible' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
    COST 20;
CREATE FUNCTION tdext.columns_of(catalog oid, object oid)
    RETURNS TABLE (place integer, name text, type_code text, type_text text, format text, title text,
                   length integer, total_digits integer, fraction_digits integer, char_type integer,
                   case_flag text, nullable text, default_text text, compress text, storage text,
                   mode text, comment text)
    AS 'MODULE_PATHNAME', 'td_dictionary_columns' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
    COST 200 ROWS 10;

-- Marks the default of a GENERATED ALWAYS column whose type PostgreSQL's identity does not take.
CREATE FUNCTION tdext.always_generated(bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN $1;

CREATE FUNCTION tdext.column_names(relid oid, numbers smallint[]) RETURNS name[]
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN ARRAY(SELECT attname FROM unnest(numbers) WITH ORDINALITY k (number, place)
                 JOIN pg_attribute ON attrelid = relid AND attnum = number ORDER BY place);

CREATE FUNCTION tdext.identity_columns(relid oid)
    RETURNS TABLE (column_number smallint, column_name name, is_core boolean, is_always boolean,
                   sequence text, start bigint, increment bigint, minimum bigint, maximum bigint,
                   cycles boolean)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT attnum, attname, attidentity <> '',
           attidentity = 'a' OR EXISTS (
               SELECT FROM pg_attrdef f JOIN pg_depend u ON u.classid = f.tableoid AND u.objid = f.oid
               WHERE adrelid = relid AND adnum = attnum AND u.refclassid = 'pg_proc'::regclass
                 AND u.refobjid = 'tdext.always_generated'::regproc),
           seqrelid::regclass::text, seqstart, seqincrement, seqmin, seqmax, seqcycle
    FROM pg_depend d
    JOIN pg_sequence ON seqrelid = d.objid
    JOIN pg_attribute ON attrelid = d.refobjid AND attnum = d.refobjsubid
    WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass
      AND d.refobjid = relid AND (attidentity <> '' OR atthasdef);
END;

-- src/dialect/ddl/index.c writes the comment.  Indexes without one are numbered after the others.
CREATE FUNCTION tdext.secondary_indexes(relid oid)
    RETURNS TABLE (index_number integer, index_type text, index_name text, is_unique boolean,
                   is_all boolean, ordering text, order_column name, columns name[], btree name)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 2
BEGIN ATOMIC
    SELECT coalesce(m[1]::integer, coalesce(max(m[1]::integer) OVER (), 0)
                    + 4 * (row_number() OVER (PARTITION BY m IS NULL ORDER BY relname))::integer),
           CASE WHEN indisprimary THEN 'K'
                WHEN EXISTS (SELECT FROM pg_constraint
                             WHERE conrelid = relid AND conindid = indexrelid AND contype = 'u') THEN 'U'
                WHEN m[3] = 'VALUES' THEN CASE WHEN m[2] IS NULL THEN 'V' ELSE 'O' END
                WHEN m[3] = 'HASH' AND m[2] IS NOT NULL THEN 'H' ELSE 'S' END,
           CASE WHEN m IS NULL THEN relname ELSE m[5] END, indisunique, m[2] IS NOT NULL, m[3],
           names[m[4]::integer], names, relname
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid,
         obj_description(indexrelid, 'pg_class') AS comment,
         regexp_match(comment, '^Teradata index ([0-9]{1,4})( ALL)?'
                               '(?: ORDER BY (VALUES|HASH) ([0-9]{1,2}))?(?: NAMED (.*))?$') AS m,
         tdext.column_names(relid, (indkey::smallint[])[0:indnkeyatts - 1]) AS names
    WHERE indrelid = relid AND indexprs IS NULL AND indpred IS NULL
      AND comment IS DISTINCT FROM 'Teradata parent key';
END;

CREATE FUNCTION tdext.indexes_of(relid oid)
    RETURNS TABLE (index_number integer, index_type text, index_name text, is_unique boolean,
                   columns name[])
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 2
BEGIN ATOMIC
    SELECT 1, CASE WHEN index_kind = 'primary amp' THEN 'A'
                   ELSE coalesce(tdext.note('pg_class', indexes_of.relid) ->> 'index_type',
                                 CASE WHEN partition_by IS NULL THEN 'P' ELSE 'Q' END) END,
           t.index_name, index_kind = 'unique primary index', index_columns
    FROM tdext.tables t WHERE t.relid::oid = indexes_of.relid AND index_kind <> 'no primary index'
    UNION ALL
    SELECT s.index_number, s.index_type, s.index_name, s.is_unique, s.columns
    FROM tdext.secondary_indexes(relid) s;
END;

-- The keys that a foreign key can refer to.
CREATE FUNCTION tdext.parent_keys(relid oid)
    RETURNS TABLE (key text, columns name[], is_primary boolean, has_btree boolean)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 2
BEGIN ATOMIC
    SELECT (SELECT string_agg(quote_ident(c), ', ') FROM unnest(i.columns) c), i.columns,
           index_type = 'K' OR (index_number = 1 AND NOT EXISTS (
               SELECT FROM pg_index WHERE indrelid = relid AND indisprimary)),
           EXISTS (SELECT FROM pg_index WHERE indrelid = relid AND indisunique AND indpred IS NULL
                   AND tdext.column_names(relid, indkey::smallint[]) = i.columns)
    FROM tdext.indexes_of(relid) i WHERE is_unique;
END;

CREATE FUNCTION tdext.view_suspended(view text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'td_view_suspended' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- The Teradata views and indexes that read a relation, each with a query of the same columns.
CREATE FUNCTION tdext.readers(relid oid) RETURNS TABLE (reader oid, kind text, placeholder text)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 2
BEGIN ATOMIC
    SELECT c.oid, tdext.note('pg_class', c.oid) ->> 'kind',
           format('SELECT %s WHERE tdext.view_suspended(%L)',
                  (SELECT string_agg(format('NULL::%s %s AS %I', format_type(atttypid, atttypmod),
                                            'COLLATE ' || nullif(attcollation, 0)::regcollation,
                                            attname), ', ' ORDER BY attnum)
                   FROM pg_attribute WHERE attrelid = c.oid), relname)
    FROM pg_class c
    WHERE c.oid <> relid AND relkind = 'v' AND c.oid IN (
        SELECT ev_class FROM pg_depend JOIN pg_rewrite r ON r.oid = objid
        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
          AND refobjid = relid);
END;

-- Those whose text may mention a name; a stored name of the full length may be a digest.
CREATE FUNCTION tdext.suspended_views(mentioned text) RETURNS SETOF oid
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 2
BEGIN ATOMIC
    SELECT ev_class FROM pg_depend JOIN pg_rewrite r ON r.oid = objid
    WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_proc'::regclass
      AND refobjid = 'tdext.view_suspended'::regproc
      AND (octet_length(mentioned) > 56 OR mentioned ~ '["\\]'
           OR (tdext.note('pg_class', ev_class) ->> 'text')::tdext.varchar_ci
              LIKE '%' || mentioned || '%')
    ORDER BY ev_class;
END;

CREATE FUNCTION tdext.objects_in(schema_id oid) RETURNS TABLE (catalog oid, object oid)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    SELECT tableoid, oid FROM pg_class
    WHERE relnamespace = schema_id AND relkind IN ('r', 'p', 'v', 'm', 'f')
    UNION ALL
    SELECT tableoid, oid FROM pg_proc p
    WHERE pronamespace = schema_id AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype IN ('e', 'i'));
END;

CREATE FUNCTION tdext.privileges_of(catalog oid, object oid)
    RETURNS TABLE (privilege text, grantee name, is_grantable boolean, column_name name, grantor name)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 10
BEGIN ATOMIC
    SELECT privilege_type, CASE e.grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(e.grantee) END,
           e.is_grantable, attname, pg_get_userbyid(e.grantor)
    FROM (SELECT coalesce(relacl, acldefault('r', relowner)), NULL::name
          FROM pg_class WHERE tableoid = catalog AND oid = object
          UNION ALL
          SELECT attacl, attname FROM pg_attribute
          WHERE catalog = 'pg_class'::regclass AND attrelid = object AND NOT attisdropped
          UNION ALL
          SELECT coalesce(proacl, acldefault('f', proowner)), NULL
          FROM pg_proc WHERE tableoid = catalog AND oid = object) a (acl, attname),
         aclexplode(acl) e;
END;

-- The rights in the notes of databases and their objects; src/dialect/ddl/rights.h describes them.
CREATE VIEW tdext.recorded_rights AS
SELECT o.classoid, o.objoid, o.schema_id, e.key, split_part(e.key, ' ', 2) AS code,
       substring(e.key FROM '^right [^ ]* (.*)') AS grantee, left(e.value, 1) AS grant_option,
       substr(e.value, 3) AS grantor
FROM (SELECT classoid, objoid,
             CASE classoid WHEN 'pg_namespace'::regclass THEN objoid
                  WHEN 'pg_class'::regclass THEN (SELECT relnamespace FROM pg_class WHERE oid = objoid)
                  WHEN 'pg_proc'::regclass THEN (SELECT pronamespace FROM pg_proc WHERE oid = objoid)
             END AS schema_id
      FROM pg_seclabel WHERE provider = 'tdext' AND objsubid = 0 AND label LIKE '%"right %') o,
     jsonb_each_text(tdext.note(classoid, objoid)) e
WHERE e.key LIKE 'right %';

-- Each database with each of its owners, immediate or not.
CREATE RECURSIVE VIEW tdext.database_ancestry (child, parent) AS
SELECT nspname, (note ->> 'parent')::name
FROM pg_namespace, tdext.note('pg_namespace', oid) AS note WHERE note ->> 'parent' <> nspname
UNION
SELECT child, (note ->> 'parent')::name
FROM database_ancestry JOIN pg_namespace ON nspname = parent, tdext.note('pg_namespace', oid) AS note
WHERE note ->> 'parent' <> child;

GRANT SELECT ON tdext.recorded_rights, tdext.database_ancestry TO PUBLIC;

CREATE FUNCTION tdext.getqueryband() RETURNS tdext.varchar_ci
    AS 'MODULE_PATHNAME', 'td_session_state_query_band' LANGUAGE c STABLE PARALLEL SAFE;
CREATE FUNCTION tdext.getquerybandvalue(band integer, name text) RETURNS tdext.varchar_ci
    AS 'MODULE_PATHNAME', 'td_session_state_query_band_value' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.default_database() RETURNS name
    AS 'MODULE_PATHNAME', 'td_session_state_database' LANGUAGE c STABLE PARALLEL RESTRICTED;
CREATE FUNCTION tdext.account() RETURNS tdext.varchar_ci
    AS 'MODULE_PATHNAME', 'td_session_state_account' LANGUAGE c STABLE PARALLEL SAFE;
CREATE FUNCTION tdext.profile() RETURNS tdext.varchar_ci LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (SELECT tdext.note('pg_namespace', oid) ->> 'profile' FROM pg_namespace
            WHERE nspname = session_user);
