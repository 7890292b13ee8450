#!/bin/sh
# Configures the build folder $1 with the CMake options after it, unless that has been done already. Installs nothing.
set -eu
build=$1
shift

# A file that is being edited is compiled apart from its folder, so that the next edit costs only that file.
edited=$({ git diff --name-only --relative HEAD -- '*.cc' && git ls-files --others --exclude-standard '*.cc'; } 2>/dev/null || true)
[ "$(echo "$edited" | wc -l)" -le 20 ] || edited=

python=OFF
ls -d .venv/lib/*/site-packages/nanobind >/dev/null 2>&1 && python=ON

set -- -DWEFT_COMPILE_APART="$(echo "$edited" | paste -sd';')" -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache || true)" \
  -DWEFT_UNIT_FILES=3 -DWEFT_BUILD_PYTHON=$python -DWEFT_BUILD_TESTS=ON -DWEFT_BUILD_EXAMPLES=ON -DWEFT_BUILD_BENCHMARKS=ON "$@"
[ $python = OFF ] || set -- -DPython_EXECUTABLE="$PWD/.venv/bin/python" "$@"
record=$build/configured-with
if [ -f "$build/CMakeCache.txt" ] && [ "$(cat "$record" 2>/dev/null)" = "$*" ]; then
  exit 0
fi

scripts/install_debian_packages.sh --only-name requirements/debian-build.txt
[ $python = ON ] || echo "Leaving out the Python package, since .venv lacks nanobind. 'make setup' installs it." >&2
rm -f "$record"
cmake -S . -B "$build" -G Ninja "$@" >/dev/null
echo "$*" >"$record"
