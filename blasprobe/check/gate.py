"""One whole check: requirements in, a report out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from blasprobe import detect
from blasprobe.check import advice, artifact, requirements, subjects, versions
from blasprobe.check.deep import Watch, with_tests
from blasprobe.check.drift import drift
from blasprobe.check.records import Report, Result
from blasprobe.check.self_test import self_test
from blasprobe.check.subjects import Subject
from blasprobe.model import Criteria, Finding, Scope, Target
from blasprobe.program import Program, examine
from blasprobe.suite import refuse_unrunnable
from blasprobe.toolchain import Toolchain

_SAID_BY_THE_SELF_TEST = "not-run"


def _relink(_: Criteria) -> tuple[str, Sequence[str]]:
    return "link the program to a backend that meets this; see blasprobe gen-cmake", ()


@dataclass(frozen=True)
class Gate:
    scope: Scope
    criteria: Criteria
    target: Target
    least: str | None  # the minimum version

    def backend(self) -> Report:
        chosen = self._subjects(None)
        return self._report(chosen, [r for subject in chosen for r in self._judge(subject)])

    def program(self, name: Path) -> Report:
        program = examine(name, self.target)
        results, remarks = artifact.soundness(program)
        chosen: list[Subject] = []
        if self.scope != Scope() or self.criteria.id:
            chosen = self._subjects(partial(artifact.is_loaded, program))
            if program.serving:
                results += artifact.loads(program, [subject.backend for subject in chosen])
            results += (result for subject in chosen for result in self._judge(subject))
        elif program.serving:
            chosen = [Subject(b, _relink) for b in artifact.loaded_backends(program)]
            results += self._judge_loaded(program, chosen)
        return replace(self._report(chosen, results, remarks), program=program.named)

    def _subjects(self, is_loaded: subjects.IsLoaded | None) -> list[Subject]:
        if self.scope.saved:
            return subjects.saved_in(self.scope.saved, self.criteria, self.target, is_loaded)
        return [subjects.found_in(self.scope, self.criteria, self.target, is_loaded)]

    def _judge(self, subject: Subject) -> list[Result]:
        backend, criteria, results = subject.backend, self.criteria, list[Result]()
        if backend.usable:  # otherwise its facts prove nothing, and the self-test has the cause
            if subject.saved and self.scope.saved:
                results += drift(subject.saved, backend, self.scope.saved)
            results += requirements.facts(backend, criteria, subject.remedy)
            if self.least:
                results.append(requirements.version(backend, self.least, subject.others))
            for item in criteria.require:
                results.append(requirements.offers([backend], backend.id, item, subject.remedy))
        results.append(self_test(backend, criteria, self.target))
        return [replace(result, backend=backend.id) for result in results]

    def _judge_loaded(self, program: Program, chosen: Sequence[Subject]) -> Iterator[Result]:
        """Vendor and APIs are asked of all that it loads together, the rest of each backend."""
        yield from artifact.loads_vendor(program, self.criteria.vendor)
        present = [backend for provider in program.providers for backend in provider.backends]
        present = [b for b in present if b.vendor == self.criteria.vendor] or present
        owner = f"what {program.named.name} loads"
        for item in self.criteria.require:
            yield requirements.offers(present, owner, item, _relink)
        each = replace(self, criteria=replace(self.criteria, vendor=None, require=()))
        for subject in chosen:
            yield from each._judge(subject)

    def _report(
        self, chosen: Sequence[Subject], results: Sequence[Result], remarks: Sequence[Finding] = ()
    ) -> Report:
        backends = [subject.backend for subject in chosen]
        every = [*remarks, *advice.generic_kernel(backends)]
        for subject in chosen:
            every += subject.remarks
            if subject.backend.usable:
                every += (
                    replace(finding, message=f"{subject.backend.id}: {finding.message}")
                    for finding in subject.backend.findings
                    if finding.code != _SAID_BY_THE_SELF_TEST
                )
                every += () if subject.saved else advice.untuned(subject.backend, self.criteria)
        return Report(tuple(results), tuple(backends), tuple(every))


def check(
    scope: Scope,
    criteria: Criteria,
    target: Target,
    *,
    min_version: str | None = None,
    program: Path | None = None,
    strict: bool = False,
    deep: Watch | None = None,
) -> Report:
    """Raises only if there is nothing to check, or the check cannot be made.

    With `deep`, each backend also gets the tests of `blasprobe test`.
    """
    if deep:
        refuse_unrunnable(Toolchain(target))
    least = None if min_version is None else versions.minimum(min_version)
    gate = Gate(scope, detect.normalised(criteria), target, least)
    report = gate.program(program) if program else gate.backend()
    if deep:
        report = with_tests(report, scope, target, deep)
    return report.without_warnings() if strict else report
