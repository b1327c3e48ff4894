"""What may go wrong between a program and its BLAS."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import replace

from blasprobe.core import Finding
from blasprobe.program.hazards import conflicts, mismatches, missing_symbols, obstacles, reach
from blasprobe.program.hazards.obstacles import unloadable
from blasprobe.program.hazards.reach import out_of_reach
from blasprobe.program.records import Program

__all__ = ["hazards", "out_of_reach", "unloadable"]


def hazards(program: Program) -> list[Finding]:
    """Every finding about a program, the gravest first."""
    rivalries = list(conflicts.rivalries(program))
    wrong = [*rivalries, *mismatches.mismatches(program, rivalries)]
    if program.is_presumed:
        return [_if_opened(program, finding) for finding in wrong if finding.severity == "error"]
    findings = itertools.chain(
        obstacles.obstacles(program),
        missing_symbols.unresolved(program),
        wrong,
        conflicts.among_libraries(program),
        reach.compiled_in(program),
        reach.unseen(program) if program.is_named else (),
    )
    if len(program.binary.machines) > 1:
        return [_in_slice(program.binary.machine, f) for f in _ranked(findings)]
    return _ranked(findings)


def _ranked(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.rank)


def _in_slice(machine: str, finding: Finding) -> Finding:
    cause = finding.cause and f"{machine} {finding.cause}"
    return replace(finding, message=f"on {machine}, {finding.message}", cause=cause)


def _if_opened(program: Program, finding: Finding) -> Finding:
    return replace(
        finding,
        severity="warning",
        message=f"if {program.path.name} opens the plug-ins beside it, {finding.message}",
        fix=f"{finding.fix}; if it opens none of them, check it apart from them",
        files=(program.binary.path, *finding.files),
    )
