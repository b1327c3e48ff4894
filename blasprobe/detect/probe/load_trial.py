"""Proving shared libraries by loading them in a child process. Needs no compiler."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from blasprobe.binary import anchor_library, read_binary
from blasprobe.core import Backend
from blasprobe.detect.probe.calls import ProbeCall, encode, plan
from blasprobe.detect.probe.verdict import judge
from blasprobe.harness import MARKER, Ending, driver_environment, with_loader_log
from blasprobe.host import inputs, process, system
from blasprobe.host.limits import time_limit
from blasprobe.host.scratch import scratch_folder
from blasprobe.host.threads import thread_pool

_Job = tuple[Backend, Sequence[ProbeCall]]
_SERVER = (sys.executable, "-I", "-S", Path(__file__).with_name("call_server.py"))
_CANNOT_SERVE = 125


def prove_by_loading(backends: Sequence[Backend], self_test: bool) -> list[Backend]:
    """The backends, each proven or not. Each must have its link line."""
    plans = [plan(b, [read_binary(path) for path in b.libraries], self_test) for b in backends]
    jobs = list(zip(backends, plans, strict=True))
    if system.CAN_FORK:
        endings = _serve_by_forks(jobs)
    else:
        with thread_pool(min(2 * system.processors(), 8)) as pool:
            endings = list(pool.map(_serve_alone, jobs))
    return [judge(*job, ending) for job, ending in zip(jobs, endings, strict=True)]


def _serve_alone(job: _Job) -> Ending:
    backend, calls = job
    files = [read_binary(path) for path in (*backend.libraries, *backend.support_libraries)]
    # A text stub stands for a library that the system keeps in no file.
    names = [
        file.soname if file.path.suffix == ".tbd" and file.soname else str(file.path)
        for file in files
        if file.kind == "shared"
    ]
    with scratch_folder() as scratch:
        served = process.attempt(
            [*_SERVER, "--one", *names],
            stdin=encode(calls),
            timeout=time_limit(),
            env=driver_environment(variables=system.library_search(backend.run_paths)),
            cwd=scratch,
        )
    if served.status == 1 and "Traceback (most recent call last)" in served.stderr:
        _check(served)  # the fault is this Python's, and not the library's
    answers, _, consulted = served.stdout.partition(f"{MARKER}consulted")
    if paths := [os.fsdecode(bytes.fromhex(word)) for word in consulted.partition("\n")[0].split()]:
        inputs.consulted(*paths)
    else:
        inputs.doubt("the loader did not list all the files that it tried")
    return Ending(served.status, answers, served.stderr)


def _check(served: process.Outcome) -> None:
    doing = "loading the libraries in a child process"
    if served.status and "ctypes" in served.stderr:
        served.check(doing, "check that this Python has ctypes")
    served.check(doing)


def _serve_by_forks(jobs: Sequence[_Job]) -> list[Ending]:
    """A job whose time runs out gets a second try."""
    endings = _serve(jobs)
    stalled = [at for at, ending in enumerate(endings) if ending.status is None]
    for at, ending in zip(stalled, _serve([jobs[at] for at in stalled]), strict=True):
        endings[at] = ending
    if stalled:
        inputs.doubt("a library's time ran out")
    return endings


def _serve(jobs: Sequence[_Job]) -> list[Ending]:
    """How each backend's calls ended. One server forks for them all, since Python starts slowly."""
    if not jobs:
        return []
    with scratch_folder() as scratch:
        stems = [Path(scratch, str(number)) for number in range(len(jobs))]
        for stem, (backend, calls) in zip(stems, jobs, strict=True):
            stem.with_suffix(".so").write_bytes(_anchor_for(backend))
            stem.with_suffix(".calls").write_text(encode(calls))
        seconds = time_limit()

        def serve(watch: Mapping[str, str]) -> process.Outcome:
            for stem in stems:
                stem.with_suffix(".out").write_bytes(b"")
            return process.run(
                [*_SERVER, str(seconds), *stems],
                timeout=seconds * len(jobs) + 60,
                env=driver_environment(variables=watch),
                cwd=scratch,
            )

        _check(served := with_loader_log(scratch, serve))
        outputs = [stem.with_suffix(".out").read_text(errors="replace") for stem in stems]
    statuses = [None if word == "-" else int(word) for word in served.stdout.split()]
    return [
        Ending(status, output, served.stderr if status == _CANNOT_SERVE else "")
        for status, output in zip(statuses, outputs, strict=True)
    ]


def _anchor_for(backend: Backend) -> bytes:
    """A library that, when opened, loads a shared backend as a program linked to it would."""
    with open(backend.libraries[0], "rb") as file:
        header = file.read(64)
    needed = [str(path) for path in (*backend.libraries, *backend.support_libraries)]
    return anchor_library(header, needed, [str(p) for p in backend.run_paths if ":" not in str(p)])
