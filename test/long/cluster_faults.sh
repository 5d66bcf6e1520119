#!/usr/bin/env bash
# Bank transfers with concurrent sums on a cluster, through TDEXT_FAULTS faults (default 100): at each
# step of commit the PE or a node is killed, frozen or cut off.  No sum may be torn, every
# acknowledged transfer must be there once, and no prepared transaction may be left.
#
# Each instance has a network namespace, inside a user namespace of the script's own, so the machine's
# network is not touched and no privilege is needed.  Instance 0 is the PE.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

fault_count=${TDEXT_FAULTS:-100}
RANDOM=${TDEXT_SEED:-1}
export TDEXT_NODES=${TDEXT_NODES:-3}
accounts=200
steps=(before_prepare node_before_prepare node_after_prepare after_prepare after_decision
	after_first_commit node_before_commit node_after_commit)

# Each is a function that is given an instance, and has a partner that undoes it.
faults=(kill_pe kill_node cut_pe cut_node freeze_pe freeze_node kill_session)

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

kill_server() {
	local process
	signal_server KILL "$1"
	for process in "${signalled[@]}"; do
		tail --pid="$process" --sleep-interval=0.02 -f /dev/null
	done
	rm "$(data_dir "$1")/postmaster.pid"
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
undo_kill_session() { :; }

kill_session() {
	sql_on "$stalled" 'SELECT FROM pg_terminate_backend(tdext.stalled_process())' 2>/dev/null
}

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

# Killing processes loses nothing that the kernel has, so fsync would only slow this down.
make_cluster() {
	local n password
	password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
	create_instance 'fsync = off' 'synchronous_commit = off' 'max_worker_processes = 16' \
		'shared_buffers = 32MB' 'max_wal_size = 64MB' 'deadlock_timeout = 100ms' \
		'tdext.node_timeout = 1s' 'tdext.upkeep_naptime = 200ms' 'tdext.upkeep_min_rows = 20'
	for n in $(seq "$TDEXT_NODES"); do
		echo "listen_addresses = '192.0.2.$((n + 1))'" >>"$(data_dir "$n")/postgresql.conf"
		echo 'host all tdext_node 192.0.2.0/24 scram-sha-256' >>"$(data_dir "$n")/pg_hba.conf"
		start_server "$n"
		sql_on "$n" "CREATE EXTENSION tdext; CREATE ROLE tdext_node LOGIN PASSWORD '$password';
			GRANT EXECUTE ON FUNCTION tdext.node_call TO tdext_node"
	done
	start_server 0
	sql -o /dev/null <<-SQL
		CREATE EXTENSION tdext;
		SELECT tdext.add_node('node' || n, format('host=192.0.2.%s port=%s dbname=postgres user=tdext_node password=$password',
		                                          n + 1, $PGPORT + n))
		FROM generate_series(1, $TDEXT_NODES) n;
	SQL
}

# A transfer changes two accounts, and leaves an entry on some node and a receipt on the PE.
open_bank() {
	sql <<SQL
CREATE TABLE account (id int, balance bigint) USING tdext WITH (unique_primary_index = 'id');
CREATE TABLE entry (id uuid, payer int, payee int, amount int) USING tdext WITH (primary_index = 'id');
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

# Whatever was prepared before now must be finished, and the clients must get on.
await_recovery() {
	local n now transfers audits
	now=$(date -Ins | tr , .)
	transfers=$(lines acknowledged)
	audits=$(lines audits)
	for n in $(seq "$TDEXT_NODES"); do
		await "node $n to finish its prepared transactions" \
			is_true "$n" "NOT EXISTS (SELECT FROM pg_prepared_xacts WHERE prepared < '$now')"
	done
	await 'a transfer' has_grown acknowledged "$transfers"
	await 'an audit' has_grown audits "$audits"
	! grep -m 1 torn "$results/audits" || die "a sum was torn: see $instance"
}

# A fault lasts for less or more than the timeout.  The stall ends during it, if it can.
inject() {
	local fault=$1 step=$2 node=$((1 + RANDOM % TDEXT_NODES)) release
	stalled=0
	[[ $step != node_* ]] || stalled=$node
	echo "$(date +%T.%3N) $fault at $step, with node $node" >>"$results/faults"
	sql_on "$stalled" "SELECT FROM tdext.stall_commits('$step')"
	await "a commit to reach $step" is_true "$stalled" 'tdext.stalled_process() IS NOT NULL'
	"$fault" "$node"
	sql_on "$stalled" 'SELECT FROM tdext.stall_commits(NULL)' 2>/dev/null &
	release=$!
	sleep "$((RANDOM % 3 / 2)).$((1 + RANDOM % 5))"
	"undo_$fault" "$node"
	wait "$release" || true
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
SELECT * FROM tdext.check_table('account') UNION ALL SELECT * FROM tdext.check_table('entry');
SQL
}

rm -rf "$results"
mkdir "$results"
touch "$results/acknowledged" "$results/audits"
trap clean_up EXIT
make_network
make_cluster
open_bank
start_clients
await_recovery

# The two lengths have no common factor, so each fault meets each step.
for ((i = 0; i < fault_count; i++)); do
	inject "${faults[i % ${#faults[@]}]}" "${steps[i % ${#steps[@]}]}"
	await_recovery
done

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
! grep ERROR "$results/errors" | grep -vE 'node "node[0-9]+"|deadlock detected|snapshot too old|still in doubt' ||
	die "a client failed for no fault"
echo "$fault_count faults, $(lines acknowledged) acknowledged transfers, $(lines audits) sums"
echo "1 passed, 0 failed"
