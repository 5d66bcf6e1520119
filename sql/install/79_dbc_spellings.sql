-- Teradata has each view as NameV, NameVX, Name and NameX.  Here all four show the same rows.
DO $install$
DECLARE
    stem text;
    suffix text;
BEGIN
    FOR stem IN SELECT left(relname, -1) FROM pg_class
                WHERE relnamespace = 'dbc'::regnamespace AND relname LIKE '%v' ORDER BY oid
    LOOP
        FOREACH suffix IN ARRAY CASE WHEN stem LIKE '%q' THEN '{vx}' ELSE '{vx, "", x}' END::text[] LOOP
            EXECUTE format('CREATE VIEW dbc.%I AS SELECT * FROM dbc.%I', stem || suffix, stem || 'v');
        END LOOP;
    END LOOP;
END
$install$;

GRANT SELECT ON ALL TABLES IN SCHEMA dbc TO PUBLIC;
