-- HELP.  The column names are Teradata's.

CREATE FUNCTION tdext.help_table(catalog oid, object oid)
    RETURNS TABLE ("Column Name" text, "Type" text, "Comment" text, "Nullable" text, "Format" text,
                   "Title" text, "Max Length" integer, "Decimal Total Digits" integer,
                   "Decimal Fractional Digits" integer, "UpperCase" text, "Table/View?" text,
                   "Default value" text, "Char Type" integer, "IdCol Type" text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT name, type_code, comment, nullable, format, title, length, total_digits, fraction_digits,
           case_flag, (SELECT CASE relkind WHEN 'v' THEN 'V' ELSE 'T' END FROM pg_class WHERE oid = object),
           CASE WHEN sequence IS NULL THEN regexp_replace(default_text, '^DEFAULT ', '') END,
           nullif(char_type, 0), CASE is_always WHEN true THEN 'GA' WHEN false THEN 'GD' END
    FROM tdext.columns_of(catalog, object)
    LEFT JOIN tdext.identity_columns(object) ON column_number = place
    WHERE tdext.require_visible(catalog, object) ORDER BY place;
END;

-- Column 0 stands for all.
CREATE FUNCTION tdext.help_column(relid regclass, number integer)
    RETURNS TABLE ("Column Name" text, "Type" text, "Nullable" text, "Format" text,
                   "Max Length" integer, "Decimal Total Digits" integer,
                   "Decimal Fractional Digits" integer, "UpperCase" text, "Indexed?" text,
                   "Unique?" text, "Primary?" text, "Title" text, "Char Type" integer,
                   "Default value" text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT name, type_code, nullable, format, length, total_digits, fraction_digits, case_flag,
           CASE WHEN first IS NULL THEN 'N' ELSE 'Y' END,
           CASE any_unique WHEN true THEN 'Y' WHEN false THEN 'N' END,
           CASE WHEN first = 1 THEN 'P' WHEN first > 1 THEN 'S' END, title, nullif(char_type, 0),
           regexp_replace(default_text, '^DEFAULT ', '')
    FROM tdext.columns_of('pg_class'::regclass, relid),
         LATERAL (SELECT min(index_number), bool_or(is_unique) FROM tdext.indexes_of(relid)
                  WHERE columns @> tdext.column_names(relid, ARRAY[place::smallint])) i (first, any_unique)
    WHERE tdext.require_visible('pg_class'::regclass, relid) AND number IN (0, place) ORDER BY place;
END;

CREATE FUNCTION tdext.help_routine(catalog oid, object oid)
    RETURNS TABLE ("Parameter Name" text, "Type" text, "Comment" text, "Nullable" text, "Format" text,
                   "Title" text, "Max Length" integer, "Decimal Total Digits" integer,
                   "Decimal Fractional Digits" integer, "UpperCase" text, "Default value" text,
                   "Char Type" integer, "Parameter Type" text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT name, type_code, comment, nullable, format, title, length, total_digits, fraction_digits,
           case_flag, regexp_replace(default_text, '^DEFAULT ', ''), nullif(char_type, 0), mode
    FROM tdext.columns_of(catalog, object) WHERE tdext.require_visible(catalog, object) ORDER BY place;
END;

CREATE FUNCTION tdext.help_trigger(catalog oid, object oid)
    RETURNS TABLE ("Name" text, "ActionTime" text, "Decimal Order Value" integer,
                   "Creation Timestamp" timestamp, "Event" text, "Kind" text, "Enabled" text,
                   "Comment" text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT triggername, actiontime, ordernumber, createtimestamp, event, t.kind, enabledflag,
           triggercomment
    FROM dbc.triggersv t, tdext.dictionary_objects o
    WHERE tdext.require_visible(help_trigger.catalog, help_trigger.object)
      AND (o.catalog, o.object) = (help_trigger.catalog, help_trigger.object)
      AND CASE o.kind WHEN 'G' THEN databasename = database_name AND triggername = name
               ELSE subjecttabledatabasename = database_name AND tablename = name END
    ORDER BY ordernumber, triggername;
END;

CREATE FUNCTION tdext.help_index(catalog oid, object oid)
    RETURNS TABLE ("Unique?" text, "Primary or Secondary?" text, "Column Names" text,
                   "Index Id" integer, "Approximate Count" double precision, "Index Name" text,
                   "Ordered or Partitioned?" text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT CASE WHEN is_unique THEN 'Y' ELSE 'N' END, CASE index_number WHEN 1 THEN 'P' ELSE 'S' END,
           tdext.name_list(object, columns, ','), index_number, greatest(reltuples, 0)::float8,
           index_name, CASE WHEN index_type IN ('V', 'O') THEN 'V' WHEN index_type = 'Q' THEN 'P' ELSE 'H' END
    FROM tdext.indexes_of(object), pg_class
    WHERE tdext.require_visible(catalog, object) AND oid = object ORDER BY index_number;
END;

CREATE FUNCTION tdext.help_statistics(catalog oid, object oid)
    RETURNS TABLE ("Date" date, "Time" time, "Unique Values" bigint, "Column Names" text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT collected::date, collected::time,
           CASE number WHEN 0 THEN row_count ELSE tdext.distinct_values(object, columns) END::bigint,
           coalesce(name, subject, '*')
    FROM tdext.statistics_of(object) WHERE tdext.require_visible(catalog, object) ORDER BY number;
END;

CREATE FUNCTION tdext.help_database(database name)
    RETURNS TABLE ("Table/View/Macro name" text, "Kind" text, "Comment" text, "Protection" text,
                   "Creator Name" text, "Commit Option" text, "Transaction Log" text)
    LANGUAGE plpgsql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = database) THEN
        RAISE invalid_schema_name USING DETAIL = 'Teradata error 3802.',
            MESSAGE = format('database "%s" does not exist', database);
    END IF;
    RETURN QUERY
    SELECT tablename::text, tablekind::text, commentstring::text, protectiontype::text,
           creatorname::text, commitopt::text, translog::text
    FROM dbc.tablesv
    WHERE databasename = (SELECT name FROM tdext.dictionary_schemas WHERE stored_name = database)
    ORDER BY tablename;
END $$;

CREATE FUNCTION tdext.help_volatile_tables() RETURNS TABLE ("Table SQL Name" text, "Table Id" text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT tdext.full_name(relname, 'pg_class', oid), upper(lpad(to_hex(oid::bigint), 12, '0'))
    FROM pg_class, tdext.note('pg_class', oid) AS note
    WHERE relnamespace = pg_my_temp_schema() AND relkind = 'r' AND note ? 'on_commit' ORDER BY relname;
END;

CREATE FUNCTION tdext.help_session()
    RETURNS TABLE ("User Name" text, "Account Name" text, "Logon Date" date, "Logon Time" time,
                   "Current DataBase" text, "Collation" text, "Character Set" text,
                   "Transaction Semantics" text, "Current DateForm" text, "Session Time Zone" text,
                   "Default Character Type" text, "Current Role" text, "Profile" text,
                   "Session QueryBand" text, "Transaction QueryBand" text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT session_user, accountname, logondate, logontime::time(0), defaultdatabase, 'ASCII',
           pg_client_encoding(), CASE transaction_mode WHEN 'A' THEN 'ANSI' ELSE 'Teradata' END,
           CASE current_setting('tdext.dateform') WHEN 'ansidate' THEN 'ANSIDate' ELSE 'IntegerDate' END,
           to_char(now(), 'TZH:TZM'), 'LATIN', currentrole, profilename, queryband,
           nullif(current_setting('tdext.transaction_query_band'), '')
    FROM dbc.sessioninfov WHERE sessionno = pg_backend_pid();
END;
