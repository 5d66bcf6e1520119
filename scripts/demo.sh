#!/usr/bin/env bash
# The demo instance: "start" builds and starts it and runs the tour, "psql" connects to it in the
# Teradata dialect, and "stop" stops it.  Tables made there stay from one start to the next.
# With NODES=N above 1, "start" makes it a PE with N nodes; each size keeps its own tables.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/workspace.sh"

start() {
	local nodes=${NODES:-1}
	[[ $nodes =~ ^([1-9]|1[0-6])$ ]] || die "NODES is '$nodes'; it can be 1 to 16"
	echo "Building tdext"
	build_extension
	stop_instance
	ln -sfn "demo$nodes" "$work/demo-latest"
	use_instance "demo$nodes"
	if [ -d "$instance/data" ]; then
		start_instance
	else
		TDEXT_NODES=$((nodes > 1 ? nodes : 0)) create_instance \
			"shared_buffers = $((512 / nodes))MB" 'max_wal_size = 2GB' 'max_worker_processes = 16'
		start_instance
		create_database postgres
	fi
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
[ "$command" != stop ] || [ -L "$work/demo-latest" ] || exit 0
prepare
use_instance "$(readlink "$work/demo-latest" || echo demo1)"
case $command in
start) start ;;
psql) PGOPTIONS='-c tdext.dialect=teradata' exec psql "$@" ;;
stop) stop_instance ;;
*) die "usage: $0 start|psql|stop" ;;
esac
