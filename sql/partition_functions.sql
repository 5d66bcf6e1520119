-- RANGE_N and CASE_N as plain functions.
SET search_path = tdext, public;
SET datestyle = 'ISO, YMD';
\pset null -

SELECT v, range_n(v, ARRAY[1], ARRAY[25], ARRAY[10]) AS plain,
       range_n(v, ARRAY[1], ARRAY[25], ARRAY[10], 'NO RANGE') AS no_range,
       range_n(v, ARRAY[1], ARRAY[25], ARRAY[10], 'UNKNOWN') AS unknown,
       range_n(v, ARRAY[1], ARRAY[25], ARRAY[10], 'NO RANGE OR UNKNOWN') AS shared,
       range_n(v, ARRAY[1], ARRAY[25], ARRAY[10], 'NO RANGE, UNKNOWN') AS apart,
       range_n(v, ARRAY[NULL], ARRAY[NULL], NULL, 'NO RANGE, UNKNOWN') AS stars,
       range_n(v, ARRAY[NULL, 0, 100], NULL, NULL) AS open,
       range_n(v, ARRAY[0, 12, 30], ARRAY[NULL, 20, 39], ARRAY[5, NULL, NULL]) AS gaps,
       range_n(v, ARRAY[-20], ARRAY[20], ARRAY[7]) AS negative
FROM unnest(ARRAY[-6, -1, 0, 4, 5, 10, 11, 12, 25, 26, 30, 99, 100, NULL]) v;

SELECT v, range_n(v, ARRAY[date '2024-01-15'], ARRAY[date '2024-04-20'], ARRAY[interval '1' month]) AS months,
       range_n(v, ARRAY['2024-01-31'], ARRAY['2024-12-31'], ARRAY[interval '1' month]) AS clamped,
       range_n(v, ARRAY['2024-01-01'], ARRAY['2024-12-31'], ARRAY[interval '7' day]) AS weeks,
       range_n(v, ARRAY['2020-01-01'], ARRAY['2029-12-31'], ARRAY[interval '1' year]) AS years
FROM unnest('{2023-12-31, 2024-02-14, 2024-02-15, 2024-02-28, 2024-02-29, 2024-03-01, 2024-03-30,
              2024-03-31, 2024-04-20, 2024-04-21, infinity}'::date[]) v;
SELECT v, range_n(v, ARRAY['2024-01-01'], ARRAY['2024-01-01 23:59:59'], ARRAY[interval '6' hour])
FROM unnest('{2024-01-01 05:59:59.9, 2024-01-01 06:00, 2024-01-01 23:59:59, 2024-01-01 23:59:59.1}'::timestamp[]) v;
SET timezone = 'Asia/Karachi';
SELECT v, range_n(v, ARRAY['2024-03-01'], ARRAY['2024-12-31'], ARRAY[interval '1' month])
FROM unnest('{2024-03-31 23:59, 2024-04-01 00:00}'::timestamptz[]) v;
SELECT v, range_n(v::varchar_ci, ARRAY['a', 'h', 'p'], ARRAY[NULL, NULL, 'z'], NULL) AS blind,
       range_n(v COLLATE "C", ARRAY['a', 'h', 'p'], ARRAY[NULL, NULL, 'z'], NULL) AS bytes
FROM unnest(ARRAY['Gum', 'HAT', 'hat', 'z', 'z  ', 'zoo']) v;
SELECT range_n('hat', ARRAY['a', 'h', 'p'], ARRAY[NULL, NULL, 'z'], NULL) AS literal,
       range_n(9223372036854775807, ARRAY[-9223372036854775808], ARRAY[9223372036854775807], ARRAY[4]) AS extreme;
SELECT size, range_n(50, ARRAY[1], ARRAY[100], ARRAY[size]) FROM unnest(ARRAY[10, 10, 7]) size;

-- Seeded property: months are cut where core's own date arithmetic cuts them.
SELECT setseed(0.5);
SELECT count(*) AS tried,
       count(*) FILTER (WHERE range_n(v, ARRAY[start], ARRAY[start + 2000], ARRAY[step]) <>
                              (SELECT count(*) FROM generate_series(0, 70) k WHERE start + k * step <= v)) AS wrong
FROM (SELECT start, start + (random() * 2000)::int AS v, make_interval(months => 1 + (random() * 13)::int) AS step
      FROM (SELECT date '1999-12-27' + (random() * 70)::int FROM generate_series(1, 500)) s(start) OFFSET 0) s;

SELECT range_n(5, ARRAY[1], ARRAY[25], ARRAY[0]);
SELECT range_n('c', ARRAY['a'], ARRAY['z'], ARRAY[1]);
SELECT range_n(5, ARRAY[1, 20], ARRAY[20, 39], NULL);
SELECT range_n(5, ARRAY[9], ARRAY[1], NULL);
SELECT range_n(5, ARRAY[NULL], ARRAY[9], ARRAY[2]);
SELECT range_n(5, ARRAY[1, 2], ARRAY[9], NULL);
SELECT range_n(5, 1, 9, NULL);
SELECT range_n(5.5, ARRAY[1], ARRAY[9], NULL);
SELECT range_n(5, ARRAY[1], ARRAY[9], NULL, 'NO CASE');
SELECT range_n(5, ARRAY[current_date], NULL, NULL);
SELECT range_n(0::bigint, ARRAY[-9223372036854775808], ARRAY[9223372036854775807], ARRAY[1]);
SELECT range_n(current_date, ARRAY['2024-01-01'], ARRAY['2025-01-01'], ARRAY[interval '1 month 1 day']);

-- The first condition that is true or unknown decides.  OFFSET 0 hides the array from the planner.
SELECT a, b, case_n(ARRAY[a < 10, b < 10]) AS plain, case_n(ARRAY[a < 10, b < 10], 'NO CASE') AS no_case,
       case_n(ARRAY[a < 10, b < 10], 'UNKNOWN') AS unknown,
       case_n(ARRAY[a < 10, b < 10], 'NO CASE OR UNKNOWN') AS shared,
       case_n(ARRAY[a < 10, b < 10], 'NO CASE, UNKNOWN') AS apart,
       case_n((SELECT ARRAY[a < 10, b < 10] OFFSET 0), 'NO CASE, UNKNOWN') AS by_array
FROM (VALUES (5, NULL), (20, 5), (20, 20), (NULL, 5), (20, NULL)) v(a, b);
SELECT case_n(ARRAY[a = 0, 10 / a > 1]) FROM (VALUES (0), (2)) v(a);
