"""What a check comes to."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from blasprobe.detect import Difference
from blasprobe.errors import BlasprobeError, Unsuitable
from blasprobe.model import Backend, Finding
from blasprobe.wording import listed

State = Literal["passed", "failed", "skipped", "error", "warning"]


@dataclass(frozen=True)
class Result:
    """One requirement, held against one backend or against the program."""

    name: str
    state: State
    detail: str
    finding: Finding | None = None  # unless it passed
    backend: str | None = None
    drift: Difference | None = None


def passed(name: str, detail: str) -> Result:
    return Result(name, "passed", detail)


def failed(name: str, finding: Finding, detail: str = "") -> Result:
    return Result(name, "failed", detail or finding.message, finding)


def skipped(name: str, finding: Finding, detail: str) -> Result:
    return Result(name, "skipped", detail, finding)


@dataclass(frozen=True)
class Report:
    results: tuple[Result, ...]
    backends: tuple[Backend, ...] = ()
    remarks: tuple[Finding, ...] = ()  # warnings and notes that belong to no requirement
    program: Path | None = None
    exit_status_of_error: int = BlasprobeError.exit_status
    command: Literal["check", "test"] = "check"

    @classmethod
    def of_error(cls, error: BlasprobeError) -> Report:
        """The check ended early: nothing suitable was there, or it could not be made."""
        if isinstance(error, Unsuitable):
            return cls((failed("backend", error.finding),))
        result = Result("check", "error", error.finding.message, error.finding)
        return cls((result,), exit_status_of_error=error.exit_status)

    def named(self, state: State) -> list[str]:
        return [result.name for result in self.results if result.state == state]

    @property
    def outcome(self) -> Literal["met", "unmet", "error"]:
        return "error" if self.named("error") else "unmet" if self.named("failed") else "met"

    @property
    def exit_status(self) -> int:
        statuses = {"met": 0, "unmet": Unsuitable.exit_status, "error": self.exit_status_of_error}
        return statuses[self.outcome]

    @property
    def findings(self) -> list[Finding]:
        """The gravest first."""
        found = dict.fromkeys([*(r.finding for r in self.results if r.finding), *self.remarks])
        return sorted(found, key=lambda f: ("error", "warning", "note").index(f.severity))

    @property
    def verdict(self) -> str:
        if self.outcome == "error":
            return f"The {self.command} could not be made."
        if self.command == "test":
            counts = Counter(finding.severity for finding in self.findings)
            found = [f"{count} {severity}{'s' * (count > 1)}" for severity, count in counts.items()]
            start = "Passed" if self.outcome == "met" else "Failed"
            return f"{start}, with {listed(found) or 'no finding'}."
        names = {state: listed(dict.fromkeys(self.named(state))) for state in ("failed", "skipped")}
        start = f"Unmet: {names['failed']}." if names["failed"] else "The requirements are met."
        return f"{start} Not checked: {names['skipped']}." if names["skipped"] else start

    def without_warnings(self) -> Report:
        """Each warning fails, and so does each requirement that could not be checked."""
        results = [
            replace(result, state="failed", finding=replace(result.finding, severity="error"))
            if result.finding
            else result
            for result in self.results
        ]
        warnings = dict.fromkeys(f for f in self.remarks if f.severity == "warning")
        for finding in warnings:
            result = failed(finding.code, replace(finding, severity="error"))
            results.append(replace(result, backend=results[-1].backend))
        notes = tuple(finding for finding in self.remarks if finding not in warnings)
        return replace(self, results=tuple(results), remarks=notes)
