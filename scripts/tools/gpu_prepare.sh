#!/usr/bin/env bash
# Gathers the sources of Lua, zlib and LuaUnit into build/carry, from this Debian or Ubuntu machine's own mirrors.
# It needs no root, and leaves apt's configuration and state as they are.
set -euo pipefail
# shellcheck source=scripts/tools/setup.sh
source "$(dirname "$0")/setup.sh"
shopt -s nullglob

command -v apt-get >/dev/null || {
  echo "--prepare needs apt. Elsewhere, unpack the sources into build/carry/lua5.4, zlib and lua-unit." >&2
  exit 1
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch"/{sources,lists/partial,cache,carry}
private=(-o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$scratch/sources"
  -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache" -o "APT::Sandbox::User=$(id -un)")

# Copies the configured entries, in both of apt's formats, as entries for source packages.
derive_sources() {
  local list='' parts='' file
  eval "$(apt-config shell list Dir::Etc::SourceList/f parts Dir::Etc::SourceParts/d)"
  for file in "$list" "$parts"*.list; do
    [[ ! -f $file ]] || sed -nE 's/^[[:space:]]*deb(-src)?[[:space:]]/deb-src /p' "$file"
  done | sort -u >"$scratch/sources/all.list"
  for file in "$parts"*.sources; do
    sed 's/^Types:.*/Types: deb-src/I' "$file" >"$scratch/sources/${file##*/}"
  done
}

# Unpacks the upstream archive of the newest version that the mirror holds; its index may list more than it has.
# Unpacking here spares the other machine the decompressors.
fetch() {
  local package=$1 versions version archives
  mkdir "$scratch/$package" "$scratch/carry/$package"
  cd "$scratch/$package"
  mapfile -t versions < <(apt-cache "${private[@]}" showsrc --only-source "$package" 2>>"$scratch/apt.log" |
    sed -n 's/^Version: //p' | sort -urV)
  for version in "${versions[@]}"; do
    apt-get "${private[@]}" -qq source --only-source --download-only --tar-only "$package=$version" \
      >>"$scratch/apt.log" 2>&1 || continue
    archives=(./*.orig.tar.{gz,bz2,xz,zst})
    tar -xf "${archives[0]}" -C "$scratch/carry/$package" --strip-components=1 --no-same-owner
    echo "$package $version"
    return
  done
  cat "$scratch/apt.log" >&2
  echo "apt could not fetch the source package $package." >&2
  return 1
}

derive_sources
# An entry that offers no sources fails the update, and need not stop the rest.
apt-get "${private[@]}" -qq update >"$scratch/apt.log" 2>&1 || true
for package in lua5.4 zlib lua-unit; do
  fetch "$package"
done
# A copy of the working tree may come without its history.
git -C "$root" describe --always --dirty >"$scratch/carry/commit" 2>/dev/null || rm "$scratch/carry/commit"

mkdir -p "$root/build"
rm -rf "$root/build/carry"
mv "$scratch/carry" "$root/build/carry"
echo "Copy build/carry ($(du -sh "$root/build/carry" | cut -f1)) with the tree, and run scripts/test --gpu there."
