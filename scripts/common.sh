# What the scripts share. Sourcing it moves to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# CMakePresets.json names this folder too.
venv="$HOME/.cache/braze/venv"
export PATH="$venv/bin:$PATH"
export PYTHONPATH="$PWD/python${PYTHONPATH:+:$PYTHONPATH}"
# Lets every checkout use the objects that another has compiled.
export CCACHE_BASEDIR="$PWD" CCACHE_NOHASHDIR=1

install_debian_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -q
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qy --no-install-recommends "${missing[@]}"
}

# Builds the given targets, or all.
build() {
  [[ -f build/build.ninja ]] || cmake --preset dev
  ninja -C build -j "$(nproc)" "$@"
}
