#!/usr/bin/env bash
# Restarts the benchmark instance with the settings given as arguments, and no others beyond its
# own.  With SHM_SIZE set, the server gets a /dev/shm of that size, as it would in a container.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

if [ -n "${SHM_SIZE:-}" ]; then
	as_user=()
	[ "$(id -u)" = 0 ] || as_user=(--map-current-user --keep-caps)
	# shellcheck disable=SC2016
	exec unshare --mount "${as_user[@]}" sh -c \
		'mount -t tmpfs -o "size=$SHM_SIZE" tmpfs /dev/shm && exec env -u SHM_SIZE "$@"' sh "$0" "$@"
fi

prepare
use_instance bench
printf '%s\n' "$@" >"$instance/data/postgresql.auto.conf"
start_instance
