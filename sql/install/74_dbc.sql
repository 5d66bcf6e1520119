-- The DBC views of databases, tables and columns.  Each shows only what the user has rights on.

CREATE SCHEMA dbc;
GRANT USAGE ON SCHEMA dbc TO PUBLIC;
COMMENT ON SCHEMA dbc IS 'Teradata''s dictionary';

CREATE VIEW dbc.dbcinfov AS
SELECT key::tdext.varchar_ci(30) AS infokey, data::tdext.varchar_ci(16384) AS infodata
FROM (VALUES ('RELEASE', '17.20.00.00'), ('VERSION', '17.20.00.00'),
             ('LANGUAGE SUPPORT MODE', 'Standard')) v (key, data);

CREATE VIEW dbc.databasesv AS
SELECT name::tdext.varchar_ci(128) AS databasename,
       coalesce(note ->> 'creator', owner)::tdext.varchar_ci(128) AS creatorname,
       coalesce(note ->> 'parent', owner)::tdext.varchar_ci(128) AS ownername,
       account::tdext.varchar_ci(128) AS accountname,
       CASE note ->> 'fallback' WHEN 'true' THEN 'F' ELSE 'N' END::tdext.char_ci(1) AS protectiontype,
       tdext.journal_flag(note ->> 'before_journal', note ->> 'after_journal')::tdext.char_ci(2)
           AS journalflag,
       coalesce(tdext.noted_number(note ->> 'perm'), 0)::float8 AS permspace,
       coalesce(tdext.noted_number(note ->> 'spool'), 0)::float8 AS spoolspace,
       coalesce(tdext.noted_number(note ->> 'temp'), 0)::float8 AS tempspace,
       obj_description(schema_id, 'pg_namespace')::tdext.varchar_ci(255) AS commentstring,
       tdext.noted_time(note ->> 'created')::timestamp(0) AS createtimestamp,
       coalesce(note ->> 'altered_by', owner)::tdext.varchar_ci(128) AS lastaltername,
       tdext.noted_time(note ->> 'altered')::timestamp(0) AS lastaltertimestamp,
       CASE WHEN note ->> 'kind' = 'user' OR stored_name = 'dbc' THEN 'U' ELSE 'D' END::tdext.char_ci(1)
           AS dbkind,
       NULL::bigint AS accesscount, NULL::timestamp(0) AS lastaccesstimestamp,
       (note ->> 'map')::tdext.varchar_ci(128) AS defaultmapname, oidsend(schema_id) AS databaseid
FROM tdext.dictionary_databases;

CREATE VIEW dbc.databases2v AS SELECT databasename, databaseid FROM dbc.databasesv;
CREATE VIEW dbc.dbase AS SELECT databasename AS databasenamei, *, dbkind AS rowtype FROM dbc.databasesv;

CREATE VIEW dbc.childrenv AS
SELECT name::tdext.varchar_ci(128) AS child, parent::tdext.varchar_ci(128) AS parent
FROM tdext.database_ancestry JOIN tdext.dictionary_databases ON stored_name = child;

CREATE VIEW dbc.tablesv AS
SELECT database_name::tdext.varchar_ci(128) AS databasename, name::tdext.varchar_ci(128) AS tablename,
       1::smallint AS version,
       CASE WHEN note ? 'queue' THEN 'Q'
            WHEN index_kind = 'no primary index' AND partition_levels = 0 THEN 'O'
            ELSE kind END::tdext.char_ci(1) AS tablekind,
       CASE WHEN NOT fallback THEN 'N' ELSE 'F' END::tdext.char_ci(1) AS protectiontype,
       tdext.journal_flag(before_journal, after_journal)::tdext.char_ci(2) AS journalflag,
       creator::tdext.varchar_ci(128) AS creatorname,
       (note ->> 'text')::tdext.varchar_ci(12500) AS requesttext,
       comment::tdext.varchar_ci(255) AS commentstring,
       (SELECT count(*) FROM pg_constraint WHERE conrelid = object AND contype = 'f')::smallint
           AS parentcount,
       (SELECT count(*) FROM pg_constraint WHERE confrelid = object)::smallint AS childcount,
       (SELECT count(c.name) FROM tdext.constraints_of(object) c WHERE c.kind = 'c')::smallint
           AS namedtblcheckcount,
       (SELECT CASE WHEN count(*) > 0 THEN 'Y' ELSE 'N' END FROM tdext.constraints_of(object) c
        WHERE c.kind = 'c' AND c.name IS NULL)::tdext.char_ci(1) AS unnamedtblcheckexist,
       (SELECT min(index_number) FROM tdext.indexes_of(object) WHERE index_type = 'K')::smallint
           AS primarykeyindexid,
       NULL::tdext.char_ci(1) AS repstatus,
       created::timestamp(0) AS createtimestamp, altered_by::tdext.varchar_ci(128) AS lastaltername,
       altered::timestamp(0) AS lastaltertimestamp,
       CASE WHEN length(note ->> 'text') > 12500 THEN 'R' END::tdext.char_ci(1) AS requesttxtoverflow,
       NULL::bigint AS accesscount, NULL::timestamp(0) AS lastaccesstimestamp,
       1::smallint AS utilversion,
       CASE WHEN note ? 'queue' THEN 'Y' ELSE 'N' END::tdext.char_ci(1) AS queueflag,
       coalesce(left(note ->> 'on_commit', 1), 'N')::tdext.char_ci(1) AS commitopt,
       CASE WHEN note ? 'log' THEN 'N' ELSE 'Y' END::tdext.char_ci(1) AS translog,
       CASE WHEN multiset THEN 'Y' ELSE 'N' END::tdext.char_ci(1) AS checkopt,
       NULL::tdext.char_ci(1) AS temporalproperty, NULL::date AS resolvedcurrent_date,
       NULL::timestamptz AS resolvedcurrent_timestamp, NULL::tdext.char_ci(1) AS systemdefinedji,
       NULL::tdext.char_ci(1) AS vtqualifier, NULL::tdext.char_ci(1) AS ttqualifier,
       coalesce(cardinality(index_columns), 0)::smallint AS picolumncount,
       coalesce(partition_levels, 0)::smallint AS partitioninglevels,
       NULL::tdext.char_ci(1) AS loadproperty, NULL::integer AS currentloadid,
       NULL::tdext.char_ci(1) AS loadidlayout, NULL::tdext.char_ci(1) AS delayedji,
       NULL::integer AS lastarchiveid, NULL::integer AS lastfullarchiveid,
       tdext.noted_number(substring(note ->> 'datablocksize' FROM '[0-9]{1,9}'))::integer AS blocksize,
       tdext.noted_number(substring(note ->> 'freespace' FROM '[0-9]{1,3}'))::smallint
           AS freespacepercent,
       tdext.noted_number(substring(note ->> 'mergeblockratio' FROM '[0-9]{1,3}'))::smallint
           AS mergeblockratio,
       substring(note ->> 'checksum' FROM '= (.*)')::tdext.varchar_ci(10) AS checksum,
       substring(note ->> 'blockcompression' FROM '= (.*)')::tdext.varchar_ci(10) AS blockcompression,
       substring(note ->> 'blockcompressionalgorithm' FROM '= (.*)')::tdext.varchar_ci(10)
           AS blockcompressionalgorithm,
       substring(note ->> 'blockcompressionlevel' FROM '= (.*)')::tdext.varchar_ci(10)
           AS blockcompressionlevel,
       NULL::tdext.char_ci(1) AS tableheaderformat, '1'::tdext.char_ci(1) AS rowsizeformat,
       upper(map)::tdext.varchar_ci(128) AS mapname, (tdext.table_map(object)).colocation::tdext.varchar_ci(257) AS colocationname,
       NULL::tdext.char_ci(1) AS tvmflavor, NULL::tdext.char_ci(1) AS fastaltertable,
       NULL::tdext.char_ci(1) AS incrementalrestoreenabled, NULL::tdext.varchar_ci(128) AS authname,
       oidsend(object) AS tvmid, oidsend(schema_id) AS tvmdatabaseid
FROM tdext.dictionary_objects LEFT JOIN LATERAL (SELECT * FROM tdext.layout_of(object) WHERE kind = 'T') l ON true;

CREATE VIEW dbc.tables2v AS
SELECT tablename AS tvmname, tvmid, tvmdatabaseid AS databaseid, parentcount, childcount FROM dbc.tablesv;

CREATE VIEW dbc.tvm AS
SELECT tvmdatabaseid AS databaseid, tablename AS tvmnamei, tablename AS tvmname,
       requesttext AS createtext, *
FROM dbc.tablesv;

-- Teradata keeps here the texts that are too long for TVM.
CREATE VIEW dbc.texttbl AS
SELECT oidsend(schema_id) AS databaseid, oidsend(object) AS textid, type::tdext.char_ci(1) AS texttype,
       line::smallint AS lineno,
       substr(whole, 32000 * line - 31999, 32000)::tdext.varchar_ci(32000) AS textstring
FROM tdext.dictionary_objects, jsonb_extract_path_text(note, 'text') AS whole,
     unnest('{C,R}'::text[]) AS type, generate_series(1, (length(whole) + 31999) / 32000) AS line
WHERE length(whole) > 12500;

CREATE VIEW dbc.tabletextv AS
SELECT databasename, tablename, tablekind,
       coalesce(textstring, requesttext)::tdext.varchar_ci(32000) AS requesttext,
       coalesce(lineno, 1)::smallint AS lineno
FROM dbc.tablesv LEFT JOIN dbc.texttbl ON textid = tvmid AND texttype = 'R';

CREATE VIEW dbc.columnsqv AS
SELECT database_name::tdext.varchar_ci(128) AS databasename, o.name::tdext.varchar_ci(128) AS tablename,
       c.name::tdext.varchar_ci(128) AS columnname, format::tdext.varchar_ci(128) AS columnformat,
       title::tdext.varchar_ci(256) AS columntitle, mode::tdext.char_ci(1) AS spparametertype,
       type_code::tdext.char_ci(2) AS columntype,
       CASE type_code WHEN 'UT' THEN type_text END::tdext.varchar_ci(128) AS columnudtname,
       length AS columnlength,
       CASE WHEN sequence IS NULL THEN regexp_replace(default_text, '^DEFAULT ', '')
       END::tdext.varchar_ci(1024) AS defaultvalue,
       nullable::tdext.char_ci(1) AS nullable, c.comment::tdext.varchar_ci(255) AS commentstring,
       total_digits::smallint AS decimaltotaldigits,
       fraction_digits::smallint AS decimalfractionaldigits, (1024 + place)::smallint AS columnid,
       case_flag::tdext.char_ci(1) AS uppercaseflag,
       CASE WHEN compress IS NULL THEN 'N' ELSE 'C' END::tdext.char_ci(1) AS compressible,
       NULL::integer AS compressvalue, NULL::tdext.varchar_ci(8192) AS columnconstraint,
       0::smallint AS constraintcount, creator::tdext.varchar_ci(128) AS creatorname,
       created::timestamp(0) AS createtimestamp, altered_by::tdext.varchar_ci(128) AS lastaltername,
       altered::timestamp(0) AS lastaltertimestamp, char_type::smallint AS chartype,
       CASE is_always WHEN true THEN 'GA' WHEN false THEN 'GD' END::tdext.char_ci(2) AS idcoltype,
       NULL::bigint AS accesscount, NULL::timestamp(0) AS lastaccesstimestamp,
       nullif(btrim(substr(compress, 9)), '')::tdext.varchar_ci(8192) AS compressvaluelist,
       CASE WHEN EXISTS (SELECT FROM tdext.noted_list(note, 'level') WHERE strpos(value,
                         '{' || (tdext.note('pg_class', object, c.place) ->> 'tag') || '}') > 0)
            THEN 'Y' ELSE 'N' END::tdext.char_ci(1) AS partitioningcolumn,
       substring(storage FROM '(?i)STORAGE\s+FORMAT\s+(\w+)')::tdext.varchar_ci(128) AS storageformat,
       NULL::tdext.char_ci(1) AS timedimension, NULL::tdext.char_ci(2) AS arraycolelementtype,
       NULL::smallint AS arraycolnumberofdimensions, NULL::tdext.varchar_ci(3200) AS arraycolscope,
       NULL::tdext.varchar_ci(128) AS arraycolelementudtname, NULL::tdext.char_ci(1) AS vtchecktype,
       NULL::tdext.char_ci(1) AS ttchecktype, NULL::bytea AS constraintid,
       NULL::smallint AS pseudoudtfieldid, NULL::tdext.char_ci(2) AS pseudoudtfieldtype,
       tdext.noted_number(substring(storage FROM '(?i)INLINE\s+LENGTH\s+([0-9]{1,9})'))::integer
           AS inlinelength,
       NULL::tdext.varchar_ci(128) AS datasetschemaname, NULL::tdext.char_ci(2) AS tscolumntype,
       NULL::tdext.char_ci(1) AS autocolumn,
       kind::tdext.char_ci(1) AS tablekind, oidsend(object) AS tvmid, oidsend(schema_id) AS tvmdatabaseid
FROM tdext.dictionary_objects o CROSS JOIN LATERAL tdext.columns_of(catalog, object) c
LEFT JOIN LATERAL tdext.identity_columns(object) ON column_number = place;

-- The same, but that Teradata records no types for the columns of a view.
DO $install$
BEGIN
    EXECUTE (SELECT format('CREATE VIEW dbc.columnsv AS SELECT %s FROM dbc.columnsqv', string_agg(
                 CASE WHEN attname IN ('columnformat', 'columntype', 'columnlength', 'nullable',
                                       'decimaltotaldigits', 'decimalfractionaldigits',
                                       'uppercaseflag', 'compressible', 'chartype')
                      THEN format('CASE WHEN tablekind <> ''V'' THEN %1$I END::%2$s AS %1$I', attname,
                                  format_type(atttypid, atttypmod))
                      ELSE quote_ident(attname) END, ', ' ORDER BY attnum))
             FROM pg_attribute WHERE attrelid = 'dbc.columnsqv'::regclass AND attname !~ '^(tablekind|tvm)');
END
$install$;

CREATE VIEW dbc.columnsjqv AS SELECT * FROM dbc.columnsqv;

CREATE VIEW dbc.tvfields AS
SELECT tvmid AS tableid, tvmdatabaseid AS databaseid, columnname AS fieldname, columnid AS fieldid,
       columntype AS fieldtype, columnlength AS maxlength, nullable, defaultvalue,
       decimaltotaldigits AS totaldigits, decimalfractionaldigits AS impliedpoint,
       columnformat AS fieldformat, columntitle AS fieldtitle, commentstring, uppercaseflag, chartype,
       compressible, compressvaluelist
FROM dbc.columnsqv;

CREATE VIEW dbc.indicesv AS
SELECT database_name::tdext.varchar_ci(128) AS databasename, name::tdext.varchar_ci(128) AS tablename,
       index_number::smallint AS indexnumber, index_type::tdext.char_ci(1) AS indextype,
       CASE WHEN is_unique THEN 'Y' ELSE 'N' END::tdext.char_ci(1) AS uniqueflag,
       index_name::tdext.varchar_ci(128) AS indexname,
       tdext.full_name(attname, 'pg_class', object, attnum)::tdext.varchar_ci(128)
           AS columnname,
       place::smallint AS columnposition, creator::tdext.varchar_ci(128) AS creatorname,
       created::timestamp(0) AS createtimestamp, altered_by::tdext.varchar_ci(128) AS lastaltername,
       altered::timestamp(0) AS lastaltertimestamp, NULL::tdext.char_ci(1) AS indexmode,
       NULL::bigint AS accesscount, NULL::timestamp(0) AS lastaccesstimestamp,
       substring(index_type FROM '[KU]')::tdext.char_ci(1) AS uniqueorpk,
       NULL::tdext.char_ci(1) AS vtconstrainttype, NULL::tdext.char_ci(1) AS ttconstrainttype,
       NULL::tdext.char_ci(1) AS systemdefinedji, oidsend(object) AS tvmid,
       (1024 + attnum)::smallint AS columnid
FROM tdext.dictionary_objects, tdext.indexes_of(object),
     unnest(columns) WITH ORDINALITY c (column_name, place), pg_attribute
WHERE kind = 'T' AND attrelid = object AND attname = column_name;

CREATE VIEW dbc.indexes AS
SELECT tvmid AS tableid, indextype, indexnumber, uniqueflag, columnid AS fieldid,
       columnposition AS fieldposition, indexname AS name, createtimestamp, lastaltertimestamp
FROM dbc.indicesv;

CREATE VIEW dbc.partitioningconstraintsv AS
SELECT database_name::tdext.varchar_ci(128) AS databasename, name::tdext.varchar_ci(128) AS tablename,
       index_name::tdext.varchar_ci(128) AS indexname, 1::smallint AS indexnumber,
       'Q'::tdext.char_ci(1) AS constrainttype,
       (SELECT CASE WHEN partition_levels = 1 AND column_level = 0
                    THEN format('CHECK ((%s) BETWEEN 1 AND %s)', min(level), max_partitions)
                    ELSE format('CHECK (/*%s*/ %s)', to_char(partition_levels, 'FM00'), string_agg(
                        CASE place WHEN column_level THEN format('PARTITION#L%s = 1', place)
                             ELSE level || ' IS NOT NULL' END, ' AND ' ORDER BY place)) END
        FROM unnest(tdext.partitioning_levels(object)) WITH ORDINALITY l (written, place),
             regexp_replace(written, ' ADD [0-9]+$', '') AS level)::tdext.varchar_ci(16000)
           AS constrainttext,
       'U'::tdext.char_ci(1) AS constraintcollation, NULL::tdext.varchar_ci(128) AS collationname,
       creator::tdext.varchar_ci(128) AS creatorname, created::timestamp(0) AS createtimestamp,
       CASE WHEN EXISTS (SELECT FROM tdext.noted_list(note, 'level') WHERE value ~* '\mCURRENT_DATE\M')
            THEN coalesce(tdext.noted_time(note ->> 'resolved'), created)::date END
           AS resolvedcurrent_date,
       partitions AS definedcombinedpartitions, max_partitions AS maxcombinedpartitions,
       partition_levels::smallint AS partitioninglevels,
       column_level::smallint AS columnpartitioninglevel
FROM tdext.dictionary_objects, tdext.layout_of(object)
WHERE kind = 'T' AND partition_levels > 0;

CREATE VIEW dbc.indexconstraintsv AS SELECT * FROM dbc.partitioningconstraintsv;

CREATE VIEW dbc.table_levelconstraintsv AS
SELECT database_name::tdext.varchar_ci(128) AS databasename, o.name::tdext.varchar_ci(128) AS tablename,
       c.name::tdext.varchar_ci(128) AS constraintname,
       definition::tdext.varchar_ci(16000) AS constrainttext,
       creator::tdext.varchar_ci(128) AS creatorname, created::timestamp(0) AS createtimestamp
FROM tdext.dictionary_objects o, tdext.constraints_of(object) c WHERE o.kind = 'T' AND c.kind = 'c';

CREATE VIEW dbc.showtblchecksv AS
SELECT databasename, tablename, constraintname AS checkname, constrainttext AS tblcheck, creatorname,
       createtimestamp
FROM dbc.table_levelconstraintsv;

-- Enforced references come from the catalog, the others from their text.
CREATE VIEW dbc.all_ri_childrenv AS
SELECT (4 * dense_rank() OVER (PARTITION BY object ORDER BY c.place) - 4)::smallint AS indexid,
       btrim(m[1], '"')::tdext.varchar_ci(128) AS indexname,
       database_name::tdext.varchar_ci(128) AS childdb, o.name::tdext.varchar_ci(128) AS childtable,
       btrim(child_column, '"')::tdext.varchar_ci(128) AS childkeycolumn,
       btrim(m[3], '"')::tdext.varchar_ci(128) AS parentdb,
       btrim(m[4], '"')::tdext.varchar_ci(128) AS parenttable,
       btrim(parent_column, '"')::tdext.varchar_ci(128) AS parentkeycolumn,
       'N'::tdext.char_ci(1) AS inconsistencyflag, creator::tdext.varchar_ci(128) AS creatorname,
       created::timestamp(0) AS createtimestamp
FROM tdext.dictionary_objects o, tdext.constraints_of(object) c,
     regexp_match(definition, '^(?:CONSTRAINT (.*) )?FOREIGN KEY \( (.*) \) REFERENCES '
         '(?:WITH (?:NO )?CHECK OPTION )?("[^"]*"|[^ .]*)\.("[^"]*"|[^ ]*)(?: \( (.*) \))?$') AS m,
     unnest(string_to_array(m[2], ' ,'), string_to_array(m[5], ' ,')) k (child_column, parent_column)
WHERE o.kind = 'T' AND c.kind <> 'c';

CREATE VIEW dbc.all_ri_parentsv AS
SELECT indexid, indexname, parentdb, parenttable, parentkeycolumn, childdb, childtable, childkeycolumn,
       inconsistencyflag, creatorname, createtimestamp
FROM dbc.all_ri_childrenv;

CREATE VIEW dbc.ri_distinct_childrenv AS
SELECT DISTINCT indexid, indexname, childdb, childtable, parentdb, parenttable, inconsistencyflag,
       creatorname, createtimestamp
FROM dbc.all_ri_childrenv;

CREATE VIEW dbc.ri_distinct_parentsv AS SELECT * FROM dbc.ri_distinct_childrenv;

CREATE VIEW dbc.triggersv AS
SELECT database_name::tdext.varchar_ci(128) AS databasename,
       nspname::tdext.varchar_ci(128) AS subjecttabledatabasename,
       relname::tdext.varchar_ci(128) AS tablename, name::tdext.varchar_ci(128) AS triggername,
       CASE tgenabled WHEN 'D' THEN 'N' ELSE 'Y' END::tdext.char_ci(1) AS enabledflag,
       CASE WHEN tgtype & 2 <> 0 THEN 'B' ELSE 'A' END::tdext.char_ci(1) AS actiontime,
       CASE WHEN tgtype & 4 <> 0 THEN 'I' WHEN tgtype & 8 <> 0 THEN 'D' ELSE 'U' END::tdext.char_ci(1)
           AS event,
       CASE WHEN tgtype & 1 <> 0 THEN 'R' ELSE 'S' END::tdext.char_ci(1) AS kind,
       tdext.noted_number(substring(tgname FROM '^[0-9]{5}'))::integer AS ordernumber,
       comment::tdext.varchar_ci(255) AS triggercomment,
       (note ->> 'text')::tdext.varchar_ci(12500) AS requesttext,
       creator::tdext.varchar_ci(128) AS creatorname, created::timestamp(0) AS createtimestamp
FROM tdext.dictionary_objects o JOIN pg_trigger ON tgfoid = object AND o.kind = 'G'
JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n ON n.oid = relnamespace;

CREATE VIEW dbc.functionsv AS
SELECT database_name::tdext.varchar_ci(128) AS databasename,
       name::tdext.varchar_ci(128) AS functionname,
       coalesce(note ->> 'specific', name)::tdext.varchar_ci(128) AS specificname,
       oidsend(object) AS functionid, pronargs AS numparameters, kind::tdext.char_ci(1) AS functiontype,
       CASE WHEN provolatile = 'v' THEN 'N' ELSE 'Y' END::tdext.char_ci(1) AS deterministicopt,
       CASE WHEN proisstrict THEN 'N' ELSE 'Y' END::tdext.char_ci(1) AS nullcall,
       (SELECT string_agg(rpad(type_code, 2), '' ORDER BY place) FROM tdext.columns_of(catalog, object))
           ::tdext.varchar_ci(256) AS parameterdatatypes,
       'S'::tdext.char_ci(1) AS srcfilelanguage, 'C'::tdext.char_ci(1) AS nosqldataaccess,
       'R'::tdext.char_ci(1) AS routinekind, NULL::tdext.char_ci(30) AS externalname,
       NULL::tdext.char_ci(1) AS parameterstyle, NULL::tdext.char_ci(1) AS execprotectionmode,
       NULL::tdext.varchar_ci(1000) AS extfilereference
FROM tdext.dictionary_objects JOIN pg_proc ON oid = object WHERE kind IN ('F', 'A');

CREATE VIEW dbc.statsv AS
SELECT database_name::tdext.varchar_ci(128) AS databasename, o.name::tdext.varchar_ci(128) AS tablename,
       subject::tdext.varchar_ci(10000) AS columnname, number AS statsid,
       s.name::tdext.varchar_ci(128) AS statsname, 'I'::tdext.char_ci(1) AS statssource,
       'T'::tdext.char_ci(1) AS validstats, NULL::smallint AS indexnumber,
       NULL::numeric(5,2) AS samplesizepct, row_count AS rowcount,
       tdext.distinct_values(object, columns) AS uniquevaluecount,
       (SELECT round(null_frac * row_count) FROM pg_stats
        WHERE cardinality(columns) = 1 AND tablename = o.stored_name
          AND schemaname = (SELECT nspname FROM pg_namespace WHERE oid = schema_id)
          AND attname = (tdext.column_names(object, columns))[1]) AS nullcount,
       coalesce(cardinality(columns), least(number, 1))::smallint AS expressioncount,
       collected::timestamp(0) AS createtimestamp, collected::timestamp(0) AS lastcollecttimestamp,
       collected::timestamp(0) AS lastaltertimestamp, 'T'::tdext.char_ci(1) AS statstype,
       (SELECT string_agg((1024 + c)::text, ',') FROM unnest(columns) c)::tdext.varchar_ci(1000)
           AS fieldidlist,
       0 AS statsskipcount, NULL::tdext.varchar_ci(256) AS samplesignature,
       NULL::tdext.varchar_ci(512) AS thresholdsignature, NULL::smallint AS maxintervals,
       NULL::integer AS maxvaluelength, NULL::float8 AS allnullcount, NULL::float8 AS highmodefreq,
       NULL::float8 AS pnulluniquevaluecount, NULL::float8 AS pnullhighmodefreq
FROM tdext.dictionary_objects o, tdext.statistics_of(object) s WHERE kind = 'T';

CREATE VIEW dbc.tablestatsv AS SELECT * FROM dbc.statsv WHERE statsid = 0;
CREATE VIEW dbc.columnstatsv AS SELECT * FROM dbc.statsv WHERE expressioncount = 1;
CREATE VIEW dbc.multicolumnstatsv AS SELECT * FROM dbc.statsv WHERE expressioncount > 1;

-- No peak is tracked, so each is the current figure.
CREATE VIEW dbc.tablesizev AS
SELECT amp::smallint AS vproc, database_name::tdext.varchar_ci(128) AS databasename,
       account::tdext.varchar_ci(128) AS accountname, name::tdext.varchar_ci(128) AS tablename,
       bytes AS currentperm, bytes AS peakperm
FROM tdext.dictionary_objects, tdext.space_of(object) WHERE kind = 'T';

CREATE VIEW dbc.diskspacev AS
SELECT amp::smallint AS vproc, databasename, accountname, permspace / amps AS maxperm,
       spoolspace / amps AS maxspool, tempspace / amps AS maxtemp, bytes AS currentperm,
       0::float8 AS currentspool, 0::float8 AS currentpersistentspool, 0::float8 AS currenttemp,
       bytes AS peakperm, 0::float8 AS peakspool, 0::float8 AS peakpersistentspool,
       0::float8 AS peaktemp, tdext.noted_number(p.note ->> 'spool')::float8 / amps AS maxprofilespool,
       tdext.noted_number(p.note ->> 'temp')::float8 / amps AS maxprofiletemp,
       permspace / amps AS allocatedperm, spoolspace / amps AS allocatedspool,
       tempspace / amps AS allocatedtemp, 0::smallint AS permskew, 0::smallint AS spoolskew,
       0::smallint AS tempskew
FROM dbc.databasesv JOIN tdext.dictionary_schemas s ON s.name = databasename
LEFT JOIN (SELECT tdext.role_note(oid) FROM pg_roles) p (note)
    ON p.note ->> 'profile' = s.note ->> 'profile',
     LATERAL (SELECT tdext.hashamp() + 1) n (amps),
     LATERAL (SELECT amp, sum(bytes) AS bytes
              FROM (SELECT generate_series(0, amps - 1), 0::float8
                    UNION ALL
                    SELECT u.* FROM tdext.dictionary_objects o, tdext.space_of(object) u
                    WHERE o.schema_id = s.schema_id AND kind = 'T') a (amp, bytes)
              GROUP BY amp) used;

CREATE VIEW dbc.allspacev AS
SELECT vproc, databasename, accountname, 'All'::tdext.varchar_ci(128) AS tablename, maxperm, maxspool,
       maxtemp, currentperm, currentspool, currenttemp, peakperm, peakspool, peaktemp,
       maxprofilespool, maxprofiletemp
FROM dbc.diskspacev
UNION ALL
SELECT vproc, databasename, accountname, tablename, 0, 0, 0, currentperm, 0, 0, peakperm, 0, 0, NULL,
       NULL
FROM dbc.tablesizev;

CREATE VIEW dbc.databasespace AS
SELECT oidsend(schema_id) AS databaseid, oidsend(object) AS tableid, amp::smallint AS vproc,
       bytes AS currentpermspace, bytes AS peakpermspace
FROM tdext.dictionary_objects, tdext.space_of(object)
WHERE kind = 'T';

CREATE VIEW dbc.mapsv AS
SELECT upper(name)::tdext.varchar_ci(128) AS mapname,
       (row_number() OVER (ORDER BY kind, length(name), name) - 1)::smallint AS mapslot,
       upper(left(kind, 1))::tdext.char_ci(1) AS mapkind,
       CASE WHEN name LIKE 'td\_%' THEN 'Y' ELSE 'N' END::tdext.char_ci(1) AS systemdefined,
       CASE WHEN is_default THEN 'Y' ELSE 'N' END::tdext.char_ci(1) AS systemdefault,
       upper(parent)::tdext.varchar_ci(128) AS parentmapname, amps AS numberofamps,
       CASE WHEN parent IS NULL THEN 0 END AS contiguousstartamp,
       CASE WHEN parent IS NULL THEN amps - 1 END AS contiguousendamp,
       coalesce(pg_get_userbyid(typowner), 'DBC')::tdext.varchar_ci(128) AS creatorname, NULL::timestamp(0) AS createtimestamp,
       obj_description(t.oid, 'pg_type')::tdext.varchar_ci(255) AS commentstring,
       'D'::tdext.char_ci(1) AS fallbackkind
FROM tdext.maps LEFT JOIN pg_type t ON typnamespace = 'tdext_maps'::regnamespace AND typname = name;
