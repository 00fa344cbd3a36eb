# shellcheck shell=bash
# Shared by scripts/run, scripts/test and .ci/run: installing what is missing, building, and adding up test results.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# in_turn NAME COMMAND...: waits until no other script of this checkout is in a command under that name.
in_turn() {
  mkdir -p "$root/build/locks"
  {
    ! command -v flock >/dev/null || flock 9
    "${@:2}" 9>&-
  } 9>"$root/build/locks/${1//\//_}"
}

# Each argument is a Debian package, or PACKAGE:PROGRAM if having that program from anywhere will do.
need() {
  command -v dpkg-query >/dev/null || return 0 # elsewhere, CMake names what it cannot find
  local wanted missing=()
  for wanted in "$@"; do
    if [[ $wanted == *:* ]] && command -v "${wanted#*:}" >/dev/null; then continue; fi
    [[ $(dpkg-query -W -f '${db:Status-Status}' "${wanted%:*}" 2>/dev/null) == installed* ]] || missing+=("${wanted%:*}")
  done
  ((${#missing[@]})) || return 0
  echo "Installing missing packages: ${missing[*]}" >&2
  in_turn apt install_packages "${missing[@]}"
}

install_packages() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  # One unreachable source fails the update, and need not stop the install.
  [[ -n ${TIDE_APT_IS_CURRENT:-} ]] || "${sudo[@]}" apt-get update -qq >&2 || true
  export TIDE_APT_IS_CURRENT=1
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -qq -y \
    --no-install-recommends "$@" >&2 || {
    echo "Could not install them. As root, run: apt-get install $*" >&2
    return 1
  }
}

# Any arguments are further packages, to be installed in the same go.
# shellcheck disable=SC2120
need_build_packages() {
  need gcc:cc libc6-dev make:make cmake:cmake lua5.4 liblua5.4-dev lua-unit libsleef-dev zlib1g-dev liblapack3 \
    libzip-dev libjansson-dev libpng-dev libjpeg-dev libedit-dev ncurses-base "$@"
}

# shellcheck disable=SC2034
test_packages=(dataset-fashion-mnist g++:g++ locales lua-argparse lua-cjson lua-rex-pcre2 openmpi-bin)
# shellcheck disable=SC2034
lint_packages=(git:git clang-format:clang-format clang-tidy:clang-tidy lua-check:luacheck shellcheck:shellcheck)
# shellcheck disable=SC2034
install_test_packages=(g++:g++ clang:clang pkgconf:pkg-config dpkg-dev file)
# shellcheck disable=SC2034
windows_packages=(gcc-mingw-w64-x86-64-win32:x86_64-w64-mingw32-gcc)
aarch64_packages=()
# shellcheck disable=SC2034
[[ $(uname -m) == aarch64 ]] || aarch64_packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user:qemu-aarch64)

# build FOLDER TARGET [CMAKE_OPTION...]. It says nothing on standard output, which is the script's.
build() { in_turn "$(realpath -m "$1")" configure_and_build "$@"; }

configure_and_build() {
  local folder=$1 target=$2 log
  shift 2
  [[ -x $folder/tide ]] || echo "Building in $folder" >&2
  if [[ ! -f $folder/compile_commands.json || $# -gt 0 ]]; then
    log=$(cmake -S "$root" -B "$folder" "$@" 2>&1) || { echo "$log" >&2 && return 1; }
  fi
  log=$(cmake --build "$folder" --target "$target" --parallel "$(nproc)" 2>&1) || {
    grep -v '^\[ *[0-9]*%\]' <<<"$log" >&2
    return 1
  }
}

# Points Tide at the simulator that was built in a folder, and keeps its kernels apart from real ones.
simulate_cuda() {
  export TIDE_CUDA_DRIVER=$1/simulator/libtide_simulator.so TIDE_NVRTC=$1/simulator/libtide_simulator.so
  export TIDE_CACHE_DIR=$1/simulator/kernels TIDE_SIMULATOR_STRICT=1
  export TIDE_SIMULATOR_MEMORY=${TIDE_SIMULATOR_MEMORY:-$((3 << 30))} # enough to need 64-bit indices
}

passed=0 failed=0 skipped=0

# suite TITLE COMMAND...: adds the counts on the command's last line to the totals.
# A command that fails without saying so, or that runs no test, is a failure.
suite() {
  local title=$1 output status=0 start=$SECONDS
  shift
  output=$("$@" 2>&1) || status=$?
  local last=${output##*$'\n'} counts='^([0-9]+) passed, ([0-9]+) failed(, ([0-9]+) skipped)?$'
  if [[ ! $last =~ $counts ]]; then
    printf '%s\n[%s] FAILED with status %d before giving its counts\n' "$output" "$title" "$status"
    failed=$((failed + 1))
    return
  fi
  local good=${BASH_REMATCH[1]} bad=${BASH_REMATCH[2]} left_out=${BASH_REMATCH[4]:-0}
  if [[ $output =~ skipped:\ ([0-9]+)\ tests$'\n' ]]; then # a C test gives its skips on a line of their own
    left_out=$((left_out + BASH_REMATCH[1])) output=${output/"${BASH_REMATCH[0]}"/}
  fi
  ((bad > 0 || (status == 0 && good + left_out > 0))) || bad=1
  [[ $output == "$last" ]] || echo "${output%$'\n'*}"
  echo "[$title] passed $good, failed $bad, skipped $left_out in $((SECONDS - start)) s"
  passed=$((passed + good)) failed=$((failed + bad)) skipped=$((skipped + left_out))
}

# check TITLE COMMAND...: one test, which passes if the command does.
check() {
  local title=$1 output start=$SECONDS
  shift
  if output=$("$@" 2>&1); then
    echo "[$title] passed in $((SECONDS - start)) s"
    passed=$((passed + 1))
  else
    printf '%s\n[%s] FAILED\n' "$output" "$title"
    failed=$((failed + 1))
  fi
}

skip() {
  echo "[$1] skipped: $2"
  skipped=$((skipped + 1))
}

# from_conda PACKAGE VERSION [FILE]: what Debian lacks comes from conda-forge. Failing that, it counts a skip.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/tide/tools
from_conda() {
  local file=${3:-bin/$1}
  PATH=$tools/$1/bin:$PATH
  [[ -e $tools/$1/$file ]] ||
    in_turn conda micromamba create -q -y -p "$tools/$1" -c conda-forge "$1=$2" >/dev/null 2>&1 ||
    command -v "${file##*/}" >/dev/null || {
    skip "$1" "it is not installed, and micromamba is missing or conda-forge has no build of it for this machine"
    return 1
  }
}

# Finds a Python with NumPy, safetensors, Pillow and PyTorch for the tests. Debian has no safetensors, so where
# conda-forge is out of reach, the tests that need it count skips. PyTorch comes apart from the rest, so that failing to
# get it costs only its own tests; the build without MKL is smaller, and is the one that aarch64 has.
need_python_peers() {
  [[ -z ${TIDE_TEST_PYTHON:-} ]] || return 0
  export TIDE_TEST_PYTHON=$tools/peers/bin/python
  local conda=(-q -y -p "$tools/peers" -c conda-forge)
  if [[ -x $TIDE_TEST_PYTHON ]] ||
    in_turn conda micromamba create "${conda[@]}" numpy safetensors pillow nomkl >/dev/null 2>&1; then
    compgen -G "$tools/peers/conda-meta/pytorch-cpu-*" >/dev/null ||
      in_turn conda micromamba install "${conda[@]}" pytorch-cpu packaging nomkl >/dev/null 2>&1 || true
    return 0
  fi
  need python3-numpy python3-pil
  TIDE_TEST_PYTHON=/usr/bin/python3
}

report() {
  if ((skipped > 0)); then
    echo "$passed passed, $failed failed, $skipped skipped"
  else
    echo "$passed passed, $failed failed"
  fi
  ((failed == 0 && passed > 0))
}
