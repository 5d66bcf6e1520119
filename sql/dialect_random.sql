-- Seeded properties of the translator, over generated expressions and damaged statements.
SET DateStyle = ISO;
SET TimeZone = 'UTC';
SELECT setseed(0.25);

CREATE FUNCTION pg_temp.pick(choices text[]) RETURNS text LANGUAGE sql
  RETURN choices[1 + floor(random() * cardinality(choices))];

-- Operators bind as the manual says: leaving out needless parentheses changes no translation.
CREATE FUNCTION pg_temp.arithmetic(depth int, OUT bare text, OUT enclosed text, OUT level int)
LANGUAGE plpgsql AS $$
DECLARE
  symbol text := pg_temp.pick('{||, +, -, *, /, MOD, **}');
  l record;
  r record;
BEGIN
  IF depth = 0 THEN
    SELECT leaf, leaf, 9 INTO bare, enclosed, level FROM pg_temp.pick('{1, 2.5, -3, 4e0}') AS leaf;
    RETURN;
  END IF;
  level := CASE WHEN symbol = '||' THEN 1 WHEN symbol IN ('+', '-') THEN 2 WHEN symbol = '**' THEN 4 ELSE 3 END;
  l := pg_temp.arithmetic(floor(random() * depth)::int);
  r := pg_temp.arithmetic(floor(random() * depth)::int);
  bare := concat_ws(' ', CASE WHEN l.level < level OR l.level = 1 THEN '(' || l.bare || ')' ELSE l.bare END, symbol,
                    CASE WHEN r.level <= level THEN '(' || r.bare || ')' ELSE r.bare END);
  enclosed := format('((%s) /* , */ %s (%s))', l.enclosed, symbol, r.enclosed);
END $$;

SELECT count(*) AS expressions,
       count(*) FILTER (WHERE tdext.translate('SEL ' || bare || ' AS x')
                              <> tdext.translate('select ' || enclosed || ' X')) AS different
FROM generate_series(1, 300) AS i, pg_temp.arithmetic(4 + i % 2);

-- Whatever translates is valid in PostgreSQL, and has the type that the translator says it has.
CREATE TEMP TABLE every (b tdext.byteint, s smallint, i int, l bigint, d numeric(6,2), n numeric, f float8,
  r real, c tdext.char_ci(4), v tdext.varchar_cs(9), t text, bp char(3), y bytea, dt date, tm time(0),
  tz timetz, ts timestamp(2), sz timestamptz, ym interval year to month, ds interval day to second,
  iv interval, p daterange, ps tsrange, j json, u uuid, o boolean);

CREATE FUNCTION pg_temp.expression(depth int) RETURNS text LANGUAGE plpgsql AS $f$
DECLARE
  form text;
BEGIN
  IF depth = 0 THEN
    RETURN pg_temp.pick(string_to_array($$b s i l d n f r c v t bp y dt tm tz ts sz ym ds iv p ps j u o NULL 1
      -300 3000000000 2.50 '7' '2024-03-05' DATE TIME CURRENT_TIMESTAMP$$, ' '));
  END IF;
  form := pg_temp.pick(string_to_array($$(@ + @);(@ - @);(@ * @);(@ / @);(@ MOD @);(@ ** @);(@ || @);(- @)
    ;((@ - @) DAY(4) TO MINUTE);((@ - @) MONTH);(@ AT 'GMT+1');CAST(@ AS #);CAST(@ AS #);(@ (#));TRYCAST(@ AS #)
    ;(@ (CS));CASE WHEN @ = @ THEN 1 END;CASE WHEN @ < @ THEN @ ELSE @ END;CASE @ WHEN @ THEN @ END
    ;(@ IN (@, @));(@ IN (SEL @));(@ LIKE @);(@ BETWEEN @ AND @);(@ IS NULL);(@ OVERLAPS @);(@ CONTAINS @)
    ;(SEL @ UNION SEL @);(SEL MAX(@) FROM every);(SEL SUM(@) FROM every);(SEL AVG(@) FROM every)
    ;(SEL MEDIAN(@) FROM every);(SEL LAG(@, 1, @) OVER (ORDER BY i) FROM every);(SEL MSUM(@, 2, i) FROM every)
    ;COALESCE(@, @);NULLIF(@, @);GREATEST(@, @);ZEROIFNULL(@);NULLIFZERO(@);DECODE(@, @, @);NVL2(@, @, @)
    ;SUBSTR(@, @);TRIM(@);TRIM(@ FROM @);INDEX(@, @);UPPER(@);CHARS(@);OREPLACE(@, @);TO_CHAR(@);TO_CHAR(@, @)
    ;ABS(@);ROUND(@);TRUNC(@, @);FLOOR(@);SIGN(@);BITAND(@, @);SHIFTLEFT(@, @);HASHROW(@, @);TO_TIMESTAMP(@)
    ;EXTRACT(DAY FROM @);EXTRACT(SECOND FROM @);EXTRACT(TIMEZONE_HOUR FROM @);ADD_MONTHS(@, @);LAST_DAY(@)
    ;MONTHS_BETWEEN(@, @);PERIOD(@, @);PERIOD(@);LAST(@);NEXT(@);(@ LDIFF @);(INTERVAL(@) DAY)$$, ';'));
  form := replace(form, '#', pg_temp.pick(string_to_array('BYTEINT;INTEGER;DECIMAL(9,1);NUMBER;FLOAT;CHAR(5);'
    'VARCHAR(20);CLOB;BYTE(2);DATE;TIME(0);TIME WITH TIME ZONE;TIMESTAMP(0);TIMESTAMP WITH TIME ZONE;'
    'INTERVAL DAY;INTERVAL MONTH;PERIOD(DATE);PERIOD(TIMESTAMP(0));JSON', ';')));
  WHILE form LIKE '%@%' LOOP
    form := regexp_replace(form, '@', coalesce(nullif(btrim(pg_temp.expression(depth - 1), E' \n'), ''), 'i'));
  END LOOP;
  RETURN regexp_replace(form, '\s+', ' ', 'g');
END $f$;

CREATE FUNCTION pg_temp.verdict(expression text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  request text := 'SEL ' || expression || ' AS x FROM every';
  translation text;
  stated text;
  actual text;
BEGIN
  translation := tdext.translate(request);
  SELECT type INTO stated FROM tdext.describe(request);
  EXECUTE 'SELECT pg_typeof((' || translation || '))' INTO actual;
  IF (regexp_replace(stated, '\(.*?\)', '', 'g') || ':' || actual) ~ ('^((BYTEINT|SMALLINT):(smallint|integer|tdext.byteint)'
      '|INTEGER:integer|BIGINT:bigint|(DECIMAL|NUMBER):numeric|FLOAT:(double precision|real)|DATE:date|.*(CHAR|CLOB):.*(char|text).*'
      '|.*(BYTE|BLOB):bytea|TIME:time without.*|TIME WITH.*:time with .*|TIMESTAMP:timestamp without.*|TIMESTAMP WITH.*:timestamp with .*'
      '|INTERVAL.*:interval|PERIOD.*range|JSON:json|BOOLEAN:boolean|uuid:uuid)$') THEN
    RETURN 'translated';
  END IF;
  RETURN format('%s is %s, but PostgreSQL has %s', expression, stated, actual);
EXCEPTION
  WHEN data_exception THEN
    RETURN 'refused';
  WHEN syntax_error_or_access_rule_violation OR feature_not_supported THEN
    -- JSON has no order in either system.
    RETURN CASE WHEN translation IS NULL OR SQLERRM LIKE 'could not identify%json' THEN 'refused'
                ELSE expression || ': ' || SQLERRM END;
END $$;

SELECT verdict, count(*) > 200 AS often
FROM generate_series(1, 2000) AS i, pg_temp.verdict(pg_temp.expression(1 + i % 4 / 3))
GROUP BY 1 ORDER BY 1;

-- A statement that loses, gains or swaps a word is translated or refused, never an internal error.
CREATE FUNCTION pg_temp.damage(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  words text[] := string_to_array(statement, ' ');
BEGIN
  FOR i IN 0 .. floor(random() * 2) LOOP
    words[1 + floor(random() * cardinality(words))] := pg_temp.pick(words || '{"", "", "(", ")", ",", "''", "*"}'::text[]);
  END LOOP;
  PERFORM tdext.translate(array_to_string(words, ' '));
  RETURN 'translated';
EXCEPTION WHEN syntax_error_or_access_rule_violation OR feature_not_supported OR data_exception OR invalid_schema_name THEN
  RETURN 'refused';
END $$;

SELECT pg_temp.damage(statement), count(*) > 20 AS often
FROM generate_series(1, 300), (VALUES
  ('WITH RECURSIVE w ( a ) AS ( SEL i FROM every UNION ALL SEL a + 1 FROM w ) SEL TOP 5 PERCENT a FROM w ORDER BY 1 DESC'),
  ('SEL i ( FORMAT ''99'' ) x , SUM ( d ) OVER ( ORDER BY x RESET WHEN d > 1 ) FROM every e GROUP BY 1 , d QUALIFY x IN ( 1 , 2 ) SAMPLE .5'),
  ('UPD a FROM every a , ( SEL 1 k ) b SET v = CAST ( k AS CHAR ( 2 ) ) WHERE a.i = k'),
  ('MERGE every USING VALUES ( 1 ) m ( k ) ON i = k WHEN MATCHED THEN DEL WHEN NOT MATCHED THEN INS ( i ) ( k )')) AS s (statement)
GROUP BY 1 ORDER BY 1;
