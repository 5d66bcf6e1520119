#!/usr/bin/env bash
# Compares seeded random queries on tdext tables with the same on heap tables.
#
#   QUERIES      how many (default 100000; two fifths more where a node is stopped)
#   FIRST_SEED   where to start (default 1)
#   TDEXT_NODES  runs them on a cluster of that many nodes; with two or more, then also on FALLBACK
#                tables with a node stopped
#
# To see the query of a seed, load the two files below and SELECT rq.statement(seed).
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

: "${QUERIES:=100000}" "${FIRST_SEED:=1}"
batch=500
next=$FIRST_SEED
faults=0

sql() {
	psql -XqAt -v ON_ERROR_STOP=1 "$@"
}

load_tables() {
	sql -v scale="$1" -f "$repo/test/planner/random_tables.sql" \
		-f "$repo/test/planner/random_queries.sql"
}

# Runs $1 thousandths of the queries under the settings in $2.
compare() {
	local end=$((next + QUERIES * $1 / 1000)) last found
	echo "seeds $next to $((end - 1)) ${2:-}"
	while [ "$next" -lt "$end" ]; do
		last=$((next + batch < end ? next + batch - 1 : end - 1))
		found=$(PGOPTIONS=${2:-} sql -c "SELECT * FROM rq.faults($next, $last)") ||
			die "the server failed between seeds $next and $last: see $instance/log"
		if [ -n "$found" ]; then
			echo "$found"
			faults=$((faults + $(wc -l <<<"$found")))
		fi
		next=$((last + 1))
	done
}

lose_a_node() {
	sql <<-'END'
		SELECT format('ALTER TABLE %s SET (fallback)', c.oid::regclass)
		FROM pg_class c JOIN pg_am a ON a.oid = c.relam
		WHERE c.relnamespace = 't'::regnamespace AND a.amname = 'tdext' \gexec
	END
	as_server pg_ctl stop -s -m immediate -D "$instance/data2"
}

prepare
use_instance random
create_instance 'fsync = off' 'jit = off' 'autovacuum = off' 'max_parallel_workers_per_gather = 0'
trap stop_instance EXIT
start_instance
create_database postgres
sql -f "$repo/sql/setup.sql" >/dev/null

load_tables 1
compare 470
compare 470 '-c tdext.exchange_threshold=0'
compare 50 '-c tdext.worker_threshold=0 -c tdext.amp_workers=3'
load_tables 100
compare 4 '-c rq.large=on'
compare 3 '-c rq.large=on -c tdext.query_memory=1MB -c tdext.amp_workers=1'
compare 3 '-c rq.large=on -c tdext.query_memory=1MB -c tdext.worker_threshold=0 -c tdext.amp_workers=3'
if [ "${TDEXT_NODES:-0}" -ge 2 ]; then
	load_tables 1
	lose_a_node
	compare 200
	compare 200 '-c tdext.exchange_threshold=0'
fi

[ "$faults" -eq 0 ] || die "$faults queries gave another answer than heap"
echo "$((next - FIRST_SEED)) queries gave heap's answers"
