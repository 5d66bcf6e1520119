#!/usr/bin/env bash
# Fuzzes the script, record and archive readers of the tdext program, with sanitizers.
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
for source in "$repo"/src/cli/*.c "$repo"/src/cli/arc/*.c; do
	[ "${source##*/}" = main.c ] || sources+=("$source")
done
clang-14 -g -O1 -D_GNU_SOURCE -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	-I"$repo" -I"$(pg_config --includedir)" "${sources[@]}" -L"$(pg_config --libdir)" -lpq -ledit -lzstd -lm \
	-o "$dir/fuzz"

# The header's first byte picks the style of script.
for example in "$repo"/docs/example/[0-9]*; do
	for style in 0 1 2; do
		{ printf '%010d' "${style}000000000" && cat "$example"; } >"$dir/scripts/$style-${example##*/}"
	done
done
cat >"$dir/scripts/arc" <<'SCRIPT'
2000000000COPY DATA TABLES (a.b) (FROM (c.d), PARTITIONS WHERE (! x < 1 !)), (e) ALL (EXCLUDE TABLES (f)),
EXCLUDE (g) TO (h), RELEASE LOCK, TO name, 1, USE RESTORED JOURNAL, FILE = f;
SCRIPT
mkdir -p "$dir/records"
printf '\4\0\x1a\x26\x4a\x7a\0\0\0\0%s\n' '123|1.25|2024-02-29|ab' '|||' >"$dir/records/vartext"
# A table of contents: one table that COPY renames, and its definition.
mkdir -p "$dir/archives"
printf '%s\0' 000000000168 now UTF8 2 100 99 0 c c c '' '' schema '"c"' me '' '' '' \
	114 99 0 c d d '' '' table '"c"."d"' me '' '' '' 98 1 INDEX d_i \
	'CREATE INDEX "d_i" ON "c"."d" (1, '"'\"c\".\"d\"'"'::"regclass")' 0 '' >"$dir/archives/contents"
fuzz_all "$dir" TDEXT_READER scripts records archives
