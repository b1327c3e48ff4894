# shellcheck shell=bash
# Functions for .ci/install.d/*.sh. Each fills one prefix under $BLASPROBE_TEST_BACKENDS, once.

# fetch NAME COMMAND...: runs COMMAND with the new folder as its first argument.
fetch() {
  local prefix=${BLASPROBE_TEST_BACKENDS:?}/$1 command=$2
  shift 2
  [[ -d $prefix ]] && return
  rm -rf "$prefix.part"
  mkdir -p "$prefix.part"
  "$command" "$prefix.part" "$@"
  mv "$prefix.part" "$prefix"
}

# from_wheels PREFIX PLATFORM[,PLATFORM...] REQUIREMENT...: laid out as by pip install --prefix.
from_wheels() {
  local prefix=$1 platforms=$2 site=lib/python3.11/site-packages
  shift 2
  [[ $platforms == win* ]] && site=Lib/site-packages
  # shellcheck disable=SC2086
  "${VENV:?}/bin/python" -m pip download --quiet --disable-pip-version-check --no-deps \
    --only-binary=:all: --python-version 3.11 --platform ${platforms//,/ --platform } \
    --dest "$prefix/wheels" "$@"
  for wheel in "$prefix"/wheels/*.whl; do
    "$VENV/bin/python" -m zipfile -e "$wheel" "$prefix/$site"
  done
  find "$prefix" -type f \( -path '*/bin/*' -o -name '*.so*' \) -exec chmod +x {} +
  for data in "$prefix/$site"/*.data/data; do
    [[ -d $data ]] || continue
    cp -rlf "$data/." "$prefix"
    rm -r "${data%/data}"
  done
  rm -r "$prefix/wheels"
}

# from_debs PREFIX ARCHITECTURE PACKAGE...: with apt state of its own, so dpkg's is untouched.
from_debs() {
  local prefix=$1 architecture=$2
  local state=$BLASPROBE_TEST_BACKENDS/.apt-$architecture
  shift 2
  local apt=(apt-get -qq -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=/dev/null"
    -o "Dir::Cache=$state/cache" -o "APT::Architecture=$architecture"
    -o "APT::Architectures=$architecture" -o Acquire::Languages=none -o APT::Sandbox::User=root)
  if [[ ! -d $state ]]; then
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
    "${apt[@]}" update || true # an unrelated source may fail; the download decides
  fi
  (cd "$prefix" && "${apt[@]}" download "$@")
  for package in "$prefix"/*.deb; do dpkg -x "$package" "$prefix" && rm "$package"; done
}

# conda_prefix NAME SPEC...: from conda-forge. Such a prefix cannot be moved, so not through fetch.
conda_prefix() {
  local prefix=${BLASPROBE_TEST_BACKENDS:?}/$1
  shift
  [[ -d $prefix/conda-meta ]] ||
    micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "$@"
}

# The wheel platforms of a machine, for from_wheels.
manylinux() {
  local machine=${1:-$(uname -m)}
  echo "manylinux_2_28_$machine,manylinux_2_27_$machine,manylinux_2_26_$machine,manylinux2014_$machine"
}
