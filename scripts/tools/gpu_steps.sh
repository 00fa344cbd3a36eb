# shellcheck shell=bash
# For gpu.sh: steps that run side by side under a time limit, and the report that adds up their results.
# shellcheck source=scripts/tools/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

readonly GRACE=3 # seconds between asking a step to stop and killing it
cores=$(env -u OMP_NUM_THREADS nproc)
started=()

# open_report FOLDER SECONDS LOG...: empties the report and the named logs, and sets the limit for the whole run.
open_report() {
  local log
  report_folder=$1 time_limit=$2
  mkdir -p "$report_folder"
  : >"$report_folder/report.txt"
  for log in "${@:3}"; do
    rm -f "$report_folder/$log.log"
  done
  steps_folder=$(mktemp -d)
  trap stop_steps EXIT
  trap 'exit 130' INT TERM HUP
}

# `timeout` leads a process group of its own, which an interrupt from the terminal does not reach.
stop_steps() {
  local job
  for job in $(jobs -pr); do
    kill "$job" 2>/dev/null || true
  done
  wait
  rm -rf "$steps_folder"
}

# say COMMAND...: its output goes to the terminal and the report. Unlike a pipe, this keeps its changes to the totals.
say() {
  local status=0
  "$@" >"$steps_folder/said" || status=$?
  tee -a "$report_folder/report.txt" <"$steps_folder/said"
  return "$status"
}

# allow PERCENT: the steps that start from now on get this share of the limit, or what is left of it if that is less.
allow() {
  deadline=$((SECONDS + time_limit * $1 / 100))
  ((deadline <= time_limit - GRACE)) || deadline=$((time_limit - GRACE))
}

# Writes the command's output to FILE, and its status, or "late", and its seconds to FILE.result.
run_step() {
  local file=$1 began=$SECONDS status=late
  shift
  : >"$file"
  if ((began < deadline)); then
    timeout --kill-after="$GRACE" "$((deadline - began))" "$@" </dev/null >"$file" 2>&1 &
    trap 'kill $!; wait' TERM HUP
    status=0
    wait $! 2>/dev/null || status=$?
    if ((status == 124 || status == 137)) && ((SECONDS >= deadline)); then status=late; fi
  fi
  echo "$status $((SECONDS - began))" >"$file.result"
}

# start KIND LOG TITLE COMMAND...: begins a step as soon as a core is free.
# A step of the kind `suite` ends with its counts; one of the kind `check` is a single test.
start() {
  while (($(jobs -pr | wc -l) >= cores)); do
    wait -n || true
  done
  run_step "$steps_folder/${#started[@]}" "${@:4}" &
  started+=("$1 $2 $3")
}

# judge KIND TITLE FILE STATUS SECONDS: adds a step to the totals, and prints its result.
judge() {
  local kind=$1 title=$2 file=$3 status=$4 seconds=$5 good=0 bad=0 left_out=0 result
  local counts='^([0-9]+) passed, ([0-9]+) failed(, ([0-9]+) skipped)?$'
  if [[ $status == late ]]; then
    bad=1 result="TIMED OUT"
  elif [[ $kind == check ]]; then
    if ((status == 0)); then good=1 result=passed; else bad=1 result="FAILED with status $status"; fi
  elif [[ $(grep -aE "$counts" "$file" | tail -n 1) =~ $counts ]]; then
    good=${BASH_REMATCH[1]} bad=${BASH_REMATCH[2]} left_out=${BASH_REMATCH[4]:-0}
    result="passed $good, failed $bad, skipped $left_out"
    if ((bad == 0 && (status != 0 || good == 0))); then bad=1 result="FAILED with status $status, having $result"; fi
  else
    bad=1 result="FAILED with status $status before giving its counts"
  fi
  echo "[$title] $result ($seconds s)"
  passed=$((passed + good)) failed=$((failed + bad)) skipped=$((skipped + left_out))
  ((bad == 0))
}

# The start and the end of a step's output: a tool names its first error, and a program its last.
excerpt() {
  if (($(wc -l <"$1") <= 12)); then
    cat "$1"
  else
    head -n 6 "$1" && echo "..." && tail -n 6 "$1"
  fi | cut -c 1-200 | awk '{ print "    " $0 }'
}

# finish [--whole]: waits for the steps begun, reports them, and fails if one did. The report quotes an excerpt of a
# failed step's output, or with --whole all of every step's.
finish() {
  local number kind log title file status seconds failed_before=$failed
  wait
  for number in "${!started[@]}"; do
    file=$steps_folder/$number
    read -r kind log title <<<"${started[number]}"
    read -r status seconds <"$file.result"
    { echo "== $title" && cat "$file"; } >>"$report_folder/$log.log"
    if [[ ${1:-} == --whole ]]; then
      say cat "$file"
      say judge "$kind" "$title" "$file" "$status" "$seconds" || true
    else
      say judge "$kind" "$title" "$file" "$status" "$seconds" || say excerpt "$file"
    fi
  done
  started=()
  ((failed == failed_before))
}

# Prints the totals, and fails if a step did.
close_report() {
  say echo "The run took $SECONDS s of its $time_limit."
  echo "The report and the logs are in $report_folder"
  say report
}
