#!/bin/sh
# Installs the packages of a list in requirements/ that this machine lacks. Without apt, or after --only-name, it only
# names them.
set -eu

installs=yes
if [ "$1" = --only-name ]; then
  installs=
  shift
fi

packages=$(grep -v '^#' "$1" | xargs)

if ! command -v apt-get >/dev/null; then
  echo "This system has no apt. If a step below fails, install its equivalents of Debian's: $packages" >&2
  exit 0
fi

missing=
for package in $packages; do
  dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
    missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Missing Debian packages:$missing" >&2
if [ -z "$installs" ]; then
  echo "If a step below fails, 'make setup' installs them." >&2
  exit 0
fi
as_root=
if [ "$(id -u)" -ne 0 ]; then
  as_root=sudo
  if ! command -v sudo >/dev/null; then
    echo "There is no sudo here. As root, run: apt-get update && apt-get install$missing" >&2
    exit 1
  fi
fi
echo "Installing them with ${as_root:+sudo }apt-get" >&2
# One unreachable source fails the update, but need not fail the installation.
$as_root apt-get update -qq || true
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing || {
  sed -n 's/^# //p' "$1" >&2
  exit 1
}
