-- Conversions and arithmetic by Teradata's rules.  Translated statements call these.

CREATE FUNCTION tdext.format_value(numeric, picture text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_format_numeric' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.format_value(double precision, picture text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_format_float' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.format_value(date, picture text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_format_date' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.format_value(time, picture text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_format_time' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.format_value(timetz, picture text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_format_timetz' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.format_value(timestamp, picture text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_format_timestamp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.format_value(timestamptz, picture text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_format_timestamptz' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.format_value(timestamptz, picture text, zone text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_format_timestamptz' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION tdext.parse_number(text) RETURNS numeric
    AS 'MODULE_PATHNAME', 'td_format_parse_number' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.try_number(text, low numeric, high numeric) RETURNS numeric
    AS 'MODULE_PATHNAME', 'td_format_try_number' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION tdext.parse_date(text, picture text, iso_too boolean, null_on_error boolean)
    RETURNS date
    AS 'MODULE_PATHNAME', 'td_format_parse_date' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.parse_time(text, picture text, iso_too boolean, null_on_error boolean)
    RETURNS time
    AS 'MODULE_PATHNAME', 'td_format_parse_time' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.parse_timetz(text, picture text, iso_too boolean, null_on_error boolean)
    RETURNS timetz
    AS 'MODULE_PATHNAME', 'td_format_parse_timetz' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.parse_timestamp(text, picture text, iso_too boolean, null_on_error boolean)
    RETURNS timestamp
    AS 'MODULE_PATHNAME', 'td_format_parse_timestamp' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.parse_timestamptz(text, picture text, iso_too boolean, null_on_error boolean)
    RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'td_format_parse_timestamptz' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE FUNCTION tdext.fit_text(text, length integer) RETURNS text
    AS 'MODULE_PATHNAME', 'td_text_fit' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.fit_bytes(bytea, length integer, pad boolean) RETURNS bytea
    AS 'MODULE_PATHNAME', 'td_bits_fit' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION tdext.decimal_divide(numeric, numeric, scale integer) RETURNS numeric
    AS 'MODULE_PATHNAME', 'td_decimals_divide' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.round_even(numeric, scale integer) RETURNS numeric
    AS 'MODULE_PATHNAME', 'td_decimals_round_even' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.number_divide(numeric, numeric) RETURNS numeric
    IMMUTABLE STRICT PARALLEL SAFE RETURN trim_scale(($1 + round(0, 38)) / $2);
CREATE FUNCTION tdext.float_mod(double precision, double precision) RETURNS double precision
    IMMUTABLE STRICT PARALLEL SAFE RETURN $1 - trunc($1 / $2) * $2;

CREATE FUNCTION tdext.random(low integer, high integer) RETURNS integer
    STRICT PARALLEL RESTRICTED
    RETURN (low + floor(pg_catalog.random() * (high::bigint - low + 1)))::integer;

-- Bits.

CREATE FUNCTION tdext.integer_to_bytes(bigint, length integer) RETURNS bytea
    AS 'MODULE_PATHNAME', 'td_bits_from_integer' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.bytes_to_integer(bytea) RETURNS bigint
    AS 'MODULE_PATHNAME', 'td_bits_to_integer' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.combine_bits(bytea, bytea, symbol "char") RETURNS bytea
    AS 'MODULE_PATHNAME', 'td_bits_combine' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.move_bits(bytea, count integer, to_left boolean, rotate boolean) RETURNS bytea
    AS 'MODULE_PATHNAME', 'td_bits_move' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.getbit(bytea, place integer) RETURNS integer
    AS 'MODULE_PATHNAME', 'td_bits_get' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.setbit(bytea, place integer, value integer DEFAULT 1) RETURNS bytea
    AS 'MODULE_PATHNAME', 'td_bits_set' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.countset(bytea, value integer DEFAULT 1) RETURNS integer
    AS 'MODULE_PATHNAME', 'td_bits_count' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.subbitstr(bytea, place integer, count integer) RETURNS bytea
    AS 'MODULE_PATHNAME', 'td_bits_part' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- TO_BYTES and FROM_BYTES.  In the encodings base2 to base36 the bytes are a signed integer.

CREATE FUNCTION tdext.encoding_base(encoding text) RETURNS integer
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF lower(encoding) NOT IN ('base2', 'base8', 'base10', 'base16', 'base36') THEN
        RAISE feature_not_supported USING MESSAGE = format('encoding "%s" is not supported', encoding);
    END IF;
    RETURN substr(encoding, 5);
END $$;

CREATE FUNCTION tdext.from_bytes(bytes bytea, encoding text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    base integer;
    number numeric := 0;
    rest numeric;
    digits text := '';
BEGIN
    IF lower(encoding) = 'ascii' THEN
        RETURN convert_from(bytes, 'LATIN1');
    ELSIF lower(encoding) = 'base64m' THEN
        RETURN replace(encode(bytes, 'base64'), E'\n', '');
    END IF;
    base := tdext.encoding_base(encoding);
    FOR i IN 0 .. length(bytes) - 1 LOOP
        number := number * 256 + get_byte(bytes, i)
                  - CASE WHEN i = 0 AND get_byte(bytes, 0) > 127 THEN 256 ELSE 0 END;
    END LOOP;
    rest := abs(number);
    LOOP
        digits := substr('0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ', (rest % base)::integer + 1, 1) || digits;
        rest := div(rest, base);
        EXIT WHEN rest = 0;
    END LOOP;
    RETURN CASE WHEN number < 0 THEN '-' ELSE '' END || digits;
END $$;

CREATE FUNCTION tdext.to_bytes(string text, encoding text) RETURNS bytea
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    base integer;
    digit integer;
    number numeric := 0;
    low integer;
    bytes bytea := '';
BEGIN
    IF lower(encoding) = 'ascii' THEN
        RETURN convert_to(string, 'LATIN1');
    ELSIF lower(encoding) = 'base64m' THEN
        RETURN decode(string, 'base64');
    END IF;
    base := tdext.encoding_base(encoding);
    FOR digit IN SELECT strpos('0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ', c) - 1
                 FROM string_to_table(upper(ltrim(btrim(string), '-')), NULL) AS c
    LOOP
        IF digit NOT BETWEEN 0 AND base - 1 THEN
            RAISE invalid_text_representation
                USING MESSAGE = format('invalid number in %s: "%s"', encoding, string);
        END IF;
        number := number * base + digit;
    END LOOP;
    number := CASE WHEN btrim(string) LIKE '-%' THEN -number ELSE number END;
    LOOP
        low := (number % 256 + 256) % 256;
        bytes := set_byte(' ', 0, low) || bytes;
        number := div(number - low, 256);
        EXIT WHEN number = CASE WHEN low > 127 THEN -1 ELSE 0 END;
    END LOOP;
    RETURN bytes;
END $$;

CREATE FUNCTION tdext.to_number(string text, picture text) RETURNS numeric
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN CASE WHEN picture !~* '^0*x+$'
                THEN tdext.try_number(nullif(btrim(string), ''), -1e308, 1e308)
                WHEN string ~* '^ *[0-9a-f]+ *$'
                THEN tdext.from_bytes(tdext.to_bytes(string, 'base16'), 'base10')::numeric END;
