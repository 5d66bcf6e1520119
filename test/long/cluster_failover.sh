#!/usr/bin/env bash
# Bank transfers, loads and analytic reads of FALLBACK tables on four nodes, through TDEXT_FAULTS random
# faults (default 100), while the tables move between two maps.  Work must go on while a node is away.
# No commit may be lost, no read torn and no row doubled, and the copies must be equal.
set -euo pipefail
export TDEXT_NODES=4
# shellcheck source=test/long/lib/bank.sh
. "$(dirname "$0")/lib/bank.sh"

faults=(kill_node kill_node kill_node freeze_node freeze_node cut_node cut_node wipe_node kill_pe)
steps=(after_prepare after_decision after_first_commit node_after_prepare node_before_commit)
tables=(account entry stock)
lot_rows=6000

wipe_node() {
	kill_server "$1"
	rm -rf "$(data_dir "$1")"
}

undo_wipe_node() {
	cp -a "$instance/blank$1" "$(data_dir "$1")"
	start_blank_node "$1"
	await "node $1 to be rebuilt" sql_on 0 "SELECT FROM tdext.rebuild_node('node$1')" 2>>"$results/errors"
}

# Lots are loaded as containers, too large to pass through the PE.  Each sums to nothing.
open_store() {
	sql <<SQL
CREATE TABLE stock (lot bigint, item int, amount int, note text) USING tdext WITH (primary_index = 'lot, item', fallback);
CREATE UNIQUE INDEX ON stock (item, lot);
CREATE SEQUENCE lots;

CREATE FUNCTION restock(lot_number bigint) RETURNS void LANGUAGE sql AS \$\$
  DELETE FROM stock WHERE lot <= lot_number - 2;
  INSERT INTO stock SELECT lot_number, i, 2 * i - $lot_rows - 1, md5(random()::text) || md5(i::text)
  FROM generate_series(1, $lot_rows) i;
\$\$;

CREATE VIEW analysis AS
SELECT CASE WHEN EXISTS (
         SELECT FROM account a
         LEFT JOIN (SELECT payer, sum(amount) AS paid FROM entry GROUP BY 1) debit ON payer = a.id
         LEFT JOIN (SELECT payee, sum(amount) AS got FROM entry GROUP BY 1) credit ON payee = a.id
         WHERE balance <> coalesce(got, 0) - coalesce(paid, 0)) THEN 'torn balances'
       WHEN EXISTS (SELECT FROM stock GROUP BY lot HAVING count(*) <> $lot_rows OR sum(amount) <> 0) THEN 'torn lots'
       ELSE 'whole' END;
SQL
}

# psql prints the command's tag once the move is complete.
move_tables() {
	until [ -e "$results/stop" ]; do
		PGOPTIONS='-c tdext.dialect=teradata' psql -XAt >>"$results/moves" 2>>"$results/errors" \
			-c "ALTER TABLE ${tables[RANDOM % ${#tables[@]}]}, MAP = td_map$((1 + RANDOM % 2))" || true
		sleep "$((RANDOM % 3)).$((RANDOM % 10))"
	done
}

is_in_state() { is_true 0 "state $2 FROM tdext.nodes WHERE id = $1"; }

await_protection() {
	await 'every copy to be up to date' \
		is_true 0 "bool_and(state = 'up') AND NOT EXISTS (TABLE tdext.stale_copies) FROM tdext.nodes"
}

# Half of the faults strike in the middle of a commit.
strike() {
	local fault=$1 node=$2 step=${steps[RANDOM % (2 * ${#steps[@]})]:-} stalled=0
	echo "$(date +%T.%3N) $fault ${step:+at $step, }with node $node" >>"$results/faults"
	[[ $step != node_* ]] || stalled=$node
	if [ -n "$step" ]; then
		sql_on "$stalled" "SELECT FROM tdext.stall_commits('$step')"
		await "a commit to reach $step" is_true "$stalled" 'tdext.stalled_process() IS NOT NULL'
	fi
	"$fault" "$node"
	[ -z "$step" ] || sql_on "$stalled" 'SELECT FROM tdext.stall_commits(NULL)' 2>/dev/null &
	release=$!
	if [ "$fault" != kill_pe ]; then
		await "node $node to be down" is_in_state "$node" "= 'down'"
		await_progress
	fi
	"undo_$fault" "$node"
	wait "$release" || true
}

# A node that has come back may be struck again while it catches up.
strike_again() {
	local fault=$1 node=$2
	echo "$(date +%T.%3N) $fault while node $node catches up" >>"$results/faults"
	await "node $node to answer" is_in_state "$node" "<> 'down'"
	sleep "0.0$((RANDOM % 10))"
	"$fault" "$node"
	[ "$fault" = kill_pe ] || await_progress
	"undo_$fault" "$node"
}

make_cluster
add_nodes 1 3
add_nodes 4 4
open_bank true
open_store
start_clients
client audits 'TABLE analysis; SELECT FROM pg_sleep(0.1)' &
client lots "SELECT FROM restock(nextval('lots')); SELECT FROM pg_sleep(0.5)" &
move_tables &
await_progress

touch "$results/faults"
while [ "$(lines faults)" -lt "${TDEXT_FAULTS:-100}" ]; do
	victim=$((1 + RANDOM % TDEXT_NODES))
	strike "${faults[RANDOM % ${#faults[@]}]}" "$victim"
	((RANDOM % 4 != 0)) || strike_again "${faults[RANDOM % ${#faults[@]}]}" "$victim"
	await_protection
	problems=$(sql_on 0 'SELECT problem FROM tdext.tables, tdext.check_table(relid)' 2>>"$results/errors") || true
	[ -z "$problems" ] || die "$problems: see $instance"
done

await_protection
[ "$(lines moves)" -gt 0 ] || die "no table has moved: see $results"
is_true 0 'count(*) > 0 FROM stock' || die "no lot was loaded: see $results"
echo "$(lines moves) moves"
close_bank 'node "node[0-9]+"|deadlock detected|snapshot too old|still in doubt|due to concurrent update|a node has failed or come back'
