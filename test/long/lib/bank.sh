# shellcheck shell=bash
# A cluster of TDEXT_NODES nodes that can be killed, frozen and cut off, and a bank that runs on it.
#
# Each instance has a network namespace, inside a user namespace of the script's own, so the machine's
# network is not touched and no privilege is needed.  Instance 0 is the PE.
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

RANDOM=${TDEXT_SEED:-1}
accounts=200
password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')

prepare
need_packages iproute2 util-linux procps
use_instance faults
results=$work/faults.results

sql() { psql -XAtq -v ON_ERROR_STOP=1 "$@"; }
sql_on() { sql -p "$((PGPORT + $1))" -c "$2"; }
data_dir() { echo "$instance/data${1#0}"; }

# Repeats a command until it succeeds, for a minute at most.
await() {
	local what=$1 deadline=$((SECONDS + 60))
	shift
	until "$@"; do
		[ "$SECONDS" -lt "$deadline" ] || die "timed out waiting for $what: see $instance and $results"
		sleep 0.05
	done
}

is_true() { [ "$(sql_on "$1" "SELECT $2" 2>/dev/null)" = t ]; }

# The network.  A namespace lasts as long as the process that holds it; the hub's has the bridge.
holders=()
hub=

enter() {
	local holder=$1
	shift
	as_server nsenter --target "$holder" --user --net --preserve-credentials "$@"
}

# Starts a holder by the given command, which runs what follows it, and prints its pid.
hold() {
	local pid
	read -r pid < <("$@" sh -c 'echo $$; exec sleep infinity' </dev/null) ||
		die "cannot make a network namespace"
	echo "$pid"
}

make_network() {
	local n
	hub=$(hold as_server unshare --user --map-root-user --net)
	enter "$hub" ip link add name hub up type bridge
	for n in $(seq 0 "$TDEXT_NODES"); do
		holders[n]=$(hold enter "$hub" unshare --net)
		enter "$hub" ip link add name "port$n" master hub up type veth peer name wire netns "${holders[n]}"
		enter "${holders[n]}" ip address add "192.0.2.$((n + 1))/24" dev wire
		enter "${holders[n]}" ip link set dev wire up
	done
}

# PostgreSQL must not see itself as root.
start_server() {
	(cd / && enter "${holders[$1]}" unshare --user --map-user=1 --map-group=1 \
		pg_ctl start -s -D "$(data_dir "$1")" -l "$instance/log${1#0}" </dev/null)
}

# Stopping the postmaster first keeps it from starting a process that would be missed.
signal_server() {
	local postmaster
	postmaster=$(head -n 1 "$(data_dir "$2")/postmaster.pid")
	kill -STOP "$postmaster"
	mapfile -t signalled < <(pgrep -P "$postmaster")
	signalled+=("$postmaster")
	kill "-$1" "${signalled[@]}" 2>/dev/null || true
}

are_dead() { ! ps -o stat= -p "$*" | grep -qv Z; }

# Nobody may have reaped the postmaster yet, so its lock files would still count.
kill_server() {
	signal_server KILL "$1"
	await 'the processes to die' are_dead "${signalled[@]}"
	rm "$(data_dir "$1")/postmaster.pid" "$instance/.s.PGSQL.$((PGPORT + $1)).lock"
}

kill_pe() { kill_server 0; }
undo_kill_pe() { start_server 0; }
kill_node() { kill_server "$1"; }
undo_kill_node() { start_server "$1"; }
freeze_pe() { signal_server STOP 0; }
undo_freeze_pe() { signal_server CONT 0; }
freeze_node() { signal_server STOP "$1"; }
undo_freeze_node() { signal_server CONT "$1"; }
cut_node() { enter "$hub" ip link set dev "port$1" nomaster; }
undo_cut_node() { enter "$hub" ip link set dev "port$1" master hub; }
cut_pe() { cut_node 0; }
undo_cut_pe() { undo_cut_node 0; }

clean_up() {
	local n
	touch "$results/stop"
	for n in "${!holders[@]}"; do
		! is_running "$(data_dir "$n")" || signal_server CONT "$n"
		! is_running "$(data_dir "$n")" || as_server pg_ctl stop -s -m immediate -D "$(data_dir "$n")"
	done
	[ -z "$hub" ] || kill "${holders[@]}" "$hub"
	wait
}

start_blank_node() {
	start_server "$1"
	sql_on "$1" "CREATE EXTENSION tdext; CREATE ROLE tdext_node LOGIN PASSWORD '$password';
		GRANT EXECUTE ON FUNCTION tdext.node_call TO tdext_node"
}

# Killing processes loses nothing that the kernel has, so fsync would only slow this down.
make_cluster() {
	local n
	rm -rf "$results"
	mkdir "$results"
	touch "$results/acknowledged" "$results/audits"
	trap clean_up EXIT
	make_network
	create_instance 'fsync = off' 'synchronous_commit = off' 'max_worker_processes = 16' \
		'shared_buffers = 32MB' 'max_wal_size = 64MB' 'deadlock_timeout = 100ms' \
		'tdext.node_timeout = 1s' 'tdext.upkeep_naptime = 200ms' 'tdext.upkeep_min_rows = 20'
	for n in $(seq "$TDEXT_NODES"); do
		echo "listen_addresses = '192.0.2.$((n + 1))'" >>"$(data_dir "$n")/postgresql.conf"
		echo 'host all tdext_node 192.0.2.0/24 scram-sha-256' >>"$(data_dir "$n")/pg_hba.conf"
		cp -a "$(data_dir "$n")" "$instance/blank$n"
		start_blank_node "$n"
	done
	start_server 0
	sql_on 0 'CREATE EXTENSION tdext'
}

# The nodes from $1 to $2 join in one transaction, and so make one map.
add_nodes() {
	sql_on 0 "SELECT FROM generate_series($1, $2) n, tdext.add_node('node' || n,
		format('host=192.0.2.%s port=%s dbname=postgres user=tdext_node password=$password', n + 1, $PGPORT + n))"
}

# A transfer changes two accounts, and leaves an entry on some node and a receipt on the PE.
# $1 says whether the tables have FALLBACK.
open_bank() {
	sql <<SQL
CREATE TABLE account (id int, balance bigint) USING tdext WITH (unique_primary_index = 'id', fallback = $1);
CREATE TABLE entry (id uuid, payer int, payee int, amount int) USING tdext WITH (primary_index = 'id', fallback = $1);
CREATE TABLE receipt (id uuid, amount int) USING heap;
INSERT INTO account SELECT i, 0 FROM generate_series(1, $accounts) i;

CREATE FUNCTION transfer(OUT ticket uuid) LANGUAGE plpgsql AS \$\$
DECLARE
  payer int = 1 + floor(random() * $accounts);
  payee int = 1 + floor(random() * $accounts);
  amount int = 1 + random() * 100;
BEGIN
  ticket = gen_random_uuid();
  UPDATE account SET balance = balance - amount WHERE id = payer;
  BEGIN
    UPDATE account SET balance = balance + amount WHERE id = payee;
    PERFORM 1 / (amount % 4);
  EXCEPTION WHEN division_by_zero THEN
    UPDATE account SET balance = balance + amount WHERE id = payee;
  END;
  INSERT INTO entry VALUES (ticket, payer, payee, amount);
  INSERT INTO receipt VALUES (ticket, amount);
END \$\$;

-- A stable function runs all its statements under one snapshot.
CREATE FUNCTION audit(pause float) RETURNS text LANGUAGE plpgsql STABLE AS \$\$
DECLARE
  receipts record;
BEGIN
  SELECT count(*), sum(amount) INTO receipts FROM receipt;
  PERFORM pg_sleep(pause);
  IF (SELECT (count(*), sum(balance)) FROM account) <> ($accounts::bigint, 0::numeric) THEN
    RETURN 'torn accounts';
  ELSIF (SELECT (count(*), sum(amount)) FROM entry) IS DISTINCT FROM receipts THEN
    RETURN 'torn entries';
  END IF;
  RETURN 'whole';
END \$\$;
SQL
}

# Repeats a statement, in a new session whenever it must.  psql prints a result only after its commit.
client() {
	until [ -e "$results/stop" ]; do
		for _ in {1..50}; do echo "$2; SELECT FROM pg_sleep(0.01);"; done |
			psql -XAtq >>"$results/$1" 2>>"$results/errors" || sleep 0.05
	done
}

start_clients() {
	local level
	for _ in 1 2 3; do
		client acknowledged 'SELECT transfer()' &
	done
	client audits 'SELECT audit(0)' &
	for level in 'REPEATABLE READ' SERIALIZABLE; do
		client audits "BEGIN ISOLATION LEVEL $level READ ONLY; SELECT FROM pg_sleep(random() / 20);
			SELECT audit(0.01); ROLLBACK" &
	done
}

lines() { wc -l <"$results/$1"; }
has_grown() { [ "$(lines "$1")" -gt "$2" ]; }

# Both kinds of client must get on, and no sum may be torn.
await_progress() {
	local transfers audits
	transfers=$(lines acknowledged)
	audits=$(lines audits)
	await 'a transfer' has_grown acknowledged "$transfers"
	await 'an audit' has_grown audits "$audits"
	! grep -m 1 torn "$results/audits" || die "a sum was torn: see $instance"
}

verify() {
	sql <<SQL
CREATE TEMP TABLE acknowledged (id uuid) USING heap;
\\copy acknowledged FROM '$results/acknowledged'
SELECT 'transfer ' || id || ' is lost' FROM (TABLE acknowledged EXCEPT ALL SELECT id FROM entry) lost;
SELECT 'transfer ' || id || ' is there twice' FROM entry GROUP BY id HAVING count(*) > 1;
SELECT 'account ' || id || ' differs from its entries' FROM account a
WHERE balance <> (SELECT coalesce(sum(amount * ((payee = a.id)::int - (payer = a.id)::int)), 0) FROM entry);
SELECT result FROM audit(0) result WHERE result <> 'whole';
SELECT problem FROM tdext.tables, tdext.check_table(relid);
SQL
}

# $1 matches the errors that the faults may have given to clients.
close_bank() {
	local n problems
	touch "$results/stop"
	wait
	for n in $(seq "$TDEXT_NODES"); do
		await "node $n to have no prepared transaction" is_true "$n" 'NOT EXISTS (SELECT FROM pg_prepared_xacts)'
	done
	await 'the decisions to be forgotten' is_true 0 'NOT EXISTS (SELECT FROM tdext.decision_registry)'
	problems=$(verify)
	[ -z "$problems" ] || die "$problems"
	! grep -m 1 torn "$results/audits" || die "a sum was torn: see $instance"
	! grep -E 'PANIC|TRAP|terminated by signal' "$instance"/log* || die "a process crashed: see $instance"
	! grep ERROR "$results/errors" | grep -vE "$1" || die "a client failed for no fault"
	echo "$(lines faults) faults, $(lines acknowledged) acknowledged transfers, $(lines audits) sums"
	echo "1 passed, 0 failed"
}
