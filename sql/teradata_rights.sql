-- Databases, users, roles, profiles, grants and sessions.
\set SHOW_CONTEXT never
\pset format unaligned
SET tdext.dialect = 'teradata';

CREATE DATABASE finance FROM DBC AS PERM = 2e6 * (HASHAMP(MAP = TD_LocalMap) + 1), SPOOL = 5000000 BYTES ACCOUNT = '$M' FALLBACK,
  NO BEFORE JOURNAL, NO AFTER JOURNAL;
CREATE DATABASE finance_views FROM finance AS PERMANENT = 0;
CREATE PROFILE analyst AS SPOOL = 1e9, DEFAULT DATABASE = finance_views, ACCOUNT = 'research',
  PASSWORD = (EXPIRE = 90, MINCHAR = 8), QUERY_BAND = 'team=research;';
CREATE ROLE regress_reader;
CREATE USER regress_ann FROM finance AS PERM = 1e6, PASSWORD = 1st#Secret, PROFILE = analyst,
  DEFAULT ROLE = regress_reader, DATEFORM = ANSIDATE, TIME ZONE = -'05:00';
CREATE USER regress_bob AS PASSWORD = "other secret" PERM = 0 DEFAULT DATABASE = finance;
MODIFY DATABASE finance_views AS PERM = 1600, NO FALLBACK;
SEL DatabaseName, DBKind, PermSpace, SpoolSpace, AccountName, ProtectionType FROM DBC.DatabasesV
WHERE DatabaseName LIKE ANY ('finance%', 'regress%') ORDER BY 1;
SEL Child FROM DBC.ChildrenV WHERE Parent = 'finance' ORDER BY 1;
SEL UserName, ProfileName, RoleName, DefaultDataBase FROM DBC.UsersV WHERE UserName LIKE 'regress%' ORDER BY 1;
SEL ProfileName, DefaultDB, SpoolSpace, ExpirePassword FROM DBC.ProfileInfoV;
SELECT r.rolname, s.setconfig, r.rolpassword LIKE 'SCRAM%' AS hashed
FROM pg_catalog.pg_db_role_setting s JOIN pg_catalog.pg_authid r ON r.oid = s.setrole ORDER BY 1;
CREATE DATABASE regress_reader AS PERM = 0;
CREATE USER finance AS PERM = 0, PASSWORD = x;
CREATE USER regress_bad AS PERM = 0, PASSWORD = two words;
CREATE DATABASE bad FROM absent AS PERM = 0;
CREATE DATABASE bad AS PERM = 0, DEFAULT JOURNAL TABLE = finance.j;

-- A grant on a database covers its tables, present and future, whoever makes them.
CT finance.ledger (id INT, amount INT);
INS finance.ledger (1, 10);
GRANT SELECT ON finance TO regress_reader;
GRANT regress_reader TO regress_ann;
GRANT CREATE TABLE, INSERT ON finance TO regress_bob;
GRANT SELECT ON finance TO finance_views WITH GRANT OPTION;
GRANT EXECUTE FUNCTION ON SYSLIB TO regress_bob;
SET ROLE regress_bob;
CT finance.later (id DECIMAL(9,0) GENERATED ALWAYS AS IDENTITY, v INT);
INS finance.later (v) VALUES (2);
INS finance.ledger (2, 20);
SEL * FROM finance.ledger;
DROP TABLE finance.ledger;
GRANT SELECT ON finance TO regress_bob;
GRANT SELECT ON finance.ledger TO regress_bob;
CT finance_views.t (a INT);
CREATE ROLE regress_more;
SET ROLE regress_ann;
SEL (SEL COUNT(*) FROM finance.ledger) AS ledger, (SEL v FROM finance.later) AS later;
INS finance.ledger (3, 30);
SET ROLE NONE;
SEL ProtectionType FROM DBC.TablesV WHERE DatabaseName = 'finance' AND TableName = 'later';

-- Rights on a database and on its objects are revoked apart.
GRANT SELECT, UPDATE (amount) ON finance.ledger TO regress_reader;
REVOKE SELECT ON finance FROM regress_reader;
GRANT DROP TABLE ON finance TO regress_ann;
SEL RoleName, TableName, ColumnName, AccessRight FROM DBC.AllRoleRightsV WHERE DatabaseName = 'finance' ORDER BY 4;
SEL UserName, TableName, AccessRight, GrantAuthority FROM DBC.AllRightsV WHERE DatabaseName = 'finance' ORDER BY 1, 3;
SEL RoleName, Grantee, DefaultRole, WithAdmin FROM DBC.RoleMembersV WHERE RoleName = 'regress_reader';
SET ROLE regress_ann;
UPD finance.ledger SET amount = amount + 1;
SEL * FROM finance.later;
DROP TABLE finance.later;
SET ROLE NONE;

-- Views, macros and procedures run with their owner's rights, and keep grants when replaced.
CREATE VIEW finance_views.total AS SEL SUM(amount) AS total FROM finance.ledger;
CREATE MACRO finance.peek AS (SEL MAX(amount) AS most FROM ledger;);
CREATE PROCEDURE finance.wipe () SQL SECURITY INVOKER DELETE FROM ledger;
GRANT SELECT ON finance_views.total TO regress_bob;
GRANT EXECUTE ON finance TO regress_bob;
REPLACE VIEW finance_views.total AS SEL COUNT(*) AS n, SUM(amount) AS total FROM finance.ledger;
REPLACE MACRO finance.peek (k INT) AS (SEL amount FROM ledger WHERE id = :k;);
SET ROLE regress_bob;
CREATE VOLATILE TABLE ledger AS (SEL 1 AS id, 999 AS amount) WITH DATA ON COMMIT PRESERVE ROWS;
SEL * FROM finance_views.total;
EXEC finance.peek (1);
DROP TABLE ledger;
CALL finance.wipe();
SET ROLE NONE;
GRANT EXECUTE PROCEDURE ON finance.wipe TO regress_bob;
SET ROLE regress_bob;
CALL finance.wipe();

-- The dictionary shows only what the user has rights on.
SET ROLE regress_ann;
SEL DatabaseName, TableName FROM DBC.TablesV WHERE DatabaseName LIKE 'finance%' ORDER BY 1, 2;
SEL DatabaseName FROM DBC.DatabasesV WHERE DatabaseName LIKE ANY ('finance%', 'regress%') ORDER BY 1;
SEL COUNT(*) FROM DBC.ColumnsV WHERE DatabaseName = 'finance_views';
SEL DISTINCT UserName FROM DBC.AllRightsV WHERE DatabaseName LIKE 'finance%';
SEL UserName FROM DBC.UsersV;
SHOW VIEW finance_views.total;
HELP VIEW finance_views.total;
HELP DATABASE finance_views;
SET ROLE NONE;

-- What a superuser makes in a user's database is that user's.
CREATE MACRO regress_bob.peek AS (SEL * FROM finance.ledger;);
EXEC regress_bob.peek;

-- Query bands, accounts and roles of a session.
SET SESSION AUTHORIZATION regress_ann;
SET QUERY_BAND = 'app=load; Team = mine;' FOR SESSION;
SET QUERY_BAND = 'job=7;APP=report;' UPDATE FOR SESSION;
BT;
SET QUERY_BAND = 'job=8;' FOR TRANSACTION;
SEL GetQueryBand() AS band, GetQueryBandValue(0, 'JOB') AS first_job, GetQueryBandValue(2, 'job') AS session_job;
ET;
SET QUERY_BAND = NONE FOR SESSION;
SET QUERY_BAND = 'no pair' FOR SESSION;
SET ROLE regress_reader;
SEL GetQueryBand() AS band, ACCOUNT AS account, PROFILE AS profile, USER AS who;
SET SESSION ACCOUNT = 'other' FOR SESSION;
SET SESSION DATABASE finance;
SEL AccountName, DefaultDataBase, CurrentRole, Transaction_Mode FROM DBC.SessionInfoV WHERE SessionNo = SESSION;
DATABASE nowhere;
SET ROLE ALL;
RESET SESSION AUTHORIZATION;

-- A later role of the same name inherits nothing.
CREATE ROLE regress_gone;
GRANT DROP TABLE, SELECT ON finance TO regress_gone;
DROP ROLE regress_gone;
CREATE USER regress_gone AS PERM = 0, PASSWORD = x;
GRANT INSERT ON finance.ledger TO regress_gone;
CT finance.newest (a INT);
SET ROLE regress_gone;
SEL * FROM finance.newest;
DROP TABLE finance.newest;
SET ROLE NONE;

-- An administrator needs no superuser.
SET tdext.dialect = 'postgres';
CREATE ROLE regress_admin CREATEROLE;
GRANT CREATE ON DATABASE :DBNAME TO regress_admin;
SET ROLE regress_admin;
SELECT tdext.run($$
  CREATE PROFILE junior AS SPOOL = 1e6; CREATE ROLE regress_team;
  CREATE USER regress_new AS PERM = 0, PASSWORD = x, PROFILE = junior; CREATE DATABASE sandbox AS PERM = 0;
  MODIFY PROFILE junior AS DEFAULT DATABASE = sandbox; MODIFY USER regress_new AS PASSWORD = y;
  GRANT regress_team TO regress_new; GRANT ALL ON sandbox TO regress_team; CT regress_new.t (a INT);
  SEL UserName, ProfileName FROM DBC.UsersV WHERE UserName = 'regress_new';
  DELETE USER regress_new; DROP USER regress_new; DROP ROLE regress_team; DROP PROFILE junior;
  DROP DATABASE sandbox$$);
RESET ROLE;
DROP OWNED BY regress_admin;
DROP ROLE regress_admin;
SET tdext.dialect = 'teradata';

DROP DATABASE finance;
GIVE finance TO finance_views;
GIVE finance_views TO regress_bob;
DELETE DATABASE finance ALL;
SEL * FROM finance_views.total;
DELETE DATABASE finance_views;
DELETE USER regress_bob;
DROP DATABASE finance_views;
DROP PROFILE analyst;
SEL ProfileName FROM DBC.UsersV WHERE UserName = 'regress_ann';
DROP USER regress_ann;
DROP USER regress_bob;
DROP USER regress_gone;
DROP ROLE regress_reader;
DROP DATABASE finance;
DELETE DATABASE dbc;
SELECT count(*) FROM pg_catalog.pg_roles WHERE rolname ~ '^regress_(ann|bob|reader|gone)|analyst';
