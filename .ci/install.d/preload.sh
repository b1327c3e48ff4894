# shellcheck shell=bash
# A real PyTorch on MKL, in an environment of its own. Only x86_64 has such a build.

# Importing it and multiplying tensors needs only one of its dependencies.
torch_from_wheel() {
  "$VENV/bin/python" -m venv --without-pip "$1"
  "$VENV/bin/python" -m pip --python "$1/bin/python" install --quiet --disable-pip-version-check \
    --no-deps --no-compile torch==2.13.0+cpu typing-extensions
}

# PyPI has only the CUDA build, of several GB, so the CPU wheel is used where pip is offered it.
if [[ $(uname -m) == x86_64 && ! -d $BLASPROBE_TEST_BACKENDS/torch ]]; then
  if "$VENV/bin/python" -m pip install --quiet --dry-run --no-deps --ignore-installed \
    torch==2.13.0+cpu 2>/dev/null; then
    fetch torch torch_from_wheel
  else
    conda_prefix torch 'pytorch=2.13.0=cpu_mkl_*' python=3.11
  fi
fi
