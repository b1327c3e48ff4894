# shellcheck shell=bash
# What `make test` fetches too. It needs only pip.
openblas=0.3.34.481.3

fetch scipy-openblas32 from_wheels "$(manylinux)" "scipy-openblas32==$openblas"
fetch scipy-openblas64 from_wheels "$(manylinux)" "scipy-openblas64==$openblas"
# The last release whose symbols have the standard names.
fetch plain-openblas from_wheels "$(manylinux)" scipy-openblas32==0.3.23.293.2
fetch numpy126 from_wheels "$(manylinux)" numpy==1.26.4
fetch cmake-3.22 from_wheels "$(manylinux)" cmake==3.22.6 # the oldest that the modules support
fetch cmake-3.24 from_wheels "$(manylinux)" cmake==3.24.3 # the oldest that takes a provider
fetch macos-scipy-openblas64 from_wheels macosx_14_0_arm64 "scipy-openblas64==$openblas"
fetch windows-scipy-openblas64 from_wheels win_amd64 "scipy-openblas64==$openblas"
if [[ $(uname -m) == x86_64 ]]; then
  fetch enzyme-ad from_wheels "$(manylinux)" enzyme-ad==0.0.16 # 460 MB, with a Clang inside
fi
