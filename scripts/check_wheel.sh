#!/bin/sh
# Installs the package as users would, outside the checkout, and runs the README's example and the command each time:
# the wheel, the last commit through git, and the wheel in a bare Debian that has only Python and pip.
# Arguments: a Python that has onnx and mypy, the wheel, and optionally some of "wheel", "git" and "bare".
set -eu

python=$(realpath "$(dirname "$1")")/python
wheel=$(realpath "$2")
shift 2
checkout=$PWD
as_root=$([ "$(id -u)" -eq 0 ] || echo sudo)
work=$(mktemp -d)
trap '$as_root rm -rf "$work"' EXIT
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1 PIP_CONSTRAINT="$checkout/requirements/build.txt"

mkdir "$work/trial"
cd "$work/trial"
"$python" "$checkout/tests/install/write_trial.py" "$checkout"

in_new_environment() {
  python3 -m venv --clear "$work/venv"
  # With these ccache knows the sources wherever they are cloned, and the compiler by CMake's name for it.
  TMPDIR=$work CCACHE_BASEDIR=$work CXX=${CXX:-c++} CMAKE_CXX_COMPILER_LAUNCHER=ccache \
    "$work/venv/bin/pip" install --config-settings=build-dir=build "$1"
  PATH=$work/venv/bin:/usr/bin:/bin python3 trial.py
  "$python" -m mypy --strict --python-executable "$work/venv/bin/python" readme.py manual.py
}

in_bare_root() {
  root=$work/root
  # shellcheck source=/dev/null
  suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
  $as_root debootstrap --variant=minbase --include=python3,python3-pip "$suite" "$root" >"$work/debootstrap.log"
  "$python" -m pip download --dest wheels "$wheel"
  $as_root cp -r . "$root/trial"
  $as_root env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin chroot "$root" sh -ec 'cd /trial
    pip install --quiet --break-system-packages --root-user-action=ignore --no-index --find-links wheels weftnn
    python3 trial.py'
}

for way in ${*:-wheel git bare}; do
  case $way in
    wheel) in_new_environment "$wheel" ;;
    git) in_new_environment "git+file://$checkout" ;;
    bare) in_bare_root ;;
    *) echo "There is no check named $way" >&2 && exit 2 ;;
  esac
  echo "$way: the package and its command work"
done
