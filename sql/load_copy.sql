-- COPY FROM through the bulk loader gives heap's rows and heap's errors.
CALL twin.reset();
\pset format unaligned
\pset tuples_only on
SET tdext.load_min_rows = 1;

CREATE PROCEDURE pg_temp.make(columns text, options text DEFAULT 'multiset = true')
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
  DROP TABLE IF EXISTS h.x, t.x;
  EXECUTE format('CREATE TABLE h.x (%s) USING heap', columns);
  EXECUTE format('CREATE TABLE t.x (%s) USING tdext WITH (%s)', columns, options);
END $$;

CREATE PROCEDURE pg_temp.write(data bytea) LANGUAGE plpgsql AS $$
DECLARE
  object oid := lo_from_bytea(0, data);
BEGIN
  PERFORM lo_export(object, 'load_copy.data'), lo_unlink(object);
END $$;

-- Loads one side and rolls back.  Gives its rows, byte for byte, or its error and the line named.
CREATE FUNCTION pg_temp.outcome(side text, clauses text, columns text, OUT summary text,
                                OUT digest text, OUT packed boolean)
LANGUAGE plpgsql AS $$
DECLARE
  n bigint;
  context text;
BEGIN
  EXECUTE format('COPY %I.x %s FROM ''load_copy.data'' %s', side, columns, clauses);
  GET DIAGNOSTICS n = ROW_COUNT;
  EXECUTE format('SELECT md5(string_agg(x::text, '''' ORDER BY x::text)) FROM %I.x', side) INTO digest;
  summary := n || ' rows';
  packed := n = (SELECT coalesce(sum(rows), 0)
                 FROM (SELECT DISTINCT container, rows FROM tdext.blocks('t.x')) b);
  IF side = 't' AND EXISTS (SELECT FROM tdext.check_table('t.x')) THEN
    summary := 'damaged';
  END IF;
  RAISE SQLSTATE 'TD000';
EXCEPTION
  WHEN SQLSTATE 'TD000' THEN
  WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    summary := concat_ws(' ', SQLSTATE, substring(context FROM 'COPY x, (line \d+(, column \w+)?)'));
    digest := SQLERRM || substring(context FROM '(COPY x, [^\n]*)');
END $$;

CREATE FUNCTION pg_temp.copy_file(clauses text, columns text DEFAULT '') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  h record := pg_temp.outcome('h', clauses, columns);
  t record := pg_temp.outcome('t', clauses, columns);
BEGIN
  IF (h.summary, h.digest) IS DISTINCT FROM (t.summary, t.digest) THEN
    RETURN format('DIFFERENT: heap %s; tdext %s', h, t);
  END IF;
  RETURN concat('same: ', t.summary, CASE WHEN NOT t.packed THEN ', in the delta' END);
END $$;

CREATE FUNCTION pg_temp.copy(data text, clauses text DEFAULT '', columns text DEFAULT '',
                             encoding name DEFAULT 'UTF8') RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
  CALL pg_temp.write(convert_to(data, encoding));
  RETURN pg_temp.copy_file(clauses, columns);
END $$;

-- Each spelling of each type that the loader reads itself, and those just beyond it.  Core reads
-- the first row, so the value stands in the second.
CREATE FUNCTION pg_temp.spellings(type text, VARIADIC spellings text[]) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
  CALL pg_temp.make('a ' || type);
  RETURN type || ': ' || (
    SELECT concat(count(*) FILTER (WHERE r = 'same: 2 rows'), ' loaded, ',
                  count(*) FILTER (WHERE r ~ '^same: 2.... line 2, column a$'), ' refused ',
                  string_agg(r, '; ') FILTER (WHERE r !~ '^same: 2( rows$|.... line 2)'))
    FROM unnest(spellings) s, pg_temp.copy(E'\\N\n' || s || E'\n') r);
END $$;

SELECT pg_temp.spellings(type, '0', '-0', '7', '+7', ' 7', '007', '-', '', '1.0', '127', '128', '-128',
                         '-129', '32767', '32768', '-32768', '2147483647', '2147483648',
                         '-2147483648', '999999999999999999', '9223372036854775807',
                         '-9223372036854775808', '9223372036854775808', '18446744073709551617')
FROM unnest('{tdext.byteint,int2,int4,int8}'::text[]) type;
SELECT pg_temp.spellings(type, '0', '-0.00', '1', '1.', '.5', '-.5', '.', '-', '', '1.50', '1.505',
                         '999.99', '999.995', '1000', '0.001', '1e2', 'NaN', '-Infinity', '1.2.3',
                         '0000000000000000000001', '999999999999999999', '9999999999999999999',
                         '0.000000000000000001', '0.0000000000000000001', '12345678901234567.8')
FROM unnest('{numeric,"numeric(5,2)","numeric(18,0)","numeric(38,10)","numeric(2,4)","numeric(3,-1)"}'::text[]) type;
SET DateStyle = 'German, DMY';
SELECT pg_temp.spellings('date', '2024-02-29', '2023-02-29', '1900-02-29', '2000-02-29', '2024-04-31',
                         '0001-01-01', '0000-01-01', '9999-12-31', '2024-13-01', '2024-00-10',
                         '2024-01-00', '01-02-2024', '2024-1-02', '2024-01-0x', 'infinity');
SELECT pg_temp.spellings(type, '2024-02-29 23:59:59', '2024-02-29T00:00:00', '1999-12-31 23:59:59.5',
                         '2024-02-29 12:00:00.123', '2024-02-29 12:00:00.123456',
                         '2024-02-29 12:00:00.1234567', '2024-02-29 24:00:00', '2024-02-29 23:59:60',
                         '2024-02-29 25:00:00', '2024-02-29 12:60:00', '0001-01-01 00:00:00+15:59',
                         '2024-02-29 12:00:00-08', '2024-02-29 12:00:00.25+05:30',
                         '2024-02-29 12:00:00+16', '2024-02-29 12:00:00+01:60', '2024-02-29')
FROM unnest('{timestamp,timestamp(0),timestamp(3),timestamptz,timestamptz(2)}'::text[]) type;
RESET DateStyle;
SELECT pg_temp.spellings('bool', 't', 'f', 'true', 'T', '0', 'x', '');
SELECT pg_temp.spellings(type, '', 'a', 'abc', 'abcd', 'abc  ', 'é', 'éèê', 'éèêë', repeat('x', 40),
                         repeat('y', 236))
FROM unnest('{text,varchar(3),char(3),char(300),bpchar,tdext.varchar_ci(3),tdext.char_cs(3)}'::text[]) type;

-- The options of the two formats.
CALL pg_temp.make('a int, b text, c numeric(6,2)', $$primary_index = 'b, c'$$);
SELECT pg_temp.copy(E'1\ta\t1\n2\t\\N\t\\N\n3\tx\\ty\\\\\\101\t2.5\n4\t\\\\N\t0\n5\ta\\\nb\t1');
SELECT pg_temp.copy(E'1|a|1\r\n2|-|-\r\n3|\\N|1\r\n', $$(DELIMITER '|', NULL '-')$$);
SELECT pg_temp.copy(E'1\ta\t1\r2\tb\t2\r');
SELECT pg_temp.copy(E'1\ta\t1\n2\tb\t2\n\\.\nnot read\n');
SELECT pg_temp.copy(E'a,b,c\n1,a,1\n2,"x,y",\n3,"",1\n"4","say ""hi""",1\n5,"two\nlines",1\n6,a"b"c,1\n',
                    '(FORMAT csv, HEADER match)');
SELECT pg_temp.copy(E'a,c,b\n1,a,1\n', '(FORMAT csv, HEADER match)');
SELECT pg_temp.copy(E'1,a,1\n2,''x\\''y'',1\n3,"q",1\n4,\\,1\n', $$(FORMAT csv, QUOTE '''', ESCAPE '\')$$);
SELECT pg_temp.copy(E'1,a,1\n2,,1\n3,"",1\n', '(FORMAT csv, ' || option || ')')
FROM unnest('{FORCE_NULL (b),FORCE_NOT_NULL (b)}'::text[]) option;
SELECT pg_temp.copy(E'1\ta\t1\n2\té\t2\n3\tz\t3\n', $$(ENCODING 'LATIN1')$$, encoding => 'LATIN1');
SELECT pg_temp.copy(E'1\ta\t1\n2\t表\t2\n3\tz\t3\n', $$(ENCODING 'SJIS')$$, encoding => 'SJIS');
SELECT pg_temp.copy(E'1\ta\t1\n2\tb\t2\n3\tc\t3\n', 'WHERE a <> 2 AND c < 5');
SELECT pg_temp.copy(E'1.5\t1\n2.5\t2\n', columns => '(c, a)');

-- Options that not every release has.
SET client_min_messages = warning;
SELECT pg_temp.copy(E'1\ta\t1\nx\tb\t2\n3\t?\t3\n4\td\ty\n5\te\t1e1\n', options) ~ '^same: (3 rows|4|22P0[24] line [34])'
FROM unnest(ARRAY['(ON_ERROR ignore)', '(ON_ERROR ignore, REJECT_LIMIT 1)',
                  $$(ON_ERROR ignore, DEFAULT '?')$$]) options;
RESET client_min_messages;

-- Bad lines.
SELECT pg_temp.copy(E'1\ta\t1\n2\tb\n');
SELECT pg_temp.copy(E'1\ta\t1\n2\tb\t2\t2\n');
SELECT pg_temp.copy(E'1\ta\t1\n2\tb\r\t2\n');
SELECT pg_temp.copy(E'1\ta\t1\n2\tb\t2\n3\té\t3\n', encoding => 'LATIN1');
SELECT pg_temp.copy(E'1,a,1\n2,"b\n\nc",2\nx,d,3\n', '(FORMAT csv)');
SELECT pg_temp.copy(E'1,a,1\n2,"b,2\n', '(FORMAT csv)');
SELECT pg_temp.copy(E'1\t1\nx\ty\n', columns => '(c, a)');
CALL pg_temp.write('1\011a\0111\0122\011\000\0112\012');
SELECT pg_temp.copy_file('');

-- Random lines of special bytes.
CALL pg_temp.make('a text, b text');
SELECT setseed(0.25);
SELECT count(*) FILTER (WHERE result LIKE 'same: %'), count(*) FILTER (WHERE result LIKE '% rows') > 60,
       string_agg(quote_literal(data) || options || result, E'\n') FILTER (WHERE result NOT LIKE 'same: %')
FROM generate_series(1, 300) i,
LATERAL (SELECT (ARRAY['(FORMAT csv)', $$(FORMAT csv, ESCAPE '\')$$, $$(DELIMITER ',')$$])[1 + i % 3],
                (ARRAY[E'\n', E'\r\n'])[1 + i / 3 % 2]) o(options, ending),
LATERAL (SELECT 'a,b' || ending || string_agg(
           (ARRAY['', 'x', '""', '"x"', '"', '\', '\N', '\.', 'é', E'\t', ',', '","', E'\r', E'\n',
                  'sixteen bytes and more'])[1 + floor(random() * 15)]
           || CASE n % 4 WHEN 2 THEN ',' WHEN 0 THEN ending ELSE '' END, '')
         FROM generate_series(1, 4) n) d(data),
LATERAL pg_temp.copy(data, options) result;

-- No default, constraint or index is skipped.
CREATE DOMAIN h.positive AS int NOT NULL CHECK (VALUE > 0);
CALL pg_temp.make('gone int, a int NOT NULL, b int CHECK (b < 10), c text DEFAULT ''c'' || 1,
                   d int GENERATED ALWAYS AS (a * 2) STORED, e int GENERATED BY DEFAULT AS IDENTITY,
                   f h.positive DEFAULT 1', $$primary_index = 'd'$$);
ALTER TABLE h.x DROP gone;
ALTER TABLE t.x DROP gone;
SELECT pg_temp.copy(data, columns => '(a, b, f)')
FROM unnest(ARRAY[E'1\t1\t1\n2\t2\t2\n', E'1\t1\t1\n\\N\t2\t2\n', E'1\t1\t1\n2\t10\t2\n',
                  E'1\t1\t1\n2\t2\t0\n', E'1\t1\t1\n2\t2\t\\N\n']) data;
CALL pg_temp.make('a int NOT NULL, b h.positive');
SELECT pg_temp.copy(data) FROM unnest(ARRAY[E'1\t1\n\\N\t2\n', E'1\t1\n2\t\\N\n']) data;
SELECT pg_temp.copy(E'1\n2\n', columns => '(b)');
CALL pg_temp.make('a int PRIMARY KEY, b text', $$primary_index = 'a'$$);
CREATE INDEX ON t.x (lower(b)) WHERE a > 1;
SELECT pg_temp.copy(E'1\tA\n2\tB\n3\tC\n');
SELECT pg_temp.copy(E'1\tA\n2\tB\n3\tC\n3\tD\n2\tE\n1\tF\n');

-- Triggers, foreign keys and functions that could read the table take the delta.
CALL pg_temp.make('a int PRIMARY KEY, b int');
ALTER TABLE h.x ADD FOREIGN KEY (b) REFERENCES h.x;
ALTER TABLE t.x ADD FOREIGN KEY (b) REFERENCES t.x;
SELECT pg_temp.copy(E'1\t1\n2\t1\n'), pg_temp.copy(E'1\t1\n2\t3\n');
CALL pg_temp.make('a int, b bigint');
CREATE FUNCTION pg_temp.count_rows(side text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE n bigint;
BEGIN
  EXECUTE format('SELECT count(*) FROM %I.x', side) INTO n;
  RETURN n;
END $$;
ALTER TABLE h.x ALTER b SET DEFAULT pg_temp.count_rows('h');
ALTER TABLE t.x ALTER b SET DEFAULT pg_temp.count_rows('t');
SELECT pg_temp.copy(E'1\n2\n3\n', columns => '(a)');

-- Binary input.
CALL pg_temp.make('a int, b text', $$primary_index = 'a'$$);
SELECT current_setting('data_directory') || '/load_copy.data' AS path \gset
COPY (SELECT i, nullif(i % 7, 0)::text FROM generate_series(1, 20000) i) TO :'path' (FORMAT binary);
SELECT pg_temp.copy_file('(FORMAT binary)');

-- Input long enough for workers and for spilling: rows that span lines, one longer than a chunk,
-- and two bad rows of which the first is reported.
SET tdext.amp_workers = 3;
SET maintenance_work_mem = '1MB';
CREATE TEMP TABLE lines AS
SELECT i, i || ',' || CASE WHEN i = 30000 THEN repeat('long ', 80000)
                           WHEN i % 1000 = 0 THEN E'"two\nlines"' ELSE repeat('filler ', 14) END AS line
FROM generate_series(1, 45000) i;
SELECT pg_temp.copy(string_agg(line, E'\n' ORDER BY i), '(FORMAT csv) WHERE a % 10 <> 3') FROM lines;
SELECT pg_temp.copy(string_agg(CASE WHEN i IN (35001, 37001) THEN 'bad' ELSE '' END || line, E'\n' ORDER BY i),
                    '(FORMAT csv)') FROM lines;

-- The same in text format from Windows, with escaped line breaks and an end marker.
SELECT pg_temp.copy(string_agg(replace(line, E'\n', E'\\\n') || CASE WHEN i = 33000 THEN E'\r\n\\.' ELSE '' END,
                               E'\r\n' ORDER BY i), $$(DELIMITER ',')$$) FROM lines;
RESET tdext.amp_workers;
RESET maintenance_work_mem;

-- From the client, and with FREEZE.
BEGIN;
TRUNCATE t.x;
COPY t.x FROM stdin (FREEZE);
1	one
2	two
\.
COMMIT;
SELECT column_name, sum(rows) FROM tdext.blocks('t.x') GROUP BY 1 ORDER BY 1;
COPY t.x FROM 'load_copy.data' (FREEZE);

-- A row that fits no partition names its line, and leaves nothing behind.
CALL pg_temp.make('a int', $$partition_by = 'RANGE_N(a BETWEEN 1 AND 9 EACH 3)'$$);
COPY t.x FROM stdin;
1
2
10
\.
SELECT count(*) FROM t.x;

-- Few rows go to the delta.
RESET tdext.load_min_rows;
SELECT pg_temp.copy(repeat(E'1\n', n)) FROM unnest('{0,999,1000}'::int[]) n;

-- Privileges, row security and read-only transactions.
SET tdext.load_min_rows = 1;
CALL pg_temp.make('a int, b int');
CREATE ROLE regress_load_copy;
GRANT USAGE ON SCHEMA t TO regress_load_copy;
GRANT INSERT (a) ON t.x TO regress_load_copy;
CREATE FUNCTION pg_temp.state(statement text) RETURNS text LANGUAGE sql
RETURN (twin.outcome('t', statement, 'exec')).summary;
SET ROLE regress_load_copy;
SELECT pg_temp.state($$COPY x (a) FROM 'load_copy.data'$$), pg_temp.state($$COPY x (a) FROM PROGRAM 'echo 1'$$);
RESET ROLE;
GRANT pg_read_server_files TO regress_load_copy;
SET ROLE regress_load_copy;
SELECT pg_temp.state($$COPY x FROM 'load_copy.data'$$), pg_temp.state($$COPY x (a) FROM 'load_copy.data'$$);
RESET ROLE;
ALTER TABLE t.x ENABLE ROW LEVEL SECURITY;
SET ROLE regress_load_copy;
SELECT pg_temp.state($$COPY x (a) FROM 'load_copy.data'$$);
RESET ROLE;
BEGIN READ ONLY;
SELECT pg_temp.state($$COPY x (a) FROM 'load_copy.data'$$);
COMMIT;
SELECT count(*) FROM t.x;

COPY (SELECT WHERE false) TO PROGRAM 'rm load_copy.data';
CALL twin.reset();
DROP ROLE regress_load_copy;
