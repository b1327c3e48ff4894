"""The names by which a build on this machine could link some BLAS."""

from __future__ import annotations

import re

from blasprobe.binary import read_binary
from blasprobe.core import BadInput, Rival
from blasprobe.detect.search import scanner
from blasprobe.detect.search.locations import build_locations, promising
from blasprobe.platforms import link_inputs
from blasprobe.platforms.toolchain import Toolchain


def rivals(toolchain: Toolchain) -> list[Rival]:
    """Judged by content: many libraries that are no BLAS have a name like one."""
    found: dict[str, Rival] = {}
    for location in build_locations(toolchain):
        # A shared library is quicker to read than the archive of the same name.
        for file in reversed(scanner.library_names(location.folder)):
            named = re.fullmatch(r"lib([\w+-]+)\.(so|a)", file)
            if not named or named[1] in found or not promising().search(file):
                continue
            path = location.folder / file
            try:
                binary = read_binary(link_inputs(path, toolchain.target.sysroot)[0])
            except BadInput:
                continue
            part = next(scanner.components_of(binary, [path], location), None)
            if part and part.apis and binary.machine == toolchain.machine:
                found[named[1]] = Rival(named[1], path, part.vendor.id, part.apis)
    return list(found.values())
