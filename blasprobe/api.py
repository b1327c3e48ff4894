"""The public Python interface, for build scripts. docs/reference/python.md describes it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack

from blasprobe import catalog, project
from blasprobe import detect as detection
from blasprobe.core import (
    Backend,
    BadInput,
    BlasprobeError,
    Code,
    Criteria,
    Finding,
    Interface,
    Linkage,
    Scope,
    Target,
    Threading,
    Unsuitable,
    WrongUsage,
)
from blasprobe.flags import line_for
from blasprobe.generate import bundle, environment, legacy_files
from blasprobe.host.output import Owner, write_files
from blasprobe.host.system import split_command
from blasprobe.platforms.offers import refuse_unless_offered
from blasprobe.platforms.toolchain import Toolchain

__all__ = [
    "Backend",
    "BlasprobeError",
    "Finding",
    "Flags",
    "Unsuitable",
    "choose",
    "detect",
    "flags",
    "prepare",
    "symbol",
    "write_env",
]

_Path = str | os.PathLike[str]


class _Options(TypedDict, total=False):
    prefix: _Path | Iterable[_Path]
    lib: _Path | Iterable[_Path]
    saved: _Path
    backend: str
    vendor: str
    min_version: str
    interface: Interface
    linkage: Linkage
    threading: Threading
    require: str | Iterable[str]
    position_independent: bool
    project: _Path | None
    cc: str
    sysroot: _Path
    emulator: str
    run: bool


class Flags(NamedTuple):
    compile: list[str]
    link: list[str]


def detect(**options: Unpack[_Options]) -> list[Backend]:
    """Every backend that is not known to differ from the options, best first, usable or not."""
    scope, criteria, target = _request(options)
    return detection.shortlist(detection.discover(scope, target, criteria), criteria)


def choose(**options: Unpack[_Options]) -> Backend:
    """The best backend that meets the options, with its link line proven. Raises if none does."""
    met: list[Finding] = []
    backend = detection.choose(*_request(options), met.append)
    return replace(backend, findings=(*met, *backend.findings))


def flags(**options: Unpack[_Options]) -> Flags:
    """The proven line of `blasprobe flags`, as lists. Its warnings go to stderr."""
    scope, criteria, target = _request(options)
    line = line_for(scope, criteria, target)
    for finding in line.findings:
        if finding.severity != "note":  # the lists have no room for it
            _say(f"{finding.severity}: {finding.message}; fix: {finding.fix}")
    return Flags(list(line.compile.exact), list(line.link.exact))


def prepare(
    backend: Backend, folder: _Path, *, cc: str = "", sysroot: _Path | None = None
) -> Flags:
    """Write a chosen backend's headers and adapters, and return the flags for standard names."""
    place, toolchain = _path(folder).absolute(), _toolchain_for(backend, cc, sysroot)
    written = bundle.make_bundle(backend, toolchain, native_names=False)
    bundle.refuse_environment(place)
    write_files(place, written.files, owner=Owner("prepare", lambda: legacy_files.of_bundle(place)))
    return Flags(written.compile_flags(backend, place), written.link_flags(place))


def write_env(
    backend: Backend,
    folder: _Path,
    *,
    cc: str = "",
    sysroot: _Path | None = None,
    emulator: str = "",
    replace: bool = False,
) -> dict[str, str]:
    """Write gen-env's prefix for a chosen backend, and return the variables to build with."""
    place, toolchain = _path(folder).absolute(), _toolchain_for(backend, cc, sysroot, emulator)
    refuse_unless_offered("gen-env", toolchain.target, "write_env")
    if not backend.position_independent:
        message = f"{backend.id} is not known to work in a shared library"
        raise WrongUsage(Code.NOT_CHOSEN, message, fix="choose it with position_independent=True")
    environment.write_environment(backend, place, toolchain, detection.rivals(toolchain), replace)
    return environment.activation(place, backend).applied_to(os.environ)


def _toolchain_for(
    backend: Backend, cc: str, sysroot: _Path | None, emulator: str = ""
) -> Toolchain:
    if backend.basis("link_flags") != "proven" and backend.status != "proven":
        message = f"the link line of {backend.id} is not proven"
        raise WrongUsage(Code.NOT_CHOSEN, message, fix="pass a backend that choose() returned")
    root = _path(sysroot) if sysroot else None
    # What was not run when it was chosen is not run now.
    runs = backend.status == "proven"
    return Toolchain(Target(split_command(cc), root, split_command(emulator), runs))


def symbol(backend: Backend, routine: str) -> str | None:
    """The backend's own name for `dgemm` or `cblas_dgemm`, or None if it has no such routine."""
    name = catalog.canonical(routine)
    return catalog.mangle(name, backend.spelling) if name and name in backend.routines else None


def _path(name: _Path) -> Path:
    return Path(os.path.expanduser(name))


def _paths(value: _Path | Iterable[_Path] | None) -> tuple[Path, ...]:
    return tuple(map(_path, [value] if isinstance(value, str | os.PathLike) else value or ()))


def _request(options: _Options) -> tuple[Scope, Criteria, Target]:
    if unknown := sorted(options.keys() - _Options.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    named = (options.get("saved"), options.get("sysroot"))
    saved, sysroot = (_path(name) if name else None for name in named)
    require = options.get("require") or ()
    criteria = Criteria(
        options.get("backend"),
        options.get("vendor"),
        options.get("interface"),
        options.get("linkage"),
        options.get("threading"),
        (require,) if isinstance(require, str) else tuple(require),
        options.get("position_independent", False),
        min_version=options.get("min_version"),
    )
    cc, emulator = (
        split_command(options.get("cc") or ""),
        split_command(options.get("emulator") or ""),
    )
    scope = Scope(_paths(options.get("prefix")), _paths(options.get("lib")), saved)
    target = Target(cc, sysroot and sysroot.absolute(), emulator, options.get("run", True))
    if start := options.get("project", "."):
        criteria = _with_project(criteria, scope, _path(start))
    return scope, _resolved(criteria, scope, target), target


def _with_project(criteria: Criteria, scope: Scope, start: Path) -> Criteria:
    if not start.is_dir():
        message = f"the project {start} is not a folder"
        raise BadInput(Code.PATH_MISSING, message, fix="name the folder that holds its file")
    lookup = project.look_up(start)
    for finding in lookup.findings:
        _say(f"{finding.severity}: {finding.message}")
    criteria = project.with_project(criteria, scope, lookup.file)
    if criteria.origin:
        _say(str(criteria.origin))
    return criteria


def _resolved(criteria: Criteria, scope: Scope, target: Target) -> Criteria:
    if not criteria.wants_fastest:
        return criteria
    refuse_unless_offered("bench", target, "the backend `fastest`")
    from blasprobe.bench import Contest

    contest = Contest.among(scope, criteria, target)
    winner, _ = contest.known_winner() or contest.winner(contest.run(lambda _done, _total: None))
    return replace(criteria, id=winner)


def _say(text: str) -> None:
    print(f"blasprobe: {text}", file=sys.stderr)
