#!/usr/bin/env bash
# The demo instance: "start" builds and starts it and runs the tour, "psql" connects to it in the
# Teradata dialect, and "stop" stops it.  Tables made there stay from one start to the next.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/workspace.sh"

start() {
	[ "${NODES:-1}" = 1 ] || die "tdext runs on one instance only; leave NODES unset"
	echo "Building tdext"
	build_extension
	[ -d "$instance/data" ] || create_instance 'shared_buffers = 512MB' 'max_wal_size = 2GB'
	start_instance
	psql -Xq -v ON_ERROR_STOP=1 -P pager=off -f "$repo/scripts/demo.sql"
	cat <<-END
		The instance is still running.  To connect in the Teradata dialect:

		    $repo/scripts/demo.sh psql

		or with any psql, in PostgreSQL's dialect until you SET tdext.dialect = 'teradata':

		    psql -h $PGHOST -p $PGPORT -U $PGUSER -d $PGDATABASE

		The tables are demo.sales and demo.sales_heap.  make demo-stop stops the instance.
	END
}

command=${1:-}
shift || true
[ "$command" != stop ] || [ -d "$work/demo" ] || exit 0
prepare
use_instance demo
case $command in
start) start ;;
psql) PGOPTIONS='-c tdext.dialect=teradata' exec psql "$@" ;;
stop) stop_instance ;;
*) die "usage: $0 start|psql|stop" ;;
esac
