"""What `inspect` shows of a folder, a wheel or several files."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click

from blasprobe.cli import render
from blasprobe.core import BadInput, Target, backend_json, counted, listed
from blasprobe.program import Caller, Library, Runtime, Survey, hazards, merged, title_of

_SHOWN = 5
_FAMILIES = {"gnu": "GNU's", "llvm": "LLVM's or Intel's", "microsoft": "Microsoft's"}


def show_trees(names: Sequence[Path], target: Target, *, as_json: bool, verbose: bool) -> None:
    with Survey(names, replace(target, run=False), None) as survey:
        found = []
        for program in survey.programs():
            with survey.attempting(program.named):
                found += hazards(program)
        inventory = survey.inventory
        findings, libraries, runtimes, callers = survey.shown(
            (
                merged([*survey.problems, *found]),
                inventory.listed_libraries(),
                list(inventory.runtimes.values()),
                list(inventory.callers.values()),
            )
        )
    if as_json:
        record = {
            "schema": backend_json.SCHEMA,
            "named": survey.names,
            "examined": len(inventory.examined),
            "libraries": libraries,
            "openmp": runtimes,
            "callers": callers,
            "findings": findings,
        }
        click.echo(json.dumps(backend_json.plain(record)))
    else:
        click.secho(render.printable(listed(map(str, names))), bold=True)
        unseen = survey.shown([*inventory.foreign, *survey.unfollowed])
        listing = _Listing(survey.names, render.ALL if verbose else _SHOWN)
        render.facts(listing.summary(len(inventory.examined), callers, unseen))
        listing.show(libraries, runtimes)
        render.show_hazards(findings, verbose, survey.names)
    if any(name in problem.files for problem in survey.problems for name in survey.names):
        raise click.exceptions.Exit(BadInput.exit_status)


class _Listing:
    def __init__(self, roots: Sequence[Path], most: int) -> None:
        self._roots, self._most = roots, most

    def _files(self, paths: Sequence[Path]) -> str:
        return render.file_list(paths, self._roots, self._most)

    def summary(
        self, examined: int, callers: Sequence[Caller], unseen: Sequence[Path]
    ) -> Iterator[tuple[str, object, str]]:
        yield "examined", counted(examined, "file"), "with the libraries that they load"
        kinds: dict[str, list[Path]] = {}
        for caller in callers:
            kind = f"{caller.interface} ({caller.basis})" if caller.interface else "width unknown"
            kinds.setdefault(kind, []).append(caller.path)
        for position, (kind, paths) in enumerate(sorted(kinds.items())):
            yield "" if position else "callers", f"{kind}: {self._files(paths)}", ""
        if not callers:
            yield "callers", "none calls a BLAS or LAPACK library", ""
        if unseen:
            yield "not examined", self._files(unseen), "for another system, or outside"

    def show(self, libraries: Sequence[Library], runtimes: Sequence[Runtime]) -> None:
        if libraries:
            click.secho("\nBLAS and LAPACK", bold=True)
        for position, library in enumerate(libraries, 1):
            self._entry(position, library.path, is_=title_of(library))
            self._rows(forwards_to=library.behind, openmp=library.openmp, serves=library.callers)
            if not library.callers and not library.compiled_in:
                render.wrapped("    serves        ", "no file here imports its routines")
        if runtimes:
            click.secho("\nOpenMP runtimes", bold=True)
        for position, runtime in enumerate(runtimes, 1):
            self._entry(position, runtime.path, is_=_FAMILIES[runtime.family])
            self._rows(needed_by=runtime.users)

    def _entry(self, position: int, path: Path, is_: str) -> None:
        click.echo(f"{position:>2}. {render.printable(render.within(path, self._roots))}")
        render.wrapped("    is            ", is_)

    def _rows(self, **rows: Sequence[Path]) -> None:
        for label, paths in rows.items():
            if paths:
                render.wrapped(f"    {label.replace('_', ' '):<14}", self._files(paths))
