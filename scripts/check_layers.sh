#!/usr/bin/env bash
# Checks that each folder of src/ includes only those before it, and that version tests stay in compat.
set -euo pipefail
cd "$(dirname "$0")/.."

layers=(compat base codec types vector catalog wal store step exec bynet txn journal write dispatch
	am planner dialect commands session)
status=0

complain() {
	[ -z "$2" ] || {
		printf '%s\n%s\n' "$1" "$2"
		status=1
	}
}

allowed=
for layer in "${layers[@]}"; do
	allowed+=${allowed:+|}$layer
	[ ! -d "src/$layer" ] || complain "src/$layer includes a folder above it:" \
		"$(grep -rnE '#\s*include "(src|\.\.)/' "src/$layer" | grep -vE "\"src/($allowed)/" || true)"
done
complain "folders that have no place in the order:" \
	"$(find src -mindepth 1 -maxdepth 1 -type d | grep -vE "^src/($allowed|cli)$" || true)"
complain "PG_VERSION_NUM outside src/compat:" \
	"$(grep -rn --include='*.[ch]' --exclude-dir=compat PG_VERSION_NUM src || true)"
exit $status
