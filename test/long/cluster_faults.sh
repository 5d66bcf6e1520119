#!/usr/bin/env bash
# Bank transfers with concurrent sums on a cluster, through TDEXT_FAULTS faults (default 100): at each
# step of commit the PE or a node is killed, frozen or cut off.  No sum may be torn, every
# acknowledged transfer must be there once, and no prepared transaction may be left.
set -euo pipefail
export TDEXT_NODES=${TDEXT_NODES:-3}
# shellcheck source=test/long/lib/bank.sh
. "$(dirname "$0")/lib/bank.sh"

steps=(before_prepare node_before_prepare node_after_prepare after_prepare after_decision
	after_first_commit node_before_commit node_after_commit)

# Each is a function that is given an instance, and has a partner that undoes it.
faults=(kill_pe kill_node cut_pe cut_node freeze_pe freeze_node kill_session)

undo_kill_session() { :; }

kill_session() {
	sql_on "$stalled" 'SELECT FROM pg_terminate_backend(tdext.stalled_process())' 2>/dev/null
}

# Whatever was prepared before now must be finished, and the clients must get on.
await_recovery() {
	local n now
	now=$(date -Ins | tr , .)
	for n in $(seq "$TDEXT_NODES"); do
		await "node $n to finish its prepared transactions" \
			is_true "$n" "NOT EXISTS (SELECT FROM pg_prepared_xacts WHERE prepared < '$now')"
	done
	await_progress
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

make_cluster
add_nodes 1 "$TDEXT_NODES"
open_bank false
start_clients
await_recovery

# The two lengths have no common factor, so each fault meets each step.
for ((i = 0; i < ${TDEXT_FAULTS:-100}; i++)); do
	inject "${faults[i % ${#faults[@]}]}" "${steps[i % ${#steps[@]}]}"
	await_recovery
done

close_bank 'node "node[0-9]+"|deadlock detected|snapshot too old|still in doubt'
