#!/usr/bin/env bash
# Replaces the benchmark's cluster by a new one with $1 nodes, and prints the directory of its
# sockets and data.  With 0 nodes it only removes the old one.  The other arguments are settings.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

prepare
use_instance bench_cluster
stop_instance
rm -rf "$instance"
[ "$1" -gt 0 ] || exit 0

# The nodes together have the memory of the one instance that they are compared with.
memory_mb=$(awk '$1 == "MemTotal:" { print int($2 / 1024) }' /proc/meminfo)
TDEXT_NODES=$1 create_instance "shared_buffers = $((memory_mb / 5 / $1))MB" 'max_wal_size = 16GB' \
	'checkpoint_timeout = 1h' 'jit = off' "max_worker_processes = $(($(nproc) + 8))" \
	"max_parallel_workers = $(nproc)" "${@:2}"
start_instance
create_database postgres
echo "$instance"
