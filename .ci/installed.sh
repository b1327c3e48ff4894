#!/usr/bin/env bash
# blasprobe as users get it: from a wheel and from a git URL, away from the checkout.
set -euo pipefail
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$VENV/bin/python" -m build --outdir "$scratch/dist" . >/dev/null # the wheel comes from the sdist
cd "$scratch"
python3 -m venv env
install=(env/bin/pip install --quiet --disable-pip-version-check)
export XDG_CACHE_HOME=$scratch/cache

use() {
  env/bin/blasprobe detect >/dev/null
  env/bin/blasprobe gen-cmake --require lapack -o "$1/cmake"
  env/bin/blasprobe gen-env --require lapack -o "$1/env"
  env/bin/blasprobe build --require lapack -o "$1/ad" >/dev/null
  test -f "$(env/bin/blasprobe --cmake-dir)/BlasProbe.cmake"
  test -f "$1/ad/lib/libblasprobe_ad.so"
}

"${install[@]}" dist/*.whl
use from-wheel
"${install[@]}" --force-reinstall --no-deps "git+file://$checkout"
use from-git
