"""From a `Record` of what failed to the one cause that mattered."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from blasprobe import catalog
from blasprobe.binary import try_read
from blasprobe.core import Code
from blasprobe.explain import subjects
from blasprobe.explain.causes import calls, checks, cmake_search, loads
from blasprobe.explain.causes.headers import cause_of_header
from blasprobe.explain.causes.link import cause_of_link
from blasprobe.explain.causes.machine import Machine
from blasprobe.explain.logs.console import LINK_KINDS
from blasprobe.explain.records import Cause, Clue, Failure, Record
from blasprobe.platforms import link_dialects
from blasprobe.platforms.link_dialects import Dialect

__all__ = ["Machine", "cause_of"]

_MOST_SUSPECTS = 8
_AT_RUN_TIME = {**loads.READERS, **calls.READERS}
_NOT_FOUND = re.compile(
    r"(?i)\b(not?|unable|fail\w*|can'?t|cannot|couldn't|missing|requir\w+|need\w*)\b"
)


def cause_of(record: Record, machine: Machine) -> Cause:
    """An error counts before a check, since the build may have meant to do without."""
    distinct: dict[object, Failure] = {}
    for failure in record.failures:
        distinct.setdefault(frozenset((c.kind, *c.fields.items()) for c in failure.clues), failure)
    acquittal = None
    for failure in distinct.values():
        if (cause := _of_failure(failure, record, machine)) and cause.is_blas:
            return cause
        acquittal = acquittal or cause
    if record.failures:
        return acquittal or _not_blas(record)
    if cause := cmake_search.stale_cache(record):
        return cause
    for suspect in _suspects(record):
        if cause := cause_of_link(
            replace(suspect, dialect=record.dialect), machine, record.is_local
        ):
            return cause
    cause = cmake_search.misspelled_vendor(record, machine) if record.is_stopped else None
    return cause or checks.cause_of_omission(record, machine) or _not_blas(record)


def _suspects(record: Record) -> Iterator[Failure]:
    return itertools.islice(filter(_may_call_blas, record.suspects), _MOST_SUSPECTS)


def _may_call_blas(suspect: Failure) -> bool:
    assert suspect.command and suspect.cwd
    objects = map(try_read, suspect.command.code_in(suspect.cwd))
    return any(catalog.demangle(name) for code in objects if code for name in code.undefined)


def _of_failure(failure: Failure, record: Record, machine: Machine) -> Cause | None:
    clue, cause = failure.clues[0], None
    if failure.all(*LINK_KINDS):
        if not failure.command:  # a quiet Make does not print it
            failure = next(
                (
                    replace(s, clues=failure.clues, dialect=failure.dialect)
                    for s in _suspects(record)
                ),
                failure,
            )
        return cause_of_link(failure, machine, record.is_local)
    if clue.kind in _AT_RUN_TIME:
        cause = _AT_RUN_TIME[clue.kind](clue, failure, machine)
    elif clue.kind == "no-header" and subjects.vendor_of(clue.field("header")):
        cause = cause_of_header(clue.field("header"), machine, _dialect(clue, record))
    elif clue.kind == "gone" and subjects.is_blas_library(clue.field("library")):
        cause = cmake_search.stale_cache(record) or _gone(clue.field("library"))
    elif clue.kind == "stop":
        cause = _of_stop(clue.field("message"), replace(record, tools=[clue.tool]), machine)
        cause = replace(cause, system=clue.tool) if cause else None
    return cause.after(clue.quoted) if cause else None


def _dialect(clue: Clue, record: Record) -> Dialect | None:
    return record.dialect or link_dialects.named(clue.tool)


def _gone(path: str) -> Cause:
    message = f"the build depends on {path}, which does not exist"
    fix = "install it, or configure again in an empty build folder"
    return Cause(Code.CACHE_STALE, message, fix, choice=())


def _of_stop(message: str, record: Record, machine: Machine) -> Cause | None:
    subject = subjects.subject_of(message) if _NOT_FOUND.search(message) else None
    last = list(checks.questions(replace(record, checks=record.checks[-1:])))
    if not subject and "cmake" not in record.tools and last and not last[0].check.passed:
        subject = last[0].subject  # the others stop right after the check that failed
    return checks.cause_of_stop(subject, record, machine) if subject else None


def _not_blas(record: Record) -> Cause:
    passed = (q.check for q in checks.questions(record) if q.check.passed)
    evidence = [*dict.fromkeys(check.text for check in passed if not check.variables)][-2:]
    if record.failures:
        message, fix = "nothing shows that BLAS or LAPACK is at fault", "start from that error"
        evidence.append(record.failures[0].clues[0].quoted)
    elif record.folder:
        message = f"{record.folder} records no failure of BLAS or LAPACK"
        why = "configure did not finish, so" if record.is_stopped else "if something failed,"
        fix = f"{why} give its output: COMMAND 2>&1 | blasprobe explain -"
    else:
        message = "the log shows no failure of BLAS or LAPACK"
        fix = "if something failed, check that the log has its stderr: COMMAND >log 2>&1"
    return Cause(Code.NOT_BLAS, message, fix, tuple(evidence), is_blas=False)
