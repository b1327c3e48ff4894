"""Symbols that nothing defines, routines or not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from blasprobe import catalog
from blasprobe.core import Code, Finding, Severity, listed
from blasprobe.platforms import Loaded
from blasprobe.program import plugins, symbols
from blasprobe.program.records import File, Program, found, why


def unresolved(program: Program) -> Iterator[Finding]:
    seen: set[Path] = set()
    for group in filter(program.concerns, program.groups()):
        files = [file for file in found(group) if file.path not in seen]
        seen.update(file.path for file in files)
        lacking = plugins.undefined_in(files, program.visible_to(group))
        hosts = plugins.assumed_hosts(program, group) if lacking else ()
        # Otherwise a library that is missing, or one that cannot be read, has the rest.
        is_whole = all(entry.binary for entry in group) and program.loader.is_installed
        is_whole &= program.system.has_one_namespace
        yield from _not_exported(program, group, files)
        yield from _stranded(files)
        for file, names in lacking.items():
            routines = names & symbols.imported_by(file.binary).keys()
            others = {n for n in names - routines if not any(h.supplies(n) for h in hosts)}
            if routines and not symbols.is_vendors_own(file.binary):
                yield _routines(program, group, file, routines)
            elif is_whole and (rest := others | routines):
                yield _symbols(program, group, file, rest)


def _not_exported(
    program: Program, group: Sequence[Loaded], files: Sequence[File]
) -> Iterator[Finding]:
    """The symbols that are asked of one library, which lacks them."""
    binder = program.loader.binder((*program.loaded, *group))
    for file in (file for file in files if not file.entry.reason.is_systems):
        lacking: dict[Loaded, set[str]] = {}
        for symbol, library in binder.imports(file.entry):
            route, export, is_defined = binder.bind(symbol, library)
            if is_defined is False and symbol not in file.binary.optional:
                lacking.setdefault(route[-1], set()).add(export)
        for library, names in lacking.items():
            # Wine's DLLs and an SDK's stubs are not those of the machine that will run it.
            if symbols.routines_among(names) or not library.reason.is_systems:
                yield _lacked_by(program, file, library, names)


def _stranded(files: Sequence[File]) -> Iterator[Finding]:
    """GNU ld silently breaks the table of a DLL that it takes from two import libraries."""
    for file in files:
        if routines := sorted(symbols.routines_among(file.binary.stranded)):
            yield Finding(
                Code.ROUTINE_UNRESOLVED,
                "error",
                f"{file.path.name} imports {listed(routines, 3)} from no DLL, so a call crashes",
                "link it with only one import library for each DLL, named by one path",
                ("GNU ld leaves such imports if a link has two import libraries for one DLL",),
                files=(file.path,),
                cause="stranded",
            )


def _lacked_by(program: Program, file: File, library: Loaded, names: set[str]) -> Finding:
    name, evidence = plugins.name_of(library), [f"{library.path}: {why(library)}"]
    is_routine = any(catalog.demangle(symbol, plain=True) for symbol in names)
    fix = f"use the {name} that it was linked to, or link it again"
    for other in found(program.loader.shadowed(library)):
        if names <= other.binary.defined:
            evidence.append(f"{other.entry.path} ({other.entry.reason}) has them, and comes later")
            fix = f"make the loader find that {name}, and not {library.path}"
            break
    return Finding(
        Code.ROUTINE_UNRESOLVED if is_routine else Code.SYMBOL_UNRESOLVED,
        "warning" if library.is_delayed and not is_routine else "error",
        f"{file.path.name} needs {listed(sorted(names), 3)} from {name}, which lacks "
        f"{'it' if len(names) == 1 else 'them'}",
        fix,
        tuple(evidence),
        files=(file.path,),
        cause=f"{library.path} {min(names)}",
    )


def _severity(program: Program, group: Sequence[Loaded], names: Set[str]) -> Severity:
    """One module may rely on what another has made global, which cannot be seen from here."""
    others = program.files() if group is not program.loaded else ()
    supplied = all(any(name in file.binary.defined for file in others) for name in names)
    return "warning" if supplied else "error"


def _or_its_host(program: Program) -> str:
    return "" if program.has_host else "; if its host supplies that, name the host too"


def _routines(program: Program, group: Sequence[Loaded], file: File, names: Set[str]) -> Finding:
    fix = "make the loader find a library that has them; blasprobe detect lists some"
    return Finding(
        Code.ROUTINE_UNRESOLVED,
        _severity(program, group, names),
        f"{file.path.name} calls {listed(sorted(names), 3)}, which nothing that it loads defines",
        fix + _or_its_host(program),
        files=(file.path,),
        cause="routines",
    )


def _symbols(program: Program, group: Sequence[Loaded], file: File, names: Set[str]) -> Finding:
    folders = dict.fromkeys(other.path.parent for other in found(group))
    library = program.installed.defining(names, program.loader, folders)
    fix = "link it to the library that has that, or load the versions that it was built with"
    evidence = ["no installed library that was searched defines " + min(names)]
    if library:
        evidence = [f"{library.path} defines {listed(sorted(names & library.defined), 3)}"]
        namesake = next((f for f in found(group) if f.binary.soname == library.soname), None)
        fix = f"link it to {library.soname or library.path}"
        if namesake and library.soname:
            fix = f"make the loader find that {library.soname}, and not {namesake.path}"
    return Finding(
        Code.SYMBOL_UNRESOLVED,
        _severity(program, group, names),
        f"{file.path.name} needs {listed(sorted(names), 3)}, which nothing that it loads defines",
        fix + _or_its_host(program),
        tuple(evidence),
        files=(file.path,),
        cause=str(library.path) if library else min(names),
    )
