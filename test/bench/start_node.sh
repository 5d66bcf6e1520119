#!/usr/bin/env bash
# Starts node $1 of the benchmark's cluster again, after its processes were killed.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

prepare
use_instance bench_cluster
rm "$instance/data$1/postmaster.pid" "$instance/.s.PGSQL.$((PGPORT + $1)).lock"
cd /
as_server pg_ctl start -s -t 600 -D "$instance/data$1" -l "$instance/log$1" </dev/null
