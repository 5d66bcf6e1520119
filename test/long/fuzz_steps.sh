#!/usr/bin/env bash
# Sends a node damaged plans and batches, with more seeds and trials.  Best with TDEXT_PG=assert.
#
#   SEEDS  how many seeds (default 3)      TRIALS  trials for each seed and query (default 2500)
set -euo pipefail

for seed in $(seq "${SEEDS:-3}"); do
	TDEXT_SEED=$seed TDEXT_TRIALS=${TRIALS:-2500} "$(dirname "$0")/../../scripts/dev.sh" tap cluster_malformed
done
echo "fuzz_steps: ok"
