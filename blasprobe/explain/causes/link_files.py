"""What a link's libraries show when they are read, where no trial link can be made."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import Binary, try_read
from blasprobe.core import Code, listed
from blasprobe.explain import subjects
from blasprobe.explain.causes.link_text import choice_for
from blasprobe.explain.records import Cause, Clue, Failure
from blasprobe.platforms.link_dialects import Dialect

_READ = "blasprobe read that library"


def cause_in_files(failure: Failure, clues: Sequence[Clue], dialect: Dialect) -> Cause | None:
    """None unless the link's BLAS is here, and shows why it does not serve a call."""
    undefined = ((c, subjects.call_of(c.field("symbol"))) for c in clues if c.kind == "undefined")
    clue, call = next(((clue, call) for clue, call in undefined if call), (None, None))
    if not clue or not call or not failure.command:
        return None
    objects = filter(None, map(try_read, failure.command.code_in(failure.cwd)))
    machine = next((code.machine for code in objects), None)
    for library in _libraries(failure, dialect, machine):
        name, has_it = library.path.name, call.symbol in library.defined
        spellings = (catalog.mangle(call.routine, m) for m in catalog.manglings_in(library.defined))
        others = [symbol for symbol in spellings if symbol in library.defined]
        choice = ("--lib", str(library.path))
        if machine and library.machine != machine and (has_it or others):
            message = f"{name} is for {library.machine}, and the build is for {machine}"
            fix = f"link a library for {machine}, or build for {library.machine}"
            return Cause(Code.FOREIGN_BACKEND, message, fix, (clue.quoted,), proof=_READ)
        if has_it and library.kind == "archive" and clue.field("imported"):
            message = f"the code takes {call.symbol} from a DLL, and {name} is a static library"
            fix = "link the DLL's import library, or compile without __declspec(dllimport)"
            return Cause(Code.LIBRARY_UNLINKED, message, fix, (clue.quoted,), proof=_READ)
        if others and not has_it:
            message = f"the code calls {call.symbol}, and {name} names it {listed(others)}"
            fix = "link a library with the code's names, or call those of this one"
            # Other names may mean another width, which no renaming mends.
            is_alike = choice_for(call) is not None and "64" not in others[0] and not call.width
            evidence = (clue.quoted,)
            choose = choice if is_alike else None
            return Cause(Code.NAMES_DIFFER, message, fix, evidence, proof=_READ, choice=choose)
    return None


def _libraries(failure: Failure, dialect: Dialect, machine: str | None) -> Iterator[Binary]:
    assert failure.command
    cwd = failure.cwd or Path()
    folders = [cwd / folder for folder in failure.command.folders]
    for item in failure.command.libraries:
        names = dialect.system.link_files(item.name) if item.name else (item.word,)
        paths = (folder / name for folder in (*folders, cwd) for name in names)
        path = next(filter(os.path.isfile, paths), None)
        if path and (binary := try_read(path, machine)) and dialect.system.owns(binary):
            yield binary
