#!/usr/bin/env bash
# Runs both commands of the README, on the last commit, in a new minimal Debian with no compiler and no CUDA toolkit;
# and installs the package that this builds in another. It must be run as root, and takes as long as scripts/test.
# usage: scripts/tools/fresh_debian.sh [--no-tests] [RELEASE [MIRROR] | FOLDER]
# FOLDER is a root that `debootstrap --variant=minbase` made earlier, and is left as it is.
set -euo pipefail
# shellcheck source=scripts/tools/setup.sh
source "$(dirname "$0")/setup.sh"

tests=true
[[ ${1:-} != --no-tests ]] || { tests=false && shift; }
((EUID == 0)) || { echo "debootstrap and chroot need root." >&2 && exit 2; }
need debootstrap:debootstrap git:git
work=$(mktemp -d /var/tmp/tide-debian-XXXXXX)
trap 'rm -rf --one-file-system "$work"' EXIT

# within ROOT COMMAND. What it mounts is its own, and so goes when it ends.
within() {
  # shellcheck disable=SC2016
  unshare --mount bash -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; mount --rbind /sys "$0/sys"
    exec chroot "$0" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin ${http_proxy:+"http_proxy=$http_proxy"} \
      bash -eo pipefail -c "$1"' "$work/$1" "$2"
}

if [[ -d ${1:-} ]]; then
  cp -aT "$1" "$work/builder"
else
  debootstrap --variant=minbase "${1:-bookworm}" "$work/builder" "${@:2}" >"$work/log" || { cat "$work/log" && exit 1; }
fi
cp /etc/hosts "$work/builder/etc" # which debootstrap leaves to the installer
cp -a "$work/builder" "$work/user"
mkdir "$work/builder/tide"
git -C "$root" archive HEAD | tar -x -C "$work/builder/tide"

move_package() {
  within builder 'apt-get install -qq -y --no-install-recommends dpkg-dev file; cd /tide/build; cpack' &&
    mv "$work"/builder/tide/build/tide_*.deb "$work/user/tide.deb" &&
    within user 'apt-get update -qq; apt-get install -qq -y --no-install-recommends /tide.deb'
}

check "scripts/run" within builder 'cd /tide; scripts/run | grep "^they agree"'
check "a build of everything" within builder "cd /tide; cmake --build build --parallel $(nproc)"
check "the package installs" move_package
check "package: the experiment" within user 'tide /usr/share/tide/experiments/variance.lua | grep "^they agree"'
check "package: libraries that are opened on first use" within user 'tide -e "
  local tide = require [[tide]]
  tide.save([[/tmp/a.npz]], { a = tide.eye(2) * 3 })
  assert(tide.linalg.det(tide.load([[/tmp/a.npz]]).a):item() == 9)"'
check "package: the stock Lua" within user 'apt-get install -qq -y --no-install-recommends lua5.4
  lua5.4 /usr/share/tide/experiments/variance.lua | grep "^they agree"'
if $tests; then
  suite "scripts/test" within builder 'cd /tide; scripts/test'
else
  skip "scripts/test" "--no-tests was given"
fi
report
