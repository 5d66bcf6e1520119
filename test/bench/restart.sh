#!/usr/bin/env bash
# Restarts the benchmark instance with shared_preload_libraries set to the argument.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

prepare
use_instance bench
echo "shared_preload_libraries = '$1'" >>"$instance/data/postgresql.conf"
start_instance
