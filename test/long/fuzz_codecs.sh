#!/usr/bin/env bash
# Runs libFuzzer, with the address and undefined-behaviour sanitizers, on every container decoder
# at once, for TDEXT_FUZZ_SECONDS (default 600).
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/../../scripts/workspace.sh"
# shellcheck source=scripts/fuzz.sh
. "$repo/scripts/fuzz.sh"

prepare
need_packages clang-14 libclang-rt-14-dev
dir=$work/fuzz
mkdir -p "$dir"
env -u MAKEFLAGS -u MAKELEVEL make -s -C "$dir" -f "$repo/test/property/Makefile" \
	REPO="$repo" PG_CONFIG="$bindir/pg_config" CC=clang-14 fuzz

fuzz_all "$dir" TDEXT_DECODER integers strings zstd bloom container
