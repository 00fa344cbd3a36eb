#!/usr/bin/env bash
# Builds Tide in build/gpu with no network, taking from build/carry what the machine lacks.
# A carried LuaUnit goes to build/gpu/lua, which the caller puts on Lua's path.
# usage: gpu_build.sh [--carried] TARGET...
set -euo pipefail
# shellcheck source=scripts/tools/setup.sh
source "$(dirname "$0")/setup.sh"

folder=$root/build/gpu carry=$root/build/carry only_carried=false
cores=$(env -u OMP_NUM_THREADS nproc)
if [[ $1 == --carried ]]; then
  only_carried=true
  shift
fi
command -v cmake >/dev/null || { echo "CMake is not installed." && exit 1; }
command -v make >/dev/null || export CMAKE_GENERATOR=Ninja

# Asks CMake itself, so that the answer is the one that the real build will get.
cmake_accepts() {
  rm -rf "$folder/probe"
  mkdir -p "$folder/probe"
  printf '%s\n' "cmake_minimum_required(VERSION 3.18)" "project(Probe C)" "$@" >"$folder/probe/CMakeLists.txt"
  cmake -S "$folder/probe" -B "$folder/probe/build" >"$folder/probe/log" 2>&1
}

# from_machine TITLE COMMAND...: whether to use the machine's own copy, which the command looks for.
from_machine() {
  ! $only_carried && "${@:2}" >/dev/null 2>&1 && echo "uses the machine's $1"
}

# from_carry TITLE FILE
from_carry() {
  [[ -f $carry/$2 ]] || {
    echo "$1 is needed, and build/carry/$2 is missing. Run scripts/test --gpu --prepare on a machine with a network."
    return 1
  }
  echo "uses the carried $1"
}

# archive NAME SOURCE_FOLDER COMPILER_OPTION: makes build/gpu/NAME/libNAME.a, unless it is there from the same sources.
archive() (
  mkdir -p "$folder/$1"
  cd "$folder/$1"
  digest=$(cat "$2"/*.[ch] | cksum)
  [[ ! -f digest || $(<digest) != "$digest" ]] || return 0
  rm -f ./*.o ./*.a digest
  find "$2" -maxdepth 1 -name '*.c' ! -name lua.c ! -name luac.c -print0 |
    xargs -0 -n 1 -P "$cores" "${CC:-cc}" -c -O2 -fPIC "$3"
  ar rcs "lib$1.a" ./*.o
  echo "$digest" >digest
)

cmake_accepts "# Nothing but a working compiler." || { cat "$folder/probe/log" && exit 1; }
# What an earlier run found or was given must not outlive it.
options=(-U 'LUA_*' -U 'ZLIB_*' -U 'SLEEF_*')

if ! from_machine Lua cmake_accepts "find_package(Lua 5.4 EXACT REQUIRED)"; then
  from_carry Lua lua5.4/src/lua.h
  archive lua5.4 "$carry/lua5.4/src" -DLUA_USE_LINUX
  options+=("-DLUA_INCLUDE_DIR=$carry/lua5.4/src" "-DLUA_LIBRARY=$folder/lua5.4/liblua5.4.a")
fi
if ! from_machine zlib cmake_accepts "find_package(ZLIB REQUIRED)"; then
  from_carry zlib zlib/zlib.h
  archive z "$carry/zlib" -DHAVE_UNISTD_H
  options+=("-DZLIB_INCLUDE_DIR=$carry/zlib" "-DZLIB_LIBRARY=$folder/z/libz.a")
fi
if from_machine SLEEF cmake_accepts "find_path(header sleef.h REQUIRED)" "find_library(library sleef REQUIRED)"; then
  options+=(-DTIDE_SLEEF=ON)
else
  echo "uses no SLEEF"
  options+=(-DTIDE_SLEEF=OFF)
fi

# No library for a file format is carried. Without one, its format's tests are skipped.
for library in LIBZIP JANSSON LIBPNG LIBJPEG; do
  options+=(-U "${library}_*" "-DTIDE_$library=$($only_carried && echo OFF || echo ON)")
done

cmake -S "$root" -B "$folder" "${options[@]}"
cmake --build "$folder" --parallel "$cores" --target "$@"

rm -rf "$folder/lua"
if ! from_machine LuaUnit "$folder/tide" -e 'require "luaunit"'; then
  from_carry LuaUnit lua-unit/luaunit.lua
  mkdir "$folder/lua"
  cp "$carry/lua-unit/luaunit.lua" "$folder/lua"
fi
