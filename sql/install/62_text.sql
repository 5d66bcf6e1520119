-- Teradata's functions of text and JSON.

CREATE FUNCTION tdext.index_blind(string text, sought text) RETURNS integer
    AS 'MODULE_PATHNAME', 'td_text_index_blind' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.instr(string text, sought text, start integer DEFAULT 1,
                            occurrence integer DEFAULT 1) RETURNS integer
    AS 'MODULE_PATHNAME', 'td_text_instr' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.like_pattern(pattern text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_text_like_pattern' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.like_pattern(pattern text, escape text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_text_like_pattern' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.soundex(text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_text_soundex' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.editdistance(text, text, insertion integer DEFAULT 1,
                                   deletion integer DEFAULT 1, substitution integer DEFAULT 1,
                                   transposition integer DEFAULT 1) RETURNS integer
    AS 'MODULE_PATHNAME', 'td_text_edit_distance' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- Each character of delimiters is one; a run of them counts once.
CREATE FUNCTION tdext.tokens(string text, delimiters text) RETURNS text[]
    IMMUTABLE PARALLEL SAFE
    RETURN array_remove(string_to_array(
        translate(string, delimiters, repeat(left(delimiters, 1), length(delimiters))),
        left(delimiters, 1)), '');
CREATE FUNCTION tdext.strtok(string text, delimiters text DEFAULT ' ', number integer DEFAULT 1)
    RETURNS text IMMUTABLE PARALLEL SAFE RETURN (tdext.tokens(string, delimiters))[number];
CREATE FUNCTION tdext.strtok_split(string text, delimiters text) RETURNS SETOF text
    IMMUTABLE STRICT PARALLEL SAFE ROWS 10
    BEGIN ATOMIC SELECT unnest(tdext.tokens(string, delimiters)); END;

-- The delimiters of NVP are strings with a blank between each two.
CREATE FUNCTION tdext.any_of_pattern(delimiters text) RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN '(?:' || regexp_replace(regexp_replace(delimiters, '([^[:alnum:] ])', '\\\1', 'g'),
                                   '(?<=.) +(?=.)', '|', 'g') || ')';
CREATE FUNCTION tdext.nvp(string text, name text, name_delimiters text DEFAULT '&',
                          value_delimiters text DEFAULT '=', occurrence integer DEFAULT 1)
    RETURNS text IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT substr(pair, value_start)
            FROM regexp_split_to_table(string, tdext.any_of_pattern(name_delimiters)) AS pair,
                 regexp_instr(pair, tdext.any_of_pattern(value_delimiters)) AS name_end,
                 regexp_instr(pair, tdext.any_of_pattern(value_delimiters), 1, 1, 1) AS value_start
            WHERE name_end > 0 AND btrim(left(pair, name_end - 1)) = name
            OFFSET occurrence - 1 LIMIT 1);

-- How many substrings of that length the two share, within so many places of each other.
CREATE FUNCTION tdext.ngram(a text, b text, size integer, distance integer DEFAULT 2147483647)
    RETURNS integer IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT coalesce(sum(shared), 0)
            FROM (SELECT least(count(DISTINCT i), count(DISTINCT j)) AS shared
                  FROM generate_series(1, length(a) - size + 1) AS i,
                       generate_series(1, length(b) - size + 1) AS j
                  WHERE size > 0 AND substr(a, i, size) = substr(b, j, size) AND abs(i - j) <= distance
                  GROUP BY substr(a, i, size)) AS grams);

CREATE FUNCTION tdext.char2hexint(string text) RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT coalesce(string_agg(lpad(upper(to_hex(ascii(c))), width, '0'), '' ORDER BY place), '')
            FROM string_to_table(string, NULL) WITH ORDINALITY AS characters (c, place),
                 (SELECT CASE WHEN string ~ '[^\x01-\xFF]' THEN 4 ELSE 2 END) AS widths (width));

CREATE FUNCTION tdext.first_not_latin(string text) RETURNS integer
    IMMUTABLE STRICT PARALLEL SAFE RETURN regexp_instr(string, '[^\x01-\xFF]');
CREATE FUNCTION tdext.to_latin(string text, with_error boolean) RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN CASE WHEN with_error THEN regexp_replace(string, '[^\x01-\xFF]', chr(26), 'g')
                ELSE convert_from(convert_to(string, 'LATIN1'), 'LATIN1') END;

-- Regular expressions: Perl's spelling of word boundaries, and Teradata's match arguments.

-- In PostgreSQL the first quantifier decides where a match ends; in Perl a lazy last one does.
CREATE FUNCTION tdext.regexp_pattern(pattern text) RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN regexp_replace(replace(replace(replace(replace(replace(pattern, '\\', '\134'),
            '\b', '\y'), '\B', '\Y'), '\z', '\Z'), '\134', '\\'),
        '^(\(\?[a-z]+\))?(.*[^\\[][*+}]\?(?:\\.|\(\?|[^*+?{\\[\]])*)$', '\1(?:\2){1,1}?');
CREATE FUNCTION tdext.regexp_flags(match text) RETURNS text
    IMMUTABLE PARALLEL SAFE
    RETURN translate(coalesce(match, ''), 'nml ', '')
        || CASE WHEN match LIKE '%n%' AND match LIKE '%m%' THEN 'w' WHEN match LIKE '%n%' THEN 's'
                WHEN match LIKE '%m%' THEN 'n' ELSE 'p' END;

CREATE FUNCTION tdext.regexp_similar(string text, pattern text, match text DEFAULT '')
    RETURNS integer IMMUTABLE PARALLEL SAFE
    RETURN regexp_like(string,
                       regexp_replace(tdext.regexp_pattern(pattern), '^(\(\?[a-z]+\))?(.*)$',
                                      '\1\\A(?:\2)\\Z'),
                       tdext.regexp_flags(match))::integer;
CREATE FUNCTION tdext.regexp_substr(string text, pattern text, start integer DEFAULT 1,
                                    occurrence integer DEFAULT 1, match text DEFAULT '')
    RETURNS text IMMUTABLE PARALLEL SAFE
    RETURN pg_catalog.regexp_substr(string, tdext.regexp_pattern(pattern), start, occurrence,
                                    tdext.regexp_flags(match));
CREATE FUNCTION tdext.regexp_instr(string text, pattern text, start integer DEFAULT 1,
                                   occurrence integer DEFAULT 1, after integer DEFAULT 0,
                                   match text DEFAULT '')
    RETURNS integer IMMUTABLE PARALLEL SAFE
    RETURN pg_catalog.regexp_instr(string, tdext.regexp_pattern(pattern), start, occurrence, after,
                                   tdext.regexp_flags(match));
CREATE FUNCTION tdext.regexp_replace(string text, pattern text, replacement text DEFAULT '',
                                     start integer DEFAULT 1, occurrence integer DEFAULT 0,
                                     match text DEFAULT '')
    RETURNS text IMMUTABLE PARALLEL SAFE
    RETURN pg_catalog.regexp_replace(string, tdext.regexp_pattern(pattern), coalesce(replacement, ''),
                                     start, occurrence, tdext.regexp_flags(match));
CREATE FUNCTION tdext.regexp_split(string text, pattern text, match text DEFAULT '')
    RETURNS SETOF text IMMUTABLE PARALLEL SAFE ROWS 10
    BEGIN ATOMIC
        SELECT regexp_split_to_table(string, tdext.regexp_pattern(pattern), tdext.regexp_flags(match));
    END;

-- JSON, by JSONPath.

CREATE FUNCTION tdext.json_path(path text) RETURNS jsonpath
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN (CASE WHEN path LIKE '%..%' THEN 'strict ' ELSE '' END
            || regexp_replace(replace(path, '..', '.** ? (@.type() == "object").'),
                              '\[\?(\(.*?\))\]', '[*] ? \1', 'g'))::jsonpath;
CREATE FUNCTION tdext.json_extract(document json, path text) RETURNS json
    IMMUTABLE PARALLEL SAFE
    RETURN nullif(jsonb_path_query_array(document::jsonb, tdext.json_path(path), silent => true),
                  '[]')::json;
CREATE FUNCTION tdext.json_extract_value(document json, path text) RETURNS text
    IMMUTABLE PARALLEL SAFE
    RETURN jsonb_path_query_first(document::jsonb, tdext.json_path(path), silent => true) #>> '{}';
CREATE FUNCTION tdext.json_check(string text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM string::json;
    RETURN 'OK';
EXCEPTION WHEN invalid_text_representation THEN
    RETURN 'INVALID: ' || SQLERRM;
END $$;

-- Dot notation: the one value that the path finds, or the list of several.
CREATE FUNCTION tdext.json_dot(document json, path text) RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT CASE WHEN json_array_length(found) = 1 THEN found ->> 0 ELSE found::text END
            FROM tdext.json_extract(document, path) AS found);

CREATE FUNCTION tdext.json_keys(document json, deepest integer, quotes boolean) RETURNS SETOF text
    IMMUTABLE STRICT PARALLEL SAFE ROWS 20
    BEGIN ATOMIC
        WITH RECURSIVE nodes (path, value, depth) AS (
            SELECT '', document, 0
            UNION ALL
            SELECT path || step, child, depth + 1
            FROM nodes,
                 LATERAL (SELECT CASE WHEN path = '' THEN '' ELSE '.' END
                                 || CASE WHEN quotes THEN '"' || member.key || '"' ELSE member.key END,
                                 member.value
                          FROM json_each(CASE WHEN json_typeof(nodes.value) = 'object' THEN nodes.value END) AS member
                          UNION ALL
                          SELECT '[' || place - 1 || ']', element
                          FROM json_array_elements(CASE WHEN json_typeof(nodes.value) = 'array' THEN nodes.value END)
                               WITH ORDINALITY AS elements (element, place)) AS children (step, child)
            WHERE depth < deepest)
        SELECT path FROM nodes WHERE depth > 0;
    END;

-- CSVLD: an empty field is NULL, and a delimiter between quotes is text.
CREATE FUNCTION tdext.csv_fields(line text, delimiter text, quote text) RETURNS text[]
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT array_agg(nullif(CASE WHEN quote <> '' AND starts_with(field, quote)
                                         THEN replace(substr(left(field, -1), 2), quote || quote, quote)
                                         ELSE field END, '') ORDER BY place)
            FROM regexp_split_to_table(line, tdext.any_of_pattern(delimiter)
                     || CASE WHEN quote = '' THEN ''
                             ELSE replace('(?=(?:[^Q]*Q[^Q]*Q)*[^Q]*$)', 'Q',
                                          regexp_replace(quote, '([^[:alnum:]])', '\\\1')) END)
                 WITH ORDINALITY AS fields (field, place));
