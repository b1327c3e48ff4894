"""Which of a configure step's failed checks mattered. Most fail as they are meant to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from blasprobe.core import APIS
from blasprobe.explain import subjects
from blasprobe.explain.causes import loads
from blasprobe.explain.causes.link import cause_of_link
from blasprobe.explain.causes.machine import Machine
from blasprobe.explain.causes.search import cause_of_search
from blasprobe.explain.logs.console import LINK_KINDS, LOAD_KINDS
from blasprobe.explain.records import Cause, Check, Clue, Failure, Record
from blasprobe.explain.subjects import Subject
from blasprobe.platforms.link_command import Input

_STOCK = re.compile(r"(BLAS|LAPACK)_\w+_LIBRARY")
_MOST_TRIED = 4
# How much a failed check tells, the most first.
_UNUSABLE, _LACKING, _ABSENT, _BARE = range(4)


class Question(NamedTuple):
    check: Check
    subject: Subject

    @property
    def rank(self) -> int:
        failure = self.check.failure
        clues = failure.all(*LINK_KINDS, *LOAD_KINDS) if failure else []
        if not failure or not clues:
            return _BARE
        if failure.all("no-library"):
            names = [clue.field("library") for clue in failure.all("no-library")]
            return _ABSENT if any(map(subjects.vendor_of, names)) else _UNUSABLE
        if any(map(_is_of_library, clues)):
            return _UNUSABLE
        inputs = failure.command.libraries if failure.command else ()
        return _LACKING if any(subjects.vendor_of(item.word) for item in inputs) else _BARE

    @property
    def is_header(self) -> bool:
        return not self.subject.call and subjects.is_header(self.subject.name or "")

    @property
    def is_essential(self) -> bool:
        """Whether it is more than an optional interface that the library does not have."""
        is_main = self.subject.api in ("blas", "lapack") and not self.is_header
        return is_main or self.rank == _UNUSABLE

    def answers(self, failed: Question) -> bool:
        """Whether this success makes that failure harmless."""
        ours, theirs = self.subject, failed.subject
        if self.is_header != failed.is_header:
            return False
        has_api = ours.api == theirs.api or (ours.api, theirs.api) == ("lapack", "blas")
        if not theirs.call:
            return has_api or (bool(ours.vendor) and failed.rank == _BARE)
        is_mendable = failed.rank == _UNUSABLE
        if ours.call:
            return ours.call.routine == theirs.call.routine or (has_api and not is_mendable)
        # A file in the cache was only found, and a vendor's package may be the very one at fault.
        return has_api and not self.check.variables and not (ours.vendor and is_mendable)


def _is_of_library(clue: Clue) -> bool:
    """Whether a message is about a library that was found, and not about the routine asked for."""
    is_plain = clue.kind == "undefined" and not subjects.is_library(clue.user)
    return not is_plain or (not clue.user and not subjects.call_of(clue.field("symbol")))


def questions(record: Record) -> Iterator[Question]:
    for check in record.checks:
        if not check.failure and not subjects.is_mentioned(check.subject):
            continue
        clues = check.failure.clues if check.failure else ()
        call = next(iter(subjects.calls_among(clue.field("symbol") for clue in clues)), None)
        libraries = " ".join(clue.field("library") for clue in clues if clue.kind == "no-soname")
        if subject := subjects.subject_of(re.sub("_WORKS|HAVE_", " ", check.subject)):
            yield Question(check, subject._replace(call=subject.call or call))
        elif call:
            yield Question(check, Subject(call.api, call))
        elif subject := subjects.subject_of(libraries):
            yield Question(check, subject)


def unanswered(record: Record) -> list[Question]:
    asked = list(questions(record))
    passed = [question for question in asked if question.check.passed]
    return [q for q in asked if not q.check.passed and not any(p.answers(q) for p in passed)]


def cause_of_stop(subject: Subject, record: Record, machine: Machine) -> Cause | None:
    """The cause of an error that says that this was not found."""
    failed = unanswered(record)
    passed = [q.subject for q in questions(record) if q.check.passed and not q.is_header]
    was_found = not subject.vendor and any(p.api == subject.api and not p.vendor for p in passed)
    if was_found and not failed:
        return None
    # LAPACK is not even looked for without a BLAS.
    relevant = [q for q in failed if q.subject.api in ("blas", subject.api)] or failed
    if relevant and relevant[-1].is_header:
        subject = relevant[-1].subject
    return _explained(relevant, subject, record, machine)


def cause_of_omission(record: Record, machine: Machine) -> Cause | None:
    """The cause of a configure step that did without a BLAS or a LAPACK, and recorded no error."""
    failed = [q for q in unanswered(record) if record.is_stopped or q.is_essential]
    if not failed:
        return None
    api = min((question.subject.api for question in failed), key=APIS.index)
    own = [question for question in failed if question.subject.api == api]
    # A search that tried several vendors would have taken any.
    is_any = len({question.subject.vendor for question in own}) > 1
    is_stock = any(_STOCK.fullmatch(name) for q in own for name in q.check.variables)
    subject = Subject(api) if is_any or is_stock else own[-1].subject
    cause = _explained(failed, subject, record, machine)
    went_on = () if record.is_stopped else ("configure went on without it",)
    return replace(cause, evidence=(*cause.evidence, *went_on))


def _explained(
    failed: Sequence[Question], subject: Subject, record: Record, machine: Machine
) -> Cause:
    names = (name for q in failed if q.check.failure for name in q.check.variables)
    forget = tuple(dict.fromkeys(names))
    absent = [question for question in failed if question.rank == _ABSENT]
    telling = sorted((q for q in reversed(failed) if q.rank < _ABSENT), key=lambda q: q.rank)
    # Of the many names that a search tries, only one that is installed is worth a trial.
    telling += (q for q in absent if len(absent) == 1 or _is_installed(q, machine))
    for check, asked in telling[:_MOST_TRIED]:
        if check.failure and (cause := _of_step(check.failure, asked, record, machine)):
            changes = tuple(replace(change, forget=forget) for change in cause.changes)
            return replace(cause, changes=changes).after(f"the check: {check.text}")
    return cause_of_search(subject, record, machine, _libraries_in(absent))


def _of_step(failure: Failure, asked: Subject, record: Record, machine: Machine) -> Cause | None:
    clue = failure.clues[0]
    if clue.kind not in LOAD_KINDS:
        return cause_of_link(failure, machine, record.is_local, asked.call)
    cause = loads.READERS[clue.kind](clue, failure, machine)
    return cause.after(clue.quoted) if cause else None


def _is_installed(question: Question, machine: Machine) -> bool:
    """Whether a library that the check's linker did not find is here after all."""
    names = (Input(word).file_names() for word in _libraries_in([question]))
    failure = question.check.failure
    if failure and not machine.is_target(failure.dialect):
        return False
    return any(machine.named(files) or machine.versions_of(files[0]) for files in names)


def _libraries_in(absent: Sequence[Question]) -> list[str]:
    clues = (c for q in absent if q.check.failure for c in q.check.failure.all("no-library"))
    return list(dict.fromkeys(clue.field("library") for clue in clues))
