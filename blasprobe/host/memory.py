"""Answers that are kept between runs, and believed while all that they rest on is unchanged."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar, cast

from blasprobe.core import Finding
from blasprobe.host import encoding, inputs, system
from blasprobe.host.cache import cache_path, digest
from blasprobe.host.circumstances import circumstances
from blasprobe.host.trace import trace_remark

Report = Callable[[Finding], None]
_T = TypeVar("_T")

MOST_ENTRIES = 256
LONGEST_LIFE = 7 * 24 * 3600  # seconds
_refusals: list[None] = []


class _Stale(Exception):
    """Says why an entry cannot be used."""


@contextlib.contextmanager
def afresh() -> Iterator[None]:
    """Meanwhile, nothing is read from the memory or written to it."""
    _refusals.append(None)
    try:
        yield
    finally:
        _refusals.pop()


def remembered(
    subject: str,
    request: object,
    work: Callable[[Report], _T],
    report: Report = lambda _: None,
    setting: Callable[[], object] | None = None,
) -> _T:
    """What `work` returns, and `report` hears what it reports, whether or not it had to run.

    Requests are told apart by their repr. `work` may depend on nothing but the request, the
    `circumstances`, and what it tells `inputs`. Its result is built of records, and an error is
    never remembered. Calls may nest. `subject` is a noun for the trace, such as "the choice".
    `setting` stands for the `circumstances`, where an answer that they would change is still right.
    """
    try:
        if _refusals:
            raise OSError("this command proves everything afresh")
        entry = cache_path("memory", (subject, request, (setting or circumstances)()))
    except OSError as error:
        trace_remark(f"{subject} is not from memory: {error}")
        return work(report)
    try:
        answer, findings = _recall(entry)
    except Exception as error:  # whatever is wrong with an entry, the work can still be done
        trace_remark(f"{subject} is not from memory: {error}")
    else:
        trace_remark(f"{subject} is from memory: {entry}")
        for finding in findings:
            report(finding)
        return cast(_T, answer)

    findings = []

    def noting(finding: Finding) -> None:
        findings.append(finding)
        report(finding)

    with inputs.recording() as recorded:
        result = work(noting)
    try:
        _store(entry, recorded, (result, findings))
    except Exception as error:  # the answer stands without it
        trace_remark(f"{subject} will not be remembered: {error}")
    return result


def _recall(entry: Path) -> tuple[object, list[Finding]]:
    stamps, questions, result = _read(entry)
    files = json.loads(stamps)
    if changed := inputs.first_change(files):
        raise _Stale(f"{changed} has changed")
    for name, arguments, answer in encoding.loads(questions):
        module, _, function = name.partition(":")
        encoding.own_module(module)
        if _digest_of(inputs.OBSERVATIONS[name](*arguments)) != answer:
            raise _Stale(f"{function} gives another answer")
    inputs.adopt(files)
    return cast(tuple[object, list[Finding]], encoding.loads(result))


def _read(entry: Path) -> list[bytes]:
    try:
        descriptor = system.open_to_read(entry, follow=False)
    except FileNotFoundError:
        raise _Stale("nothing is kept for these options, variables, folder and machine") from None
    with open(descriptor, "rb") as file:
        status = os.fstat(descriptor)
        if not system.is_private(descriptor):
            raise _Stale(f"another user could have written {entry}")
        if _has_expired(status.st_mtime):
            raise _Stale(f"{entry} is too old")
        seal, _, body = file.read(status.st_size).partition(b"\n")
    if seal != _seal(entry, body):
        raise _Stale(f"{entry} is damaged")
    return body.split(b"\n\n")


def _store(entry: Path, recorded: inputs.Inputs, result: object) -> None:
    if recorded.doubt:
        raise _Stale(recorded.doubt)
    questions = [(*question, _digest_of(answer)) for question, answer in recorded.answers.items()]
    stamps = json.dumps(recorded.stamps).encode()
    body = b"\n\n".join([stamps, encoding.dumps(questions), encoding.dumps(result)])
    nearest = next(filter(os.path.exists, entry.parents))
    if system.would_lock_out(nearest):
        raise _Stale(f"{nearest} belongs to another user")
    entry.parent.mkdir(0o700, parents=True, exist_ok=True)
    draft = entry.with_suffix(f".{os.urandom(6).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(_seal(entry, body) + b"\n" + body)
        system.replace(draft, entry)
    finally:
        draft.unlink(missing_ok=True)
    _prune(entry.parent)


def _prune(folder: Path) -> None:
    times = {}
    for name in os.listdir(folder):
        with contextlib.suppress(OSError):  # another process is pruning too
            times[name] = os.lstat(f"{folder}/{name}").st_mtime
    for place, name in enumerate(sorted(times, key=times.__getitem__, reverse=True)):
        if place >= MOST_ENTRIES or _has_expired(times[name]):
            with contextlib.suppress(OSError):
                os.unlink(folder / name)


def _has_expired(written: float) -> bool:
    return abs(time.time() - written) > LONGEST_LIFE  # a file server's clock may be ahead


def _seal(entry: Path, body: bytes) -> bytes:
    return json.dumps(digest(entry.name.encode() + body)).encode()


def _digest_of(answer: object) -> str:
    return digest(ascii(answer).encode())
