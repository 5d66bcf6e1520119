#!/usr/bin/env bash
# Builds tdext and runs its tests on a private instance.  workspace.sh lists the settings.
#
#   build                  compile and install into the private server
#   start [LINE...]        build, then (re)start a scratch instance; lines go to postgresql.conf
#   stop                   stop the scratch instance
#   psql [ARG...]          psql on the scratch instance
#   run COMMAND...         any command, with PATH and PG* set for the scratch instance
#   regress [NAME...]      sql/NAME.sql against expected/NAME.out
#   isolation [NAME...]    test/isolation/specs/NAME.spec
#   tap [NAME...]          test/tap/NAME.pl
#   property               the programs in test/property
#   test                   all four; regress and isolation on one instance and then on three nodes
#   long [NAME...]         test/long/NAME.sh
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/workspace.sh"

start_test_instance() {
	use_instance test
	# Upkeep would move rows in the middle of a test; the TAP tests cover it.
	create_instance 'fsync = off' 'max_prepared_transactions = 10' 'max_worker_processes = 16' \
		'tdext.upkeep = off'
	trap stop_instance EXIT
	start_instance
}

# Runs pg_regress or pg_isolation_regress through PGXS in database $1; $2 is the file with the
# differences.
installcheck() {
	local database=$1 diffs=$build/$2
	shift 2
	[ -z "${TDEXT_NODES:-}" ] || create_database "$database"
	private_make installcheck ${TDEXT_NODES:+CLUSTER_DATABASE="$database"} "$@" || {
		[ ! -f "$diffs" ] || head -n 200 "$diffs"
		die "tests failed: see $diffs and $instance/log"
	}
}

run_regress() {
	installcheck contrib_regression regression.diffs ISOLATION= ${1:+REGRESS="setup $*"}
}

run_isolation() {
	compgen -G "$repo/test/isolation/specs/*.spec" >/dev/null || return 0
	installcheck isolation_regression output_iso/regression.diffs REGRESS= ${1:+ISOLATION="$*"}
}

# The tests run from a copy, since the server's user may not be able to read the checkout.
# conda-forge ships no PostgreSQL::Test modules, so every server uses the distribution's.
run_tap() {
	compgen -G "$repo/test/tap/*.pl" >/dev/null || return 0
	need_packages perl libipc-run-perl openssl libpostgresql-jdbc-java default-jdk-headless
	need_system_server
	local dir=$work/tap files=("${@/%/.pl}")
	server_dir "$dir"
	cp -r "$repo/test" "$repo/docs" "$repo/sql" "$dir/"
	(
		cd "$dir/test/tap"
		[ $# -gt 0 ] || files=(*.pl)
		unset PGHOST PGPORT PGUSER PGDATABASE
		as_server env HOME="$dir" TESTDIR="$dir" \
			TDEXT_JDBC_JAR="$(package_file /usr/share/java/postgresql.jar)" \
			PG_REGRESS="$(dirname "$(pg_config --pgxs)")/../test/regress/pg_regress" \
			prove -j"${TDEXT_JOBS:-$(nproc)}" --timer -I lib \
			-I "$TDEXT_CACHE/system/bin/../lib/pgxs/src/test/perl" "${files[@]}"
	) || die "TAP tests failed: see $dir/tmp_check/log"
}

run_property() {
	[ -f "$repo/test/property/Makefile" ] || return 0
	mkdir -p "$work/property"
	env -u MAKEFLAGS -u MAKELEVEL make -s -C "$work/property" -f "$repo/test/property/Makefile" \
		REPO="$repo" PG_CONFIG="$bindir/pg_config" CC="${TDEXT_CC:-gcc}" check
}

run_long() {
	local scripts=("$repo"/test/long/*.sh) script
	[ $# -eq 0 ] || scripts=("${@/#/$repo/test/long/}")
	for script in "${scripts[@]}"; do
		"${script%.sh}.sh"
	done
}

start_scratch() {
	if [ ! -d "$instance/data" ] || [ $# -gt 0 ] || [ -n "${TDEXT_NODES:-}" ]; then
		create_instance "$@"
		start_instance
		create_database postgres
	else
		start_instance
	fi
	echo "psql -h $PGHOST -d $PGDATABASE    (log: $instance/log)"
}

command=${1:-}
shift || true
prepare
use_instance scratch
case $command in
build) build_extension ;;
start)
	build_extension
	start_scratch "$@"
	;;
stop) stop_instance ;;
psql) exec psql -X "$@" ;;
run) exec "$@" ;;
regress | isolation)
	build_extension
	start_test_instance
	"run_$command" "$@"
	;;
tap | long)
	build_extension
	"run_$command" "$@"
	;;
property) run_property ;;
test)
	set --
	build_extension
	run_property
	start_test_instance
	run_regress "$@"
	run_isolation "$@"
	if [ -z "${TDEXT_NODES:-}" ]; then
		TDEXT_NODES=3 start_test_instance
		TDEXT_NODES=3 run_regress "$@"
		TDEXT_NODES=3 run_isolation "$@"
	fi
	stop_instance
	run_tap "$@"
	;;
*) sed -n '2,/^set /s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
