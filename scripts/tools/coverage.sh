#!/usr/bin/env bash
# Measures how much of runtime/ and bindings/ the tests reach, in build/coverage.
# usage: scripts/tools/coverage.sh                  runs the tests, and prints the figures
#        scripts/tools/coverage.sh add COMMAND...   adds what one more command reaches, with the simulator as the GPU
#        scripts/tools/coverage.sh show PATH...     lists what was not reached in some files or folders
set -euo pipefail
# shellcheck source=scripts/tools/setup.sh
source "$(dirname "$0")/setup.sh"
# shellcheck source=scripts/tools/jobs.sh
source "$root/scripts/tools/jobs.sh"
cd "$root"

folder=$root/build/coverage
# A hook on every line is slow, so it watches only the suites that are about the parts written in Lua.
library_suites=(checkpoint command distributed help layers mistakes module optim plot plot_lines print profile pytorch
  reference repl terminal)
luajit_suites=(calling compile creation dims errors hostile index lifetime luajit print types wrap)

prepare() {
  need_build_packages "${test_packages[@]}" lcov:lcov libjson-xs-perl libluajit-5.1-dev luajit:luajit lua-compat53
  need_python_peers
  build "$folder" all -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-O1 -DTIDE_ISAS=native \
    -DCMAKE_PROJECT_INCLUDE="$root/scripts/tools/coverage.cmake"
  build "$folder" tide_luajit_host
  export TIDE_TEST_LIGHT=${TIDE_TEST_LIGHT:-1} TIDE_COVERAGE_LINES=$folder/lua_lines
}

on_simulator() {
  simulate_cuda "$folder"
  "$@"
}

run_tests() {
  local program
  find "$folder" -name '*.gcda' -delete
  : >"$TIDE_COVERAGE_LINES"
  job "Lua on simulated CUDA" "" on_simulator "$folder/tide" tests/run.lua --device cuda
  job "Lua" "" "$folder/tide" tests/run.lua
  for program in "$folder"/tests/test_* "$folder/tests/tide_luajit_host"; do
    job "C: ${program##*/}" "" "$program"
  done
  job "every failure" "" env TIDE_TEST_LIGHT=0 "$folder/tests/test_hosted" failures refusals
  job "examples" "" on_simulator "$folder/tide" tests/examples.lua README.md docs/*.md docs/reference/*.md
  job "LuaJIT" "" env LUA_CPATH="$folder/luajit/?.so;;" luajit tests/run.lua "${luajit_suites[@]}"
  job "lines of Lua" "" env LUA_INIT="@$root/scripts/tools/coverage_hook.lua" "$folder/tide" tests/run.lua \
    "${library_suites[@]}"
  run_jobs
}

# With --initial, a file that never ran is counted too.
collect() {
  local capture=(lcov --quiet --capture --rc lcov_branch_coverage=1 --no-markers --directory "$folder")
  "${capture[@]}" --initial --output-file "$folder/all.info" 2>/dev/null
  "${capture[@]}" --output-file "$folder/reached.info" 2> >(grep -v "^Subroutine .* redefined" >&2)
}

summarize() { lua5.4 scripts/tools/coverage_report.lua "$root" "$folder" "$@"; }

case ${1:-} in
  "")
    prepare
    run_tests
    collect
    summarize
    report
    ;;
  add)
    prepare
    on_simulator "${@:2}"
    collect
    summarize
    ;;
  show) summarize "${2:?show needs a path}" "${@:3}" ;;
  *) sed -n '3,5s/^# //p' "$root/scripts/tools/coverage.sh" >&2 && exit 2 ;;
esac
