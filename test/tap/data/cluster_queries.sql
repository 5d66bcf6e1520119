-- The tables of cluster_queries.pl.  td_map1 has two nodes, and the default map three.
CALL twin.reset();
CREATE TABLE h.orders AS
  SELECT g AS id, nullif(g * 7 % 29989, 5) AS ref, g % 9 AS kind FROM generate_series(1, 30000) g;
CREATE TABLE h.lines AS
  SELECT (g / 3)::bigint AS id, g * 11 % 30011 AS ref, nullif(g / 3 % 6, 5) AS kind, g % 10 AS qty,
         date '2020-01-01' + g % 20 AS day
  FROM generate_series(1, 60000) g;
CREATE TABLE h.prices AS
  SELECT round(g, g % 3) AS id, round(g / 3, g % 3) AS amount FROM generate_series(1, 20000) g;
CREATE TABLE h.skewed AS
  SELECT g AS id, CASE WHEN g % 4 = 0 THEN g / 4 ELSE 42 END AS ref,
         CASE WHEN g % 4 > 0 THEN g END AS rare, CASE WHEN g % 4 = 0 THEN g END AS seldom
  FROM generate_series(1, 70000) g;
CREATE TABLE h.older AS SELECT g AS id FROM generate_series(1, 20000) g;
CREATE TABLE h.kinds AS SELECT nullif(g, 8) AS kind FROM generate_series(1, 8) g;
CREATE TABLE h.plain AS TABLE h.kinds;
CREATE TABLE h.home AS TABLE h.kinds;

CREATE TABLE t.orders USING tdext WITH (primary_index = 'id') AS TABLE h.orders;
CREATE TABLE t.lines USING tdext WITH (primary_index = 'id') AS TABLE h.lines;
CREATE TABLE t.prices USING tdext WITH (primary_index = 'id') AS TABLE h.prices;
CREATE TABLE t.skewed USING tdext WITH (primary_index = 'id') AS TABLE h.skewed;
CREATE TABLE t.kinds USING tdext AS TABLE h.kinds;
CREATE TABLE t.plain AS TABLE h.kinds;
SET tdext.default_map = td_map1;
CREATE TABLE t.older USING tdext WITH (primary_index = 'id') AS TABLE h.older;
SET tdext.default_map = td_localmap;
CREATE TABLE t.home USING tdext AS TABLE h.kinds;

-- All rows are sampled, so the statistics never vary.  Two tables are left without.
SET default_statistics_target = 200;
ANALYZE h.orders, h.lines, h.prices, h.skewed, h.older, h.kinds, h.plain, h.home;
ANALYZE t.orders, t.lines, t.prices, t.kinds, t.plain, t.home;

CREATE FUNCTION public.odd(n bigint) RETURNS boolean LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 1
  AS 'BEGIN RETURN n % 2 = 1; END';

-- Whether the answer is heap's, and the movements of the plan in their order.
CREATE FUNCTION t.check(stmt text) RETURNS text LANGUAGE sql AS $$
  SELECT twin.query(stmt) || '; ' ||
         coalesce(string_agg(concat(spool->>'Spool Kind', '(' || (spool->'Keys'->>0) || ')'), ', '), '')
  FROM twin.plan(stmt, 'FORMAT JSON') plan,
       jsonb_path_query(plan::jsonb, '$[0].Plan.Steps[*].Operations[last]') spool
  WHERE spool->>'Spool Kind' IN ('Redistribute', 'Duplicate', 'Gather')
$$;

CREATE FUNCTION t.figures(property text, stmt text) RETURNS SETOF numeric LANGUAGE sql AS $$
  SELECT (spool->property)::numeric
  FROM twin.plan(stmt, 'ANALYZE, FORMAT JSON') plan,
       jsonb_path_query(plan::jsonb, '$[0].Plan.Steps[*].Operations[last]') spool
  WHERE spool ? property
$$;

CREATE FUNCTION t.nodes(stmt text) RETURNS text LANGUAGE sql
  RETURN (SELECT plan::jsonb #>> '{0,Plan,Nodes}' FROM twin.plan(stmt, 'FORMAT JSON') plan);
