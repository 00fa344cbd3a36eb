# shellcheck shell=bash
# A small scheduler for scripts/test and .ci/run, which keeps a job running on each core. It follows setup.sh.

titles=() kinds=() needs=() commands=()

add_job() {
  kinds+=("$1") titles+=("$2") needs+=("$3")
  shift 3
  commands+=("$(printf '%q ' "$@")")
}

# Each takes TITLE AFTER COMMAND..., where AFTER has the titles that must have passed first, with commas between them.
job() { add_job suite "$@"; }   # ends with its counts
step() { add_job check "$@"; }  # passes if the command does
fetch() { add_job fetch "$@"; } # a step that mostly waits for the network, and so takes no core

# Prints the job's output, and then a line with its counts and its processor time.
run_job() {
  local passed=0 failed=0 skipped=0 TIMEFORMAT='%0U+%0S'
  trap - INT QUIT # which Bash ignores in the background
  { time eval "${kinds[$1]/fetch/check} \"\${titles[$1]}\" ${commands[$1]}" 2>&1; } 2>"$2"
  echo "$passed $failed $skipped $(($(<"$2")))"
}

# Says whether a job is `ready`, must `wait`, or is `doomed` by one that failed.
readiness() {
  local title before
  IFS=, read -ra before <<<"${needs[$1]}"
  verdict=ready
  for title in "${before[@]}"; do
    case ${state[$title]:-failed} in
      failed) verdict=doomed && return ;;
      waiting | running) verdict="wait" ;;
    esac
  done
}

start_jobs() {
  local i verdict
  for i in "${!titles[@]}"; do
    [[ ${state[${titles[i]}]} == waiting ]] || continue
    readiness "$i"
    if [[ $verdict == doomed ]]; then
      echo "[${titles[i]}] FAILED to start, since it needs: ${needs[i]}"
      state[${titles[i]}]=failed failed=$((failed + 1))
    elif [[ $verdict == ready && (${kinds[i]} == fetch || $idle -gt 0) ]]; then
      [[ ${kinds[i]} == fetch ]] || idle=$((idle - 1))
      run_job "$i" "$logs/$i.time" >"$logs/$i" </dev/null &
      running[i]=$! began[i]=$SECONDS state[${titles[i]}]=running
    fi
  done
}

collect_jobs() {
  local i good bad left_out spent
  for i in "${!running[@]}"; do
    kill -0 "${running[i]}" 2>/dev/null && continue
    wait "${running[i]}" || printf '[%s] FAILED: it was stopped\n0 1 0 0\n' "${titles[i]}" >>"$logs/$i"
    unset "running[i]"
    [[ ${kinds[i]} == fetch ]] || idle=$((idle + 1))
    sed '$d' "$logs/$i"
    read -r good bad left_out spent < <(tail -n 1 "$logs/$i")
    passed=$((passed + good)) failed=$((failed + bad)) skipped=$((skipped + left_out))
    ((bad == 0)) && state[${titles[i]}]=passed || state[${titles[i]}]=failed
    job_times+=("$(printf '%6d %6d %6d  %s' "$spent" "${began[i]}" "$SECONDS" "${titles[i]}")")
  done
}

# Runs the jobs, and adds their counts to the totals. Of those that are ready, the first that was declared starts first.
run_jobs() {
  local -A state=()
  local running=() began=() idle logs title
  idle=$(nproc) logs=$(mktemp -d) job_times=()
  for title in "${titles[@]}"; do state[$title]=waiting; done
  start_jobs
  while ((${#running[@]})); do
    sleep 0.2
    collect_jobs
    start_jobs
  done
  rm -rf "$logs"
  for title in "${titles[@]}"; do
    [[ ${state[$title]} != waiting ]] || check "$title, which never became ready" false
  done
}

print_job_times() {
  printf '%6s %6s %6s  %s\n' cpu start end "job, in seconds"
  printf '%s\n' "${job_times[@]}" | sort -rn
}
