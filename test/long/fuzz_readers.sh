#!/usr/bin/env bash
# Fuzzes the script and record readers of the tdext program, with sanitizers.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"
# shellcheck source=scripts/fuzz.sh
. "$repo/scripts/fuzz.sh"

prepare
need_packages clang-14 libclang-rt-14-dev
dir=$work/fuzz-readers
mkdir -p "$dir/scripts"

sources=("$repo/test/fuzz/readers.c")
for source in "$repo"/src/cli/*.c; do
	[ "${source##*/}" = main.c ] || sources+=("$source")
done
clang-14 -g -O1 -D_GNU_SOURCE -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	-I"$repo" -I"$(pg_config --includedir)" "${sources[@]}" -L"$(pg_config --libdir)" -lpq -ledit -lm \
	-o "$dir/fuzz"

# The header's first byte picks the style of script.
for example in "$repo"/docs/example/[0-9]*; do
	for style in 0 1 2; do
		{ printf '%010d' "${style}000000000" && cat "$example"; } >"$dir/scripts/$style-${example##*/}"
	done
done
fuzz_all "$dir" TDEXT_READER scripts records
