"""Which program of a command line calls BLAS, when the first may only be a launcher."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from blasprobe.errors import BadInput
from blasprobe.model import Finding, Target
from blasprobe.program import Program, examine, launch
from blasprobe.program.hazards import out_of_reach


def caller_among(
    subjects: Sequence[Path], target: Target, certain: bool
) -> tuple[Program | None, list[Finding]]:
    """None, with a warning, if the first starts programs that cannot be known in advance.

    With `certain`, the first is the caller, whether or not a swap can reach it.
    """
    first = examine(subjects[0], target, preloads=False)
    idle = [finding.code for finding in out_of_reach(first)] == ["no-blas-calls"]
    if certain or not idle or first.kind == "python" or not launch.starts_others(first.binary):
        return first, []
    for subject in subjects[1:]:
        try:
            program = examine(subject, target, preloads=False)
        except BadInput:
            continue
        if program.calls or any(finding.evidence for finding in _static(program)):
            return program, []
    unknown = Finding(
        "program-unchecked",
        "warning",
        f"{first.named.name} calls no BLAS itself, and what it starts or opens is not checked",
        "name that program with --for",
        ("it is assumed to use the standard names and returns, and the backend's integer width",),
    )
    return None, [unknown]


def _static(program: Program) -> list[Finding]:
    return [finding for finding in out_of_reach(program) if finding.code == "blas-static"]
