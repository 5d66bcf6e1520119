-- The row hash is a disk format: these values must never change.
SET search_path = tdext, public;
SET timezone = 'UTC';
SELECT v, hashrow(v) FROM unnest(ARRAY[0, 1, -1, 3, 77, 2147483648, -9223372036854775808]::bigint[]) v;
SELECT v, hashrow(v)
FROM unnest('{0.5, -0.5, 123456.789, 0.00000001, 1e30, NaN, Infinity, -Infinity}'::numeric[]) v;
SELECT v, hashrow(v) FROM unnest('{0.5, -1e300, NaN, Infinity}'::float8[]) v;
SELECT v, hashrow(v)
FROM unnest(ARRAY['3', ' 3', 'pear', 'eight ch', 'more than eight bytes', 'straße', 'Ωμέγα']) v;
SELECT hashrow(true) AS bool, hashrow(date '2024-03-15') AS date,
       hashrow(timestamp '2024-03-15 10:00') AS timestamp, hashrow(time '10:00') AS time,
       hashrow(1, 'a', date '2000-01-01') AS three;

-- Values that hash alike, and some that do not.
SELECT hashrow(77::smallint) = hashrow(77::bigint) AS widths,
       hashrow(-77) = hashrow(-77.000) AS decimal,
       hashrow(1.5) = hashrow(1.50000) AS scales,
       hashrow(77) = hashrow(77::float4) AS whole_float,
       hashrow(0.25::float4) = hashrow(0.25::float8) AS floats,
       hashrow('-0'::float8) = hashrow(0) AS negative_zero,
       hashrow(date '2024-03-15') = hashrow(1240315) AS date,
       hashrow(1, 'a') = hashrow('a', 1) AS any_order;
SELECT hashrow('pear'::char(9)) = hashrow('PEAR'::varchar) AS padded,
       hashrow('pear'::name) = hashrow('Pear  ') AS name,
       hashrow('élan ωμέγα') = hashrow('ÉLAN ΩΜΈΓΑ') AS accents,
       hashrow('pear'::varchar_ci) = hashrow('PEAR'::char_cs(6)) AS own_strings,
       hashrow(7::byteint) = hashrow(7) AS byteint,
       hashrow(interval '1 day') = hashrow(interval '24 hours') AS by_opclass,
       hashrow(3) <> hashrow('3') AS number_and_text,
       hashrow('@[') <> hashrow('`{') AS only_letters;
SELECT hashrow() AS nothing, hashrow(NULL::int) AS "null", hashrow(0) AS zero, hashrow('') AS empty,
       hashrow('  ') AS blanks, hashrow(NULL::int, NULL::text) AS nulls;

-- Seeded properties: every form of a number hashes alike, and buckets fill evenly.
SELECT setseed(0.25);
SELECT count(*) FILTER (WHERE hashrow(n) <> hashrow(n::numeric(30, 7))) AS integer_as_decimal,
       count(*) FILTER (WHERE hashrow(n / 1000.0) <> hashrow((n / 1000.0)::numeric(200, 100))) AS long_form
FROM (SELECT ((random() - 0.5) * 10 ^ (random() * 18))::bigint FROM generate_series(1, 2000)) s(n);
SELECT kind, count(*) AS amps, max(n) < 1.15 * min(n) AS even
FROM (SELECT kind, hashamp(hashbucket(hash), 'td_localmap'), count(*) AS n
      FROM generate_series(1, 32000) i,
           LATERAL (VALUES ('integers', hashrow(i * 1024)), ('strings', hashrow('customer#' || i)),
                           ('pairs', hashrow(i / 200, 1000 + i % 200))) v(kind, hash)
      GROUP BY 1, 2) s
GROUP BY 1 ORDER BY 1;

-- Buckets, AMPs and the map.
SELECT hashbucket(), hashbucket(hashrow()), hashbucket('\x6D27DAA6'), hashbucket('\x6D'),
       hashbucket(NULL) IS NULL AS "null";
SELECT hashamp(m), hashbakamp(m), hashamp(map => upper(m)), hashamp(0, m), hashamp(1048575, m), hashbakamp(0, m)
FROM (VALUES ('td_localmap')) v (m);

-- Each node has 16 AMPs, and one instance counts as a node.
SELECT m.name, kind, amps / count(*) AS amps_per_node, amps = hashamp() + 1 AND amps = hashbakamp() + 1 AS is_highest,
       is_default, string_agg(DISTINCT state, ', ') AS states
FROM maps m, nodes GROUP BY m.name, kind, amps, is_default;
SELECT count(*) / count(DISTINCT node) AS per_node, sum(last_bucket - first_bucket + 1) AS buckets,
       bool_and(hashamp(first_bucket) = amp AND hashamp(last_bucket) = amp AND fallback_amp <> amp) AS agree
FROM amps;
SELECT hashamp(-1);
SELECT hashamp(1, 'td_map9');
SELECT hashbucket('\x0102030405');
SELECT hashrow('{}'::json);
SELECT hashrow(VARIADIC ARRAY[1, 2]);
