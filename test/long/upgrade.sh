#!/usr/bin/env bash
# pg_upgrade from PostgreSQL 17 to 18 keeps the definitions and rows of tdext tables.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

# Builds for one version and points the workspace at its instance.
use_version() {
	export TDEXT_PG=$1
	# shellcheck source=scripts/workspace.sh
	. "$here/../../scripts/workspace.sh"
	prepare
	build_extension
	use_instance upgrade
	create_instance 'fsync = off'
}

sql() {
	psql -XAtq -v ON_ERROR_STOP=1 "$@"
}

use_version 17
trap stop_instance EXIT
old_bin=$bindir
old_data=$instance/data
start_instance
sql -c 'CREATE EXTENSION tdext' -f "$here/../definitions/create.sql" >/dev/null
before=$(sql -f "$here/../definitions/describe.sql")
stop_instance

use_version 18
# The two versions differ in their default, and pg_upgrade needs them alike.
as_server pg_checksums --disable --no-sync -D "$instance/data" >/dev/null
(cd "$instance" && as_server env -u PGHOST pg_upgrade --no-sync -b "$old_bin" -B "$bindir" \
	-d "$old_data" -D "$instance/data" >"$work/upgrade.log") || die "pg_upgrade failed: see $work/upgrade.log"
start_instance
diff <(echo "$before") <(sql -f "$here/../definitions/describe.sql") || die "the upgrade changed a table"

sql -c 'SELECT tdext.pack(relid) FROM tdext.tables' -c 'VACUUM' >/dev/null
diff <(echo "$before") <(sql -f "$here/../definitions/describe.sql") || die "packing changed an upgraded table"
echo "upgrade: ok"
