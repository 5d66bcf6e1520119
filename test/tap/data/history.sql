-- Journaled tables and the random steps that Tdext::History runs on them.
SELECT tdext.create_journal('public', 'log');
SELECT tdext.set_journal_defaults('public', 'single', 'single');
CREATE TABLE loose (id int, n numeric(8, 2), note text) USING tdext;
CREATE TABLE ranged (LIKE loose) USING tdext
  WITH (primary_index = 'id', partition_by = 'RANGE_N(id BETWEEN 0 AND 399 EACH 50)');
CREATE TABLE once (LIKE loose) USING tdext WITH (primary_index = 'id', multiset = false);
CREATE TABLE keyed (id int PRIMARY KEY, n numeric(8, 2), note text, tags int[] DEFAULT '{1}')
  USING tdext WITH (primary_index = 'n');
CREATE INDEX ON ranged (n);
ALTER TABLE loose REPLICA IDENTITY FULL;
ALTER TABLE ranged REPLICA IDENTITY FULL;
ALTER TABLE once REPLICA IDENTITY FULL;

CREATE VIEW contents AS
SELECT concat_ws(' ', (SELECT count(*) || ':' || sum(hashtext(t::text)) FROM loose t),
                 '/', (SELECT count(*) || ':' || sum(hashtext(t::text)) FROM ranged t),
                 '/', (SELECT count(*) || ':' || sum(hashtext(t::text)) FROM once t),
                 '/', (SELECT count(*) || ':' || sum(hashtext(t::text)) FROM keyed t)) AS digest;
CREATE TABLE copies (event bigint, digest text);

-- The checkpoint keeps writers from committing until the copy is taken.
CREATE PROCEDURE mark() LANGUAGE plpgsql AS $$
DECLARE
  event bigint := tdext.checkpoint('log', wait => random() < 0.5);
BEGIN
  INSERT INTO copies SELECT event, digest FROM contents;
END $$;

CREATE FUNCTION pick(count int) RETURNS int LANGUAGE sql RETURN floor(random() * count);

CREATE FUNCTION random_statement() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  target text := (ARRAY['loose', 'ranged', 'once', 'keyed'])[pick(4) + 1];
  first int := pick(340);
  span text := format('id BETWEEN %s AND %s', first, first + pick(12));
  choice int := pick(100);
BEGIN
  RETURN CASE
    WHEN choice < 25 THEN format('INSERT INTO %s VALUES (%s, %s, ''one'')', target, first, pick(3))
    WHEN choice < 45 THEN format(
      'INSERT INTO %1$s SELECT %2$s + i %% %3$s, %4$s, ''many'' FROM generate_series(1, 60) i %5$s',
      target, first, CASE target WHEN 'keyed' THEN 60 ELSE 40 END, pick(3),
      CASE WHEN target = 'keyed' THEN format('WHERE %s + i %% 60 NOT IN (SELECT id FROM keyed)', first) END)
    WHEN choice < 50 THEN format(
      'INSERT INTO keyed VALUES (%s, 0, ''upsert'') ON CONFLICT (id) DO UPDATE SET tags = keyed.tags || 2', first)
    WHEN choice < 65 THEN format('UPDATE %s SET n = n + 0.25 WHERE %s', target, span)
    WHEN choice < 72 THEN format('UPDATE %s SET id = 399 - id WHERE %s', target, span)
    WHEN choice < 76 THEN format(
      'UPDATE %s SET note = (SELECT string_agg(md5(i || ''%s''), '''') FROM generate_series(1, 80) i) WHERE id = %2$s',
      target, first)
    WHEN choice < 98 THEN format('DELETE FROM %s WHERE %s', target, span)
    ELSE format('TRUNCATE %s', target) END;
END $$;

-- A few statements, some of them nested in savepoints, some of which are rolled back.
CREATE PROCEDURE step(depth int) LANGUAGE plpgsql AS $$
BEGIN
  FOR i IN 0..pick(3) LOOP
    BEGIN
      EXECUTE random_statement();
      IF depth > 0 AND pick(4) = 0 THEN
        CALL step(depth - 1);
      END IF;
      IF pick(20) = 0 THEN
        PERFORM FROM tdext.history(NULL::keyed, 1e15::bigint);
      END IF;
      IF pick(6) = 0 THEN
        RAISE 'undo';
      END IF;
    EXCEPTION WHEN raise_exception OR unique_violation OR transaction_rollback THEN
    END;
  END LOOP;
END $$;
