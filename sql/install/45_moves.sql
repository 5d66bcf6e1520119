-- Storage that tables have moved out of (src/catalog/retired.h).
CREATE MATERIALIZED VIEW tdext.retired_registry USING heap AS
SELECT 0::oid AS relid, 0::bigint AS storage, 0 AS layout, false AS fallback, 0::bigint AS fingerprint
WHERE tdext.registry();
CREATE INDEX ON tdext.retired_registry (relid);

-- The last move of each table.
CREATE MATERIALIZED VIEW tdext.move_registry USING heap AS
SELECT 0::oid AS relid, 0::bigint AS rows_copied, 0::bigint AS rows_travelled, 0::bigint AS changes,
       now() AS began, now() AS held, now() AS ended
WHERE tdext.registry();
CREATE UNIQUE INDEX ON tdext.move_registry (relid);

-- The mover's queue.  An entry that has failed for good is due at infinity.
CREATE SEQUENCE tdext.move_ids;
CREATE MATERIALIZED VIEW tdext.queue_registry USING heap AS
SELECT 0::oid AS relid, 0::bigint AS id, ''::name AS map, ''::name AS colocation, 0::oid AS role,
       0 AS workers, 0 AS failures, now() AS due, ''::text AS error
WHERE tdext.registry();
CREATE UNIQUE INDEX ON tdext.queue_registry (relid);

CREATE FUNCTION tdext.table_map(regclass, OUT colocation text, OUT is_placed boolean)
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_table_map';

-- Sparse maps (src/catalog/map_sparse.c).  PostgreSQL checks the privileges on their domains.
CREATE FUNCTION tdext.create_map(name text, amps integer, parent text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    whole tdext.maps;
BEGIN
    name := lower(name);
    IF name IS NULL OR name = '' OR starts_with(name, 'td_') OR name::name::text <> name THEN
        RAISE invalid_name USING MESSAGE = 'a map''s name has 1 to 63 bytes, and does not begin with "td_"';
    END IF;
    SELECT * INTO whole FROM tdext.maps m
    WHERE m.kind = 'contiguous' AND m.name = coalesce(lower(create_map.parent), tdext.newest_map());
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = format('there is no contiguous map "%s"', parent);
    ELSIF amps IS NULL OR amps NOT BETWEEN 1 AND whole.amps THEN
        RAISE invalid_parameter_value
            USING MESSAGE = format('a sparse map from "%s" has 1 to %s AMPs', whole.name, whole.amps);
    ELSIF tdext.map_parent(name) IS NOT NULL THEN
        RAISE duplicate_object USING MESSAGE = format('map "%s" already exists', name);
    END IF;
    EXECUTE format('CREATE DOMAIN tdext_maps.%I AS text DEFAULT %L', name, amps || ' AMPs of ' || whole.name);
    EXECUTE format('REVOKE USAGE ON DOMAIN tdext_maps.%I FROM PUBLIC', name);
END $$;

CREATE FUNCTION tdext.map_domain(name text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF tdext.map_parent(name) IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('there is no sparse map "%s"', name);
    END IF;
    RETURN format('tdext_maps.%I', lower(name));
END $$;

CREATE FUNCTION tdext.drop_map(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    domain text := tdext.map_domain(name);
    occupant regclass := (SELECT min(relid) FROM tdext.tables WHERE map = lower(name));
BEGIN
    IF occupant IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING MESSAGE = format('table %s is on map "%s"', occupant, name);
    END IF;
    EXECUTE 'DROP DOMAIN ' || domain;
END $$;

-- Everyone may use the contiguous maps.
CREATE FUNCTION tdext.grant_map(name text, grantee text, grant_option boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM tdext.maps m WHERE m.name = lower(grant_map.name) AND kind = 'contiguous') THEN
        EXECUTE format('GRANT USAGE ON DOMAIN %s TO %I %s', tdext.map_domain(name), grantee,
                       CASE WHEN grant_option THEN 'WITH GRANT OPTION' END);
    END IF;
END $$;

CREATE FUNCTION tdext.revoke_map(name text, grantee text, grant_option boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('REVOKE %s USAGE ON DOMAIN %s FROM %I CASCADE',
                   CASE WHEN grant_option THEN 'GRANT OPTION FOR' END, tdext.map_domain(name), grantee);
END $$;

-- src/dispatch/move/move.c reports the parameters from 13 on.
CREATE VIEW tdext.moves AS
WITH running AS (SELECT * FROM pg_stat_get_progress_info('CLUSTER')
                 WHERE param13 > 0 AND datid = (SELECT oid FROM pg_database WHERE datname = current_database()))
SELECT relid::regclass,
       CASE WHEN r.pid IS NOT NULL THEN (ARRAY['copying', 'catching up', 'waiting for lock'])[r.param13]
            WHEN q.due = 'infinity' THEN 'failed' ELSE 'queued' END AS state,
       q.map::text, r.pid, r.param14 AS rows_expected, r.param15 AS rows_copied, r.param16 AS rows_travelled,
       r.param17 AS changes, NULL::timestamptz AS began, NULL::timestamptz AS ended,
       NULL::interval AS writers_held, coalesce(q.failures, 0) AS failures,
       CASE WHEN pg_has_role(c.relowner, 'USAGE') THEN nullif(q.error, '') END AS error
FROM tdext.queue_registry q FULL JOIN running r USING (relid)
JOIN pg_class c ON c.oid = relid
UNION ALL
SELECT m.relid, 'done', (tdext.table_definition(m.relid)).map, NULL, rows_copied, rows_copied, rows_travelled,
       changes, began, ended, ended - held, 0, NULL
FROM tdext.move_registry m
WHERE NOT EXISTS (SELECT FROM tdext.queue_registry q WHERE q.relid = m.relid)
  AND NOT EXISTS (SELECT FROM running r WHERE r.relid = m.relid);
COMMENT ON VIEW tdext.moves IS 'the move of each table that is queued or under way, or else its last one';
GRANT SELECT ON tdext.moves TO PUBLIC;

CREATE FUNCTION tdext.queue_move(relid regclass, map text, colocate text DEFAULT NULL, workers integer DEFAULT 2)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'td_sql_queue_move';
CREATE FUNCTION tdext.unqueue_move(relid regclass) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'td_sql_unqueue_move';
COMMENT ON FUNCTION tdext.unqueue_move IS 'takes a table off the mover''s queue; a move under way goes on';

CREATE FUNCTION tdext.drain_node(name text, drain boolean DEFAULT true) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'td_sql_drain_node';

-- It commits between its looks, since a snapshot would keep the old shards.
CREATE PROCEDURE tdext.await_moves()
LANGUAGE plpgsql AS $$
DECLARE
    failure record;
BEGIN
    WHILE EXISTS (SELECT FROM tdext.moves WHERE state OPERATOR(pg_catalog.<>) ALL (ARRAY['done', 'failed'])) LOOP
        PERFORM pg_catalog.pg_sleep(0.05);
        COMMIT;
    END LOOP;
    FOR failure IN SELECT relid, error FROM tdext.moves WHERE error IS NOT NULL LOOP
        RAISE 'table % could not be moved: %', failure.relid, failure.error
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END LOOP;
END $$;

-- Pairs of tables that are likely to be joined.  A set of tables is linked through its oldest.
CREATE FUNCTION tdext.likely_joins() RETURNS TABLE (one oid, other oid)
LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    WITH keys AS (
        SELECT t.relid::oid, array_agg(attnum::integer) AS columns, array_agg(atttypid ORDER BY atttypid) AS types,
               array_agg(stem ORDER BY stem) AS stems
        FROM tdext.tables t JOIN pg_attribute ON attrelid = t.relid AND attname = ANY (t.index_columns),
             regexp_replace(attname, '^[a-z]{1,2}_', '') stem
        GROUP BY 1),
    read_by_views AS (
        SELECT objid AS rule, refobjid AS relid, array_agg(refobjsubid) AS columns
        FROM pg_depend WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass GROUP BY 1, 2)
    SELECT conrelid, confrelid FROM pg_constraint WHERE contype = 'f'
    UNION
    SELECT relid, min(relid) OVER (PARTITION BY types, stems) FROM keys WHERE stems <> '{id}'
    UNION
    SELECT k.relid, min(k.relid) OVER (PARTITION BY v.rule, k.types)
    FROM keys k JOIN read_by_views v ON v.relid = k.relid AND v.columns @> k.columns;
END;

CREATE FUNCTION tdext.advise_maps(small_bytes bigint DEFAULT 1048576)
RETURNS TABLE (relid regclass, join_group regclass, bytes bigint, map text, proposed_map text,
               colocate text, needs_move boolean, reason text)
LANGUAGE sql STRICT PARALLEL RESTRICTED
BEGIN ATOMIC
    WITH RECURSIVE movable AS (
        SELECT c.oid AS relid, t.map, m.colocation, m.is_placed, (tdext.sizes(c.oid)).table_bytes AS bytes
        FROM tdext.tables t JOIN pg_class c ON c.oid = t.relid, tdext.table_map(c.oid) m
        WHERE c.relkind = 'r' AND c.relpersistence <> 't' AND t.map <> 'td_localmap'
          AND pg_has_role(c.relowner, 'USAGE') AND c.relnamespace <> 'tdext'::regnamespace),
    links AS (
        SELECT e.* FROM tdext.likely_joins() j, LATERAL (VALUES (j.one, j.other), (j.other, j.one)) e (one, other)
        WHERE j.one IN (SELECT m.relid FROM movable m) AND j.other IN (SELECT m.relid FROM movable m)),
    reached (relid, root) AS (
        SELECT m.relid, m.relid FROM movable m WHERE NOT EXISTS (SELECT FROM links WHERE one = m.relid AND other < one)
        UNION
        SELECT l.other, r.root FROM reached r JOIN links l ON l.one = r.relid),
    grouped AS (
        SELECT m.*, g.root, max(m.bytes) OVER w <= small_bytes AS is_small,
               first_value(m.colocation) OVER (PARTITION BY g.root ORDER BY m.relid) AS group_colocation
        FROM movable m JOIN (SELECT r.relid, min(root) AS root FROM reached r GROUP BY 1) g USING (relid)
        WINDOW w AS (PARTITION BY g.root))
    SELECT g.relid, g.root, g.bytes, g.map, p.map, p.colocate,
           (g.map, g.colocation, g.is_placed) IS DISTINCT FROM (p.map, p.colocate, true),
           CASE WHEN s.name IS NOT NULL THEN 'every table of its group is small'
                WHEN g.is_small THEN 'there is no sparse map for its small group'
                WHEN g.bytes <= small_bytes THEN 'it joins a large table' ELSE 'it is large' END
    FROM grouped g
    JOIN pg_class leader ON leader.oid = g.root
    JOIN pg_namespace n ON n.oid = leader.relnamespace
    LEFT JOIN (SELECT name FROM tdext.maps
               WHERE CASE kind WHEN 'sparse' THEN has_type_privilege(tdext.map_domain(name), 'USAGE') END
               ORDER BY amps, name LIMIT 1) s ON g.is_small,
    LATERAL (SELECT coalesce(s.name, tdext.newest_map()),
                    CASE WHEN s.name IS NOT NULL
                         THEN coalesce(g.group_colocation, lower(nspname || '_' || relname)::name::text COLLATE "default")
                    END) p (map, colocate)
    ORDER BY g.root, g.relid;
END;
COMMENT ON FUNCTION tdext.advise_maps IS 'a map for each table of the user''s; tables that join get the same';

CREATE FUNCTION tdext.start_mover(workers integer DEFAULT 2, tables regclass[] DEFAULT NULL,
                                  small_bytes bigint DEFAULT 1048576) RETURNS bigint
LANGUAGE sql
BEGIN ATOMIC
    SELECT count(tdext.queue_move(relid, proposed_map, colocate, workers)::text)
    FROM tdext.advise_maps(small_bytes) WHERE needs_move AND (tables IS NULL OR relid = ANY (tables));
END;
COMMENT ON FUNCTION tdext.start_mover IS 'queues the moves that the advisor proposes, and returns their number';
