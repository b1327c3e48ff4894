"""Why a program or a module did not load."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog, program
from blasprobe.binary import try_read
from blasprobe.core import BadInput, Code, listed
from blasprobe.explain import subjects
from blasprobe.explain.causes.link import cxx_linkage, mended
from blasprobe.explain.causes.link_text import choice_for, mixed_vendors, usual_libraries
from blasprobe.explain.causes.machine import Machine, how_to_install
from blasprobe.explain.causes.trial import Trial
from blasprobe.explain.records import Cause, Clue, Failure
from blasprobe.platforms import Loaded, Reason
from blasprobe.platforms.link_dialects import Dialect

AS_LOADER = "blasprobe followed the loader's search for that file"


def examined(
    name: str, failure: Failure, machine: Machine, folder: Path | None = None
) -> program.Program | None:
    """The file as it would load here, if it is here. Nothing of it is run."""
    path = (failure.cwd or Path()) / name
    if not os.path.dirname(name) and not os.path.exists(path):
        path = Path(shutil.which(name) or path)
    if not (binary := try_read(path)) or not machine.system.can_load(binary):
        return None
    search = (str(folder), *machine.loader.library_path) if folder else None
    target = replace(machine.toolchain.target, run=False)
    try:
        return program.examine(path, target, library_path=search)
    except BadInput:
        return None


def _missing(process: program.Program | None) -> dict[str, str]:
    """Each library that the loader lacks, with the file that needs it."""
    absent = (entry for entry in process.loaded if not entry.binary) if process else ()
    return {entry.name: os.path.basename(entry.parent.name) for entry in absent if entry.parent}


def _absent_soname(clue: Clue, failure: Failure, machine: Machine) -> Cause | None:
    soname = os.path.basename(clue.field("library"))
    if failure.dialect and not failure.dialect.can_be_tried:
        return _absent_elsewhere(clue, failure.dialect)
    user = _missing(examined(clue.user, failure, machine)).get(soname)
    is_blas = subjects.is_blas_library(soname)
    if not is_blas and not _is_support_of_blas(soname, user, machine):
        return None
    needs = f"{user} needs {soname}" if user else f"{soname} is needed"
    variable = machine.system.library_path_variable
    fix = f"{how_to_install(soname)}; if it is installed, add its folder to {variable}"
    if any(re.search(rule.pattern, soname) for rule in catalog.vendor().soname_rules):
        fix += "; or let blasprobe run put an installed BLAS in its place"
    message = f"{needs}, and the loader does not find it"
    cause = Cause(Code.DEPENDENCY_MISSING, message, fix, proof=AS_LOADER if user else None)
    if machine.loader.find(soname).binary:
        return cause
    if path := machine.named([soname], _folders_of_link(failure)):
        left = _missing(examined(clue.user, failure, machine, path.parent))
        proof = user and AS_LOADER + ("" if left else ", which finds everything with this fix")
        if not user and path.parent in _folders_of_link(failure):
            proof = "the link's own folder has that library, and the loader's search here misses it"
        return replace(
            cause,
            message=f"{needs}, and the loader does not look in {path.parent}, where it is",
            fix=f"link with {' '.join(machine.linker.run_path(path.parent))}, or name the folder",
            evidence=tuple(f"after that, {by} still needs {name}" for name, by in left.items()),
            proof=proof,
            choice=("--lib", str(path)) if is_blas else None,
        ).fixed_by("load", str(path.parent))
    for other in machine.versions_of(soname)[:1]:
        message = f"{needs}, and this machine has only {other}"
        fix = f"install {soname}, or build again with the installed version"
        return replace(cause, message=message, fix=fix, choice=())
    return cause


def _absent_elsewhere(clue: Clue, dialect: Dialect) -> Cause | None:
    """A DLL or a dylib, of which only the log tells."""
    name, user = clue.field("library"), os.path.basename(clue.user) or "the program"
    if not subjects.is_blas_library(name) and not subjects.is_blas_library(user):
        return None
    parent = Loaded(user, None, None, Reason("given"))
    entry = Loaded(name, None, None, Reason("not found"), parent)
    fix = dialect.system.loader("", inherit=False).advice(entry, None)
    return Cause(
        Code.DEPENDENCY_MISSING, f"{user} needs {name}, which the loader does not find", fix
    )


def _folders_of_link(failure: Failure) -> list[Path]:
    if not (command := failure.command):
        return []
    folders = (*command.folders, *(os.path.dirname(item.word) for item in command.libraries))
    return [(failure.cwd or Path()) / folder for folder in folders]


def _is_support_of_blas(soname: str, user: str | None, machine: Machine) -> bool:
    if not subjects.runtime_named(soname):
        return False
    if user:
        return subjects.is_blas_library(user)
    return any((binary := try_read(path)) and soname in binary.needed for path in machine.files)


def _unbound(clue: Clue, failure: Failure, machine: Machine) -> Cause | None:
    if failure.dialect and not failure.dialect.can_be_tried:
        return _unbound_elsewhere(clue, failure.dialect)
    symbol, name = clue.field("symbol"), os.path.basename(clue.user)
    call, owner = subjects.call_of(symbol), subjects.owner_of(symbol)
    runtime = subjects.runtime_of(symbol)
    process = examined(clue.user, failure, machine)
    is_blas = program.is_blas(process.binary) if process else False
    is_blas = is_blas or subjects.is_blas_library(name)
    holds_blas = process and program.static_trace(process.binary)
    if not (call or owner or is_blas or (holds_blas and runtime)):
        return None
    if process and any(symbol in file.binary.defined for file in process.files()):
        process = None  # it loads here, so this is not the file or the machine of the log
    proof = AS_LOADER if process else None
    if call and call.is_cxx:
        return replace(cxx_linkage(call), proof=proof)
    if is_blas and owner and owner.layers:
        folder = Path(clue.user).parent
        where = ("--prefix", str(folder)) if process else ()
        return replace(_layers_apart(name, owner), choice=(*where, "--vendor", owner.id))
    if is_blas and owner:
        return replace(Cause(*mixed_vendors(name, symbol, owner)), proof=proof)
    if runtime:
        added = machine.linker.library(subjects.runtime_library(runtime, symbol, name))
        message = f"{name} needs the {runtime.role}, and nothing loads it"
        fix = f"link again with {added[0]}"
        cause = Cause(Code.SUPPORT_UNLINKED, message, fix, proof=proof, choice=())
        return cause.fixed_by("link", *machine.linker.keeping(*added))
    if process and not is_blas and (relinked := _relinked(process, symbol, machine)):
        return relinked
    what = catalog.API_TITLES[call.api] if call else owner.title if owner else "library"
    if is_blas:
        message = f"{name} needs {symbol}, and the {what} that it gets is older or not its own"
        fix = "make the loader take every BLAS and LAPACK library from one installation"
        return Cause(Code.MIXED_VENDORS, message, fix, proof=proof)
    message = f"{name} needs {symbol}, and loads no {what} that has it"
    fix = f"build it again with a {what} that has that"
    cause = Cause(Code.LIBRARY_UNLINKED, message, fix, proof=proof, choice=choice_for(call))
    if call and call.deprecation:
        return cause.after(call.deprecation)
    usual = usual_libraries(call, machine.dialect) if call else ()
    return cause.fixed_by("link", *usual) if usual else cause


def _unbound_elsewhere(clue: Clue, dialect: Dialect) -> Cause | None:
    symbol, library = clue.field("symbol"), clue.field("library")
    call, user = subjects.call_of(symbol), os.path.basename(clue.user) or "the program"
    if not call and not subjects.owner_of(symbol):
        return None
    if library:
        variable = dialect.system.library_path_variable
        fix = f"check that {variable} puts no other in its place, and that it is recent enough"
        return Cause(Code.ROUTINE_UNRESOLVED, f"{user} needs {symbol}, and {library} lacks it", fix)
    message = f"{user} needs {symbol}, and loads no library that has it"
    fix, usual = "link it again with one", usual_libraries(call, dialect) if call else ()
    cause = Cause(Code.LIBRARY_UNLINKED, message, fix, choice=choice_for(call))
    return cause.fixed_by("link", *usual) if usual else cause


def _relinked(process: program.Program, symbol: str, machine: Machine) -> Cause | None:
    """The fault of a link against the libraries that the file loads."""
    if not machine.toolchain.has_compiler:
        return None
    name = process.path.name
    loaded = [str(file.entry.path) for file in process.files() if program.is_blas(file.binary)]
    imports = sorted(filter(catalog.demangle, process.binary.undefined))
    if not (cause := mended(Trial.of_words(machine, loaded, [*dict.fromkeys([symbol, *imports])]))):
        return None
    has = listed(map(os.path.basename, loaded)) or "no BLAS"
    return replace(cause, fix=f"build {name} again, and {cause.fix}").after(f"{name} loads {has}")


def _layers_apart(name: str, vendor: catalog.Vendor) -> Cause:
    return Cause(
        Code.PLUGIN_FAILS_PRIVATELY,
        f"{name} does not see the other layers of {vendor.title}: they were opened privately, "
        "or dropped from the link, or are of another version",
        f"link only {next(iter(vendor.link_names))}, from one installation",
        choice=("--vendor", vendor.id),
    )


def _absent_kernel(clue: Clue, failure: Failure, machine: Machine) -> Cause | None:
    name = clue.field("library")
    if not (vendor := subjects.vendor_of(name)) or not vendor.layers:
        return None
    cause = _layers_apart(name, vendor)
    if path := machine.named([name]):
        return cause.after(f"this machine has {path}")
    message = f"{vendor.title} cannot open {name}, which is missing or does not see its other files"
    return replace(cause, message=message, fix=f"install all of its files, and {cause.fix}")


def _absent_version(clue: Clue, failure: Failure, machine: Machine) -> Cause | None:
    library, version = clue.field("library"), clue.field("version")
    if not any(map(subjects.is_blas_library, (library, clue.user))):
        return None
    process = examined(clue.user, failure, machine)
    codes = [finding.code for finding in program.hazards(process)] if process else []
    return Cause(
        Code.DEPENDENCY_VERSION,
        f"{os.path.basename(clue.user)} needs version {version}, and {library} is older",
        f"make the loader find the {os.path.basename(library)} that it was built with",
        proof=AS_LOADER if Code.DEPENDENCY_VERSION in codes else None,
    )


def _two_runtimes(clue: Clue, failure: Failure, machine: Machine) -> Cause:
    return Cause(
        Code.TWO_OPENMP_RUNTIMES,
        f"the process loads {clue.field('library')} beside another OpenMP runtime, "
        "as when two packages each bring their own BLAS",
        "keep one; blasprobe inspect, on the program or its environment, names who brings each",
    )


READERS = {
    "no-soname": _absent_soname,
    "unbound": _unbound,
    "no-version": _absent_version,
    "no-kernel": _absent_kernel,
    "two-runtimes": _two_runtimes,
}
