# shellcheck shell=bash
# Sourced by the fuzzing suites.

# fuzz_all DIR VARIABLE TARGET...: runs the libFuzzer program DIR/fuzz once per target, all at once,
# with the target's name in VARIABLE and its corpus in DIR/TARGET, for TDEXT_FUZZ_SECONDS (default
# 600).  An input that fails is left beside the log.
fuzz_all() {
	local dir=$1 variable=$2 target failed=0
	shift 2
	declare -gA fuzzers=()
	trap 'kill "${fuzzers[@]}" 2>/dev/null || true' EXIT
	for target in "$@"; do
		mkdir -p "$dir/$target"
		env "$variable=$target" TDEXT_CORPUS="$dir/$target" "$dir/fuzz" "$dir/$target" -timeout=60 \
			-max_total_time="${TDEXT_FUZZ_SECONDS:-600}" -print_final_stats=1 \
			-artifact_prefix="$dir/$target-" >"$dir/$target.log" 2>&1 &
		fuzzers[$target]=$!
	done
	for target in "$@"; do
		if wait "${fuzzers[$target]}"; then
			echo "$target: $(sed -n 's/^stat::number_of_executed_units: *//p' "$dir/$target.log") executions"
		else
			echo "$target: FAILED, see $dir/$target.log"
			failed=$((failed + 1))
		fi
		unset "fuzzers[$target]"
	done
	echo "$(($# - failed)) passed, $failed failed"
	[ "$failed" -eq 0 ]
}
