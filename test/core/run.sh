#!/usr/bin/env bash
# Runs PostgreSQL's own regression and isolation suites with tdext as the default access method:
# once as it is, and once with every transaction packing its rows.  Fails on a crash, and on any
# difference that classify.py cannot account for.
#
#   run.sh [plain|packed]... [regress|isolation]... [SETTING=VALUE]...
#
# The server is the one built with assertions; TDEXT_PG=system chooses the distribution's.
set -euo pipefail
: "${TDEXT_PG:=assert}"
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

modes=() suites=() settings=()
for argument in "$@"; do
	case $argument in
	plain | packed) modes+=("$argument") ;;
	regress | isolation) suites+=("$argument") ;;
	*=*) settings+=("$argument") ;;
	*) die "unknown argument '$argument'" ;;
	esac
done
[ ${#modes[@]} -gt 0 ] || modes=(plain packed)
[ ${#suites[@]} -gt 0 ] || suites=(regress isolation)
case $TDEXT_PG in
assert | system) ;;
*) die "the suites come from the distribution's source, so TDEXT_PG must be assert or system" ;;
esac

prepare
need_server_source
need_packages python3
build_extension
export PGISOLATIONTIMEOUT=60
source=$TDEXT_CACHE/source
core=$work/core-suites
programs=$(dirname "$(pg_config --pgxs)")/../test

# The libraries that the regression suite loads.
build_libraries() {
	local file
	mkdir -p "$core/lib"
	for file in "$source"/src/test/regress/regress.c "$source"/contrib/spi/{autoinc,refint}.c; do
		local library
		library=$core/lib/$(basename "$file" .c).so
		[ -e "$library" ] || cc -shared -fPIC -O1 -D_GNU_SOURCE -DREFINT_VERBOSE \
			-I"$(pg_config --includedir-server)" -o "$library" "$file"
	done
}

# Runs suite $2 in mode $1, and leaves its results in $core/$1-$2.
run_suite() {
	local mode=$1 suite=$2 eager=off program=regress/pg_regress schedule=parallel_schedule
	local output=$core/$mode-$suite
	[ "$mode" = plain ] || eager=on
	[ "$suite" = regress ] || program=isolation/pg_isolation_regress schedule=isolation_schedule

	use_instance core
	create_instance 'fsync = off' 'max_prepared_transactions = 2' 'tdext.upkeep = off' \
		"default_table_access_method = 'tdext'" "tdext.debug_pack_at_commit = $eager" "${settings[@]}"
	start_instance
	server_dir "$output"
	(cd "$output" && as_server "$programs/$program" --bindir="$bindir" --dlpath="$core/lib" \
		--inputdir="$source/src/test/$suite" --schedule="$source/src/test/$suite/$schedule" \
		--load-extension=tdext --max-connections="$(nproc)" >"$output/summary" 2>&1) || true
	cp "$instance/log" "$output/log"
	stop_instance
	if grep -E 'TRAP:|PANIC:|was terminated by signal' "$output/log"; then
		echo "the server crashed: see $output/log"
		return 1
	fi
	python3 "$repo/test/core/classify.py" "$mode" "$suite" "$source/src/test/$suite" "$output"
}

trap stop_instance EXIT
use_instance core
build_libraries
failed=()
for mode in "${modes[@]}"; do
	for suite in "${suites[@]}"; do
		echo "== $suite, $mode"
		run_suite "$mode" "$suite" || failed+=("$mode-$suite")
	done
done
[ ${#failed[@]} -eq 0 ] || die "these runs failed: ${failed[*]}; their results are in $core"
