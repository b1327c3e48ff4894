"""A user's own command on each backend, in turns, beside the command as it is."""

from __future__ import annotations

import random
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from blasprobe.bench import outputs
from blasprobe.bench.ranks import Ranked, Speed, leaders, ranked
from blasprobe.core import (
    Backend,
    BlasprobeError,
    Code,
    Criteria,
    Finding,
    MachineFailed,
    Progress,
    Scope,
    Unsuitable,
    listed,
)
from blasprobe.host import attached
from blasprobe.host.limits import describe_ending
from blasprobe.swap import AlreadyServed, Command, Widths, prepare

UNSWAPPED = "unswapped"
_TIMES_SLOWER, _SPARE_SECONDS = 10, 5  # a run that takes this much longer is stopped
_COMPARED = 1 << 22  # bytes of output
_QUOTED = 100  # characters of a line


class _Mishap(NamedTuple):
    """What went wrong in one run of the command."""

    code: str
    what: str  # follows "the command"
    evidence: Sequence[str] = ()


@dataclass
class Runner:
    """The command on one backend."""

    name: str
    line: Sequence[str] = ()
    seconds: list[float] = field(default_factory=list)
    printed: list[str] = field(default_factory=list)
    failure: Finding | None = None  # it cannot win
    warnings: Sequence[Finding] = ()

    def fail(self, mishap: _Mishap, fix: str) -> None:
        message = f"on {self.name} the command {mishap.what}"
        self.failure = Finding(mishap.code, "warning", message, fix, tuple(mishap.evidence))


@dataclass(frozen=True)
class Trial:
    baseline: Runner  # named after its backend, if that is in the field
    swapped: Sequence[Runner]

    @property
    def runners(self) -> list[Runner]:
        return [self.baseline, *self.swapped]

    @property
    def places(self) -> list[Ranked]:
        """The places of the runners that never failed, by runs in a second."""
        sound = (runner for runner in self.runners if not runner.failure)
        return ranked({runner.name: speed_of(runner) for runner in sound})

    @property
    def winner(self) -> Runner:
        """The fastest runner. A tie goes to the baseline, which needs no swap."""
        first = leaders(self.places)
        name = self.baseline.name if self.baseline.name in first else first[0]
        return next(runner for runner in self.runners if runner.name == name)

    @property
    def findings(self) -> list[Finding]:
        failed = (runner.failure for runner in self.swapped if runner.failure and runner.line)
        found = [*_left_out(self.swapped), *failed, *self.winner.warnings]
        if not outputs.is_comparable(self.baseline.printed):
            message = "what the command prints varies from run to run, so it was not compared"
            found.append(Finding(Code.OUTPUT_VARIES, "note", message, "check its results yourself"))
        return found


def _left_out(runners: Sequence[Runner]) -> Iterator[Finding]:
    """One note for all the backends that were refused for one reason."""
    groups: dict[tuple[str, str | None], tuple[Finding, list[str]]] = {}
    for runner in runners:
        if (refusal := runner.failure) and not runner.line:
            groups.setdefault((refusal.code, refusal.fix), (refusal, []))[1].append(runner.name)
    for refusal, (first, *others) in groups.values():
        message = f"{first} is left out: {refusal.message}"
        evidence = (f"likewise {listed(others, len(others))}",) if others else ()
        yield replace(refusal, severity="note", message=message, evidence=evidence)


def speed_of(runner: Runner) -> Speed:
    return Speed.of(1 / seconds for seconds in runner.seconds)


def prepared(
    command: Command,
    backends: Sequence[Backend],
    scope: Scope,
    criteria: Criteria,
    widths: Widths,
    advance: Progress,
) -> Trial:
    """Builds every swap, and runs nothing of the user's."""
    baseline, swapped, refusals = Runner(UNSWAPPED, command.words), [], []
    for done, backend in enumerate(backends):
        advance(done, len(backends))
        runner, named = Runner(backend.id), replace(criteria, id=backend.id)
        try:
            swap = prepare(command, scope, named, lambda _: None, widths)
            runner.line, runner.warnings = swap.line_for(command.words), swap.findings
        except AlreadyServed:
            baseline.name = backend.id if baseline.name == UNSWAPPED else baseline.name
            continue
        except MachineFailed:
            raise
        except BlasprobeError as error:
            runner.failure = error.finding
            refusals.append(error)
        swapped.append(runner)
    if refusals and len(refusals) == len(swapped):
        raise refusals[0]
    return Trial(baseline, swapped)


def run(trial: Trial, rounds: int, advance: Progress) -> None:
    """Runs the rounds. The first run is the baseline's, which sets the others' time limit."""
    field, order = [runner for runner in trial.runners if not runner.failure], random.Random(0)
    turns = field + [r for _ in range(rounds - 1) for r in order.sample(field, len(field))]
    for done, runner in enumerate(turns):
        advance(done, len(turns))
        if runner is trial.baseline:
            if mishap := _take_turn(runner, None):
                message = f"with no swap the command {mishap.what}"
                fix = "make it succeed by itself, with no input"
                raise Unsuitable(mishap.code, message, evidence=mishap.evidence, fix=fix)
        elif not runner.failure:
            limit = _TIMES_SLOWER * max(trial.baseline.seconds) + _SPARE_SECONDS
            if mishap := _take_turn(runner, limit):
                fix = f"see for yourself with: blasprobe run --backend {runner.name} -- COMMAND"
                runner.fail(mishap, fix)
    for runner in trial.swapped:
        differences = (outputs.first_difference(trial.baseline.printed, p) for p in runner.printed)
        if not runner.failure and (lines := next(filter(None, differences), None)):
            evidence = [f"as it is: {lines[0][:_QUOTED]}", f"swapped:  {lines[1][:_QUOTED]}"]
            fix = f"if that matters, run: blasprobe test --backend {runner.name}"
            runner.fail(_Mishap(Code.OUTPUT_DIFFERS, "prints something else", evidence), fix)


def _take_turn(runner: Runner, limit: float | None) -> _Mishap | None:
    """Runs the command once, and records its time and output if it succeeds."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        status, seconds = attached.run_timed(runner.line, limit, stdout, stderr)
        stdout.seek(0)
        stderr.seek(max(stderr.seek(0, 2) - 3 * _QUOTED, 0))
        printed, said = (file.read(_COMPARED).decode(errors="replace") for file in (stdout, stderr))
    if status is None:
        return _Mishap(Code.COMMAND_TOO_SLOW, f"was stopped after {seconds:.0f} s")
    if status:
        return _Mishap(Code.COMMAND_FAILED, describe_ending(status), said.splitlines()[-2:])
    runner.seconds.append(seconds)
    if printed not in runner.printed:
        runner.printed.append(printed)
    return None
