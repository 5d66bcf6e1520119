#!/usr/bin/env bash
# Runs sqlsmith against tdext tables for TDEXT_SQLSMITH_SECONDS (default 3600), and fails if the
# server crashes.  It also lists the internal errors that it met.  Best with TDEXT_PG=assert.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

prepare
need_packages sqlsmith
use_instance sqlsmith
create_instance 'fsync = off' 'restart_after_crash = off' 'statement_timeout = 1s' \
	'tdext.query_memory = 64MB' 'temp_file_limit = 1GB' "log_line_prefix = '%e '" \
	'log_min_error_statement = error' 'log_min_messages = error'
trap stop_instance EXIT
start_instance
psql -Xq -v ON_ERROR_STOP=1 -f "$repo/test/long/sqlsmith.sql" >/dev/null

# Short rounds, each with a seed of its own that can be run again, with and without workers.
deadline=$((SECONDS + ${TDEXT_SQLSMITH_SECONDS:-3600}))
seed=${TDEXT_SEED:-1}
statements=0
round_size=1000
while [ $SECONDS -lt $deadline ] && is_running "$instance/data"; do
	PGOPTIONS="-c tdext.worker_threshold=$((seed % 4 ? 1000 : 0))" sqlsmith --target=user=smith --exclude-catalog \
		--seed="$seed" --max-queries=$round_size >/dev/null 2>&1 || true
	statements=$((statements + round_size))
	seed=$((seed + 1))
done

echo "Internal errors:"
sed -n 's/^XX... ERROR: *//p' "$instance/log" | sed 's/[0-9][0-9]*/N/g' | sort | uniq -c | sort -rn | head -n 30
is_running "$instance/data" || die "the server crashed with seed $((seed - 1)); see $instance/log"
damage=$(psql -XAtc 'SELECT p FROM tdext.tables t, tdext.check_table(t.relid) p')
[ -z "$damage" ] || die "check_table found: $damage"
echo "$statements statements without a crash"
echo "1 passed, 0 failed"
