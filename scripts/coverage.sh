#!/usr/bin/env bash
# Measure branch coverage, in the tests and in each bosal that they start, and fail under 90%.
# The unit tests get a report of their own, since a high total can hide logic that only end-to-end tests reach.
#
#     scripts/coverage.sh [PYTEST FLAG...]
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONDONTWRITEBYTECODE

coverage=.venv/bin/coverage
out=$PWD/.cache/coverage
rm -rf "$out"
.venv/bin/python -m compileall -q src

# measure NAME PYTEST_ARGUMENT...
measure() {
  local -x COVERAGE_FILE=$out/$1/data
  mkdir -p "$out/$1"
  # Status 5 means that the flags chose no test of this part.
  $coverage run -m pytest -n auto --maxprocesses 4 --dist worksteal "${@:2}" || [ $? = 5 ] || status=1
  $coverage combine --quiet
}

status=0
measure unit tests/unit "$@"
measure rest --ignore tests/unit "$@"
$coverage combine --quiet --keep --data-file "$out/data" "$out/unit/data" "$out/rest/data"

$coverage report --data-file "$out/unit/data" >"$out/unit.txt"
$coverage report --data-file "$out/data" --show-missing --fail-under 90 | tee "$out/all.txt" || status=1
echo "Unit tests alone: $($coverage report --data-file "$out/unit/data" --format total)%. Both reports are in $out."
exit $status
