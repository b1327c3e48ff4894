"""What keeps a program from starting, or a plug-in from being opened."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog, detect
from blasprobe.binary import try_read
from blasprobe.core import Code, Finding, Severity
from blasprobe.host.system import MACHINE
from blasprobe.platforms import (
    PRELOAD_SOURCES,
    Linux,
    Loaded,
    default_system,
    system_of,
)
from blasprobe.program import abi, plugins, python, symbols
from blasprobe.program.records import File, Program, found, why

_PLACES_SHOWN = 8


def unloadable(program: Program) -> Iterator[Finding]:
    """What would stop the program from starting, or a module that calls BLAS from loading."""
    for group in (program.loaded, *filter(program.uses_blas, program.modules), program.private):
        fatal = group is program.loaded or (group is program.private and not program.modules)
        yield from _absent(program, group, "error" if fatal else "warning")
    yield from _without_loader(program)
    yield from _outdated(program, program.loaded, program.loaded)


def obstacles(program: Program) -> Iterator[Finding]:
    """What `unloadable` finds, graded for `check`, and what stops a library as it is opened."""
    yield from _absent(program, program.private, "error")
    for group in program.groups():
        if program.concerns(group):
            yield from _absent(program, group, "error")
            yield from _outdated(program, group, (*program.loaded, *group))
            if program.loader.minds_executable_stacks:
                yield from _executable_stacks(program, group)
            if program.system.has_one_namespace:
                yield from _kernels_out_of_scope(program, group)
        elif not all(entry.binary for entry in group):
            # Packages ship optional libraries and test programs, and leave their needs to users.
            is_usual = plugins.is_opened(program, group) or python.is_installed(program.path)
            yield from _absent(program, group, "note" if is_usual else "warning")
    if program.concerns(program.loaded):
        yield from _without_loader(program)


def _without_loader(program: Program) -> Iterator[Finding]:
    loader = program.binary.interpreter
    native = program.binary.machine == MACHINE and program.loader.root == Path("/")
    native &= program.system is default_system()
    if loader and native and not os.path.exists(loader):
        message = f"{program.path.name} needs the loader {loader}, which was not found"
        fix, files = "install it, or name --sysroot", (program.binary.path,)
        yield Finding(Code.DEPENDENCY_MISSING, "error", message, fix, files=files, cause=loader)


def _outdated(
    program: Program, group: Sequence[Loaded], scope: Sequence[Loaded]
) -> Iterator[Finding]:
    for file in found(group):
        for library, version in program.loader.missing_versions(file.binary, scope):
            yield Finding(
                Code.DEPENDENCY_VERSION,
                "error",
                f"{file.path.name} needs version {version} of {library.name}, which lacks it",
                f"make the loader find the {library.name} that it was built with",
                (f"{library.path}: {why(library)}",),
                files=(file.path,),
                cause=f"{library.path} {version}",
            )


def _absent(program: Program, group: Sequence[Loaded], severity: Severity) -> Iterator[Finding]:
    missing = [entry for entry in group if not entry.binary]
    hosts = plugins.assumed_hosts(program, group) if missing else ()
    for entry in missing:
        if entry.reason.source in PRELOAD_SOURCES:
            yield Finding(
                Code.PRELOAD_IGNORED,
                "warning",
                f"{entry.name} in {entry.reason} cannot be loaded, and the program runs without it",
                "correct the path; the loader splits it at spaces and colons, "
                "and skips other machines",
            )
        elif not any(host.supplies(plugins.name_of(entry)) for host in hosts):
            is_spared = severity == "error" and _may_do_without(program, group, entry)
            yield replace(_missing(program, entry), severity="warning" if is_spared else severity)


def _may_do_without(program: Program, group: Sequence[Loaded], entry: Loaded) -> bool:
    """Whether only forwarders that nothing uses lead to a library, or only a late call that is
    not to BLAS."""
    binder = program.loader.binder((*program.loaded, *group))
    asked = {
        symbol
        for user in group
        for symbol, library in binder.imports(user)
        if entry in binder.bind(symbol, library).route
    }
    if entry.is_delayed:
        return not symbols.routines_among(asked) and not detect.promising().search(entry.name)
    user = entry.parent.binary if entry.parent else None
    is_forwarded = bool(user and any(to == entry.name for to, _ in user.forwards.values()))
    return is_forwarded and not asked and entry.parent is not group[0]


def _missing(program: Program, entry: Loaded) -> Finding:
    user = entry.parent.binary if entry.parent and entry.parent.binary else program.binary
    fix = program.loader.advice(entry, None)
    if not program.system.owns(user):
        state = f"is not for {program.system.title}"
        evidence = [f"{user.path} is for {system_of(user).title}"]
        fix = f"use a build of {user.path.name} for {program.system.title}"
    elif entry.error:
        state, evidence, fix = "cannot be loaded", [entry.error], "install it again"
    else:
        places = program.loader.candidates(entry.name, entry.parent)
        looked = dict.fromkeys(
            f"looked in {os.path.normpath(path.parent)} ({reason})" for path, reason in places
        )
        state, evidence = "was not found", list(looked)[:_PLACES_SHOWN]
        is_blas = bool(detect.promising().search(entry.name))
        calls = symbols.imported_by(user).keys() - _served(program)
        if path := program.installed.named(entry.name, program.loader, is_blas):
            fix = program.loader.advice(entry, path)
        elif (
            is_blas
            and program.system.has_one_namespace
            and (other := program.installed.equivalent(entry.name, calls, program.loader))
        ):
            evidence.append(f"installed, with its ABI and the routines that it calls: {other.path}")
            reached = program.loader.find(other.soname or str(other.path), entry.parent).binary
            name = other.soname if reached is other and other.soname else str(other.path)
            fix = f"use that: {shlex.join(['patchelf', '--replace-needed', entry.name, name])} FILE"
            if any(re.search(rule.pattern, entry.name) for rule in catalog.vendor().soname_rules):
                fix += ", or start the program through blasprobe run"
    return Finding(
        Code.DEPENDENCY_MISSING,
        "error",
        f"{Path(entry.parent.name).name if entry.parent else user.path.name} "
        f"needs {entry.name}, which {state}",
        fix,
        tuple(evidence),
        files=(user.path,),
        cause=entry.name,
    )


def _served(program: Program) -> set[str]:
    return {symbol for use in program.calls if use.provider for symbol in use.symbols}


def executable_stack(path: Path, severity: Severity = "warning") -> Finding:
    return Finding(
        Code.EXECUTABLE_STACK,
        severity,
        f"{path.name} needs an executable stack, so from glibc 2.41 on it cannot be opened "
        "as a plug-in, or by one",
        f"{Linux.linker.executable_stack_fix}, unless it passes nested functions as arguments",
        files=(path,),
        cause="executable stack",
    )


def _executable_stacks(program: Program, group: Sequence[Loaded]) -> Iterator[Finding]:
    """Only plug-ins count: as a program starts, any library is granted an executable stack."""
    if not plugins.is_opened(program, group):
        return
    started = found(program.loaded) if program.has_host else []
    if any(file.binary.executable_stack for file in started):
        return
    for file in (file for file in found(group) if file.binary.executable_stack):
        refused = program.loader.refuses_executable_stack(file.entry)
        certain = refused and (program.has_host or plugins.assumed_hosts(program, group))
        yield executable_stack(file.path, "error" if certain else "warning")


def _kernels_out_of_scope(program: Program, group: Sequence[Loaded]) -> Iterator[Finding]:
    """A vendor's kernels, which it opens itself, may count on its other files being global."""
    files = found(group)
    is_caller = plugins.is_opened(program, group) and program.uses_blas(group)
    if not is_caller or not (kernel := _kernel_of(files)):
        return
    # A package may first open, globally, a library that only names them. PyTorch's does.
    idle = (found(module) for module in program.modules if not program.uses_blas(module))
    if any(_kernel_of(module) == kernel for module in idle):
        return
    if any(abi.build_mark(file.binary) for file in files if symbols.imported_by(file.binary)):
        return  # its constructor makes them global
    started = program.loaded if program.has_host else ()
    visible = (*program.loader.load([kernel], present=[*started, *group]), *started)
    lacking = set(next(iter(found(visible))).binary.undefined)
    for file in found(visible):
        lacking = {symbol for symbol in lacking if symbol not in file.binary.defined}
    layers = (file for file in files if symbols.is_vendors_own(file.binary))
    if hidden := [file for file in layers if not lacking.isdisjoint(file.binary.defined)]:
        root = files[0].path
        yield Finding(
            Code.PLUGIN_FAILS_PRIVATELY,
            "error" if plugins.is_opened_privately(program, group) else "warning",
            f"opened as a plug-in with RTLD_LOCAL, {root.name} stops at its first BLAS call",
            "link it through blasprobe gen-cmake or gen-env, or open it with RTLD_GLOBAL",
            (
                f"{kernel.name} is opened then, and looks for the symbols of "
                f"{', '.join(file.path.name for file in hidden)} only in the global scope",
            ),
            files=(root,),
            cause=str(kernel),
        )


def _kernel_of(files: Sequence[File]) -> Path | None:
    for vendor in catalog.vendors().values():
        core = vendor.layers[-1][0] if vendor.layers else ""
        for file in (file for file in files if vendor.opened_kernel and core in file.path.name):
            kernel = file.path.with_name(file.path.name.replace(core, vendor.opened_kernel))
            if try_read(kernel):
                return kernel
    return None
