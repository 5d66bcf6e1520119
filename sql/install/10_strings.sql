-- Teradata's character types; src/types/strings.h states their rules.  Operators and aggregates
-- go in pg_catalog: were they missing from search_path, a comparison would fall back to text's.

DO $install$
DECLARE
    t record;
BEGIN
    FOR t IN SELECT * FROM (VALUES
        ('varchar_ci', 'varchar', 'VARCHAR NOT CASESPECIFIC'),
        ('char_ci', 'bpchar', 'CHAR NOT CASESPECIFIC'),
        ('varchar_cs', 'varchar', 'VARCHAR CASESPECIFIC'),
        ('char_cs', 'bpchar', 'CHAR CASESPECIFIC')) AS types (name, core, spelling)
    LOOP
        EXECUTE format($sql$
            CREATE TYPE tdext.%1$s;
            CREATE FUNCTION tdext.%1$s_in(cstring, oid, integer) RETURNS tdext.%1$s
                AS '%2$sin' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
            CREATE FUNCTION tdext.%1$s_out(tdext.%1$s) RETURNS cstring
                AS '%2$sout' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
            CREATE FUNCTION tdext.%1$s_recv(internal, oid, integer) RETURNS tdext.%1$s
                AS '%2$srecv' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
            CREATE FUNCTION tdext.%1$s_send(tdext.%1$s) RETURNS bytea
                AS '%2$ssend' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
            CREATE TYPE tdext.%1$s (
                INPUT = tdext.%1$s_in, OUTPUT = tdext.%1$s_out,
                RECEIVE = tdext.%1$s_recv, SEND = tdext.%1$s_send,
                TYPMOD_IN = %2$stypmodin, TYPMOD_OUT = %2$stypmodout,
                LIKE = text, CATEGORY = 'S');
            COMMENT ON TYPE tdext.%1$s IS %3$L;

            CREATE FUNCTION tdext.%1$s(tdext.%1$s, integer, boolean) RETURNS tdext.%1$s
                AS '%2$s' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE %4$s;
            CREATE CAST (tdext.%1$s AS tdext.%1$s)
                WITH FUNCTION tdext.%1$s(tdext.%1$s, integer, boolean) AS IMPLICIT;
            CREATE CAST (tdext.%1$s AS text) WITHOUT FUNCTION AS IMPLICIT;
            CREATE CAST (tdext.%1$s AS varchar) WITHOUT FUNCTION AS IMPLICIT;
            CREATE CAST (tdext.%1$s AS bpchar) WITHOUT FUNCTION AS ASSIGNMENT;
            CREATE CAST (text AS tdext.%1$s) WITHOUT FUNCTION AS IMPLICIT;
            CREATE CAST (varchar AS tdext.%1$s) WITHOUT FUNCTION AS IMPLICIT;
            CREATE CAST (bpchar AS tdext.%1$s) WITHOUT FUNCTION AS IMPLICIT;
            $sql$, t.name, t.core, t.spelling,
            CASE t.core WHEN 'varchar' THEN 'SUPPORT varchar_support' END);
    END LOOP;
END
$install$;

-- Where CASE, COALESCE or UNION mix two of them, CASESPECIFIC wins, and then VARCHAR.
CREATE CAST (tdext.char_ci AS tdext.varchar_ci) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (tdext.char_ci AS tdext.char_cs) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (tdext.char_ci AS tdext.varchar_cs) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (tdext.varchar_ci AS tdext.char_cs) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (tdext.varchar_ci AS tdext.varchar_cs) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (tdext.char_cs AS tdext.varchar_cs) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (tdext.varchar_ci AS tdext.char_ci) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (tdext.char_cs AS tdext.char_ci) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (tdext.varchar_cs AS tdext.char_ci) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (tdext.char_cs AS tdext.varchar_ci) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (tdext.varchar_cs AS tdext.varchar_ci) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (tdext.varchar_cs AS tdext.char_cs) WITHOUT FUNCTION AS ASSIGNMENT;

CREATE FUNCTION tdext.string_relabel_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'td_string_relabel_support' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- Every pair of types has its own operators, since the parser settles a tie in favour of text.
-- A pair under one case rule joins that rule's operator families; any other is relabelled.
DO $install$
DECLARE
    ours constant text[] := '{tdext.varchar_ci, tdext.char_ci, tdext.varchar_cs, tdext.char_cs}';
    pair record;
    op record;
BEGIN
    FOR pair IN
        SELECT l, r, CASE WHEN l LIKE '%cs' OR r LIKE '%cs' THEN 'cs' ELSE 'ci' END AS rule,
               right(l, 2) = right(r, 2) AS in_family, 'name' IN (l, r) AS has_name
        FROM unnest(ours || '{text, name}') l, unnest(ours || '{text, name}') r
        WHERE l = ANY (ours) OR r = ANY (ours)
    LOOP
        FOR op IN SELECT * FROM (VALUES
            ('eq', '=', '=', '<>', 'eq'), ('ne', '<>', '<>', '=', 'neq'),
            ('lt', '<', '>', '>=', 'scalarlt'), ('le', '<=', '>=', '>', 'scalarle'),
            ('gt', '>', '<', '<=', 'scalargt'), ('ge', '>=', '<=', '<', 'scalarge'),
            ('like', '~~', NULL, '!~~', 'matching'), ('not_like', '!~~', NULL, '~~', 'matching'))
            AS operators (name, symbol, commutator, negator, estimator)
        LOOP
            EXECUTE format('CREATE FUNCTION tdext.%s_%s(%s, %s) RETURNS boolean '
                           'IMMUTABLE STRICT PARALLEL SAFE ', pair.rule, op.name, pair.l, pair.r)
                || CASE WHEN pair.has_name THEN
                       format('RETURN tdext.%1$s_%2$s($1::text::tdext.varchar_%1$s, '
                              '$2::text::tdext.varchar_%1$s)', pair.rule, op.name)
                   ELSE
                       format('LANGUAGE c AS %L, ''td_string_%s_%s'' %s %s', 'MODULE_PATHNAME',
                              pair.rule, op.name,
                              CASE WHEN op.commutator IS NOT NULL THEN 'LEAKPROOF' END,
                              CASE WHEN NOT pair.in_family
                                   THEN 'SUPPORT tdext.string_relabel_support' END)
                   END;
            EXECUTE format('CREATE OPERATOR pg_catalog.%1$s (LEFTARG = %2$s, RIGHTARG = %3$s, '
                           'FUNCTION = tdext.%4$s_%5$s, NEGATOR = OPERATOR(pg_catalog.%6$s), '
                           'RESTRICT = %7$ssel, JOIN = %7$sjoinsel %8$s %9$s)',
                           op.symbol, pair.l, pair.r, pair.rule, op.name, op.negator, op.estimator,
                           ', COMMUTATOR = OPERATOR(pg_catalog.' || op.commutator || ')',
                           CASE WHEN pair.in_family AND op.name = 'eq' THEN ', HASHES, MERGES' END);
        END LOOP;
    END LOOP;
END
$install$;

DO $install$
DECLARE
    rule text;
    own text;
    other text;
BEGIN
    FOREACH rule IN ARRAY ARRAY['ci', 'cs'] LOOP
        EXECUTE format($sql$
            CREATE FUNCTION tdext.%1$s_sort_support(internal) RETURNS void
                AS 'MODULE_PATHNAME', 'td_string_%1$s_sort_support'
                LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
            CREATE OPERATOR FAMILY tdext.%1$s_ops USING btree;
            CREATE OPERATOR FAMILY tdext.%1$s_ops USING hash;
            $sql$, rule);

        FOR own, other IN VALUES ('varchar_' || rule, 'char_' || rule),
                                 ('char_' || rule, 'varchar_' || rule)
        LOOP
            EXECUTE format($sql$
                CREATE FUNCTION tdext.%1$s_cmp(tdext.%2$s, tdext.%2$s) RETURNS integer
                    AS 'MODULE_PATHNAME', 'td_string_%1$s_cmp'
                    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
                CREATE FUNCTION tdext.%1$s_cmp(tdext.%2$s, tdext.%3$s) RETURNS integer
                    AS 'MODULE_PATHNAME', 'td_string_%1$s_cmp'
                    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF;
                CREATE FUNCTION tdext.%1$s_hash(tdext.%2$s) RETURNS integer
                    AS 'MODULE_PATHNAME', 'td_string_%1$s_hash'
                    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
                CREATE FUNCTION tdext.%1$s_hash(tdext.%2$s, bigint) RETURNS bigint
                    AS 'MODULE_PATHNAME', 'td_string_%1$s_hash_extended'
                    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

                CREATE OPERATOR CLASS tdext.%2$s_ops DEFAULT FOR TYPE tdext.%2$s
                    USING btree FAMILY tdext.%1$s_ops AS
                    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
                    FUNCTION 1 tdext.%1$s_cmp(tdext.%2$s, tdext.%2$s),
                    FUNCTION 2 tdext.%1$s_sort_support(internal);
                ALTER OPERATOR FAMILY tdext.%1$s_ops USING btree ADD
                    OPERATOR 1 < (tdext.%2$s, tdext.%3$s), OPERATOR 2 <= (tdext.%2$s, tdext.%3$s),
                    OPERATOR 3 = (tdext.%2$s, tdext.%3$s), OPERATOR 4 >= (tdext.%2$s, tdext.%3$s),
                    OPERATOR 5 > (tdext.%2$s, tdext.%3$s),
                    FUNCTION 1 tdext.%1$s_cmp(tdext.%2$s, tdext.%3$s);
                CREATE OPERATOR CLASS tdext.%2$s_ops DEFAULT FOR TYPE tdext.%2$s
                    USING hash FAMILY tdext.%1$s_ops AS
                    OPERATOR 1 =,
                    FUNCTION 1 tdext.%1$s_hash(tdext.%2$s),
                    FUNCTION 2 tdext.%1$s_hash(tdext.%2$s, bigint);
                ALTER OPERATOR FAMILY tdext.%1$s_ops USING hash ADD
                    OPERATOR 1 = (tdext.%2$s, tdext.%3$s);

                CREATE FUNCTION tdext.%1$s_smaller(tdext.%2$s, tdext.%2$s) RETURNS tdext.%2$s
                    AS 'MODULE_PATHNAME', 'td_string_%1$s_smaller'
                    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
                CREATE FUNCTION tdext.%1$s_larger(tdext.%2$s, tdext.%2$s) RETURNS tdext.%2$s
                    AS 'MODULE_PATHNAME', 'td_string_%1$s_larger'
                    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
                CREATE AGGREGATE pg_catalog.min(tdext.%2$s) (
                    SFUNC = tdext.%1$s_smaller, COMBINEFUNC = tdext.%1$s_smaller,
                    STYPE = tdext.%2$s, SORTOP = <, PARALLEL = SAFE);
                CREATE AGGREGATE pg_catalog.max(tdext.%2$s) (
                    SFUNC = tdext.%1$s_larger, COMBINEFUNC = tdext.%1$s_larger,
                    STYPE = tdext.%2$s, SORTOP = >, PARALLEL = SAFE);
                $sql$, rule, own, other);
        END LOOP;
    END LOOP;
END
$install$;
