#!/usr/bin/env bash
# Runs the named benchmark suites (default: all but the slow ones) on a new private instance.
# RECORD=1 also writes the figures into docs/benchmarks.md.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

prepare
build_extension
need_python_tools
# The last DuckDB release that conda-forge builds with the TPC-H generator inside.
need_conda "$TDEXT_CACHE/dbgen" python-duckdb=1.1

memory_mb=$(awk '$1 == "MemTotal:" { print int($2 / 1024) }' /proc/meminfo)
use_instance bench
create_instance "shared_buffers = $((memory_mb / 5))MB" "effective_cache_size = $((memory_mb / 2))MB" \
	'max_wal_size = 16GB' 'checkpoint_timeout = 1h' 'jit = off' 'random_page_cost = 1.1' \
	"max_worker_processes = $(($(nproc) + 8))" "max_parallel_workers = $(nproc)" \
	"max_parallel_workers_per_gather = $(nproc)"
trap 'stop_instance; rm -rf "$instance/data"' EXIT
start_instance
psql -Xq -c 'CREATE EXTENSION tdext'

cd "$repo/test/bench"
PYTHONDONTWRITEBYTECODE=1 "$TDEXT_CACHE/bench/bin/python" main.py ${RECORD:+--record "$repo/docs"} "$@"
