# shellcheck shell=bash
# Sourced by the other scripts: where private servers live, and how to build for, start and stop one.
#
#   TDEXT_PG     system (default), 16, 17, 18 (conda-forge) or assert (built with --enable-cassert)
#   TDEXT_NODES  how many nodes the scratch and test instances have under them (default: none)
#   TDEXT_HOME   this checkout's server copies, builds and data directories
#   TDEXT_CACHE  downloads shared between checkouts

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
base=/var/tmp/tdext-$(id -u)
: "${TDEXT_PG:=system}"
: "${TDEXT_HOME:=$base/$(printf %s "$repo" | cksum | cut -d' ' -f1)}"
: "${TDEXT_CACHE:=$base/cache}"
export TDEXT_PG TDEXT_HOME TDEXT_CACHE
work=$TDEXT_HOME/$TDEXT_PG
build=$work/build

# shellcheck source=scripts/packages.sh
. "$repo/scripts/packages.sh"

die() {
	echo "tdext: $*" >&2
	exit 1
}

# PostgreSQL refuses to run as root, so root's servers run as nobody.
as_server() {
	if [ "$(id -u)" = 0 ]; then
		setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
	else
		"$@"
	fi
}

# Makes an empty directory that only the server's user (and root) can enter.
server_dir() {
	rm -rf "$1"
	mkdir -m 700 "$1"
	[ "$(id -u)" != 0 ] || chown nobody "$1"
}

# Makes the private copy of the server on first use, and puts its programs on PATH.
prepare() {
	umask 022
	mkdir -p "$base"
	[ -O "$base" ] || die "$base belongs to another user"
	mkdir -p "$work" "$TDEXT_CACHE"
	[ -e "$work/bin/pg_config" ] || copy_server
	bindir=$(readlink -f "$work/bin")
	use_unpacked_packages
	export PATH=$bindir:$PATH
	unset PGHOST PGHOSTADDR PGPORT PGUSER PGDATABASE PGDATA PGSERVICE PGOPTIONS PG_CONFIG
}

# Runs the Makefile out of tree against the private server.
private_make() {
	mkdir -p "$build"
	env -u MAKEFLAGS -u MAKELEVEL make -s -C "$build" -f "$repo/Makefile" \
		VPATH="$repo" PG_CONFIG="$bindir/pg_config" ${TDEXT_CC:+CC="$TDEXT_CC"} "$@"
}

build_extension() {
	private_make -j"${TDEXT_JOBS:-$(nproc)}" all
	private_make install
}

# Points the PG* variables at the instance called $1.
use_instance() {
	instance=$work/$1
	PGUSER=$(id -un)
	export PGHOST=$instance PGPORT=5432 PGDATABASE=postgres PGUSER
}

is_running() {
	[ -f "$1/postmaster.pid" ] && as_server pg_ctl status -D "$1" >/dev/null
}

# The data directories of the instance: its own, then its nodes'.
data_dirs() {
	compgen -G "$instance/data*" | sort -V || true
}

stop_instance() {
	local data
	data_dirs | while read -r data; do
		! is_running "$data" || as_server pg_ctl stop -s -m fast -D "$data"
	done
}

# Makes a new data directory; the arguments are lines for postgresql.conf.  The server listens only
# on a socket in a private directory, which is why it can trust its clients.
create_instance() {
	stop_instance
	server_dir "$instance"
	(cd / && as_server initdb -D "$instance/data" -U "$PGUSER" -A trust -E UTF8 --locale=C.UTF-8 \
		--no-sync >/dev/null)
	printf '%s\n' "shared_preload_libraries = 'tdext'" "listen_addresses = ''" "port = $PGPORT" \
		"unix_socket_directories = '$instance'" "$@" >>"$instance/data/postgresql.conf"
	local node
	for node in $(seq "${TDEXT_NODES:-0}"); do
		cp -a "$instance/data" "$instance/data$node"
		printf '%s\n' "port = $((PGPORT + node))" 'max_prepared_transactions = 100' \
			>>"$instance/data$node/postgresql.conf"
		printf '%s\n' 'local all tdext_node scram-sha-256' 'local all all trust' \
			>"$instance/data$node/pg_hba.conf"
	done
}

# The log of node N is $instance/logN.
start_instance() {
	local data log
	stop_instance
	data_dirs | tac | while read -r data; do
		log=$instance/log${data##*/data}
		(cd / && as_server pg_ctl start -s -D "$data" -l "$log" </dev/null) || {
			tail -n 20 "$log" >&2
			die "the server did not start"
		}
	done
}

# Makes database $1, with the extension, on the instance and its nodes, and joins them.
create_database() {
	local node nodes password
	nodes=$(($(data_dirs | wc -l) - 1))
	password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
	for node in $(seq 0 "$nodes"); do
		[ "$1" = postgres ] || createdb -p "$((PGPORT + node))" "$1"
		psql -Xq -v ON_ERROR_STOP=1 -p "$((PGPORT + node))" -d "$1" -v is_node="$((node > 0))" <<-END
			CREATE EXTENSION tdext;
			\if :is_node
			SELECT 'CREATE ROLE tdext_node LOGIN' WHERE to_regrole('tdext_node') IS NULL \gexec
			ALTER ROLE tdext_node PASSWORD '$password';
			GRANT EXECUTE ON FUNCTION tdext.node_call TO tdext_node;
			\endif
		END
	done
	psql -Xq -v ON_ERROR_STOP=1 -d "$1" -v host="$PGHOST" -o /dev/null <<-END
		SELECT tdext.add_node('node' || n, format('host=%L port=%s dbname=$1 user=tdext_node password=$password',
		                                          :'host', $PGPORT + n))
		FROM generate_series(1, $nodes) n;
	END
}
