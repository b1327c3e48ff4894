"""Every expected failure. Each kind has its exit status."""

from __future__ import annotations

from collections.abc import Iterable

from blasprobe.model import Finding


class BlasprobeError(Exception):
    """A failure that explains itself: what happened, the evidence, and the fix."""

    exit_status = 3

    def __init__(self, code: str, message: str, *, fix: str, evidence: Iterable[str] = ()) -> None:
        self.finding = Finding(code, "error", message, fix, tuple(evidence))
        super().__init__("\n  ".join([message, *self.finding.evidence, f"fix: {fix}"]))


class Unsuitable(BlasprobeError):
    """Nothing suitable was found, or a requirement is unmet."""

    exit_status = 1


class WrongUsage(BlasprobeError):
    """The request itself makes no sense."""

    exit_status = 2


class BadInput(BlasprobeError):
    """A file or folder cannot be read or written."""


class ToolFailed(BlasprobeError):
    """A compiler, CMake or an emulator is missing or failed."""


def system_error(error: OSError) -> BadInput:
    """For what no layer expects: a full disk, a vanished working folder."""
    place = f": {error.filename}" if error.filename else ""
    fix = "check the path, its permissions, and the space left there and in TMPDIR"
    return BadInput("system-error", f"{error.strerror}{place}", fix=fix)
