"""The cause of a failed link: by trial where its files are here, and otherwise from its text."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import try_read
from blasprobe.core import Code, Scope
from blasprobe.explain import subjects
from blasprobe.explain.causes import link_files, link_text
from blasprobe.explain.causes.machine import Machine
from blasprobe.explain.causes.repairs import Repair, own_choice, repair_of
from blasprobe.explain.causes.trial import CALLER, Trial
from blasprobe.explain.logs.console import LINK_KINDS
from blasprobe.explain.records import Cause, Change, Clue, Failure
from blasprobe.explain.subjects import SAMPLES, Call
from blasprobe.platforms.link_command import Input, LinkCommand

_MOST_REPAIRS = 6


def cause_of_link(
    failure: Failure, machine: Machine, is_local: bool, asked: Call | None = None
) -> Cause | None:
    """None if BLAS is not at fault. `asked` is the routine that a configure check called."""
    clues = [clue for clue in failure.all(*LINK_KINDS) if _may_concern_blas(clue, failure)]
    if failure.clues and not clues:
        return None
    for clue in clues:
        if (call := _call_in(clue)) and call.is_cxx:
            return cxx_linkage(call).after(clue.quoted)
    dialect = failure.dialect or machine.dialect
    if not dialect.can_be_tried or not machine.dialect.can_be_tried:
        cause = link_files.cause_in_files(failure, clues, dialect)
        return cause or link_text.cause_in_text(failure, clues, machine)
    trial = _trial_of(failure, clues, machine, asked) if machine.toolchain.has_compiler else None
    # Someone who says where the libraries are is asking about this machine.
    is_local = is_local or machine.scope != Scope()
    if trial and (is_local or _has_own_files(trial)) and (same := _same_messages(trial, clues)):
        is_c = trial.command.language != "Fortran" and not asked
        if cause := mended(trial, may_rename=is_c):
            return cause.after(_quoted(same[0], trial, clues))
    return link_text.cause_in_text(failure, clues, machine)


def mended(trial: Trial, may_rename: bool = False) -> Cause | None:
    """The first fault of a failed trial, with every change that it takes to make it pass."""
    start, repairs = trial, list[Repair]()
    while not trial.passes and len(repairs) < _MOST_REPAIRS:
        if not (repair := repair_of(trial, may_rename)) or repair in repairs:
            break
        repairs.append(repair)
        if not repair.added and not repair.renamed:
            break
        trial = repair.applied_to(trial)
    if not repairs:
        return None
    first, *rest = repairs
    choices = (repair.choice for repair in repairs if repair.choice)
    choice = next(choices, None) or own_choice(trial if trial.passes else start)
    is_adaptable = all(
        link_text.choice_for(c) is not None for c in subjects.calls_among(start.wanted)
    )
    passes = trial.passes and (repairs[-1].added or repairs[-1].renamed)
    return Cause(
        first.code,
        first.message,
        "; then ".join(repair.fix for repair in repairs),
        (*first.evidence, *(f"after that, {repair.message}" for repair in rest)),
        tuple(_changes(start, repairs)) if passes else (),
        f"a trial link fails in the same way{', and passes with this fix' if passes else ''}",
        choice=choice if is_adaptable else None,
    )


def _changes(start: Trial, repairs: Sequence[Repair]) -> Iterator[Change]:
    language = start.command.language
    added: tuple[str, ...] = ()
    for repair in repairs:
        dropped = {item.word for item in repair.dropped}
        added = (*(word for word in added if word not in dropped), *repair.added)
    if renamed := [f"-D{old}={new}" for repair in repairs for old, new in repair.renamed.items()]:
        yield Change("flags", tuple(renamed), language=language)
    if any(repair.dropped for repair in repairs):  # no variable takes a word off a project's line
        yield Change("replace", added)
    elif added:
        # Some build systems put a user's flags first, where only a whole line works.
        own = (i for i in start.libraries if i in start.blas or subjects.runtime_named(i.word))
        kept = (start.word_for(i) for i in own if start.command.is_before(start.caller, i))
        whole = (*(word for word in kept if word not in added), *added)
        yield Change("link", added, whole, language=language)


def _call_in(clue: Clue) -> Call | None:
    return subjects.call_of(clue.field("symbol"))


def _may_concern_blas(clue: Clue, failure: Failure) -> bool:
    library, user = clue.field("library"), clue.user
    if _call_in(clue) or subjects.owner_of(clue.field("symbol")):
        return True
    if (binary := try_read(Path(user))) and binary.kind != "object":
        is_named = subjects.vendor_of(user) not in (None, catalog.vendor())
        return is_named or bool(catalog.manglings_in(binary.defined))
    if any(map(subjects.is_blas_library, (library, user))):
        return True
    inputs = failure.command.libraries if failure.command else ()
    has_blas = any(subjects.vendor_of(item.word) for item in inputs)
    if library:
        return has_blas and bool(subjects.runtime_named(library))
    return has_blas and not user  # gold names only the source file, where it knows that


def _trial_of(
    failure: Failure, clues: Sequence[Clue], machine: Machine, asked: Call | None
) -> Trial | None:
    """None where the link's files are not here."""
    users = [clue.user for clue in clues if clue.field("user")]
    blamed = [user for user in dict.fromkeys(users) if subjects.is_blas_library(user)]
    if not failure.command and not blamed:
        return None
    command = failure.command or LinkCommand((Input(CALLER), *map(Input, blamed)))
    if not (caller := _caller_in(command, [user for user in users if user not in blamed])):
        command = replace(command, items=(caller := Input(CALLER), *command.items))
    trial = Trial(machine, command, failure.cwd, caller, (), failure.is_wide)
    missed = {clue.field("library") for clue in clues}
    absent = (i for i in trial.libraries if i not in trial.paths and i.word not in missed)
    if any(subjects.vendor_of(item.word) for item in absent):
        return None
    return replace(trial, wanted=tuple(dict.fromkeys(_wanted(trial, clues, asked))))


def _has_own_files(trial: Trial) -> bool:
    """Whether the link names any file that is here, and that not every machine has."""
    code = trial.command.code_in(trial.cwd)
    named = (
        path
        for item, path in trial.paths.items()
        if trial.word_for(item) != item.word or not item.name
    )
    return any(map(os.path.exists, (*code, *named)))


def _caller_in(command: LinkCommand, users: Sequence[str]) -> Input | None:
    """The input that the messages blame, or else the last object."""
    names = set(map(os.path.basename, users))
    blamed = (item for item in command.inputs if not names.isdisjoint(item.file_names()))
    return next(blamed, None) or next((i for i in reversed(command.inputs) if i.is_code), None)


def _wanted(trial: Trial, clues: Sequence[Clue], asked: Call | None) -> list[str]:
    """What the build's own code calls, as far as its objects and the messages tell."""
    objects = list(filter(None, map(try_read, trial.command.code_in(trial.cwd))))
    own = {name for code in objects for name in code.defined}
    imported = {name for code in objects for name in code.undefined} - own
    wanted = sorted(n for n in imported if catalog.demangle(n) or subjects.owner_of(n))
    if asked:
        names = (asked.symbol, catalog.mangle(asked.routine, catalog.STANDARD))
        wanted += [name for name in names if trial.defining(name)][:1]
    for clue in clues:
        symbol, user = clue.field("symbol"), trial.user_of(clue)
        if clue.kind == "undefined" and not user and (_call_in(clue) or subjects.owner_of(symbol)):
            wanted.append(symbol)
    return wanted or _roots_of(trial, clues)


def _roots_of(trial: Trial, clues: Sequence[Clue]) -> list[str]:
    """Symbols that pull in the members which the messages blame."""
    for clue in clues:
        archive = try_read(Path(clue.user))
        if archive and archive.members and clue.kind == "undefined":
            users = archive.members.referencing(clue.field("symbol"))
            named = (member for member in users if clue.field("user").endswith(f"({member.name})"))
            if member := next(named, None):
                return sorted(member.defined)[:1]
    for clue in clues[:1]:  # the linker may not say whose the reference is
        archives = (b.members for item in trial.blas for b in trial.binaries[item] if b.members)
        for members in archives:
            if member := next(members.referencing(clue.field("symbol")), None):
                return sorted(member.defined)[:1]
    return [name for name in (SAMPLES["blas"], SAMPLES["lapack"]) if trial.defining(name)]


def _key(clue: Clue) -> tuple[str, str]:
    name = clue.field("symbol") or clue.field("library") or clue.user
    return clue.kind, os.path.basename(name)


def _same_messages(trial: Trial, clues: Sequence[Clue]) -> list[Clue]:
    """The trial's messages that the log has too. A link that left no log has them all."""
    if not clues and not trial.wanted:
        return []
    logged = set(map(_key, clues))
    return [clue for clue in trial.clues(*LINK_KINDS) if not clues or _key(clue) in logged]


def _quoted(same: Clue, trial: Trial, clues: Sequence[Clue]) -> str:
    if not clues:
        return f"{trial.command.output} was not linked, though its objects are compiled"
    return next(clue for clue in clues if _key(clue) == _key(same)).quoted


def cxx_linkage(call: Call) -> Cause:
    message = f'C++ code declares {call.symbol} without extern "C", and no library has such a name'
    fix = 'put the declaration, or the #include that has it, inside extern "C" { }'
    return Cause(Code.CXX_LINKAGE, message, fix)
