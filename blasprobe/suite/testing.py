"""From a backend and what the user asked for to findings."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog, detect
from blasprobe.errors import ToolFailed, Unsuitable, WrongUsage
from blasprobe.model import Backend, Criteria, Finding, Scope
from blasprobe.output import present, write_files
from blasprobe.scratch import scratch_folder
from blasprobe.suite import description, driver, experiments, kernels, reproducer
from blasprobe.suite.cases import Case
from blasprobe.suite.experiments import Experiment
from blasprobe.suite.faults import CODES, SEVERITIES, Fault, Harness
from blasprobe.suite.remedies import Remedies
from blasprobe.suite.routines import name_in, routines
from blasprobe.suite.running import Run, weight_of
from blasprobe.toolchain import Toolchain
from blasprobe.wording import did_you_mean

_MOST_ALTERNATIVES = 4
_PARTS = {"callers": "threads", "recount": "threads", "child": "forks", "parent": "forks"}


@dataclass(frozen=True)
class Options:
    routines: Sequence[str] = ()  # as the user named them; none means all
    seed: int = 0
    full: bool = False
    all_kernels: bool = False
    reproducers: Path | None = None
    scope: Scope = field(default_factory=Scope)  # where other backends are, beside the usual places


class Part(NamedTuple):
    """What was run of one API, or of the tests of threads or forks."""

    name: str
    routines: int
    faulty: int  # of them, with more than a note
    cases: int


class Tested(NamedTuple):
    parts: list[Part]
    findings: list[tuple[list[str], Finding]]  # each with its routines
    kernels: list[str]


def selection(words: Iterable[str]) -> set[str]:
    """The Fortran and CBLAS routines that these names, families and APIs stand for."""
    meanings: dict[str, set[str]] = {}
    for routine, described in routines().items():
        for name in (routine, name_in(Case(routine, "row-major"))):
            if api := catalog.api_of(name):
                for word in ("", api, routine, described.family, name, name.removesuffix("_sub")):
                    meanings.setdefault(word, set()).add(name)
    selected: set[str] = set()
    for word in [word for item in words for word in item.replace(",", " ").split()] or [""]:
        if (key := catalog.canonical(word) or word.lower()) not in meanings:
            fix = did_you_mean(
                key, meanings, "name one such as dgemm, a family such as gemm, or an API"
            )
            raise WrongUsage("unknown-routine", f"there is no test of {word}", fix=fix)
        selected |= meanings[key]
    return selected


def refuse_unrunnable(toolchain: Toolchain) -> None:
    if not toolchain.target.run:
        message = "the tests must run the backend, which --no-run forbids"
        raise WrongUsage("conflicting-options", message, fix="leave out --no-run")
    toolchain.require_compiler()
    if toolchain.runner is None or toolchain.machine not in detect.PROVABLE_MACHINES:
        raise ToolFailed(
            "cannot-test",
            f"a backend for {toolchain.machine} cannot be run here, so nothing was tested",
            fix=f"add --emulator qemu-{toolchain.machine}, for a 64-bit little-endian machine",
        )


def run_tests(
    backend: Backend,
    toolchain: Toolchain,
    options: Options,
    progress: Callable[[float, float], None],
) -> Tested:
    """The backend must be proven."""
    selected = selection(options.routines) & backend.routines
    effort: experiments.Effort = (
        "full" if options.full else "emulated" if toolchain.runner else "usual"
    )
    plan = [
        *experiments.numerical(backend, selected, options.seed, effort),
        *experiments.concurrent(backend, selected, options.seed, effort),
    ]
    for word in options.routines:
        if not selection([word]) & selected:
            fix = "choose a backend that has it, with --require"
            raise Unsuitable("routine-missing", f"{backend.id} lacks {word}", fix=fix)
    with scratch_folder() as scratch:
        built = driver.build(backend, (each.case for each in plan), toolchain, scratch / "tests")
        tried = [kernels.in_use(built), *(kernels.others(built) if options.all_kernels else ())]
        total, done = len(tried) * sum(map(weight_of, plan)), 0.0

        def advance(weight: float) -> None:
            nonlocal done
            progress(done := done + weight, total)

        run = Run(built, plan, advance, [], [])
        for kernel in tried:
            run.under(kernel)
        files = _write_reproducers(run, options.reproducers) if options.reproducers else {}
        cases = [each.case for fault in run.faults for each in (fault.experiment, fault.first)]
        with Remedies(
            built, lambda: _alternatives(backend, cases, toolchain, options, scratch)
        ) as remedies:
            findings = []
            for group in _grouped(run.faults):
                remedy = None if group[0].severity == "note" else remedies.find(group)
                finding = description.finding_of(group, backend, remedy, files.get(id(group[0])))
                findings.append(([fault.routine for fault in group], finding))
    return Tested(_parts(run), findings, [kernel.name for kernel in tried if kernel.name])


def _grouped(faults: Sequence[Fault]) -> list[list[Fault]]:
    """The same fault in several types is one finding, led by a type that is much used."""
    groups: dict[object, list[Fault]] = {}
    for fault in sorted(faults, key=lambda fault: "dzsc".index(fault.problem.kind)):
        family = routines()[fault.experiment.case.routine].family
        kernel = (fault.kernel.name, *fault.other_kernels)
        groups.setdefault((family, description.headline(fault), kernel), []).append(fault)
    return sorted(groups.values(), key=lambda group: SEVERITIES.index(group[0].severity))


def _write_reproducers(run: Run, folder: Path) -> dict[int, str]:
    """The path of each, by the identity of its fault."""
    files, paths, seen = {}, {}, Counter[str]()
    with Harness(run.driver, kernels.in_use(run.driver)) as harness:
        for fault in run.faults:
            first = reproducer.file_name(fault, 0)
            name = reproducer.file_name(fault, seen[first])
            seen[first] += 1
            files[name] = reproducer.source_of(fault, name, harness).encode()
            paths[id(fault)] = str(folder / name)
    patterns = (f"*-{code}*.c" for code in set(CODES.values()))
    write_files(folder, files, obsolete=present(folder, *patterns))
    return paths


def _alternatives(
    backend: Backend, cases: Collection[Case], toolchain: Toolchain, options: Options, scratch: Path
) -> Iterator[driver.Driver]:
    """Other backends of this width: the best of each vendor, version and threading."""
    criteria = Criteria(interface=backend.interface, linkage="shared")
    seen = {(backend.vendor, backend.version, backend.threading)}
    for scope in dict.fromkeys([Scope(prefixes=options.scope.prefixes), Scope()]):
        found = detect.discover(
            scope, replace(toolchain.target, self_test=True), criteria, quick=True
        )
        for other in detect.shortlist(found, criteria):
            kind = (other.vendor, other.version, other.threading)
            if other.status != "proven" or kind in seen or len(seen) > _MOST_ALTERNATIVES:
                continue
            if Path(other.libraries[-1]).samefile(backend.libraries[-1]):
                continue
            seen.add(kind)
            known = [case for case in cases if name_in(case) in other.routines]
            with contextlib.suppress(ToolFailed):  # it is no remedy if it does not link
                yield driver.build(other, known, toolchain, scratch / f"other-{len(seen)}")


def _parts(run: Run) -> list[Part]:
    def part_of(experiment: Experiment) -> str:
        return _PARTS.get(experiment.scenario) or str(catalog.api_of(name_in(experiment.case)))

    cases = Counter(map(part_of, run.made))
    covered = {(part_of(each), each.case.routine) for each in run.made}
    # A fault that shows through Fortran is not told again for CBLAS, which most likely has it.
    faulty = {
        (part, fault.experiment.case.routine)
        for fault in run.faults
        if fault.severity != "note"
        for part in (part_of(fault.experiment), "cblas" * (part_of(fault.experiment) == "blas"))
    }
    counts = [Counter(part for part, _ in group) for group in (covered, faulty & covered)]
    order = ("blas", "cblas", "lapack", "threads", "forks")
    return [
        Part(name, counts[0][name], counts[1][name], cases[name]) for name in order if cases[name]
    ]
