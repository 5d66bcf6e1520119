#!/usr/bin/env bash
# Runs every linter and type check; with the argument "format", rewrites the layout instead.
set -euo pipefail
# shellcheck source=scripts/workspace.sh
. "$(dirname "$0")/workspace.sh"
cd "$repo"

prepare
need_packages git clang-format-14 clang-tidy-14 shellcheck libperl-critic-perl
need_python_tools
tools=$TDEXT_CACHE/bench/bin

# Runs a command on the checkout's files that match the pattern.
on_files() {
	local pattern=$1
	shift
	git ls-files -z --cached --others --exclude-standard -- "$pattern" | xargs -0r "$@"
}

if [ "${1:-}" = format ]; then
	on_files '*.[ch]' clang-format-14 -i
	on_files '*.py' "$tools/ruff" format --quiet --no-cache
	exit
fi

failed=()
check() {
	local name=$1
	shift
	echo "Checking with $name"
	"$@" || failed+=("$name")
}

check check_layers.sh scripts/check_layers.sh
check clang-format on_files '*.[ch]' clang-format-14 --dry-run --Werror
check shellcheck on_files '*.sh' shellcheck -x .ci/run
check perlcritic on_files '*.p[lm]' perlcritic --quiet
check ruff on_files '*.py' "$tools/ruff" check --quiet --no-cache
check 'ruff format' on_files '*.py' "$tools/ruff" format --quiet --no-cache --diff
check mypy "$tools/mypy" --cache-dir "$work/mypy" --no-error-summary test/bench
check clang-tidy on_files '*.c' -P "$(nproc)" -I{} clang-tidy-14 --quiet {} -- -D_GNU_SOURCE -I. \
	-isystem "$(pg_config --includedir-server)" -isystem "$(pg_config --includedir)" \
	-idirafter src/compat/stub -fno-caret-diagnostics

[ ${#failed[@]} -eq 0 ] || die "these checks failed: ${failed[*]}"
