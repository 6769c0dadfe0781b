# shellcheck shell=bash
# What the scripts in tools/, samples/ and .ci/ share: installing what the machine lacks, and building.
# Sourcing this file moves to the top of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

step() { printf '\n== %s\n' "$*" >&2; }

show() {
  echo "\$ $*"
  "$@"
}

# install_packages PACKAGE[:COMMAND]...
# Installs the Debian packages that are missing. One that names a command is not needed if that is on PATH.
install_packages() {
  local entry missing=() as_root=()
  for entry in "$@"; do
    if [[ $entry == *:* ]]; then
      command -v "${entry#*:}" >/dev/null || missing+=("${entry%:*}")
    elif [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$entry" 2>/dev/null) != installed ]]; then
      missing+=("$entry")
    fi
  done
  ((${#missing[@]})) || return 0

  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. If the build fails, install the equivalents of: ${missing[*]}" >&2
    return 0
  fi
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "error: packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  step "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

install_build_packages() {
  install_packages g++:c++ gcc:cc binutils:ar cmake:cmake ninja-build:ninja pkg-config:pkg-config nlohmann-json3-dev \
    libeigen3-dev libprotozero-dev libfmt-dev libcli11-dev libmimalloc-dev libxxhash-dev libzip-dev libglib2.0-dev \
    rapidjson-dev libflatbuffers-dev libisal-dev libcsv-dev
}

install_windows_packages() {
  install_packages g++-mingw-w64-x86-64-win32:x86_64-w64-mingw32-g++ wine:wine wine64
}

# For the interpreter in $python.
install_python_headers() {
  "$python" -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
    install_packages python3-dev
}

# build TARGET [CMAKE_OPTION...]
build() {
  local target=$1 generator=()
  shift
  install_build_packages
  # Only .cpp models need Clang.
  [[ $target != all && $target != ingot_tools ]] || install_packages libclang-19-dev libclang-cpp19-dev llvm-19-dev
  step "Building Ingot"
  [[ -e build/CMakeCache.txt ]] || generator=(-G Ninja -DINGOT_BUILD_TESTS=OFF)
  cmake -S . -B build "${generator[@]}" --log-level=WARNING "$@" >&2
  cmake --build build --target "$target" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
}

# Builds the Python package for the interpreter in $python, which must have nanobind, and puts it on PYTHONPATH.
build_package() {
  install_python_headers
  build ingot_package -DINGOT_BUILD_PYTHON=ON -DPython_EXECUTABLE="$python"
  export PYTHONPATH=$PWD/build/python${PYTHONPATH:+:$PYTHONPATH}
}

# use_python FOLDER REQUIREMENTS_FILE
# Sets $python to an interpreter that has the requirements: that of a virtual environment in FOLDER, or
# $INGOT_PYTHON, which is taken as it is.
use_python() {
  local folder=$1 requirements=$2
  python=${INGOT_PYTHON:-$PWD/$folder/bin/python}
  [[ -z ${INGOT_PYTHON:-} ]] || return 0

  if ! "$python" -m pip --version &>/dev/null; then
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv
    python3 -m venv --clear "$folder"
  fi
  local installed=$folder/installed-${requirements//\//-}
  if ! cmp -s "$requirements" "$installed"; then
    step "Installing the Python packages of $requirements"
    "$python" -m pip install --quiet --disable-pip-version-check --requirement "$requirements" >&2
    cp "$requirements" "$installed"
  fi
}
