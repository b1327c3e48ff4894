"""Libraries in one process that stand in each other's way."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import is_same_code
from blasprobe.core import Backend, Code, Finding, listed
from blasprobe.platforms import PRELOAD_SOURCES
from blasprobe.program import openmp, symbols
from blasprobe.program.records import File, Program, Provider, Use, found, why

_ONE_WIDTH = "load only one integer width, or use a library whose 64-bit names have a suffix"


def among_libraries(program: Program) -> Iterator[Finding]:
    if any(map(program.concerns, program.groups())):
        yield from _namesakes(program)
        yield from _taken_calls(program) if program.system.has_one_namespace else ()
        yield from _two_runtimes(program)
        yield from _shadowed(program)
        yield from _displaced_parts(program)


def _is_reached(program: Program, later: File, first: File) -> bool:
    """Whether some code is bound past the first library to the later, as a direct link's is."""
    served = (use for use in program.uses if use.provider is later and not use.internal)
    return any(not first.binary.defined.isdisjoint(use.symbols) for use in served)


def rivalries(program: Program) -> Iterator[Finding]:
    """The findings about two files that define the same routines."""
    contests: dict[tuple[Path, Path], tuple[File, File, list[Use]]] = {}
    for use in program.uses:
        for rival in use.rivals:
            if use.provider and not _related(use.provider, rival, use.scope):
                pair = (use.provider.path, rival.path)
                contests.setdefault(pair, (use.provider, rival, []))[2].append(use)
    for winner, loser, uses in contests.values():
        if all(use.caller is winner for use in uses) and _is_reached(program, loser, winner):
            continue
        names = {symbol: routine for use in uses for symbol, routine in use.symbols.items()}
        evidence = (
            f"first: {winner.path}, {why(winner.entry)}",
            f"later: {loser.path}, {why(loser.entry)}",
        )
        first, later = winner.path.name, loser.path.name
        if first == later:
            first, later = str(winner.path), str(loser.path)
        callers = tuple(dict.fromkeys(use.caller.path for use in uses if not use.internal))
        callers = callers or (loser.path,)
        pairs = _backend_pairs(program, winner, loser, names)
        if wide := next(((a, b) for _, a, b in pairs if _differ(a.interface, b.interface)), None):
            yield Finding(
                Code.MIXED_WIDTHS,
                "error",
                f"{first} ({wide[0].interface}) takes calls meant for {later} "
                f"({wide[1].interface}): both define {listed(sorted(names), 3)}",
                _ONE_WIDTH,
                evidence,
                files=callers,
                cause=f"{winner.path} {loser.path}",
            )
        elif clashes := [symbol for symbol, a, b in pairs if _returns_differ(names[symbol], a, b)]:
            yield Finding(
                Code.MIXED_RETURNS,
                "error",
                f"{first} and {later} return {listed(sorted(clashes), 3)} in different ways",
                "load only one of them, or swap with blasprobe gen-preload, which adapts them",
                evidence,
                files=callers,
                cause=f"{winner.path} {loser.path}",
            )
        called = {symbol for use in uses if not use.internal for symbol in use.symbols}
        if symbols.significant({names[symbol] for symbol in called}):
            fix = _way_to_one(program, winner, loser, uses[0].scope)
            yield Finding(
                Code.TWO_PROVIDERS,
                "warning" if fix else "note",
                f"{first} wins over {later}: both define {listed(sorted(called), 3)}",
                fix or "nothing, if that is intended",
                evidence,
                files=callers,
                cause=f"{winner.path} {loser.path}",
            )


def _way_to_one(program: Program, winner: File, loser: File, scope: Sequence[File]) -> str | None:
    """The fix that leaves one provider, or None: a preload is deliberate, a host has its own BLAS,
    and a library that is only linked to brings along the one that it names."""

    def users(library: File) -> set[Path]:
        return {file.path for file in scope if file.asks_for(library)}

    if winner.entry.reason.source in PRELOAD_SOURCES:
        return None
    vendors = [program.provider(file).vendor for file in (winner, loser)]
    if vendors[0] == vendors[1] and winner.path.parent == loser.path.parent:
        return None  # two faces of one build
    root = loser.entry
    while root.parent:
        root = root.parent
    linked_by = {root.binary.path} if root.binary else set()
    slow, fast = (catalog.vendor(name).untuned for name in vendors)
    if slow and not fast and linked_by <= users(loser) and linked_by <= users(winner):
        return f"link {loser.entry.name} first, since the other is reference code"
    is_alone = linked_by == users(loser) and linked_by <= users(winner)
    return "link only one of them" if is_alone else None


def _related(one: File, other: File, scope: Sequence[File]) -> bool:
    """Whether both are faces of one library, as Debian's libblas.so.3 and its libopenblas are."""

    def faces(file: File) -> set[Path]:
        needed = filter(file.asks_for, scope) if symbols.is_blas(file.binary) else ()
        behind = (part for part in needed if symbols.is_blas(part.binary))
        return {file.path, *(part.path for part in behind)}

    return one.path in faces(other) or other.path in faces(one)


def _backend_pairs(
    program: Program, winner: File, loser: File, names: dict[str, str]
) -> list[tuple[str, Backend, Backend]]:
    one, other = program.provider(winner), program.provider(loser)
    facts = ((s, one.backend_for(s, name), other.backend_for(s, name)) for s, name in names.items())
    return [(symbol, first, later) for symbol, first, later in facts if first and later]


def _differ(one: str | None, other: str | None) -> bool:
    return bool(one and other and one != other)


def _returns_differ(routine: str, one: Backend, other: Backend) -> bool:
    fact = catalog.return_fact(routine)
    return bool(fact and _differ(getattr(one, fact), getattr(other, fact)))


def _namesakes(program: Program) -> Iterator[Finding]:
    """Plug-ins that bring different files of one soname all get the first that was loaded."""
    by_soname: dict[str, list[Provider]] = {}
    for provider in program.serving:
        if provider.file.entry.name == provider.file.binary.soname and program.loader.knows_sonames:
            by_soname.setdefault(provider.file.entry.name, []).append(provider)
    for soname, providers in by_soname.items():
        for one, other in itertools.pairwise(providers):
            if is_same_code(one.file.binary, other.file.binary):
                continue
            widths = [{b.interface for b in p.in_use} - {None} for p in (one, other)]
            is_mixed = all(widths) and widths[0] != widths[1]
            lacks = any(
                not a.symbols.keys() <= b.file.binary.defined
                for a, b in ((one, other), (other, one))
            )
            how = "of different integer widths" if is_mixed else "that differ"
            yield Finding(
                Code.MIXED_WIDTHS if is_mixed else Code.SONAME_CLASH,
                "error" if is_mixed or lacks else "warning",
                f"plug-ins bring two files named {soname} {how}, and the first that is loaded "
                f"serves both{', though one lacks routines' if lacks else ''}",
                "link both to one library, or give one another name, as auditwheel and its like do",
                tuple(f"{p.file.path}, {why(p.file.entry)}" for p in (one, other)),
                files=(*one.callers, *other.callers),
            )


def _taken_calls(program: Program) -> Iterator[Finding]:
    """A BLAS may export another library's names too, as MKL does FFTW's."""
    for group in filter(program.concerns, program.groups()):
        scope = program.visible_to(group)
        users = [file for file in found(group) if not symbols.is_vendors_own(file.binary)]
        for position, blas in enumerate(scope):
            if not symbols.is_blas(blas.binary):
                continue
            earlier = (*scope[:position], *(f for f in scope if symbols.is_vendors_own(f.binary)))
            for user in users:
                names = {
                    n for n in user.binary.undefined & blas.binary.defined if _is_foreign(n, blas)
                }
                names -= {n for n in names for file in scope[:position] if n in file.binary.defined}
                for owner in (file for file in scope if names and file not in earlier):
                    taken = program.loader.answered(
                        names & owner.binary.defined, user.binary, blas.binary
                    )
                    # A library of test matrices or of extensions is part of some LAPACKs.
                    if taken and not symbols.imported_by(owner.binary):
                        yield _taken(user, blas, owner, taken)


def _is_foreign(name: str, blas: File) -> bool:
    """Names that begin with an underscore are a runtime's, of which any copy will do."""
    is_routine = name in symbols.defined_in(blas.binary) or catalog.demangle(name, plain=True)
    return not is_routine and not name.startswith("_")


def _taken(user: File, blas: File, owner: File, names: set[str]) -> Finding:
    fix = f"link {owner.entry.name} ahead of the BLAS, or build in an environment from gen-env"
    if blas.entry.reason.source in PRELOAD_SOURCES:
        fix = "use blasprobe run in place of the preload; it redirects only BLAS and LAPACK"
    return Finding(
        Code.CALLS_TAKEN,
        "warning",
        f"{blas.path.name} takes the calls of {user.path.name} to {listed(sorted(names), 3)} "
        f"from {owner.entry.name}",
        fix,
        (f"first: {blas.path}, {why(blas.entry)}", f"later: {owner.path}, {why(owner.entry)}"),
        files=(user.path,),
        cause=f"{blas.path} {owner.path}",
    )


def _two_runtimes(program: Program) -> Iterator[Finding]:
    every = openmp.runtimes_among(program.files())
    runtimes = list({file.binary.soname or file.path: file for file in every}.values())
    evidence = [f"{file.path}, {why(file.entry)}" for file in runtimes]
    families = {openmp.family_of(file.binary) for file in runtimes}
    fix = "use a build of the BLAS for the program's own runtime, or a sequential one"
    for provider in program.serving:
        for backend in provider.in_use[:1]:
            selected, selector = openmp.selected_family(backend), catalog.openmp_selector(backend)
            if (
                selector
                and selected
                and selected not in families
                and (known := families & {*selector[1]})
            ):
                variable, values = selector
                evidence.append(f"{provider.file.path.name} opens another, by {variable.name}")
                fix = f"set {variable.name}={values[min(filter(None, known))]}"
    if len(evidence) > 1:
        who = "its modules can load" if program.modules else "it loads"
        # Wheels bring their own copies of GNU's, which work side by side.
        are_bundled = families == {"gnu"} and len(runtimes) == len(evidence) and program.modules
        if program.modules and len(runtimes) == len(evidence):
            fix = (
                "use builds of these modules that share one runtime, or keep them in two processes"
            )
        yield Finding(
            Code.TWO_OPENMP_RUNTIMES,
            "note" if are_bundled else "warning",
            f"{who} {len(evidence)} OpenMP runtimes, whose threads compete for the same cores",
            fix,
            tuple(evidence),
            files=(program.binary.path,) if program.loaded else (),
            cause=" ".join(str(file.path) for file in runtimes),
        )


def _displaced_parts(program: Program) -> Iterator[Finding]:
    for provider in program.serving:
        for entry in program.loader.intruders(provider.file.entry):
            yield Finding(
                Code.LIBRARY_SHADOWED,
                "error",
                f"{entry.path} ({entry.reason}) takes the place of a part of "
                f"{provider.file.path.name}, on a disk that ignores case",
                f"take its folder out of {entry.reason}",
                files=provider.callers,
            )


def _shadowed(program: Program) -> Iterator[Finding]:
    # Packages bring their own OpenMP runtime as a rule, so only an accident is worth a word.
    runtimes = openmp.runtimes_among(program.files())
    displaced = (file for file in runtimes if file.entry.reason.is_library_path)
    for file in (*(provider.file for provider in program.providers), *displaced):
        entry = file.entry
        hidden = program.loader.shadowed(entry) if entry.parent else []
        if hidden:
            by_accident = entry.reason.is_library_path
            yield Finding(
                Code.LIBRARY_SHADOWED,
                "warning" if by_accident else "note",
                f"{os.path.normpath(entry.path or '')} ({entry.reason}) hides another {entry.name}",
                "nothing, if that is intended; otherwise take its folder out of the search",
                tuple(f"hidden: {other.path} ({other.reason})" for other in hidden),
            )
