#!/usr/bin/env bash
# Runs the random histories of journaled tables with more seeds and rounds, each ending in a crash.
#
#   SEEDS  how many seeds (default 5)      ROUNDS  rounds for each (default 12)
set -euo pipefail

for seed in $(seq "${SEEDS:-5}"); do
	TDEXT_SEED=$seed TDEXT_ROUNDS=${ROUNDS:-12} "$(dirname "$0")/../../scripts/dev.sh" tap journal_history journal_cluster
done
echo "journal: ok"
