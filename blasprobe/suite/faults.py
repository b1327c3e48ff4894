"""An experiment that went wrong, made as small and as ordinary as it can be."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from blasprobe.model import Severity
from blasprobe.suite.driver import Driver
from blasprobe.suite.experiments import Experiment
from blasprobe.suite.kernels import Kernel
from blasprobe.suite.problem import Problem
from blasprobe.suite.routines import name_in, problem_of
from blasprobe.suite.session import Answer, Session

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
CODES = {
    "alone": "kernel-wrong",
    "callers": "not-thread-safe",
    "recount": "not-thread-safe",
    "child": "fork-unsafe",
    "parent": "fork-unsafe",
}
_CONFIRMATIONS = 5
_SECONDS_TO_SHRINK = 2


@dataclass
class Fault:
    experiment: Experiment
    answer: Answer
    kernel: Kernel
    first: Experiment  # as it was found
    recurs: bool = True
    other_kernels: list[str] = field(default_factory=list)  # that have it too

    @cached_property
    def problem(self) -> Problem:
        return problem_of(self.experiment.case)

    @property
    def routine(self) -> str:
        return name_in(self.experiment.case)

    @property
    def code(self) -> str:
        return CODES[self.experiment.scenario]

    @property
    def severity(self) -> Severity:
        is_plain = self.experiment.scenario == "alone" and self.recurs
        return (
            "warning"
            if self.problem.severity == "error" and not is_plain
            else self.problem.severity
        )

    def explains(self, other: Fault) -> bool:
        """Whether the other may be this one again, on input that is at least as unusual."""
        ours, theirs = self.experiment, other.experiment
        same = (ours.case.routine, ours.scenario) == (theirs.case.routine, theirs.scenario)
        return same and set(self.problem.caveats) <= set(other.problem.caveats)


class Harness(contextlib.ExitStack):
    """Runs single experiments on one backend and kernel."""

    def __init__(self, driver: Driver, kernel: Kernel) -> None:
        super().__init__()
        self.driver, self.kernel = driver, kernel
        self._sessions: dict[int, Session] = {}

    def session(self, threads: int) -> Session:
        if threads not in self._sessions:
            session = Session(self.driver, threads, self.kernel.variables)
            self._sessions[threads] = self.enter_context(session)
        return self._sessions[threads]

    def run(self, experiment: Experiment, fresh: bool = False) -> Answer:
        session = self.session(experiment.threads)
        if fresh or experiment.scenario != "alone":
            session.restart()
        answer = session.ask(experiment.line(self.driver))
        if answer.kind == "stray" or experiment.scenario != "alone":
            session.restart()  # its memory, or its threads, may be in any state
        return answer


def investigated(fault: Fault, harness: Harness) -> Fault:
    """Confirmed in a new process, and shrunk."""
    if fault.experiment.scenario != "alone":
        return fault
    if fault.answer.kind == "hung":
        return _with_ordinary_input(fault, harness)
    tries = (harness.run(fault.experiment, fresh=True) for _ in range(_CONFIRMATIONS))
    if not (answer := next((answer for answer in tries if answer.kind != "right"), None)):
        return replace(fault, recurs=False)
    fault, deadline = replace(fault, answer=answer), time.monotonic() + _SECONDS_TO_SHRINK
    tried: set[str] = set()
    while simpler := _simpler_fault(fault, harness, tried, deadline):
        fault = simpler
    return fault


def _with_ordinary_input(fault: Fault, harness: Harness) -> Fault:
    """Each try at a hang is slow, so there is only the one that decides its severity."""
    plain = fault
    for _ in fault.problem.caveats:
        simpler = (replace(fault, experiment=e) for e in _simplifications(plain, harness.driver))
        caveats = set(plain.problem.caveats)
        plain = next((each for each in simpler if set(each.problem.caveats) < caveats), plain)
    if plain is fault or (answer := harness.run(plain.experiment)).kind == "right":
        return fault
    return replace(plain, answer=answer)


def _simpler_fault(
    fault: Fault, harness: Harness, tried: set[str], deadline: float
) -> Fault | None:
    for experiment in _simplifications(fault, harness.driver):
        is_late = time.monotonic() > deadline
        if (key := repr(experiment)) in tried:
            continue
        tried.add(key)
        candidate = replace(fault, experiment=experiment)
        caveats = [set(each.problem.caveats) for each in (candidate, fault)]
        # However late it is, the severity must not depend on what was not needed.
        if not (caveats[0] < caveats[1] if is_late else caveats[0] <= caveats[1]):
            continue
        answer = harness.run(experiment)
        if answer.kind == "hung":
            return None
        if answer.kind != "right":
            return replace(candidate, answer=answer)
    return None


def _simplifications(fault: Fault, driver: Driver) -> Iterator[Experiment]:
    problem, case = fault.problem, fault.experiment.case
    experiment = fault.experiment._replace(case=case._replace(chosen=problem.made))
    if experiment.threads > 1:
        yield experiment._replace(threads=1)
    if case.interface != "fortran" and case.routine in driver.numbers:
        yield experiment._replace(case=experiment.case._replace(interface="fortran"))
    for name, options in problem.simpler.items():
        for value in _few(options):
            yield experiment._replace(case=case._replace(chosen=problem.made | {name: value}))


def _few(options: Sequence[Any]) -> list[Any]:
    """Of a long range: its start, and ever smaller steps back from its end."""
    steps = (len(options) >> shift for shift in range(1, len(options).bit_length()))
    return list(dict.fromkeys([*options[:12], *(options[-step] for step in steps)]))
