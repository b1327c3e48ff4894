"""From a log or a build folder to the cause of its failure, and the fix."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import IO

from blasprobe.core import Criteria, Finding, Scope, Severity, Target
from blasprobe.explain import causes, fixes, logs
from blasprobe.explain.causes import Machine
from blasprobe.explain.fixes import Line
from blasprobe.explain.records import Change

__all__ = ["Explanation", "Line", "explain"]


@dataclass(frozen=True)
class Explanation:
    is_blas: bool  # BLAS or LAPACK is at fault
    cause: Finding
    is_verified: bool  # on the files here
    basis: str  # how it was verified, or why not
    system: str  # the build system that `lines` are for
    lines: tuple[Line, ...]  # they carry out the fix
    avoid: Line | None  # a blasprobe command that sets the build up without the problem
    sources: tuple[Path, ...]


def explain(
    source: Path | IO[bytes], scope: Scope, criteria: Criteria, target: Target
) -> Explanation:
    """`scope` and `criteria` say which installed backends a fix may use."""
    machine = Machine(scope, criteria, target)
    record = logs.read_path(source) if isinstance(source, Path) else logs.read_stream(source)
    cause = causes.cause_of(record, machine)
    severity: Severity = "error" if cause.is_blas else "note"
    dialect = record.shown_dialect or machine.dialect
    systems = fixes.systems_of(record, cause.system, dialect)
    choice = (*machine.in_scope(cause.choice or ()), *machine.target_options)
    avoid = None if cause.choice is None else Change("avoid", choice)
    return Explanation(
        cause.is_blas,
        Finding(cause.code, severity, cause.message, cause.fix, cause.evidence),
        cause.proof is not None,
        cause.proof or cause.doubt,
        systems[0].name,
        tuple(fixes.line_for(change, record, systems, dialect) for change in cause.changes),
        fixes.line_for(avoid, record, systems, dialect) if avoid else None,
        tuple(record.sources),
    )
