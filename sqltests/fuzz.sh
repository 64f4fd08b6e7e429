#!/usr/bin/env bash
# Runs each fuzz target for a time, and prints how many inputs it tried. A failing input is saved under its package's testdata.
# Usage: fuzz.sh TIME [TARGETS AT ONCE] [PATTERN OF PACKAGE AND TARGET]
set -euo pipefail
cd "$(dirname "$0")/.."

fuzz() {
	local duration=$1 package=$2 target=$3 output
	# By default each new input is shortened for up to a minute, which leaves a target with long seeds no time to fuzz.
	if ! output=$(go test "./$package" -run '^$' -fuzz "^$target\$" -fuzztime "$duration" -fuzzminimizetime 100x -parallel 1 2>&1); then
		printf 'FAIL %s %s\n%s\n' "$package" "$target" "$output"
		return 1
	fi
	printf 'ok %s %s %s\n' "$package" "$target" "$(grep -o 'execs: [0-9]*' <<<"$output" | tail -n 1)"
}
export -f fuzz

git grep -o '^func Fuzz[A-Za-z0-9]*' -- '*_test.go' | sed -E 's|/[^/]*:func | |' | grep -E "${3:-.}" |
	xargs -P "${2:-$(nproc)}" -L 1 bash -c 'fuzz "$@"' fuzz "$1"
