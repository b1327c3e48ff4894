"""What the text of a failed link shows, when its files are not here."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from blasprobe import catalog
from blasprobe.core import APIS, Code, listed
from blasprobe.explain import subjects
from blasprobe.explain.causes.machine import Machine, choice_of_width, how_to_install
from blasprobe.explain.logs import patterns
from blasprobe.explain.records import Cause, Change, Clue, Failure
from blasprobe.explain.subjects import Call
from blasprobe.platforms import link_dialects
from blasprobe.platforms.link_command import Input, LinkCommand
from blasprobe.platforms.link_dialects import Dialect

CHANGE_ORDER = "change the order, since a library goes after the code that calls it"
_USUAL = {
    "blas": ("blas",),
    "cblas": (catalog.COMMON_NAME,),  # the reference's is libblas here, and libcblas there
    "lapack": ("lapack", "blas"),
    "lapacke": ("lapacke", "lapack", "blas"),
}
_ORDER = (
    "no-library",
    "not-linkable",
    "incompatible",
    "no-dependency",
    "not-pic",
    "duplicate",
    "undefined",
)


def cause_in_text(failure: Failure, clues: Sequence[Clue], machine: Machine) -> Cause | None:
    command, dialect = failure.command or LinkCommand(), failure.dialect or machine.dialect
    for clue in sorted(clues, key=_precedence):
        if clue.kind == "undefined":
            cause = _undefined(clue, command, dialect)
        else:
            cause = _other(clue, failure, machine, dialect)
        if cause:
            code, message, fix, added = cause
            # The usual libraries have 32-bit integers.
            added = () if failure.is_wide and code == Code.LIBRARY_UNLINKED else added
            changes = (Change("link", added, added, language=command.language),) if added else ()
            choice = _choice(clue, command)
            if choice is not None and failure.is_wide and "--interface" not in choice:
                choice += choice_of_width("ilp64")
            return Cause(
                code, message, fix, (clue.quoted, *_remarks(clue, dialect)), changes, choice=choice
            )
    return None


_Reading = tuple[str, str, str, tuple[str, ...]]  # a code, a message, a fix and the words to add


def _remarks(clue: Clue, dialect: Dialect) -> Iterator[str]:
    call, known = subjects.call_of(clue.field("symbol")), patterns.tools()[dialect.name].remarks
    if call and call.mangling == catalog.STANDARD and call.api in known:
        yield known[call.api]
    if clue.field("narrow"):
        yield "the leading underscore shows a 32-bit build, which no 64-bit library can serve"
    if clue.field("imported"):
        yield "the code declares it dllimport, and so expects a DLL's import library"


def _precedence(clue: Clue) -> tuple[int, int]:
    """Among routines the highest API comes first, since its libraries bring the lower ones."""
    call = subjects.call_of(clue.field("symbol"))
    return _ORDER.index(clue.kind), -APIS.index(call.api) if call else 0


def usual_libraries(call: Call, dialect: Dialect) -> tuple[str, ...]:
    """What has this routine on most systems."""
    is_standard = call.mangling == catalog.STANDARD and catalog.api_of(call.routine)
    usual = (patterns.tools()[dialect.name].usual or _USUAL).get(call.api, ())
    return dialect.libraries(usual) if is_standard or "$" in call.symbol else ()


def mixed_vendors(user: str, symbol: str, owner: catalog.Vendor) -> tuple[str, str, str]:
    return (
        Code.MIXED_VENDORS,
        f"{user} needs {owner.title}'s own {symbol}, and gets another vendor's or version's BLAS",
        f"take BLAS and LAPACK both from one {owner.title}; on Debian, by update-alternatives",
    )


def choice_for(call: Call | None) -> tuple[str, ...] | None:
    """None for a name that no backend is given, such as dgemm without its underscore."""
    if not call:
        return ()
    if call.mangling not in catalog.facade_manglings(call.width) or not catalog.api_of(
        call.routine
    ):
        return None
    return ("--require", call.routine, *choice_of_width(call.width))


def _choice(clue: Clue, command: LinkCommand) -> tuple[str, ...] | None:
    if call := subjects.call_of(clue.field("symbol")):
        return choice_for(call)
    words = [clue.field("symbol"), clue.field("library"), *(i.word for i in command.libraries)]
    subject = subjects.subject_of(" ".join([*words, clue.user]))
    return subject.choice if subject else ()


def _other(clue: Clue, failure: Failure, machine: Machine, dialect: Dialect) -> _Reading | None:
    library, user = clue.field("library"), os.path.basename(clue.user)
    if clue.kind == "no-dependency":
        message = f"{user} needs {library}, which the linker does not find"
        if os.path.isfile(clue.user) and (path := machine.loader.find(library).path):
            message += (
                f", though it is in {path.parent}: that linker has its own sysroot, like conda's"
            )
            fix = "use the system's compiler and linker, or a BLAS that was built for this one"
            return Code.COMPILER_SYSROOT, message, fix, ()
        return Code.DEPENDENCY_MISSING, message, f"install {library}, or name its folder", ()
    if clue.kind == "not-linkable":
        message = f"{os.path.basename(library)} is a DLL, and this linker takes an import library"
        fix = "link the .lib or .dll.a that came with it; blasprobe makes one where there is none"
        return Code.NOT_A_LIBRARY, message, fix, ()
    if clue.kind == "not-pic":
        fix = "link a shared BLAS, or rebuild this one with -fPIC"
        return Code.NOT_POSITION_INDEPENDENT, f"{user} was built without -fPIC", fix, ()
    if clue.kind == "duplicate":
        message = f"two files define {clue.field('symbol')}"
        return (
            Code.SYMBOL_DUPLICATED,
            message,
            "drop the project's own copy or the second BLAS, or link the BLAS as a shared library",
            (),
        )
    for other in failure.all("incompatible"):
        if not dialect.can_be_tried and not subjects.is_blas_library(other.field("library")):
            continue
        message = f"{other.field('library')} is for another machine than the build"
        return Code.FOREIGN_BACKEND, message, "link a library that was built for the target", ()
    fix = f"{how_to_install(library, dialect)}; if it is installed, name its folder to the linker"
    fix += "" if dialect.can_be_tried else f" with {dialect.search_option}FOLDER"
    return Code.LIBRARY_NOT_FOUND, f"the linker does not find {library}", fix, ()


def _undefined(clue: Clue, command: LinkCommand, dialect: Dialect) -> _Reading | None:
    symbol, user = clue.field("symbol"), os.path.basename(clue.user)
    blas = [item for item in command.libraries if subjects.vendor_of(item.word)]
    is_blas = subjects.is_blas_library(user)
    if "@" in symbol and is_blas:
        message = f"{user} needs {symbol}: it was built against a newer library than this link has"
        return Code.DEPENDENCY_VERSION, message, "use the compiler and the system that built it", ()
    if call := subjects.call_of(symbol):
        return _routine(call, user, command, blas, dialect)
    if owner := subjects.owner_of(symbol):
        return _own_symbol(symbol, user, owner, blas, dialect)
    if not is_blas:
        return None
    if kind := subjects.runtime_of(symbol):
        library = subjects.runtime_library(kind, symbol, user)
        if not dialect.can_link(library):
            message = f"{user} was built by GCC, and needs its {kind.role}, which this linker lacks"
            fix = "link the import library of its DLL in place of the static library"
            return Code.SUPPORT_UNLINKED, message, fix, ()
        added = dialect.libraries([library])
        late, after = (" or has it too early", " after it") if dialect.takes_in_order else ("", "")
        message = f"{user} needs the {kind.role}, and the link lacks it{late}"
        return Code.SUPPORT_UNLINKED, message, f"add {added[0]}{after}", added
    message = f"{user} needs {symbol}, which the link lacks"
    return Code.SYMBOLS_UNRESOLVED, message, "link all that it was built with, or rebuild it", ()


def _routine(
    call: Call, user: str, command: LinkCommand, blas: Sequence[Input], dialect: Dialect
) -> _Reading:
    api, words = catalog.API_TITLES[call.api], [item.word for item in blas]
    usual = usual_libraries(call, dialect)
    if call.deprecation and (not command.inputs or "lapack" in map(subjects.api_named, words)):
        fix = "call the new routine, or link a LAPACK that was built with BUILD_DEPRECATED"
        return Code.LIBRARY_UNLINKED, call.deprecation, fix, ()
    if not blas:
        where, how = ("after it", "last in") if dialect.takes_in_order else ("in the link", "in")
        message = f"{user or 'the code'} calls {call.symbol}, and no library {where} has that"
        if command.inputs:
            message = f"the link has no {api} library, and the code calls {call.symbol}"
        fix = f"put a {api} library {how} the link"
        if call.mangling in catalog.PLAIN:
            standard = catalog.mangle(call.routine, catalog.STANDARD)
            fix += f", one with this name: many have only {standard}"
        return Code.LIBRARY_UNLINKED, message, fix, usual
    callers = [item for item in command.inputs if user in item.file_names()]
    caller = next(iter(callers or [i for i in reversed(command.inputs) if i.is_code]), None)
    others = [item for item in blas if item is not caller]
    if (
        dialect.takes_in_order
        and caller
        and others
        and all(command.is_before(item, caller) for item in others)
    ):
        message = f"{listed(i.word for i in others)} comes before {caller.word}, which needs it"
        return Code.LINK_ORDER, message, CHANGE_ORDER, tuple(item.word for item in others)
    is_generic = all(subjects.vendor_of(word) is catalog.vendor() for word in words)
    if is_generic and usual and call.api not in map(subjects.api_named, words):
        message = f"the link has {listed(words)}, but no {api}, to which {call.symbol} belongs"
        return (
            Code.LIBRARY_UNLINKED,
            message,
            f"add {usual[0] if dialect.can_be_tried else ' '.join(usual)}",
            usual,
        )
    message = f"{call.symbol} is not in {listed(words)}: it was left out, or has another name there"
    fix = f"see which with blasprobe inspect LIBRARY --symbol {call.symbol}, on that machine"
    return Code.LIBRARY_UNLINKED, message, fix, ()


def _own_symbol(
    symbol: str, user: str, owner: catalog.Vendor, blas: Sequence[Input], dialect: Dialect
) -> _Reading:
    own = [item.word for item in blas if subjects.vendor_of(item.word) is owner]
    lacking = [c[-1] for c in owner.layers if not any(n in word for n in c for word in own)]
    if own and lacking:
        message = f"{owner.title} comes in layers, and the link lacks {listed(lacking)}"
        return Code.LAYER_MISSING, message, "add what it lacks", dialect.libraries(lacking)
    if owner.layers and link_dialects.is_archive(user) and subjects.vendor_of(user) is owner:
        if not dialect.takes_in_order:
            message = f"{owner.title} comes in layers, and {user} lacks {symbol} of another"
            return Code.LAYER_MISSING, message, "link all of its layers, from one version", ()
        message = f"{owner.title}'s archives need each other, and the linker reads each only once"
        added = dialect.linker.group(*own) if own else ()
        return Code.ARCHIVES_UNGROUPED, message, "link all of its layers, in a group", added
    if link_dialects.is_archive(user) and subjects.vendor_of(user) is owner:
        message = f"{user} lacks its own {symbol}"
        return Code.SYMBOLS_UNRESOLVED, message, "build it again, whole", ()
    if subjects.is_blas_library(user) and link_dialects.is_shared(user):
        return (*mixed_vendors(user, symbol, owner), ())
    message = f"{user or 'the code'} needs {symbol}, which is {owner.title}'s own"
    after = " after it" if dialect.takes_in_order else ""
    return Code.LIBRARY_UNLINKED, message, f"link {owner.title}{after}, and no other BLAS", ()
