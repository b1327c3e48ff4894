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
    timeout-minutes: 40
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
