"""A scope to its components."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from blasprobe.binary import Binary
from blasprobe.detect.search import scanning
from blasprobe.detect.search.locations import Location, locations_in
from blasprobe.detect.search.scanning import Component
from blasprobe.model import Finding, Scope
from blasprobe.toolchain import Toolchain


class Found(NamedTuple):
    components: Sequence[Component] = ()
    locations: Sequence[Location] = ()
    findings: Sequence[Finding] = ()
    given: dict[Path, Binary] | None = None  # the files of --lib, with or without routines


def find_components(scope: Scope, toolchain: Toolchain) -> Found:
    sysroot = toolchain.target.sysroot
    if scope.libraries:
        given = scanning.given_files(scope.libraries, sysroot)
        return Found(scanning.given_components(given), given=given)
    findings: list[Finding] = []
    scanned, listed = itertools.tee(locations_in(scope, toolchain, findings))
    components, damaged = scanning.scan(scanned, sysroot)
    locations = list(listed)
    return Found(components, locations, [*findings, *damaged, *_fruitless(locations, components)])


def _fruitless(locations: Sequence[Location], components: Sequence[Component]) -> Iterator[Finding]:
    seen = {component.location.origin for component in components}
    for location in locations:
        if location.vendor_variable and (variable := location.origin) not in seen:
            seen.add(variable)
            message = f"{variable} names {location.folder}, which holds no BLAS library"
            yield Finding("variable-wrong", "warning", message, f"correct or unset {variable}")
