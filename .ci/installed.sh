#!/usr/bin/env bash
# blasprobe as users get it: from a wheel and from a git URL, away from the checkout.
set -euo pipefail
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$VENV/bin/python" -m build --outdir "$scratch/dist" . >/dev/null # the wheel comes from the sdist
cd "$scratch"
"$VENV/bin/python" -m venv env
install=(env/bin/pip install --quiet --disable-pip-version-check)
export XDG_CACHE_HOME=$scratch/cache

use() {
  env/bin/blasprobe detect >/dev/null
  env/bin/blasprobe gen-cmake --require lapack -o "$1/cmake"
  env/bin/blasprobe gen-env --require lapack -o "$1/env"
  env/bin/blasprobe build --require lapack -o "$1/ad" >/dev/null
  test -f "$(env/bin/blasprobe --cmake-dir)/BlasProbe.cmake"
  export BLASPROBE_AD=$1/ad
  env/bin/python examples/ad_jax/gaussian_process.py | grep -F "noise 0.1"
  env/bin/python examples/ad_torch/nearest_rotation.py | grep -Fx "loss 0.000000"
}

cp -r "$checkout/examples" .
wheel=(dist/*.whl)
"${install[@]}" --no-compile --constraint "$checkout/.ci/frameworks.txt" "${wheel[0]}[jax,torch]"
use from-wheel
"${install[@]}" --force-reinstall --no-deps "git+file://$checkout"
use from-git
