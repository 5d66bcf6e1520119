#!/usr/bin/env bash
# Runs libFuzzer, with the address and undefined-behaviour sanitizers, on every container decoder
# at once, for TDEXT_FUZZ_SECONDS (default 600).  An input that fails is left beside the log.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"

prepare
need_packages clang-14 libclang-rt-14-dev
dir=$work/fuzz
decoders=(integers strings zstd bloom container)
mkdir -p "$dir"
env -u MAKEFLAGS -u MAKELEVEL make -s -C "$dir" -f "$repo/test/property/Makefile" \
	REPO="$repo" PG_CONFIG="$bindir/pg_config" CC=clang-14 fuzz

pids=()
trap 'kill "${pids[@]}" 2>/dev/null || true' EXIT
for decoder in "${decoders[@]}"; do
	mkdir -p "$dir/$decoder"
	TDEXT_DECODER=$decoder TDEXT_CORPUS=$dir/$decoder "$dir/fuzz" "$dir/$decoder" \
		-max_total_time="${TDEXT_FUZZ_SECONDS:-600}" -print_final_stats=1 \
		-artifact_prefix="$dir/$decoder-" >"$dir/$decoder.log" 2>&1 &
	pids+=($!)
done

failed=0
for i in "${!decoders[@]}"; do
	log=$dir/${decoders[i]}.log
	if wait "${pids[i]}"; then
		echo "${decoders[i]}: $(sed -n 's/^stat::number_of_executed_units: *//p' "$log") executions"
	else
		echo "${decoders[i]}: FAILED, see $log"
		failed=$((failed + 1))
	fi
done
pids=()
echo "$((${#decoders[@]} - failed)) passed, $failed failed"
[ "$failed" -eq 0 ]
