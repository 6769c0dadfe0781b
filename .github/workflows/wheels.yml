# Builds the Python package's wheel on each system, and tests it in a new environment.
name: Wheels
on: [push, pull_request, workflow_dispatch]
permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, windows-2022, macos-14]
        python: ["3.10", "3.11", "3.12", "3.13"]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}

      - name: Build and test for Linux
        if: runner.os == 'Linux'
        run: tools/wheel

      - name: Build for macOS
        if: runner.os == 'macOS'
        env:
          MACOSX_DEPLOYMENT_TARGET: "14.0" # That of Homebrew's libraries, which the wheel holds.
        run: |
          brew install cli11 eigen flatbuffers fmt glib isa-l libcsv libzip llvm ninja nlohmann-json pkgconf protozero rapidjson xxhash
          # The system's C++ library lacks stop_token, and from_chars for reals.
          llvm=$(brew --prefix llvm)
          export CC=$llvm/bin/clang CXX=$llvm/bin/clang++ CXXFLAGS=-D_LIBCPP_DISABLE_AVAILABILITY
          export LDFLAGS="-L$llvm/lib/c++ -Wl,-rpath,$llvm/lib/c++"
          python -m pip install build delocate
          python -m build --wheel --outdir build/plain
          delocate-wheel --wheel-dir build/wheel build/plain/*.whl

      - name: Install MinGW-w64 and the libraries
        if: runner.os == 'Windows'
        id: msys2
        uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          pacboy: >-
            cli11:p cmake:p eigen3:p flatbuffers:p fmt:p gcc:p glib2:p isa-l:p libzip:p ninja:p nlohmann-json:p pkgconf:p
            rapidjson:p xxhash:p
      - name: Fetch protozero, which MSYS2 lacks
        if: runner.os == 'Windows'
        uses: actions/checkout@v4
        with:
          repository: mapbox/protozero
          ref: v1.7.1
          path: build/protozero
      - name: Fetch libcsv, which it lacks too
        if: runner.os == 'Windows'
        uses: actions/checkout@v4
        with:
          repository: rgamble/libcsv
          path: build/libcsv
      - name: Build for Windows
        if: runner.os == 'Windows'
        env:
          MSYS2: ${{ steps.msys2.outputs.msys2-location }}
          CMAKE_GENERATOR: Ninja
          CC: gcc
          CXX: g++
        run: |
          python=$(command -v python) # MSYS2 has one too.
          mingw=$(cygpath "$MSYS2")/ucrt64
          export PATH=$mingw/bin:$PATH
          cp -r build/protozero/include/protozero build/libcsv/csv.h "$mingw/include"
          gcc -O2 -c build/libcsv/libcsv.c -o build/libcsv.o && ar rcs "$mingw/lib/libcsv.a" build/libcsv.o
          "$python" -m pip install build delvewheel
          "$python" -m build --wheel --outdir build/plain
          "$python" -m delvewheel repair --analyze-existing-exes --wheel-dir build/wheel build/plain/*.whl
          echo "$MSYS2/ucrt64/bin" >>"$GITHUB_PATH"
          echo "PYTHON=$python" >>"$GITHUB_ENV"

      - name: Test
        if: runner.os != 'Linux'
        run: |
          "${PYTHON:-python}" -m pip install numpy onnx pytest
          INGOT_WHEEL=$(echo build/wheel/*.whl) "${PYTHON:-python}" -m pytest --confcutdir tests/wheel tests/wheel

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}-${{ matrix.python }}
          path: build/wheel/*.whl
