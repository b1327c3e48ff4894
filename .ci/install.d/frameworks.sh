# shellcheck shell=bash
# The hosts of the AD runtime's front ends.
"$VENV/bin/python" -m pip install --quiet --disable-pip-version-check \
  --requirement .ci/frameworks.txt
