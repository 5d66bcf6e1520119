-- The query log.  BEGIN QUERY LOGGING is refused, so these hold no rows, as in Teradata before it.

CREATE VIEW dbc.qrylogv AS
SELECT * FROM jsonb_to_recordset('[]') AS log (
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
    estproctime float8, estmaxrowcount float8, totalfirstresptime float8);

CREATE VIEW dbc.dbqlogtbl AS SELECT * FROM dbc.qrylogv;

CREATE VIEW dbc.qrylogsqlv AS
SELECT procid, collecttimestamp, queryid, 1 AS sqlrowno, querytext AS sqltextinfo FROM dbc.qrylogv;

CREATE VIEW dbc.dbqlsqltbl AS SELECT * FROM dbc.qrylogsqlv;

CREATE VIEW dbc.qrylogobjectsv AS
SELECT * FROM jsonb_to_recordset('[]') AS log (
    procid numeric(5,0), collecttimestamp timestamp(6), queryid numeric(18,0),
    objectdatabasename tdext.varchar_ci(128), objecttablename tdext.varchar_ci(128),
    objectcolumnname tdext.varchar_ci(128), objectid bytea, objectnum integer,
    objecttype tdext.char_ci(3), freqofuse integer, typeofuse integer);

CREATE VIEW dbc.dbqlobjtbl AS SELECT * FROM dbc.qrylogobjectsv;
