-- A seeded generator of queries over the tables of random_tables.sql, and the loop that compares answers.
--
-- Every relation has the columns k (a join key), i, n, f, s and d; a table, whose alias starts with
-- t, has more.  A scope is an array of aliases.  No query can fail, and each has one right answer:
-- where SQL lets either of two equal values stand for both, as 1.0 and 1.00, the output is made alike.
-- With rq.large set, every join and correlation has an equality of keys.

CREATE FUNCTION rq.chance(p float8) RETURNS boolean LANGUAGE sql RETURN random() < p;
CREATE FUNCTION rq.below(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);
CREATE FUNCTION rq.alias(prefix text) RETURNS text LANGUAGE sql RETURN prefix || rq.below(100000000);
CREATE FUNCTION rq.large() RETURNS boolean LANGUAGE sql
  RETURN coalesce(current_setting('rq.large', true) = 'on', false);
CREATE FUNCTION rq.kind() RETURNS text LANGUAGE sql RETURN rq.pick('i', 'i', 'k', 'n', 'f', 's', 'd');
CREATE FUNCTION rq.comparison() RETURNS text LANGUAGE sql
  RETURN rq.pick('=', '<>', '<>', '<', '<=', '>', '>=');

-- Not parallel safe, so the query is split around it.  With rq.split set, it appears now and then.
CREATE FUNCTION rq.opaque(x anyelement) RETURNS anyelement LANGUAGE plpgsql STABLE AS 'BEGIN RETURN x; END';
CREATE FUNCTION rq.splitting(p float8) RETURNS boolean LANGUAGE sql
  RETURN current_setting('rq.split') = 'on' AND rq.chance(p);
CREATE FUNCTION rq.obscured(expr text, p float8) RETURNS text LANGUAGE sql
  RETURN CASE WHEN rq.splitting(p) THEN 'rq.opaque(' || expr || ')' ELSE expr END;

CREATE FUNCTION rq.alike(kind text, expr text) RETURNS text LANGUAGE sql
  RETURN CASE kind WHEN 'n' THEN 'trim_scale(' || expr || ')' WHEN 'f' THEN '(' || expr || ' + 0)'
         ELSE expr END;

CREATE FUNCTION rq.literal(kind text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN CASE WHEN rq.chance(0.02) THEN 'NULL' ELSE quote_literal(CASE kind
    WHEN 'n' THEN rq.pick('0', '1', '1.50', '3', '20.5', '-2.25', '1.005', 'NaN')
    WHEN 'f' THEN rq.pick('0', '1', '1.5', '2', '-2.25', 'NaN', 'Infinity')
    WHEN 's' THEN rq.pick('', 'a', 'A', 'ab', 'b', 'é', 'a string of many bytes')
    WHEN 'd' THEN rq.pick('2024-01-05', '2024-02-29', '2024-06-01', '2000-01-01')
    ELSE rq.pick('0', '1', '2', '3', '5', '10', '-1', '40') END) END
    || CASE kind WHEN 'n' THEN '::numeric' WHEN 'f' THEN '::float8' WHEN 's' THEN '::text' WHEN 'd' THEN '::date'
       ELSE rq.pick('::int', '::int', '::bigint') END;
END $$;

CREATE FUNCTION rq.col(kind text, scope text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  a text := rq.pick(VARIADIC scope);
BEGIN
  IF a LIKE 't%' AND kind <> 'k' AND rq.chance(0.35) THEN
    RETURN CASE kind WHEN 'i' THEN a || rq.pick('.b', '.w', '.id') WHEN 'n' THEN a || '.v'
      WHEN 'f' THEN a || '.r::float8' WHEN 's' THEN a || '.c::text' ELSE a || '.d' END;
  END IF;
  RETURN rq.obscured(a || '.' || kind, 0.04);
END $$;

CREATE FUNCTION rq.computed(kind text, scope text[], depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  x text := rq.expr(kind, scope, depth);
  i text := '(' || rq.expr('i', scope, depth) || ' % 100)::int';
BEGIN
  RETURN CASE kind
    WHEN 'n' THEN format(rq.pick('(%s + %s)', '(%s * %s)', '(%s - %s)', '(%s / NULLIF(%s, 0))', 'round(%s, 1)',
                                 'abs(%s)', '(%s * 0.5)', '%2$s::numeric', '(%s * (1 - %3$s))', '(%s + %3$s)'),
                         x, i, rq.col('n', scope))
    WHEN 'f' THEN format(rq.pick('(%s + %s)', '(%s * 2)', '(- %s)', 'abs(%s)', '%2$s::float8'), x, i)
    WHEN 's' THEN format(rq.pick('(%s || ''x'')', 'upper(%s)', 'lower(%s)', 'substr(%s, 1, 2)', 'rtrim(%s)',
                                 '%2$s::text', 'replace(%s, ''a'', ''b'')'), x, i)
    WHEN 'd' THEN format(rq.pick('(%s + %s)', '(%s - 1)', 'date_trunc(''month'', %s::timestamp)::date'), x, i)
    ELSE format(rq.pick('(%s %% 100 + %s)', '(%s %% 100 * %s)', '(%s %% 7)', '(%s / 2)',
                        'CASE WHEN %2$s <> 0 THEN 100 / %2$s END', 'length(%3$s)',
                        'extract(month FROM %4$s)::int', '(%4$s - date ''2024-01-01'')'),
                x, i, rq.col('s', scope), rq.col('d', scope))
  END;
END $$;

CREATE FUNCTION rq.expr(kind text, scope text[], depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  choice int := rq.below(20);
BEGIN
  IF kind = 'k' THEN
    RETURN format(rq.pick('%s', '%s', '%s', '%s', '%s', '(%s + 1)', '%s::bigint'), rq.col('k', scope));
  ELSIF depth <= 0 OR choice < 10 THEN
    RETURN CASE WHEN depth >= 0 AND rq.chance(0.08) THEN rq.literal(kind) ELSE rq.col(kind, scope) END;
  ELSIF choice < 15 THEN
    RETURN rq.computed(kind, scope, depth - 1);
  ELSIF choice < 17 THEN
    RETURN format('CASE WHEN %s THEN %s ELSE %s END', rq.condition(scope, depth - 1),
                  rq.expr(kind, scope, depth - 1), rq.expr(kind, scope, 0));
  ELSIF choice < 19 OR depth < 2 THEN
    RETURN format('%s(%s, %s)', rq.pick('coalesce', 'coalesce', 'nullif', 'greatest', 'least'),
                  rq.expr(kind, scope, depth - 1), rq.expr(kind, scope, 0));
  END IF;
  RETURN rq.scalar(kind, scope, depth - 1);
END $$;

CREATE FUNCTION rq.aggregate(kind text, scope text[], depth int, windowed boolean DEFAULT false,
                             OUT call text, OUT wrapper text) LANGUAGE plpgsql AS $$
DECLARE
  dedupe text := CASE WHEN NOT windowed AND rq.chance(0.2) THEN 'DISTINCT ' ELSE '' END;
  name text := rq.pick('min', 'max');
  argument text := rq.expr(kind, scope, depth);
BEGIN
  wrapper := rq.obscured(rq.alike(kind, '%s'), 0.1);
  IF NOT windowed AND kind IN ('f', 'i', 'd') AND rq.chance(0.05) THEN
    call := format('percentile_%s(%s) WITHIN GROUP (ORDER BY %s %s)', CASE kind WHEN 'f' THEN 'cont' ELSE 'disc' END,
                   rq.pick('0', '0.25', '0.5', '1'), argument, rq.pick('', 'DESC'));
    RETURN;
  ELSIF kind = 'i' AND rq.chance(0.6) THEN
    name := rq.pick('count', 'count', 'sum');
    argument := CASE WHEN name = 'sum' THEN '(' || argument || ' % 1000)::int'
                     WHEN dedupe = '' AND rq.chance(0.5) THEN '*' ELSE rq.expr(rq.kind(), scope, depth) END;
  ELSIF kind = 'n' AND rq.chance(0.7) THEN
    name := rq.pick('sum', 'sum', 'avg');
    argument := CASE WHEN rq.chance(0.3) THEN rq.expr('i', scope, depth) || '::bigint' ELSE argument END;
    wrapper := CASE WHEN dedupe = '' THEN '%s' ELSE 'round(%s, 4)' END;
    name := CASE WHEN dedupe = '' THEN name ELSE 'sum' END;
  ELSIF kind = 'f' AND rq.chance(0.5) THEN
    name := 'sum';
  END IF;
  call := format('%s(%s%s%s)', name, dedupe, argument,
                 CASE WHEN dedupe = '' AND NOT windowed AND argument <> '*' AND rq.splitting(0.05)
                 THEN ' ORDER BY ' || rq.col('k', scope) END);
  IF rq.chance(0.15) THEN
    call := call || ' FILTER (WHERE ' || rq.condition(scope, 0) || ')';
  END IF;
END $$;

CREATE FUNCTION rq.total(kind text, scope text[], depth int) RETURNS text LANGUAGE sql
  RETURN (SELECT format(wrapper, call) FROM rq.aggregate(kind, scope, depth));

-- "FROM ... WHERE ..." of a subquery, usually correlated with the outer scope.
CREATE FUNCTION rq.inner_source(outer_scope text[], depth int, OUT clauses text, OUT scope text[])
LANGUAGE plpgsql AS $$
DECLARE
  source record := rq.source(depth - 1, rq.below(5) / 4);
  kind text := CASE WHEN rq.large() OR rq.chance(0.6) THEN 'k' ELSE rq.kind() END;
  conditions text[] := '{}';
BEGIN
  scope := source.scope;
  IF rq.chance(0.7) THEN
    conditions := conditions || format('%s %s %s', rq.col(kind, scope),
      CASE WHEN rq.large() OR rq.chance(0.8) THEN '=' ELSE rq.comparison() END, rq.expr(kind, outer_scope, 0));
    IF rq.chance(0.3) THEN
      conditions := conditions || rq.condition(scope || outer_scope, depth);
    END IF;
  END IF;
  IF conditions = '{}' OR rq.chance(0.3) THEN
    conditions := conditions || rq.condition(scope, depth);
  END IF;
  clauses := format('FROM %s WHERE %s', source.clause, array_to_string(conditions, ' AND '));
END $$;

-- A subquery that gives one row at most, though the planner cannot know it, or one that divides.
CREATE FUNCTION rq.looked_up(kind text, scope text[]) RETURNS text LANGUAGE sql
  RETURN format(rq.pick('(SELECT %s FROM %s one WHERE id = %s)', '(SELECT %s FROM %s one WHERE id = 3)',
                        '(SELECT %s FROM %s one WHERE 60 / id = 20)', '(SELECT max(%s) FROM %s one WHERE 9 / id > 1)'),
                rq.alike(kind, 'one.' || kind), rq.pick('delta', 'packed', 'mixed', 'guarded'), rq.col('k', scope));

CREATE FUNCTION rq.scalar(kind text, scope text[], depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  sub record := rq.inner_source(scope, depth);
  own text := rq.alike(kind, rq.col(kind, sub.scope));
BEGIN
  IF rq.chance(0.25) THEN
    RETURN rq.looked_up(kind, scope);
  END IF;
  RETURN CASE rq.below(6)
    WHEN 0 THEN format('(SELECT %s %s ORDER BY 1 %s LIMIT 1 %s)', own, sub.clauses, rq.pick('', 'DESC'),
                       rq.pick('', '', 'OFFSET 1'))
    WHEN 1 THEN format('(SELECT max(%s) %s HAVING count(*) %s 1)', own, sub.clauses, rq.comparison())
    WHEN 2 THEN format('(SELECT min(%s) %s GROUP BY %s IS NULL AND false)', own, sub.clauses, own)
    ELSE format('(SELECT %s %s)', replace(rq.total(kind, sub.scope, -1), 'FILTER (WHERE ',
                                          'FILTER (WHERE ' || own || ' IS NULL OR '), sub.clauses)
  END;
END $$;

CREATE FUNCTION rq.subquery_condition(scope text[], depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  sub record := rq.inner_source(scope, depth);
  kind text := rq.kind();
  x text := rq.expr(kind, scope, 0);
  y text := rq.expr(kind, sub.scope, 0);
BEGIN
  RETURN CASE rq.below(CASE WHEN rq.large() THEN 6 ELSE 11 END)
    WHEN 8 THEN format('%s %s (SELECT %s %s %s SELECT %s FROM delta)', x, rq.pick('IN', 'NOT IN'), y, sub.clauses,
                       rq.pick('UNION', 'UNION ALL', 'INTERSECT', 'EXCEPT'), kind)
    WHEN 9 THEN format('EXISTS (SELECT count(*) %s %s)', sub.clauses,
                       rq.pick('HAVING count(*) > 1', 'OFFSET 1', 'GROUP BY ' || sub.scope[1] || '.i OFFSET 1'))
    WHEN 10 THEN format('%s IN (WITH own AS (SELECT %s AS y %s) SELECT y FROM own WHERE y >= (SELECT min(y) FROM own))',
                        x, y, sub.clauses)
    WHEN 0 THEN format('EXISTS (SELECT %s)', sub.clauses)
    WHEN 1 THEN format('NOT EXISTS (SELECT %s)', sub.clauses)
    WHEN 2 THEN format('%s IN (SELECT %s %s)', x, y, sub.clauses)
    WHEN 3 THEN format('%s NOT IN (SELECT %s %s)', x, y, sub.clauses)
    WHEN 4 THEN format('%s %s %s', x, rq.comparison(), rq.scalar(kind, scope, depth))
    WHEN 5 THEN format('%s IN (SELECT %s %s GROUP BY %s HAVING count(*) > 1)', rq.col('k', scope),
                       sub.scope[1] || '.k', sub.clauses, sub.scope[1] || '.k')
    WHEN 6 THEN format('%s %s %s (SELECT %s %s)', x, rq.comparison(), rq.pick('ANY', 'ALL'), y, sub.clauses)
    ELSE format('(%s, %s) %s (SELECT %s, %s %s)', x, rq.col('k', scope), rq.pick('IN', 'NOT IN'), y,
                rq.col('k', sub.scope), sub.clauses)
  END;
END $$;

-- Comparisons of the types and collations that only tables have.
CREATE FUNCTION rq.table_condition(a text, b text) RETURNS text LANGUAGE sql
  RETURN format(rq.pick('%s.c %3$s %2$s.c', '%s.c %3$s ''a''', '%s.u %3$s %2$s.u', '%s.u %3$s ''ab ''',
    '%s.u LIKE ''a%%''', '%s.u IN (''A'', ''b'')', '%s.z %3$s %2$s.d', '%s.z %3$s ''2024-01-04''', '%s.o',
    'NOT %s.o', '%s.o %3$s %2$s.o', '%s.r %3$s %2$s.f', '%s.b %3$s %2$s.v', '%s.w %3$s %2$s.n',
    '%s.s %3$s %2$s.s COLLATE "C"', '%s.s %3$s %2$s.s COLLATE rq.loose', '%s.c LIKE ''a %%''',
    '(%s.k, %1$s.s) %3$s (%2$s.i, %2$s.s)', '%s.k = ANY (ARRAY[%2$s.i, %2$s.w, 3])', '%s.k %3$s ALL (''{}''::int[])',
    'CASE %s.i WHEN %2$s.k THEN %1$s.o WHEN 1 THEN true END', '%s.k %3$s %2$s.f', '%s.u %3$s %2$s.s',
    '%s.k BETWEEN %2$s.k - 2 AND %2$s.k + 1', '%s.d %3$s %2$s.z::timestamptz', '(%s.k, %2$s.i) IS NOT NULL'),
    a, b, rq.comparison());

CREATE FUNCTION rq.condition(scope text[], depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  choice int := rq.below(CASE WHEN depth > 0 THEN 20 ELSE 12 END);
  kind text := rq.kind();
  a text := rq.pick(VARIADIC scope);
  b text := rq.pick(VARIADIC scope);
BEGIN
  RETURN '(' || CASE
    WHEN choice < 2 AND a LIKE 't%' AND b LIKE 't%' THEN rq.table_condition(a, b)
    WHEN choice < 5 THEN format('%s %s %s', rq.expr(kind, scope, depth), rq.comparison(), rq.literal(kind))
    WHEN choice < 7 THEN format('%s %s %s', rq.expr(kind, scope, depth), rq.comparison(), rq.expr(kind, scope, 0))
    WHEN choice < 8 THEN format('%s IS %s NULL', rq.expr(kind, scope, depth), rq.pick('', 'NOT', 'NOT'))
    WHEN choice < 9 THEN format('%s %s IN (%s, %s, %s)', rq.expr(kind, scope, 0), rq.pick('', '', 'NOT'),
                                rq.literal(kind), rq.literal(kind), rq.literal(kind))
    WHEN choice < 10 THEN format('%s %s LIKE %L', rq.expr('s', scope, depth), rq.pick('', 'NOT', 'NOT'),
                                 rq.pick('a%', '%b%', '_', '%s', 'a\_%', '%a%y%', '_b'))
    WHEN choice < 11 THEN format('%s %s BETWEEN %s AND %s', rq.col(kind, scope), rq.pick('', 'NOT'),
                                 rq.literal(kind), rq.literal(kind))
    WHEN choice < 12 THEN format('%s IS %s DISTINCT FROM %s', rq.col(kind, scope), rq.pick('', '', 'NOT'),
                                 rq.expr(kind, scope, 0))
    WHEN choice < 15 THEN format('%s %s %s', rq.condition(scope, depth - 1), rq.pick('OR', 'OR', 'AND'),
                                 rq.condition(scope, depth - 1))
    WHEN choice < 16 THEN format(rq.pick('NOT %s', '%s IS NOT TRUE', '%s IS NOT FALSE'), rq.condition(scope, depth))
    WHEN choice < 17 THEN format('%s AND %s OR %1$s AND %3$s', rq.condition(scope, 0), rq.condition(scope, 0),
                                 rq.condition(scope, 0))
    ELSE rq.subquery_condition(scope, depth - 1)
  END || ')';
END $$;

CREATE FUNCTION rq.relation(depth int, OUT clause text, OUT scope text[]) LANGUAGE plpgsql AS $$
BEGIN
  IF depth > 0 AND rq.chance(0.35) THEN
    scope := ARRAY[rq.alias('q')];
    clause := format('(%s) %s', rq.query(depth - 1), scope[1]);
  ELSIF depth > 0 AND rq.chance(0.05) THEN
    scope := ARRAY[rq.alias('q')];
    clause := format('(%s a %s JOIN (SELECT %s AS k, i AS other FROM delta) b USING (k)) %s', rq.pick('packed', 'mixed'),
                     rq.pick('', 'LEFT', 'RIGHT', 'FULL'), rq.obscured(rq.pick('k', 'k::bigint'), 0.2), scope[1]);
  ELSIF rq.chance(0.03) THEN
    scope := ARRAY[rq.alias('q')];
    clause := format('(%s) %s (k, i, n, f, s, d)', CASE WHEN rq.splitting(0.5)
      THEN 'WITH RECURSIVE r AS (SELECT k, i, n, f, s, d FROM delta WHERE id < 3 UNION ALL
            SELECT k + 7, i, n, f, s, d FROM r WHERE k < 15) TABLE r'
      ELSE format('VALUES (1, 2, 1.5, 2::float8, ''a'', NULL::date), (%s, %s, %s, %s, %s, %s)', VARIADIC
                  ARRAY(SELECT rq.literal(kind) FROM unnest('{k,i,n,f,s,d}'::text[]) kind)) END, scope[1]);
  ELSIF current_setting('rq.cte', true) = 'on' AND rq.chance(0.4) THEN
    scope := ARRAY[rq.alias('q')];
    clause := 'shared ' || scope[1];
  ELSE
    scope := ARRAY[rq.alias('t')];
    clause := CASE WHEN rq.chance(0.03) THEN 'empty' WHEN rq.chance(0.12) THEN rq.pick('guarded', 'parted')
              ELSE rq.pick('delta', 'delta', 'packed', 'packed', 'mixed', 'mixed', 'plain') END || ' ' || scope[1];
  END IF;
END $$;

CREATE FUNCTION rq.source(depth int, joins int, OUT clause text, OUT scope text[]) LANGUAGE plpgsql AS $$
DECLARE
  l record;
  r record;
  kind text := rq.pick('', '', '', 'LEFT', 'LEFT', 'RIGHT', 'FULL');
  key text := CASE WHEN rq.large() OR rq.chance(0.75) THEN 'k' ELSE rq.kind() END;
  split int := rq.below(joins);
  test text;
BEGIN
  IF joins = 0 THEN
    SELECT * INTO clause, scope FROM rq.relation(depth);
    RETURN;
  END IF;
  l := rq.source(depth, split);
  IF depth > 0 AND rq.chance(0.08) THEN
    r := rq.inner_source(l.scope, 0);
    scope := l.scope || rq.alias('q');
    clause := format('(%s %s JOIN LATERAL (%s) %s ON true)', l.clause, rq.pick('', 'LEFT'),
                     CASE WHEN rq.chance(0.5) THEN rq.grouped(r.clauses, r.scope, -1)
                     ELSE rq.limited(rq.projected(r.clauses, r.scope || l.scope, 0)) END, scope[cardinality(scope)]);
    RETURN;
  END IF;
  IF rq.splitting(0.15) THEN
    scope := l.scope || rq.alias('q');
    clause := format('(%s %s JOIN LATERAL ROWS FROM (generate_series(%s, 2), unnest(''{1}''::int[]),
      unnest(''{1.5}''::numeric[]), unnest(''{2}''::float8[]), unnest(''{a,b}''::text[]), unnest(NULL::date[]))
      %s (k, i, n, f, s, d) ON true)', l.clause, rq.pick('', 'LEFT'), rq.pick('0', rq.col('k', l.scope)),
      scope[cardinality(scope)]);
    RETURN;
  END IF;
  r := rq.source(depth, joins - 1 - split);
  scope := l.scope || r.scope;
  test := format('%s %s %s', rq.col(key, l.scope),
    CASE WHEN kind = 'FULL' OR rq.large() OR rq.chance(0.9) THEN '=' WHEN rq.chance(0.5) THEN 'IS NOT DISTINCT FROM'
    ELSE rq.comparison() END, CASE WHEN key = 'k' THEN rq.expr(key, r.scope, 0) ELSE rq.col(key, r.scope) END);
  IF rq.chance(0.35) THEN
    test := test || ' AND ' || rq.condition(scope, CASE WHEN kind = 'FULL' THEN 0 ELSE rq.below(2) END);
  END IF;
  clause := format('(%s %s JOIN %s ON %s)', l.clause, kind, r.clause, test);
END $$;

CREATE FUNCTION rq.projected(clauses text, scope text[], depth int) RETURNS text LANGUAGE sql
  RETURN format('SELECT %s %s', (SELECT string_agg(rq.expr(kind, scope, rq.below(depth + 1)) || ' AS ' || kind, ', ')
                                 FROM unnest('{k,i,n,f,s,d}'::text[]) kind), clauses);

-- A depth below 0 asks for aggregates of this scope's columns alone, as in a subquery.
CREATE FUNCTION rq.grouped(clauses text, scope text[], depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  keys text[] := '{}';
  outputs text[] := '{}';
  kind text;
  key text;
  grouping_clause text := '';
BEGIN
  FOREACH kind IN ARRAY '{k,i,n,f,s,d}'::text[] LOOP
    key := rq.col(kind, scope);
    IF rq.chance(CASE kind WHEN 'k' THEN 0.5 ELSE 0.15 END) THEN
      key := CASE WHEN rq.chance(0.2) THEN format('coalesce(%s, %s)', key, rq.col(kind, scope)) ELSE key END;
      keys := keys || key;
      outputs := outputs || (rq.alike(kind, key) || ' AS ' || kind);
    ELSE
      outputs := outputs || (rq.total(kind, scope, least(depth, 1)) || ' AS ' || kind);
    END IF;
  END LOOP;
  IF keys <> '{}' THEN
    grouping_clause := format(rq.pick('GROUP BY %s', 'GROUP BY %s', 'GROUP BY %s', 'GROUP BY %s', 'GROUP BY ROLLUP (%s)',
      'GROUP BY CUBE (%s)', 'GROUP BY GROUPING SETS ((%s), (%s), ())'), array_to_string(keys, ', '), keys[1]);
    IF rq.chance(0.15) THEN
      outputs[2] := format('GROUPING(%s) AS i', array_to_string(keys, ', '));
    END IF;
  END IF;
  IF rq.chance(0.25) THEN
    kind := rq.kind();
    grouping_clause := grouping_clause || format(' HAVING %s %s %s', rq.total(kind, scope, least(depth, 0)),
      rq.comparison(), CASE WHEN rq.chance(0.7) THEN rq.literal(kind)
                       ELSE format('(SELECT min(%s) FROM packed WHERE 9 / id > 1)', kind) END);
  END IF;
  RETURN format('SELECT %s %s %s', array_to_string(outputs, ', '), clauses, grouping_clause);
END $$;

CREATE FUNCTION rq.made_alike(query text) RETURNS text LANGUAGE sql
  RETURN format('SELECT k, i, trim_scale(n) AS n, f + 0 AS f, s, %s AS d FROM (%s) %s', rq.obscured('d', 0.2), query,
                rq.alias('q'));

CREATE FUNCTION rq.total_order() RETURNS text LANGUAGE sql
  RETURN (SELECT string_agg(kind || rq.pick('', '', ' DESC', ' NULLS FIRST', ' DESC NULLS LAST'), ', ' ORDER BY random())
          FROM unnest('{k,i,n,f,s,d}'::text[]) kind);

CREATE FUNCTION rq.limited(query text) RETURNS text LANGUAGE sql
  RETURN format('%s ORDER BY %s LIMIT %s %s', rq.made_alike(query), rq.total_order(),
                rq.pick('0', '1', '3', '3', '10', '10', '10', '2000'), rq.pick('', '', 'OFFSET 2'));

-- Subqueries in the select list of a query with a limit.
CREATE FUNCTION rq.first_rows(depth int) RETURNS text LANGUAGE sql
  RETURN format('SELECT k, %s AS i, n, f, %s AS s, d FROM %s top ORDER BY %s id LIMIT 7 %s',
                rq.scalar('i', '{top}', depth - 1), rq.expr('s', '{top}', 2), rq.pick('packed', 'mixed', 'guarded'),
                rq.pick('', 'k DESC,', '2,'), rq.pick('', 'OFFSET 2'));

-- Rows that tie in a total order are alike, so functions of position have one answer too.
CREATE FUNCTION rq.windowed(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  scope text[] := ARRAY[rq.alias('q')];
  parts text := rq.pick('', 'PARTITION BY k', 'PARTITION BY s', 'PARTITION BY n, d', 'PARTITION BY i % 2');
  loose text := parts || rq.pick('', ' ORDER BY i', ' ORDER BY f DESC, k', ' ORDER BY d RANGE ''3 days'' PRECEDING',
    ' ORDER BY k RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING', ' ORDER BY s GROUPS 1 PRECEDING EXCLUDE GROUP');
  exact text := parts || ' ORDER BY ' || rq.total_order() || rq.pick('', ' ROWS UNBOUNDED PRECEDING',
    ' ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING', ' ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING',
    ' ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW');
  n record := rq.aggregate('n', scope, 0, true);
  f record := rq.aggregate('f', scope, 0, true);
BEGIN
  IF rq.large() THEN
    loose := rq.pick(parts, 'PARTITION BY k ORDER BY i');
  END IF;
  RETURN format('SELECT ' || rq.obscured('k', 0.5) || ' AS k, %s OVER exact AS i, %s AS n, %s AS f, %s AS s, d FROM (%s) %s WINDOW loose AS (%s), exact AS (%s)',
    rq.pick('row_number()', 'rank()', 'dense_rank()', 'ntile(3)', 'count(s)', 'lag(i)', 'lead(i, 2)', 'sum(k)'),
    format(n.wrapper, n.call || ' OVER loose'), CASE WHEN rq.chance(0.3) THEN format(f.wrapper, f.call || ' OVER exact') ELSE 'f' END,
    rq.pick('s', 's', 'first_value(s) OVER exact', 'last_value(s) OVER exact', 'nth_value(s, 2) OVER exact', 'max(s) OVER loose'),
    rq.made_alike(query), scope[1], loose, exact);
END $$;

CREATE FUNCTION rq.query(depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  choice int := rq.below(CASE WHEN depth > 0 THEN 20 ELSE 13 END);
  source record;
  clauses text;
BEGIN
  IF choice < 13 THEN
    source := rq.source(depth, rq.pick('0', '0', '1', '1', least(depth + 1, 2)::text, least(depth + 1, 3)::text)::int);
    clauses := 'FROM ' || source.clause || CASE rq.below(6) WHEN 0 THEN '' WHEN 1 THEN ''
      WHEN 2 THEN format(' WHERE %s AND %s', rq.condition(source.scope, depth), rq.condition(source.scope, 0))
      ELSE ' WHERE ' || rq.condition(source.scope, depth) END;
    RETURN CASE WHEN choice < 8 THEN rq.projected(clauses, source.scope, depth)
           ELSE rq.grouped(clauses, source.scope, depth) END;
  END IF;
  RETURN CASE choice
    WHEN 13 THEN CASE WHEN rq.chance(0.3) THEN rq.first_rows(depth) ELSE rq.limited(rq.query(depth - 1)) END
    WHEN 14 THEN rq.made_alike(format('SELECT DISTINCT k %% 3 AS k, i, n, f, s, NULL::date AS d FROM (%s) q', rq.query(depth - 1)))
    WHEN 15 THEN format('SELECT DISTINCT ON (%s) * FROM (%s) q ORDER BY %1$s, %3$s', rq.pick('k', 's', 'i, d'),
                        rq.made_alike(rq.query(depth - 1)), rq.total_order())
    WHEN 16 THEN rq.windowed(rq.query(depth - 1))
    WHEN 17 THEN format('(%s) UNION ALL (%s)', rq.query(depth - 1), rq.query(depth - 1))
    ELSE rq.made_alike(format(
      'SELECT k, i %% 2 AS i, 1.0 AS n, 1::float8 AS f, NULL AS s, NULL::date AS d FROM (%s) q %s
       SELECT k, i %% 2, 1, 1, NULL, NULL FROM (%s) q', rq.query(depth - 1),
      rq.pick('UNION', 'INTERSECT', 'INTERSECT ALL', 'EXCEPT', 'EXCEPT ALL'), rq.query(depth - 1)))
  END;
END $$;

CREATE FUNCTION rq.statement(seed int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  prefix text := '';
BEGIN
  PERFORM setseed(seed / 2147483648.0), set_config('rq.cte', 'off', true);
  PERFORM set_config('rq.split', CASE WHEN rq.chance(0.25) AND NOT rq.large() THEN 'on' ELSE 'off' END, true);
  IF rq.chance(0.15) THEN
    prefix := format('WITH shared AS %s (%s) ', rq.pick('', '', 'MATERIALIZED'), rq.query(rq.below(2)));
    PERFORM set_config('rq.cte', 'on', true);
  END IF;
  RETURN prefix || CASE WHEN rq.chance(0.02) AND NOT rq.large() THEN rq.change()
                   WHEN rq.chance(0.02) AND NOT rq.large() THEN rq.merge()
                   ELSE rq.query(rq.pick('0', '1', '1', '2', '2', '2')::int) END;
END $$;

-- An UPDATE or DELETE that joins.  Its effect is undone, and what it returns is compared.
CREATE FUNCTION rq.change() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  source record := rq.source(1, rq.below(2));
  test text := format('target.k = %s AND %s', rq.col('k', source.scope), rq.condition(source.scope || 'target'::text, 1));
BEGIN
  RETURN format(rq.pick('DELETE FROM delta target USING %s WHERE %s', 'UPDATE mixed target SET i = 0 FROM %s WHERE %s',
                        'UPDATE mixed target SET i = (SELECT count(*) FROM %s WHERE %s) WHERE w > 0',
                        'DELETE FROM mixed target WHERE EXISTS (SELECT FROM %s WHERE %s)'),
                source.clause, test) || ' RETURNING target.id, target.i';
END $$;

-- Each key comes once, so that no row is changed twice.
CREATE FUNCTION rq.merge() RETURNS text LANGUAGE sql
  RETURN format('MERGE INTO mixed target USING (SELECT k, max(i) AS i, count(*) AS n, 1::float8 AS f, min(s) AS s, min(d) AS d
                 FROM (%s) q GROUP BY k) q ON target.k = q.k AND %s WHEN MATCHED AND %s THEN DELETE
                 WHEN MATCHED THEN UPDATE SET s = target.s || q.s WHEN NOT MATCHED THEN %s', rq.query(rq.below(2)),
                rq.condition('{target,q}', rq.below(2)), rq.condition('{target,q}', 0),
                rq.pick('DO NOTHING', 'INSERT (id, k, s) VALUES (0, q.k, q.s)'));

CREATE FUNCTION rq.compare(stmt text, OUT outcome text) LANGUAGE plpgsql AS $$
BEGIN
  IF stmt LIKE '%MERGE INTO%' THEN
    outcome := twin.exec(stmt);
    stmt := CASE WHEN outcome ~ '^same: \d+ rows' THEN 'TABLE mixed' END;
  END IF;
  outcome := CASE WHEN stmt IS NULL THEN outcome ELSE twin.query(stmt) END;
  RAISE SQLSTATE 'RQ000';
EXCEPTION WHEN SQLSTATE 'RQ000' THEN
END $$;

-- The seeds whose queries differ between heap and tdext, or fail.
CREATE FUNCTION rq.faults(first int, last int) RETURNS TABLE (seed int, outcome text) LANGUAGE sql AS $$
  SELECT * FROM (SELECT seed, rq.compare(rq.statement(seed)) FROM generate_series(first, last) seed OFFSET 0) q(seed, outcome)
  WHERE outcome !~ '^same: \d+ rows'
$$;

-- The share of the queries that the engine runs from top to bottom.
CREATE FUNCTION rq.share_in_engine(first int, last int) RETURNS numeric LANGUAGE sql AS $$
  SELECT avg((plan LIKE 'Custom Scan (tdext)%' AND plan NOT LIKE '%Fallback%')::int)
  FROM generate_series(first, last) seed,
       LATERAL (SELECT string_agg(line, ' ') FROM twin.plan(rq.statement(seed)) line) p(plan)
$$;
