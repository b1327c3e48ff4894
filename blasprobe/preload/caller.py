"""Which program of a command line calls BLAS, when the first may only be a launcher."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path

from blasprobe.errors import BadInput
from blasprobe.model import Finding, Target
from blasprobe.program import Program, examine, launch, out_of_reach, static_trace

_ASSUMED = (
    "it must use the standard names, gfortran's returns and the backend's integer width; "
    "NumPy, SciPy and PyTorch from pip do not"
)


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
    callers: dict[Path, Program] = {}
    for subject in subjects[1:]:
        with contextlib.suppress(BadInput):
            program = examine(subject, target, preloads=False)
            if program.calls or static_trace(program.binary):
                callers.setdefault(program.path, program)
    if not callers:
        return None, [_unchecked(f"what {first.named.name} starts or opens", _ASSUMED)]
    chosen, *others = callers.values()
    basis = f"the swap is made for {chosen.named}, and is wrong for a program with another ABI"
    return chosen, [_unchecked(other.named.name, basis) for other in others]


def _unchecked(what: str, basis: str) -> Finding:
    message = f"{what} is not checked against the backend"
    fix = "name the program that calls BLAS with --for"
    return Finding("program-unchecked", "warning", message, fix, (basis,))
