"""Why a compiler found no header of BLAS or LAPACK."""

from __future__ import annotations

import re
from dataclasses import replace

from blasprobe.core import Code, Criteria, ToolFailed
from blasprobe.explain import subjects
from blasprobe.explain.causes.machine import Machine
from blasprobe.explain.records import Cause
from blasprobe.platforms.link_dialects import Dialect

_SAME = "a trial compilation fails in the same way"


def cause_of_header(header: str, machine: Machine, dialect: Dialect | None) -> Cause:
    subject = subjects.subject_of(header) or subjects.Subject("blas")
    message = f"the compiler does not find {header}"
    fix = "install the development package that has it; if it is installed, name its folder"
    cause = Cause(Code.HEADER_NOT_FOUND, message, fix, choice=subject.choice)
    is_plain = re.fullmatch(r"(\w[\w.+-]*/)*[\w.+-]+", header)
    if not machine.is_target(dialect):
        return cause
    if not is_plain or not machine.toolchain.has_compiler or _compiles(header, machine):
        return cause
    backends = machine.meeting(Criteria(vendor=subject.vendor, interface="lp64"))
    own = [folder for backend in backends for folder in backend.include_dirs]
    for folder in dict.fromkeys([*own, *(folder.parent for folder in own)]):
        if (folder / header).is_file() and _compiles(header, machine, f"-I{folder}"):
            return replace(
                cause,
                message=f"the compiler does not look in {folder}, where {header} is",
                fix="name that folder, if the build links the library that goes with it",
                proof=f"{_SAME}, and passes with this fix",
            ).fixed_by("flags", f"-I{folder}")
    return replace(cause, proof=_SAME)


def _compiles(header: str, machine: Machine, *flags: str) -> bool:
    try:
        machine.toolchain.compile(f"#include <{header}>\n", "-E", *flags)
    except ToolFailed:
        return False
    return True
