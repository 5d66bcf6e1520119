-- The query log; see src/dialect/ddl/query_log.h.  Columns that a record lacks are null.

CREATE FUNCTION tdext.query_log_records() RETURNS SETOF text
    AS 'MODULE_PATHNAME', 'td_query_log_records' LANGUAGE c PARALLEL RESTRICTED;

CREATE VIEW tdext.query_log AS
SELECT entry || jsonb_build_object(
           'procid', 1, 'logicalhostid', 1, 'starttime', started, 'firststeptime', started,
           'firstresptime', ended, 'collecttimestamp', ended, 'elapsedtime', ended - started,
           'totalfirstresptime', extract(epoch FROM ended - started), 'parsercputime', 0,
           'spoolusage', 0, 'statementtype', initcap(entry ->> 'statementtype')) AS entry
FROM tdext.query_log_records() AS record, CAST(record AS jsonb) AS entry,
     CAST((entry ->> 'started')::timestamptz AS timestamp) AS started,
     CAST((entry ->> 'ended')::timestamptz AS timestamp) AS ended;

CREATE VIEW dbc.qrylogv AS
SELECT log.* FROM tdext.query_log, jsonb_to_record(entry) AS log (
    procid numeric(5,0), collecttimestamp timestamp(6), queryid numeric(18,0), userid bytea,
    username tdext.varchar_ci(128), defaultdatabase tdext.varchar_ci(128),
    acctstring tdext.varchar_ci(128), expandacctstring tdext.varchar_ci(128), sessionid integer,
    logicalhostid smallint, requestnum integer, internalrequestnum integer, logondatetime timestamp(6),
    logonsource tdext.varchar_ci(128), appid tdext.char_ci(30), clientid tdext.char_ci(30),
    clientaddr tdext.char_ci(45), queryband tdext.varchar_ci(6160), profilename tdext.varchar_ci(128),
    starttime timestamp(6), firststeptime timestamp(6), firstresptime timestamp(6),
    elapsedtime interval hour to second(6), numsteps smallint, numresultrows float8,
    totaliocount float8, ampcputime float8, parsercputime float8, utilityrowcount float8,
    errorcode integer, errortext tdext.varchar_ci(1024), warningonly tdext.char_ci(1),
    abortflag tdext.char_ci(1), cacheflag tdext.char_ci(1), statementtype tdext.char_ci(20),
    statementgroup tdext.varchar_ci(128), querytext tdext.varchar_ci(10000), numofactiveamps integer,
    maxampcputime float8, minampcputime float8, maxcpuampnumber integer, maxampio float8,
    minampio float8, maxioampnumber integer, spoolusage bigint, reqphysio float8, reqphysiokb float8,
    reqiokb float8, wdid integer, wdname tdext.varchar_ci(128), delaytime float8, estresultrows float8,
    estproctime float8, estmaxrowcount float8, totalfirstresptime float8, ampcputimenorm float8,
    parsercputimenorm float8, maxampcputimenorm float8, maxstepmemory float8, lastresptime timestamp(6),
    numstepswpar smallint, maxstepsinpar smallint, finalwdid integer, statements integer,
    txnmode tdext.char_ci(10), proxyuser tdext.varchar_ci(128), utilitybytecount bigint,
    discputime float8, lockdelay float8, reqmaxspool bigint);

CREATE VIEW dbc.dbqlogtbl AS SELECT * FROM dbc.qrylogv;

CREATE VIEW dbc.qrylogsqlv AS
SELECT procid, collecttimestamp, queryid, sqlrowno,
       substr(sqltext, 31000 * sqlrowno - 30999, 31000)::tdext.varchar_ci(31000) AS sqltextinfo
FROM tdext.query_log,
     jsonb_to_record(entry) AS log (procid numeric(5,0), collecttimestamp timestamp(6),
                                    queryid numeric(18,0), sqltext text),
     generate_series(1, (length(sqltext) + 30999) / 31000) AS sqlrowno;

CREATE VIEW dbc.dbqlsqltbl AS SELECT * FROM dbc.qrylogsqlv;

-- The use of objects is not logged, so these hold no rows.
CREATE VIEW dbc.qrylogobjectsv AS
SELECT * FROM jsonb_to_recordset('[]') AS log (
    procid numeric(5,0), collecttimestamp timestamp(6), queryid numeric(18,0),
    objectdatabasename tdext.varchar_ci(128), objecttablename tdext.varchar_ci(128),
    objectcolumnname tdext.varchar_ci(128), objectid bytea, objectnum integer,
    objecttype tdext.char_ci(3), freqofuse integer, typeofuse integer);

CREATE VIEW dbc.dbqlobjtbl AS SELECT * FROM dbc.qrylogobjectsv;

CREATE VIEW dbc.objectusage AS
SELECT * FROM jsonb_to_recordset('[]') AS log (
    databaseid bytea, objectid bytea, fieldid integer, indexnumber smallint, usagetype tdext.char_ci(3),
    useraccesscnt bigint, sysaccesscnt bigint, userupdatecnt bigint, userdeletecnt bigint,
    userinsertcnt bigint, lastaccesstimestamp timestamp(0));

CREATE VIEW dbc.dbqlrulesv AS
SELECT coalesce(nullif(substr(key, 5), ''), 'All')::tdext.varchar_ci(128) AS username,
       CASE WHEN value ~ 'SQL' THEN 'T' ELSE 'F' END::tdext.char_ci(1) AS sqlflag,
       tdext.noted_number(substring(value FROM '^[0-9]{1,5}'))::integer AS textsizelimit
FROM pg_database, jsonb_each_text(tdext.note('pg_database', oid))
WHERE datname = current_database() AND key ~ '^log( |$)';
