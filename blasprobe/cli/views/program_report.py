"""What `inspect` shows of one program."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from blasprobe import catalog
from blasprobe.cli import render
from blasprobe.core import Backend, Target, backend_json, listed
from blasprobe.platforms import Loaded, default_system
from blasprobe.program import File, Program, Provider, examine, hazards, launch, merged, openmp, why

_KINDS = {"executable": "executable", "library": "shared library", "python": "Python interpreter"}
_SHOWN = 5


def show_program(path: Path, target: Target, *, as_json: bool, verbose: bool) -> None:
    named, target = path.absolute(), replace(target, run=False)
    first, *others = (examine(named, target, machine=m) for m in launch.machines_of(named))
    findings = merged(finding for program in (first, *others) for finding in hazards(program))
    if as_json:
        record = {"schema": backend_json.SCHEMA, "program": _record(first), "findings": findings}
        record |= {"other_slices": list(map(_record, others))}
        click.echo(json.dumps(backend_json.plain(record)))
        return
    _show(path, first, verbose)
    for program in others:
        click.echo()
        _show(path, program, verbose)
    render.show_hazards(findings, verbose, None)


def _show(path: Path, program: Program, verbose: bool) -> None:
    most = len(program.imports) + len(program.modules) if verbose else _SHOWN
    click.secho(render.printable(path), bold=True)
    render.facts(_program_rows(program, most))
    providers = [p for p in program.providers if verbose or _matters(program, p)]
    if providers:
        click.secho("\nBLAS and LAPACK, in the loader's order", bold=True)
    for position, provider in enumerate(providers, 1):
        click.echo(f"{position:>2}. {render.printable(_plain(provider.file))}")
        _rows(_provider_rows(program, provider, most), "    ")
    if runtimes := openmp.runtimes_among(program.files()):
        click.secho("\nOpenMP runtimes", bold=True)
    for position, runtime in enumerate(runtimes, 1):
        click.echo(f"{position:>2}. {render.printable(_plain(runtime))}")
        _rows(iter([("why", why(runtime.entry))]), "    ")
    if verbose:
        click.secho("\nEverything that is loaded at the start", bold=True)
        for entry in program.loaded:
            place = entry.path if entry.binary else f"{entry.name}: not loaded"
            click.echo(f"  {render.printable(place)}  {click.style(why(entry), dim=True)}")


def _plain(file: File) -> Path:
    """A path as the loader writes it, unless that takes a detour through `..`."""
    path = file.entry.path or file.path
    return path.parent.resolve() / path.name if ".." in path.parts else path


def _rows(rows: Iterator[tuple[str, str]], indent: str) -> None:
    for label, text in rows:
        render.wrapped(f"{indent}{label:<{18 - len(indent)}}", text)


def _program_rows(program: Program, most: int) -> Iterator[tuple[str, object, str]]:
    if program.named != program.path:
        yield "run by", program.path, ""
    where = "" if program.system is default_system() else f", {program.system.title}"
    yield "type", f"{_KINDS[program.kind]} for {program.binary.machine}{where}", ""
    if program.kind == "python":
        yield "modules", f"{len(program.modules)} installed extension modules", ""
        yield from (("", folder, "") for folder in program.module_folders[:most])
    if program.imports:
        routines = set(program.imports.values())
        apis = [catalog.api_of(routine) for routine in routines]
        counts = (
            f"{apis.count(api)} {title}" for api, title in catalog.API_TITLES.items() if api in apis
        )
        yield "imports", f"{listed(counts)} routine{'s' if len(routines) > 1 else ''}", ""
    if (claims := program.claims.get(program.binary.path)) is not None:
        widths = {c.value: c for c in reversed(claims) if c.fact == "interface"}
        for position, claim in enumerate(widths.values()):
            yield "" if position else "passes", claim.value, f"{claim.basis}: {claim.detail}"
        if not widths:
            yield "passes", "integers of unknown width", "a build with -g would tell"


def _matters(program: Program, provider: Provider) -> bool:
    """Whether a provider serves another file, or is a rival for the program's own calls."""
    if provider.symbols or _beneath(program, provider):
        return True
    path = provider.file.path
    fronted = (file for other in program.serving if other.behind for file in other.behind.libraries)
    if path in map(Path.resolve, fronted):
        return False
    return any(file.path == path for use in program.calls for file in use.rivals)


def _beneath(program: Program, provider: Provider) -> dict[str, list[str]]:
    """What it serves to each library that serves the program, as BLAS does to LAPACK."""
    above = {other.file.path for other in program.serving} - {provider.file.path}
    served: dict[str, list[str]] = {}
    for use in program.uses:
        mine = use.provider and use.provider.path == provider.file.path
        if mine and use.internal and use.caller.path in above:
            served.setdefault(use.caller.path.name, []).extend(use.symbols)
    return served


def _provider_rows(program: Program, provider: Provider, most: int) -> Iterator[tuple[str, str]]:
    file = provider.file
    if file.path.name.lower() != Path(file.entry.name).name.lower() or (
        file.entry.path and file.entry.path.is_symlink()
    ):
        yield "really", str(file.path)
    for backend in provider.in_use or provider.backends[:1]:
        yield "is", _facts(provider, backend)
    if provider.behind:
        yield "forwards to", listed(map(str, provider.behind.libraries), most)
    yield "why", why(file.entry)
    if fronts := _fronts(program, provider):
        yield "through", listed(map(str, fronts), most)
    if provider.symbols:
        yield "serves", listed(sorted(map(catalog.as_written, provider.symbols)), most)
        if provider.callers != (program.binary.path,):
            yield "to", listed((_caller(program, path) for path in provider.callers), most)
    beneath = _beneath(program, provider)
    for caller, names in beneath.items():
        yield "serves", f"{listed(sorted(names), most)} to {caller}"
    if not provider.symbols and not beneath:
        yield "serves", "no call of the program's: an earlier file defines the same routines"


def _fronts(program: Program, provider: Provider) -> list[Path]:
    """The files that pass calls on to it, by forwarders or re-exports."""
    own = (use for use in program.uses if use.provider and use.provider.path == provider.file.path)
    return list(dict.fromkeys(_plain(file) for use in own for file in use.via))


def _facts(provider: Provider, backend: Backend) -> str:
    version = backend.version if backend.vendor == provider.vendor else None
    title = " ".join(filter(None, [catalog.vendor(provider.vendor).title, version]))
    width = f"{backend.interface} ({backend.basis('interface')})" if backend.interface else None
    inside = (
        ", linked into this file"
        if provider.embedded and provider.vendor != catalog.vendor().id
        else ""
    )
    return f"{title}{inside}; {width or 'its integer width cannot be read'}"


def _caller(program: Program, path: Path) -> str:
    """An extension module goes by the name under which it is imported."""
    for folder in sorted(program.module_folders, reverse=True):  # the innermost first
        if path.is_relative_to(folder) and not path.name.startswith("lib"):
            return ".".join([*path.relative_to(folder).parts[:-1], path.name.partition(".")[0]])
    return path.name


def _entry(entry: Loaded) -> dict[str, object]:
    return {
        "name": entry.name,
        "path": entry.path if entry.binary else None,
        "real_path": entry.binary.path if entry.binary else None,
        "reason": entry.error or str(entry.reason),
        "needed_by": entry.parent.path if entry.parent else None,
    }


def _record(program: Program) -> dict[str, object]:
    return {
        "path": program.path,
        "kind": program.kind,
        "machine": program.binary.machine,
        "imports": dict(sorted(program.imports.items())),
        "providers": [
            {
                **_entry(provider.file.entry),
                "vendor": provider.vendor,
                "interface": next(
                    (b.interface for b in provider.in_use or provider.backends), None
                ),
                "behind": provider.behind.libraries if provider.behind else (),
                "forwarded_by": _fronts(program, provider),
                "serves": sorted(provider.symbols),
                "callers": provider.callers,
            }
            for provider in program.providers
        ],
        "callers": {str(path): [c._asdict() for c in cs] for path, cs in program.claims.items()},
        "openmp": [file.path for file in openmp.runtimes_among(program.files())],
        "loaded": [_entry(entry) for entry in program.loaded],
        "modules": [module[0].path for module in program.modules],
    }
