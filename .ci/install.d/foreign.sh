# shellcheck shell=bash
# Real libraries for Windows, musl and macOS, and a Windows with Python and GCC under Wine.
# tests/support/foreign.py says what each prefix is for.
openblas=0.3.34.481.8

for_windows() { conda_prefix "$1" --platform win-64 "${@:2}"; }

# Not 3.12 or later, which abort in platform.uname() under Wine 8. Wine's own pip would be slow.
windows_python() {
  local prefix=$BLASPROBE_TEST_BACKENDS/windows-python wanted
  for_windows windows-python python=3.11
  rm -rf "${prefix:?}/lib" # micromamba's copy of pip, which differs from Lib only by case
  # colorama is named because pip reads markers for Linux, whatever --platform says.
  wanted=$("$VENV/bin/python" -c 'import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], "cmake", "colorama", "ninja", "numpy==2.4.6", "pytest", sep="\n")' <pyproject.toml)
  [[ -f $prefix/wanted.txt && $(<"$prefix/wanted.txt") == "$wanted" ]] && return
  "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check --upgrade \
    --target "$prefix/Lib/site-packages" --platform win_amd64 --python-version 3.11 \
    --only-binary=:all: --requirement <(echo "$wanted")
  echo "$wanted" >"$prefix/wanted.txt"
}

wine_prefix() {
  export WINEPREFIX=$1 WINEDEBUG=-all WINEDLLOVERRIDES='winemenubuilder.exe,mscoree,mshtml=d'
  wine winecfg -v win10 >/dev/null 2>&1
  wineserver --wait
  # Wine 8's own ucrtbase has no cabsf, so cheev_ aborts in an OpenBLAS that MSVC built.
  cp --remove-destination "$BLASPROBE_TEST_BACKENDS/windows-conda-openblas/ucrtbase.dll" \
    "$1/drive_c/windows/system32/"
}

conda_for_windows() {
  for_windows windows-conda-openblas libopenblas=0.3.31
  [[ $(uname -m) == x86_64 ]] || return 0
  fetch wine wine_prefix &
  local wine=$!
  # These two share one download.
  for_windows windows-mkl mkl=2025.3.0 mkl-devel=2025.3.0
  for_windows windows-conda-mkl mkl=2025.3.0 'libblas=3.11.0=*mkl' libcblas liblapack
  for_windows windows-gcc m2w64-gcc
  windows_python
  wait "$wine"
}
conda_for_windows &
conda=$!

fetch windows-scipy-openblas32 from_wheels win_amd64 "scipy-openblas32==$openblas"
fetch windows-arm64-scipy-openblas32 from_wheels win_arm64 "scipy-openblas32==$openblas"
fetch windows-numpy from_wheels win_amd64 numpy==2.4.6
fetch windows-aocl from_wheels win_amd64 aoclda==5.3.0
fetch musl-scipy-openblas32 from_wheels "musllinux_1_2_$(uname -m)" "scipy-openblas32==$openblas"
fetch macos-arm64-scipy-openblas32 from_wheels macosx_14_0_arm64 "scipy-openblas32==$openblas"
fetch macos-numpy-openblas from_wheels macosx_11_0_arm64 numpy==2.4.6
fetch macos-numpy-accelerate from_wheels macosx_14_0_arm64 numpy==2.4.6
wait "$conda"
