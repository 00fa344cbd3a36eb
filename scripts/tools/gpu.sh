#!/usr/bin/env bash
# What `scripts/test --gpu` runs: a build, the device tests, compute-sanitizer and the benchmark, with no network.
set -euo pipefail
# shellcheck source=scripts/tools/gpu_steps.sh
source "$(dirname "$0")/gpu_steps.sh"

readonly USAGE="usage: scripts/test --gpu --prepare
       scripts/test --gpu [--simulate] [--carried] [--limit SECONDS] [SUITE...]
  --prepare   on a machine with a network, gather into build/carry the sources that the GPU machine may lack
  --simulate  run on the CUDA simulator, without compute-sanitizer and the benchmark
  --carried   use the sources in build/carry even if the machine has the libraries
  --limit     the time for the whole run: 570 by default, and 7200 on the simulator
  SUITE       run only the device tests and conformance checks of these names, and the benchmark if it is named
The report and the logs go to the folder \$OUT, or else to build/gpu/report."

readonly AREAS=(elementwise reduce broadcast view shape index order linalg nn) CASES_A_PART=150
# Memcheck takes the suites with unusual strides and offsets, racecheck those whose kernels may share memory.
readonly MEMCHECK=(launches elementwise reduce view index join overlap creation random gather order scan count arrange
  matmul products linalg compile fusion slopes convolution pooling)
readonly RACECHECK=(launches reduce gather order scan convolution pooling)
readonly folder=$root/build/gpu
readonly tide=$folder/tide

refuse() {
  printf '%s\n' "$1" "$USAGE" >&2
  exit 2
}

among() { [[ " ${*:2} " == *" $1 "* ]]; }
wanted() { ((${#names[@]} == 0)) || among "$1" "${names[@]}"; }

find_device_suites() {
  grep -L '^local .*cpu_only = true' "$root"/tests/lua/test_*.lua | sed -E 's|.*/test_(.*)\.lua$|\1|'
}

parse() {
  simulate=false build_options=() limit='' names=()
  while (($#)); do
    case $1 in
    --simulate) simulate=true ;;
    --carried) build_options=(--carried) ;;
    --limit)
      [[ ${2:-} =~ ^[1-9][0-9]{0,5}$ ]] || refuse "--limit needs a number of seconds."
      limit=$2
      shift
      ;;
    --prepare) refuse "--prepare takes no other argument." ;;
    -h | --help) echo "$USAGE" && exit ;;
    -*) refuse "There is no option $1." ;;
    *)
      among "$1" "${suites[@]}" "${AREAS[@]}" benchmark || refuse "No device suite is named '$1'. They are: ${suites[*]}."
      names+=("$1")
      ;;
    esac
    shift
  done
}

toolkit_program() {
  PATH=$PATH:${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}/bin command -v "$1"
}

describe_commit() {
  if [[ -e $root/.git ]] && git describe --always --dirty 2>/dev/null; then return; fi
  if [[ -f build/carry/commit ]]; then
    echo "$(<build/carry/commit) when build/carry was gathered; this copy has no history"
  else
    echo "unknown"
  fi
}

describe_machine() {
  local nvcc driver='' toolkit=''
  if $simulate; then
    echo "Tide on CUDA, simulated: no GPU ran any of this"
    driver=simulated toolkit=simulated
  else
    echo "Tide on CUDA"
    driver=$(timeout 10 nvidia-smi --query-gpu=driver_version --format=csv,noheader --id=0 2>/dev/null) || driver=''
    if nvcc=$(toolkit_program nvcc); then toolkit=$("$nvcc" --version | sed -n 's/.*release //p') || true; fi
  fi
  echo "date: $(date -u '+%F %R UTC')"
  echo "commit: $(describe_commit)"
  echo "host: $(uname -sm), $cores cores"
  echo "driver: ${driver:-unknown, as nvidia-smi does not answer}"
  echo "toolkit: ${toolkit:-unknown, as nvcc does not answer}"
  echo "suites: ${names[*]:-all}"
}

build_tide() {
  local targets=(tide)
  if $simulate; then targets+=(tide_simulator); fi
  allow 40
  start check build "build" scripts/tools/gpu_build.sh "${build_options[@]}" "${targets[@]}"
  finish && say sed -n 's/^uses /    with /p' "$report_folder/build.log"
}

find_device() {
  allow 5
  start check tests "device" env SIMULATE="$simulate" "$tide" -e '
    local cuda = require("tide").cuda
    local available, reason = cuda.is_available()
    local name = available and cuda.device_name(0)
    print("card: " .. (name or "none, as " .. reason))
    if not name then os.exit(false, true) end
    local simulated = name:find "simulated" ~= nil
    if tostring(simulated) ~= os.getenv "SIMULATE" then
      print(simulated and "This is no GPU: unset TIDE_CUDA_DRIVER, or add --simulate." or "This is not the simulator.")
      os.exit(false, true)
    end'
  finish --whole
}

# start_area FOLDER AREA. Nearly every case compiles kernels of its own, so an area runs in parts, side by side.
# A file has one case on each line but its first and last.
start_area() {
  local run=("$tide" "$1/run.lua" --device cuda) file=$1/cases/$2.lua cases first last part
  cases=$(($(wc -l <"$file") - 2))
  for ((first = 1; first <= cases; first += CASES_A_PART)); do
    last=$((first + CASES_A_PART - 1 < cases ? first + CASES_A_PART - 1 : cases)) part=$folder/cases/$first
    mkdir -p "$part"
    sed -n "1p; $((first + 1)),$((last + 1))p; \$p" "$file" >"$part/$2.lua"
    start suite conformance "conformance: $2 $first-$last" "${run[@]}" --cases "$part" "$2"
    start suite conformance "conformance, compiled: $2 $first-$last" "${run[@]}" --cases "$part" --compile "$2"
    grep -q 'grads=' "$part/$2.lua" || continue
    start suite conformance "conformance, gradients: $2 $first-$last" "${run[@]}" --cases "$part" --grad "$2"
    start suite conformance "conformance, both: $2 $first-$last" "${run[@]}" --cases "$part" --grad --compile "$2"
  done
}

start_conformance() {
  local shared area
  for shared in ../shared shared; do
    [[ -d $shared/conformance ]] || continue
    for area in "${AREAS[@]}"; do
      if wanted "$area"; then start_area "$shared/conformance" "$area"; fi
    done
    if wanted accuracy; then
      start suite conformance "conformance: accuracy" "$tide" "$shared/conformance/accuracy.lua" cuda
    fi
    return
  done
  say skip "conformance" "there is no folder ../shared/conformance or shared/conformance"
}

run_tests() {
  local name
  allow "$($simulate && echo 100 || echo 30)"
  for name in "${suites[@]}"; do
    if wanted "$name"; then start suite tests "tests: $name" "$tide" tests/run.lua --device cuda "$name"; fi
  done
  start_conformance
  finish || true
}

# start_sanitizer PROGRAM TOOL SUITE...
start_sanitizer() {
  local program=$1 tool=$2 name before=${#started[@]}
  for name in "${@:3}"; do
    wanted "$name" || continue
    # Tests make driver calls fail on purpose, and Tide checks the status of every call itself.
    start check "$tool" "$tool: $name" "$program" --tool "$tool" --error-exitcode 99 --print-limit 20 \
      --report-api-errors no "$tide" tests/run.lua --device cuda "$name"
  done
  ((${#started[@]} > before)) || say skip "$tool" "it takes only the suites ${*:3}"
}

# After the tests, so that the kernels come from the cache.
run_sanitizer() {
  local program
  if $simulate; then
    say skip "compute-sanitizer" "it needs a real GPU, and this one is simulated"
  elif ! program=$(toolkit_program compute-sanitizer); then
    say skip "compute-sanitizer" "it is neither on the PATH nor in the toolkit's folder"
  else
    allow 15
    start_sanitizer "$program" racecheck "${RACECHECK[@]}"
    start_sanitizer "$program" memcheck "${MEMCHECK[@]}"
    finish || true
  fi
}

missing_peers() {
  command -v python3 >/dev/null || { echo "python3" && return; }
  python3 -c 'from importlib.util import find_spec
print(", ".join(name for name in ["numpy", "torch", "jax"] if not find_spec(name)))'
}

run_benchmark() {
  local missing
  if $simulate; then
    say skip "benchmark" "simulated times say nothing about a GPU"
  elif missing=$(missing_peers) && [[ -n $missing ]]; then
    say skip "benchmark" "it needs python3 with numpy, torch and jax, and this machine lacks $missing"
  else
    allow 100
    start check benchmark "benchmark" python3 -u scripts/bench/compare --tide "$tide" --device cuda
    finish --whole || true
  fi
}

[[ $* != --prepare ]] || exec "$root/scripts/tools/gpu_prepare.sh"
mapfile -t suites < <(find_device_suites)
parse "$@"

export LUA_PATH_5_4="$folder/lua/?.lua;${LUA_PATH_5_4:-${LUA_PATH:-;}}"
if $simulate; then
  export TIDE_CUDA_DRIVER=$folder/simulator/libtide_simulator.so TIDE_NVRTC=$folder/simulator/libtide_simulator.so
  export TIDE_SIMULATOR_STRICT=1 # a broken rule or a leak fails the process
  cache=$folder/cache/simulated limit=${limit:-7200}
else
  cache=$folder/cache/real limit=${limit:-570}
fi
TIDE_CACHE_DIR=$(realpath -m "${TIDE_CACHE_DIR:-$cache}")
export TIDE_CACHE_DIR
open_report "$(realpath -m "${OUT:-$folder/report}")" "$limit" build tests conformance memcheck racecheck benchmark
cd "$root"

say describe_machine
if build_tide && find_device; then
  run_tests
  run_sanitizer
  if wanted benchmark; then run_benchmark; fi
fi
close_report
