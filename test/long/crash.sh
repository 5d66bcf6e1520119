#!/usr/bin/env bash
# Kills a server with SIGKILL, TDEXT_CRASH_CYCLES times (default 100), while clients insert, load,
# update and delete and upkeep moves their rows.  After each recovery, every acknowledged row must
# be there once, the table must equal a heap twin written by the same transactions, and
# tdext.check_table must find nothing.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

cycles=${TDEXT_CRASH_CYCLES:-100}
RANDOM=${TDEXT_SEED:-1}
prepare
use_instance crash

# Killing processes loses nothing that the kernel has, so fsync would only slow this down.
create_instance 'fsync = off' 'tdext.upkeep_naptime = 20ms' 'tdext.upkeep_min_rows = 50' \
	'tdext.load_min_rows = 100' 'max_wal_size = 48MB' 'min_wal_size = 32MB' 'deadlock_timeout = 100ms'
trap stop_instance EXIT
start_instance
sql() { psql -XAtq -v ON_ERROR_STOP=1 "$@"; }
sql <<'SQL'
CREATE EXTENSION tdext;
CREATE SEQUENCE batches;
CREATE TABLE h (batch int, n int, version int, note text, PRIMARY KEY (batch, n)) USING heap;
CREATE TABLE t (LIKE h) USING tdext WITH (unique_primary_index = 'batch, n');
CREATE INDEX ON t (batch);

-- Returns the batch and its size.  Row 0 of a batch is changed and deleted later; the rest stay.
CREATE FUNCTION add_batch(size int, OUT id int, OUT rows int) LANGUAGE sql AS $$
  INSERT INTO h SELECT b, n, 0, md5(b || '.' || n) FROM nextval('batches') b, generate_series(0, size) n;
  INSERT INTO t SELECT * FROM h WHERE batch = currval('batches');
  SELECT currval('batches'), size;
$$;
CREATE PROCEDURE change_batch(id int) LANGUAGE sql AS $$
  UPDATE h SET version = version + 1 WHERE batch = id AND n < 3;
  UPDATE t SET version = version + 1 WHERE batch = id AND n < 3;
  DELETE FROM h WHERE batch = id AND n = 0 AND id % 2 = 0;
  DELETE FROM t WHERE batch = id AND n = 0 AND id % 2 = 0;
$$;
CREATE FUNCTION random_batch() RETURNS int LANGUAGE sql
RETURN (SELECT (last_value * random())::int FROM batches);
SQL

# Repeats a statement until the server dies.  psql prints a result only after its commit.
client() {
	yes "$1; SELECT FROM pg_sleep($2);" | psql -XAtq 2>>"$work/crash.errors" || true
}

# Stopping the postmaster first keeps it from starting a process that would be missed.
kill_server() {
	local postmaster processes process
	postmaster=$(head -n 1 "$instance/data/postmaster.pid")
	kill -STOP "$postmaster"
	mapfile -t processes < <(pgrep -P "$postmaster")
	processes+=("$postmaster")
	kill -KILL "${processes[@]}"
	for process in "${processes[@]}"; do
		tail --pid="$process" --sleep-interval=0.05 -f /dev/null
	done
	rm "$instance/data/postmaster.pid"
}

verify() {
	sql <<SQL
CREATE TEMP TABLE acknowledged (batch int, size int) USING heap;
\\copy acknowledged FROM '$work/crash.acknowledged' (DELIMITER '|')
SELECT 'batch ' || batch || ' is not there exactly once' FROM acknowledged
LEFT JOIN (SELECT batch, count(*) AS found FROM t WHERE n > 0 GROUP BY batch) f USING (batch)
WHERE found IS DISTINCT FROM size;
SELECT 'the table differs from its twin'
WHERE (SELECT (count(*), sum(hashtext(t::text))) FROM t) <> (SELECT (count(*), sum(hashtext(h::text))) FROM h);
SELECT * FROM tdext.check_table('t');
SQL
}

: >"$work/crash.acknowledged"
: >"$work/crash.errors"
for cycle in $(seq "$cycles"); do
	client 'SELECT * FROM add_batch(1)' 0.002 >>"$work/crash.acknowledged" &
	client 'SELECT * FROM add_batch(150)' 0.05 >>"$work/crash.acknowledged" &
	client 'CALL change_batch(random_batch())' 0.002 >/dev/null &
	client "SELECT tdext.pack('t') FROM pg_sleep(random() * 2)" 0 >/dev/null &
	sleep "0.$((300 + RANDOM % 700))"
	kill_server
	wait
	start_instance
	problems=$(verify)
	[ -z "$problems" ] || die "after kill $cycle: $problems"
done

! grep -E 'PANIC|TRAP|terminated by signal' "$instance/log" || die "a process crashed: see $instance/log"
! grep ERROR "$work/crash.errors" | grep -v deadlock || die "a client failed"
echo "$cycles kills, $(wc -l <"$work/crash.acknowledged") acknowledged batches, $(sql -c 'SELECT count(*) FROM t') rows"
echo "1 passed, 0 failed"
