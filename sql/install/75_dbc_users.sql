-- The DBC views of users, roles, rights and sessions.

-- A user sees the roles that they hold or administer; whoever can create roles sees all.
CREATE VIEW tdext.dictionary_roles AS
SELECT r.oid AS role_id, rolname AS name, rolcanlogin AS is_user, tdext.role_note(r.oid) AS note,
       shobj_description(r.oid, 'pg_authid') AS comment
FROM pg_roles r
WHERE rolname !~ '^pg_' AND (pg_has_role(r.oid, 'MEMBER') OR EXISTS (
    SELECT FROM pg_roles WHERE rolname = current_user AND rolcreaterole));

CREATE VIEW dbc.usersv AS
SELECT coalesce(d.name, r.name)::tdext.varchar_ci(128) AS username,
       (d.note ->> 'creator')::tdext.varchar_ci(128) AS creatorname,
       NULL::date AS passwordlastmoddate, NULL::time(0) AS passwordlastmodtime,
       (d.note ->> 'parent')::tdext.varchar_ci(128) AS ownername,
       coalesce(tdext.noted_number(d.note ->> 'perm'), 0)::float8 AS permspace,
       coalesce(tdext.noted_number(d.note ->> 'spool'), 0)::float8 AS spoolspace,
       coalesce(tdext.noted_number(d.note ->> 'temp'), 0)::float8 AS tempspace,
       CASE d.note ->> 'fallback' WHEN 'true' THEN 'F' ELSE 'N' END::tdext.char_ci(1) AS protectiontype,
       tdext.journal_flag(d.note ->> 'before_journal', d.note ->> 'after_journal')::tdext.char_ci(2)
           AS journalflag,
       (d.note ->> 'startup')::tdext.varchar_ci(255) AS startupstring,
       coalesce(account, 'DBC')::tdext.varchar_ci(128) AS defaultaccount,
       (d.note ->> 'default_database')::tdext.varchar_ci(128) AS defaultdatabase,
       obj_description(schema_id, 'pg_namespace')::tdext.varchar_ci(255) AS commentstring,
       upper(coalesce(d.note ->> 'collation', 'H'))::tdext.char_ci(1) AS defaultcollation,
       NULL::date AS lockeddate, NULL::time(0) AS lockedtime, 0::smallint AS lockedcount,
       upper(d.note ->> 'dateform')::tdext.char_ci(1) AS defaultdateform,
       tdext.noted_time(d.note ->> 'created')::timestamp(0) AS createtimestamp,
       (d.note ->> 'altered_by')::tdext.varchar_ci(128) AS lastaltername,
       tdext.noted_time(d.note ->> 'altered')::timestamp(0) AS lastaltertimestamp,
       (d.note ->> 'default_role')::tdext.varchar_ci(128) AS rolename,
       (d.note ->> 'profile')::tdext.varchar_ci(128) AS profilename,
       NULL::bigint AS accesscount, NULL::timestamp(0) AS lastaccesstimestamp
FROM tdext.dictionary_roles r LEFT JOIN tdext.dictionary_schemas d ON stored_name = r.name
WHERE is_user OR d.note ->> 'kind' = 'user';

CREATE VIEW dbc.accountinfov AS
SELECT name::tdext.varchar_ci(128) AS username, listed::tdext.varchar_ci(128) AS accountname,
       'User'::tdext.varchar_ci(7) AS userorprofile
FROM tdext.dictionary_databases, string_to_table(coalesce(note ->> 'account', 'DBC'), E'\n') AS listed
WHERE note ->> 'kind' = 'user';

CREATE VIEW dbc.roleinfov AS
SELECT name::tdext.varchar_ci(128) AS rolename, (note ->> 'creator')::tdext.varchar_ci(128) AS creatorname,
       comment::tdext.varchar_ci(255) AS commentstring,
       tdext.noted_time(note ->> 'created')::timestamp(0) AS createtimestamp,
       'N'::tdext.char_ci(1) AS extrole
FROM tdext.dictionary_roles
WHERE NOT is_user AND note ->> 'kind' IS DISTINCT FROM 'profile'
  AND name NOT IN (SELECT stored_name FROM tdext.dictionary_schemas WHERE note ->> 'kind' = 'user');

CREATE VIEW dbc.rolemembersv AS
SELECT rolename, g.name::tdext.varchar_ci(128) AS grantee,
       CASE WHEN g.is_user THEN 'User' ELSE 'Role' END::tdext.varchar_ci(4) AS granteekind,
       pg_get_userbyid(min(grantor))::tdext.varchar_ci(128) AS grantor,
       NULL::timestamp(0) AS whengranted,
       CASE WHEN bool_or(d.note ->> 'default_role' = rolename) THEN 'Y' ELSE 'N' END::tdext.char_ci(1)
           AS defaultrole,
       CASE WHEN bool_or(admin_option) THEN 'Y' ELSE 'N' END::tdext.char_ci(1) AS withadmin
FROM dbc.roleinfov JOIN pg_auth_members ON pg_get_userbyid(roleid)::text = rolename::text
JOIN tdext.dictionary_roles g ON g.role_id = member
LEFT JOIN tdext.dictionary_schemas d ON stored_name = g.name
GROUP BY rolename, g.name, g.is_user;

CREATE VIEW dbc.profileinfov AS
SELECT (note ->> 'profile')::tdext.varchar_ci(128) AS profilename,
       split_part(note ->> 'account', E'\n', 1)::tdext.varchar_ci(128) AS defaultaccount,
       (note ->> 'default_database')::tdext.varchar_ci(128) AS defaultdb,
       tdext.noted_number(note ->> 'spool')::float8 AS spoolspace,
       tdext.noted_number(note ->> 'temp')::float8 AS tempspace,
       tdext.noted_number(substring(note ->> 'password_rules' FROM '(?i)\mEXPIRE\s*=\s*([0-9]{1,4})'))
           ::smallint AS expirepassword,
       (note ->> 'password_rules')::tdext.varchar_ci(1024) AS passwordrules,
       shobj_description(oid, 'pg_authid')::tdext.varchar_ci(255) AS commentstring,
       (note ->> 'creator')::tdext.varchar_ci(128) AS creatorname,
       tdext.noted_time(note ->> 'created')::timestamp(0) AS createtimestamp,
       (note ->> 'altered_by')::tdext.varchar_ci(128) AS lastaltername,
       tdext.noted_time(note ->> 'altered')::timestamp(0) AS lastaltertimestamp,
       (note ->> 'query_band')::tdext.varchar_ci(4096) AS queryband,
       (note ->> 'map')::tdext.varchar_ci(128) AS defaultmapname
FROM pg_roles, tdext.role_note(oid) AS note
WHERE note ->> 'kind' = 'profile'
  AND (oid IN (SELECT role_id FROM tdext.dictionary_roles)
       OR note ->> 'profile' IN (SELECT profilename::text FROM dbc.usersv));

-- Recorded rights, and the privileges that were granted in PostgreSQL's spelling or on columns.
CREATE VIEW tdext.dictionary_rights AS
SELECT r.grantee, s.name AS database_name, coalesce(o.name, 'All') AS object_name,
       'All' AS column_name, r.code, r.grant_option, r.grantor, s.schema_id
FROM tdext.recorded_rights r JOIN tdext.dictionary_schemas s USING (schema_id)
LEFT JOIN tdext.dictionary_objects o ON catalog = classoid AND object = objoid
WHERE (classoid = 'pg_namespace'::regclass OR object IS NOT NULL)
  AND (r.grantee = 'public' OR r.grantee IN (SELECT rolname FROM pg_roles)
       OR r.grantee IN (SELECT nspname FROM pg_namespace))
UNION ALL
SELECT p.grantee, database_name, o.name, coalesce(column_name, 'All'), code,
       CASE WHEN is_grantable THEN 'Y' ELSE 'N' END, p.grantor, o.schema_id
FROM tdext.dictionary_objects o JOIN tdext.dictionary_schemas s USING (schema_id),
     tdext.privileges_of(catalog, object) p,
     LATERAL (SELECT CASE privilege WHEN 'SELECT' THEN 'R' WHEN 'INSERT' THEN 'I'
                          WHEN 'UPDATE' THEN 'U' WHEN 'DELETE' THEN 'D' WHEN 'REFERENCES' THEN 'RF'
                          WHEN 'EXECUTE' THEN CASE kind WHEN 'M' THEN 'E' WHEN 'P' THEN 'PE' ELSE 'EF' END
                     END AS code) c
WHERE code IS NOT NULL AND p.grantee NOT IN (p.grantor, s.owner)
  AND s.stored_name NOT IN ('dbc', 'sys_calendar')
  AND (column_name IS NOT NULL OR NOT (coalesce(o.note, '{}') || coalesce(s.note, '{}'))
                                      ? format('right %s %s', code, p.grantee))
UNION ALL
SELECT name, 'DBC', 'All', 'All', split_part(key, ' ', 2), left(value, 1), substr(value, 3), NULL
FROM tdext.dictionary_roles, jsonb_each_text(note) WHERE key LIKE 'right %';

CREATE VIEW tdext.dictionary_visible_rights AS
SELECT grantee::tdext.varchar_ci(128) AS username, database_name::tdext.varchar_ci(128) AS databasename,
       object_name::tdext.varchar_ci(128) AS tablename, column_name::tdext.varchar_ci(128) AS columnname,
       code::tdext.char_ci(2) AS accessright, grant_option::tdext.char_ci(1) AS grantauthority,
       grantor::tdext.varchar_ci(128) AS grantorname, 'N'::tdext.char_ci(1) AS allnessflag,
       grantor::tdext.varchar_ci(128) AS creatorname, NULL::timestamp(0) AS createtimestamp
FROM tdext.dictionary_rights
WHERE grantee = 'public' OR grantor = current_user
   OR grantee IN (SELECT name FROM tdext.dictionary_roles)
   OR EXISTS (SELECT FROM pg_namespace WHERE oid = schema_id AND pg_has_role(nspowner, 'USAGE'));

CREATE VIEW dbc.allrightsv AS
SELECT * FROM tdext.dictionary_visible_rights WHERE username NOT IN (SELECT rolename FROM dbc.roleinfov);

CREATE VIEW dbc.allrolerightsv AS
SELECT username AS rolename, databasename, tablename, columnname, accessright, grantorname,
       createtimestamp
FROM tdext.dictionary_visible_rights WHERE username IN (SELECT rolename FROM dbc.roleinfov);

CREATE VIEW dbc.userrightsv AS
SELECT databasename, tablename, columnname, accessright, grantauthority, grantorname, creatorname,
       createtimestamp
FROM dbc.allrightsv WHERE username = current_user;

CREATE VIEW dbc.userrolerightsv AS
SELECT * FROM dbc.allrolerightsv
WHERE rolename IN (SELECT rolname::tdext.varchar_ci FROM pg_roles WHERE pg_has_role(oid, 'MEMBER'));

CREATE VIEW dbc.usergrantedrightsv AS
SELECT databasename, tablename, columnname, username AS grantee, accessright, grantauthority,
       allnessflag, creatorname, createtimestamp
FROM tdext.dictionary_visible_rights WHERE grantorname = current_user;

-- Another session's settings cannot be read, so they are null.
CREATE VIEW dbc.sessioninfov AS
SELECT usename::tdext.varchar_ci(128) AS username,
       CASE WHEN own THEN tdext.account() ELSE coalesce(account, 'DBC') END::tdext.varchar_ci(128)
           AS accountname,
       pid AS sessionno,
       CASE WHEN own THEN current_schema() END::tdext.varchar_ci(128) AS defaultdatabase,
       'DBC/SQL'::tdext.varchar_ci(16) AS partition, 1::smallint AS logicalhostid, 1::smallint AS hostno,
       backend_start::date AS logondate, backend_start::time(2) AS logontime,
       concat_ws(' ', coalesce(host(client_addr), 'local'), client_port, nullif(application_name, ''))
           ::tdext.varchar_ci(128) AS logonsource,
       CASE WHEN own THEN upper(left(current_setting('tdext.session_mode'), 1)) END::tdext.char_ci(1)
           AS transaction_mode,
       CASE WHEN own THEN coalesce(nullif(current_setting('tdext.role'), ''), note ->> 'default_role')
       END::tdext.varchar_ci(128) AS currentrole,
       (note ->> 'profile')::tdext.varchar_ci(128) AS profilename,
       CASE WHEN own THEN nullif(current_setting('tdext.query_band'), '') END::tdext.varchar_ci(2048)
           AS queryband,
       host(client_addr)::tdext.varchar_ci(45) AS clientipaddress,
       application_name::tdext.varchar_ci(1024) AS clientprogramname
FROM pg_stat_activity LEFT JOIN tdext.dictionary_schemas ON stored_name = usename,
     LATERAL (SELECT pid = pg_backend_pid() AS own) o
WHERE datname = current_database() AND (own OR backend_type = 'client backend');

CREATE PROCEDURE dbc.sysexecsql(request text) LANGUAGE sql
BEGIN ATOMIC
    SELECT tdext.run_dynamic(request, ROW());
END;
