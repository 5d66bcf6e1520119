-- Sends the nodes arrays, rows and ranges that have one byte changed, or are cut short there.
BEGIN;
CREATE FUNCTION bytes(anyelement) RETURNS bytea LANGUAGE internal STRICT AS 'byteasend';
CREATE FUNCTION forge(bytea, anyelement) RETURNS anyelement LANGUAGE internal AS 'byteasend';
CREATE TYPE note AS (id integer, mood mood, words text);
CREATE TYPE notes AS RANGE (subtype = note);
CREATE TABLE sound (numbers integer[], words text[], span int8range, spans int4multirange, list note[],
                    nested notes) USING heap;
INSERT INTO sound VALUES ('{{1,NULL},{3,4}}', '{a,NULL,longer}', '[1,9)', '{(,1),[3,4),[6,7),[9,11),[13,)}',
                          ARRAY[(1, NULL, 'text')::note], notes((1, 'sad', 'a'), NULL));
CREATE TABLE sent (LIKE sound) USING tdext;

-- The value as it comes back, or the error's code.
CREATE FUNCTION echo(name text, value bytea) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  printed text;
BEGIN
  EXECUTE format('INSERT INTO sent (%I) VALUES (forge($1, (NULL::sent).%1$I))', name) USING value;
  EXECUTE format('SELECT %I::text FROM sent', name) INTO printed;
  RAISE 'undo';
EXCEPTION WHEN OTHERS THEN
  RETURN coalesce(printed, SQLSTATE);
END $$;

SELECT bool_and(echo(name, value) = printed AND refusals > 0)
FROM sound,
     LATERAL (VALUES ('numbers', bytes(numbers), numbers::text), ('words', bytes(words), words::text),
                     ('span', bytes(span), span::text), ('spans', bytes(spans), spans::text),
                     ('list', bytes(list), list::text), ('nested', bytes(nested), nested::text)) s (name, value, printed),
     LATERAL (SELECT count(*) FILTER (WHERE echo(name, damaged) = '08P01')
              FROM generate_series(0, length(value) - 1) place,
                   unnest(ARRAY[substr(value, 1, place), set_byte(value, place, get_byte(value, place) # 1),
                                set_byte(value, place, get_byte(value, place) # 130)]) damaged) r (refusals);
ROLLBACK;
