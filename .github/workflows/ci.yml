name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:12
    timeout-minutes: 60
    steps:
      # Without git, the checkout is a bare copy of the files.
      - name: Install git
        run: |
          apt-get -qq update
          apt-get -qq install -y --no-install-recommends ca-certificates git
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0  # the tests install earlier releases from the history
      - run: bash .ci/run

  # The commands that every system has, on a real OpenBLAS. Job `test` runs these under Wine too.
  portable:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: windows-2025, compiler: gcc }
          - { runner: windows-2025, compiler: cl }
          - { runner: macos-15, compiler: clang }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    env:
      CC: ${{ matrix.compiler }}
      BLASPROBE_TEST_BACKENDS: ${{ github.workspace }}/build/backends
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install blasprobe and OpenBLAS
        shell: bash
        run: |
          python -m pip install --quiet . cmake ninja pytest
          python -m pip install --quiet --prefix build/backends/scipy-openblas32 scipy-openblas32
      - name: Enter Visual Studio's environment
        if: matrix.compiler == 'cl'
        shell: pwsh
        run: |
          $vswhere = "${env:ProgramFiles(x86)}/Microsoft Visual Studio/Installer/vswhere.exe"
          $studio = & $vswhere -latest -property installationPath
          & "$studio/Common7/Tools/Launch-VsDevShell.ps1" -Arch amd64 -SkipAutomaticLocation
          foreach ($name in "PATH", "INCLUDE", "LIB") {
            Add-Content $env:GITHUB_ENV "$name=$([Environment]::GetEnvironmentVariable($name))"
          }
      - run: python -m pytest --confcutdir=tests/portable tests/portable
      - name: Prove the system's own library
        if: runner.os == 'macOS'
        run: blasprobe check --vendor accelerate --require lapack

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install OpenBLAS
        run: |
          sudo apt-get -qq update
          sudo apt-get -qq install -y libopenblas-dev
      - uses: ./
        with:
          vendor: openblas
          min-version: "0.3.20"
          interface: lp64
          require: cblas lapack
