-- Run on a node that holds a shard of table "kept", which has one column.  It greets the node as a
-- PE does, and asks it to add columns whose missing values have one byte changed or cut off.
BEGIN;
CREATE FUNCTION pg_temp.bytes(anyelement) RETURNS bytea LANGUAGE internal STRICT AS 'byteasend';
CREATE FUNCTION pg_temp.word(text) RETURNS bytea LANGUAGE sql RETURN textsend($1) || '\x00'::bytea;
CREATE FUNCTION pg_temp.byte(integer) RETURNS bytea LANGUAGE sql RETURN set_byte('\x00', 0, $1);

DO $$
DECLARE
  hello bytea := pg_temp.word('link.hello') || int4send(1);
  detail text;
BEGIN
  PERFORM tdext.node_call(hello || pg_temp.word('?'));
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
  PERFORM tdext.node_call(hello || pg_temp.word(substring(SQLERRM || detail FROM 'It has (.*); the PE'))
                          || int8send(cluster) || pg_temp.byte(node) || int4send(5000) || pg_temp.byte(0))
  FROM tdext.identity_registry;
END $$;

-- The value as the node prints it, or NULL if it refuses.
CREATE FUNCTION pg_temp.received(type regtype, value bytea) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  shard oid := (SELECT oid FROM pg_class WHERE relname = 'kept');
  printed text;
BEGIN
  PERFORM tdext.node_call(
    pg_temp.word('shard.extend') || int8send(origin) || pg_temp.byte(scope::integer)
    || '\x000201000469'::bytea || pg_temp.byte(0) || pg_temp.word('x') || oidsend(type) || int4send(-1)
    || oidsend((SELECT typcollation FROM pg_type WHERE oid = type)) || '\x780001'::bytea
    || pg_temp.byte(length(value)) || value)
  FROM tdext.twin_registry WHERE class = 0 AND object = shard;
  SELECT attmissingval::text INTO printed FROM pg_attribute WHERE attrelid = shard AND attnum = 2;
  RAISE 'undo';
EXCEPTION WHEN OTHERS THEN
  RETURN printed;
END $$;

WITH samples (type, value) AS (
  SELECT pg_typeof(v), pg_temp.bytes(v) FROM (VALUES ('{{1,NULL},{3,4}}'::integer[])) s (v) UNION ALL
  SELECT pg_typeof(v), pg_temp.bytes(v) FROM (VALUES ('{a,NULL,longer}'::text[])) s (v) UNION ALL
  SELECT pg_typeof(v), pg_temp.bytes(v) FROM (VALUES (int8range(1, 9))) s (v) UNION ALL
  SELECT pg_typeof(v), pg_temp.bytes(v) FROM (VALUES ('{(,1),[3,4),[6,7),[9,11),[13,)}'::int4multirange)) s (v) UNION ALL
  SELECT pg_typeof(v), pg_temp.bytes(v) FROM (VALUES (ARRAY[ROW(1, NULL, 3, 'text')::pg_description])) s (v)),
damaged AS (
  SELECT pg_temp.received(type, d) AS printed
  FROM samples, generate_series(0, length(value) - 1) place,
       unnest(ARRAY[substr(value, 1, place), set_byte(value, place, get_byte(value, place) # 1),
                    set_byte(value, place, get_byte(value, place) # 130)]) d)
SELECT (SELECT bool_and(pg_temp.received(type, value) IS NOT NULL) FROM samples),
       bool_or(printed IS NULL), bool_or(printed IS NOT NULL)
FROM damaged;
ROLLBACK;
