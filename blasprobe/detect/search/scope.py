"""A scope to its components."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from blasprobe.core import Code, Finding, Scope
from blasprobe.detect.search import scanner
from blasprobe.detect.search.locations import Location, locations_in
from blasprobe.detect.search.scanner import Component
from blasprobe.platforms.toolchain import Toolchain


class Found(NamedTuple):
    components: Sequence[Component] = ()
    locations: Sequence[Location] = ()
    findings: Sequence[Finding] = ()
    given: Sequence[Path] | None = None  # the files of --lib, with or without routines
    unread: Mapping[Path, Finding] = {}  # files that are named like a BLAS


def find_components(scope: Scope, toolchain: Toolchain) -> Found:
    sysroot = toolchain.target.sysroot
    if scope.libraries:
        components, given = scanner.given(scope.libraries, sysroot, toolchain.machine)
        return Found(components, given=tuple(given))
    findings: list[Finding] = []
    scanned, listed = itertools.tee(locations_in(scope, toolchain, findings))
    components, unread = scanner.scan(scanned, sysroot, toolchain.machine)
    locations = list(listed)
    findings += (_with_origin(finding, path, locations) for path, finding in unread.items())
    troubled = {location.origin for location in locations if _holds(location, unread)}
    fruitful = {c.location.origin for c in components}
    # A folder is searched once, so an earlier variable may have the credit for this one's library.
    folders = {Path(os.path.realpath(c.location.folder)) for c in components}
    fruitful |= {at.origin for at in locations if at.vendor_variable and _is_above(at, folders)}
    findings += _fruitless(locations, troubled | fruitful)
    return Found(components, locations, findings, unread=unread)


def _holds(location: Location, paths: Iterable[Path]) -> bool:
    return any(location.folder in (path, path.parent) for path in paths)


def _is_above(location: Location, folders: Iterable[Path]) -> bool:
    root = os.path.realpath(location.folder)
    return any(folder.is_relative_to(root) for folder in folders)


def _with_origin(finding: Finding, path: Path, locations: Sequence[Location]) -> Finding:
    origin = next(location.origin for location in locations if _holds(location, [path]))
    return replace(finding, evidence=(f"found through {origin}, and passed over",))


def _fruitless(locations: Sequence[Location], seen: set[str]) -> Iterator[Finding]:
    for location in locations:
        if location.vendor_variable and (variable := location.origin) not in seen:
            seen.add(variable)
            message = f"{variable} names {location.folder}, which holds no BLAS library"
            yield Finding(Code.VARIABLE_WRONG, "warning", message, f"correct or unset {variable}")
