#!/usr/bin/env bash
# Runs sql/table_random.sql with more seeds and steps, beside the upkeep worker.
#
#   SEEDS  how many seeds (default 20)      STEPS  steps for each (default 500)
#   TDEXT_NODES  how many nodes hold the table (default none)
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

prepare
use_instance random
create_instance 'fsync = off'
trap stop_instance EXIT
start_instance
create_database postgres
psql -Xq -f "$repo/sql/setup.sql" >/dev/null

for seed in $(seq "${SEEDS:-20}"); do
	psql -Xaq -v seed="0.${seed}1" -v steps="${STEPS:-500}" <"$repo/sql/table_random.sql" 2>&1 |
		diff "$repo/expected/table_random.out" - || die "seed 0.${seed}1 differs from heap"
done
echo "table_random: ok"
