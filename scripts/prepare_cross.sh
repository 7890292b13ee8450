#!/bin/bash
# Fills the folder $1 with what cmake/zig.cmake needs: zig's tools, the libraries' headers, and the source of zlib.
set -euo pipefail
cross=$(realpath -m "$1")
[ ! -e "$cross/ready" ] || exit 0
rm -rf "$cross"
mkdir -p "$cross"/{bin,include,apt/lists/partial}

zig=$(echo "$PWD"/.venv/lib/*/site-packages/ziglang/zig)
for tool in cc c++ ar ranlib; do
  printf '#!/bin/sh\nexec "%s" %s "$@"\n' "$zig" $tool >"$cross/bin/$tool"
  chmod +x "$cross/bin/$tool"
done
ln -s "$(command -v flatc)" "$cross/bin"

# /usr/include has this system's own headers too, so only the libraries' are lent.
ln -s /usr/include/{CLI,flatbuffers,fmt,hwy,nlohmann,protozero,stb,utf8,utf8.h} "$cross/include"

# From the system's own archives, with lists of our own, so that no setting changes and no root is needed.
cd "$cross/apt"
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u >sources.list
apt=(apt-get --quiet=2 -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null
  -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" source zlib >/dev/null
mv zlib-*/ ../zlib
cd .. && rm -rf apt && touch ready
