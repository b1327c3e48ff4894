"""blasprobe inspect"""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence, Set
from pathlib import Path

import click

from blasprobe import catalog, detect
from blasprobe.binary import Binary, is_collection, read_binary, reading, slices
from blasprobe.cli import options, render
from blasprobe.cli.views.backend_facts import Row, abi_rows
from blasprobe.core import BadInput, Target, backend_json, listed
from blasprobe.platforms import link_inputs, system_of
from blasprobe.platforms.toolchain import Toolchain

_FORMATS = {"elf": "ELF", "pe": "PE/COFF", "mach-o": "Mach-O", "bitcode": "LLVM bitcode"}
_KINDS = {"shared": "shared library", "import-library": "import library"}


@click.command(
    "inspect",
    epilog="""\b
Examples:
  blasprobe inspect /usr/lib/x86_64-linux-gnu/libopenblas.a --symbol cheev_
  blasprobe inspect ./solver
  blasprobe inspect python3
  blasprobe inspect .venv dist/solver.whl""",
)
@click.argument(
    "files", metavar="PATH...", nargs=-1, required=True, type=options.NonEmptyPath(folder=False)
)
@click.option(
    "--symbol", "symbols", metavar="NAME", multiple=True, help="Trace this symbol. Repeatable."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("-v", "--verbose", is_flag=True, help="Show notes too, and shorten no list.")
@options.target_options
def command(
    files: Sequence[Path], symbols: Sequence[str], as_json: bool, verbose: bool, target: Target
) -> None:
    """Describe files, folders or wheels without running any of them.

    A library: its vendor, routines and needs. An archive or object: the routines that it defines
    and calls. A program: which file will serve its BLAS calls. A folder, a wheel or several
    programs: each BLAS and OpenMP runtime, who uses it, and what conflicts.
    """
    files = [
        Path(f if f.exists() or len(f.parts) > 1 else shutil.which(str(f)) or f) for f in files
    ]
    files = list(dict.fromkeys(files))
    trees = [file for file in files if is_collection(file)]
    if trees and symbols:
        raise click.UsageError(f"--symbol looks into libraries, and {trees[0]} holds many files")
    if not symbols and (trees or any(_is_program(file, len(files) > 1) for file in files)):
        if trees or len(files) > 1:
            from blasprobe.cli.views.tree_report import show_trees

            show_trees(files, target, as_json=as_json, verbose=verbose)
        else:
            from blasprobe.cli.views.program_report import show_program

            show_program(files[0], target, as_json=as_json, verbose=verbose)
        return
    toolchain, most = Toolchain(target), render.ALL if verbose else 4
    inputs = []
    for file in files:
        inputs += (named := _inputs(file.absolute(), target.sysroot))
        if named != [file.absolute()] and not as_json:
            click.echo(f"{render.printable(file)} is a linker script, and stands for:\n")
    records = []
    for path, binary in ((file, part) for file in inputs for part in slices(file)):
        description = detect.describe(path, binary)
        reports = [
            detect.explain(binary, name.strip(), description.families, toolchain)
            for name in symbols
        ]
        if as_json:
            records.append(_record(binary, description, reports))
            continue
        click.secho(render.printable(path), bold=True)
        render.facts(_rows(path, binary, description, render.ALL if verbose else 12))
        for report in reports:
            _show_symbol(report, most)
    if as_json:
        click.echo(json.dumps({"schema": backend_json.SCHEMA, "files": records}))


def _inputs(file: Path, sysroot: Path | None = None) -> list[Path]:
    """The files to describe. Of an environment's linker script, only the facade tells anything."""
    inputs = link_inputs(file, sysroot)
    return [path for path in inputs if catalog.facade_width(read_binary(path).defined)] or inputs


def _is_program(file: Path, among_others: bool) -> bool:
    """An executable, a script, or a shared library that uses BLAS and offers none."""
    if among_others:
        try:
            return _is_program(file, False)
        except BadInput:
            return False
    if file.is_file():
        with file.open("rb") as stream:
            if stream.read(2) == b"#!":
                return True
    file = _inputs(file)[0]
    binary = read_binary(file)
    if not system_of(binary).can_load(binary) or binary.is_stub:
        return False
    if binary.kind == "executable":
        return True
    description = detect.describe(file, binary)
    if description.behind or any(family.apis for family in description.families):
        return False
    # Part of a BLAS, or a layer of one, goes by its vendor's name. Its users do not.
    is_part = description.families or not any(map(catalog.demangle, binary.undefined))
    return not (is_part and catalog.is_vendor_file(binary.path.name, description.vendor.id))


def _imports(binary: Binary, description: detect.Description) -> Set[str]:
    """The imports of an object, or of an archive that uses a BLAS. A BLAS's own are millions."""
    if binary.kind == "object":
        return binary.undefined
    is_blas = any("blas" in family.apis for family in description.families)
    is_layer = any(
        name in binary.path.name for names in description.vendor.layers for name in names
    )
    if not binary.members or is_blas or is_layer:
        return frozenset()
    with reading(binary.path):
        return binary.members.undefined()


def _routines(binary: Binary, description: detect.Description) -> tuple[list[str], list[str]]:
    """The routines that a file defines, unless they make a whole API, and those that it calls."""
    is_whole = any(family.apis for family in description.families)
    defined = () if is_whole or binary.kind == "shared" else binary.defined
    called = (name for name in _imports(binary, description) if catalog.demangle(name, plain=True))
    known = catalog.well_known_symbols()
    return sorted(name for name in defined if name in known), sorted(called)


def _calls(binary: Binary) -> dict[str, bool]:
    """An object's BLAS calls, and whether each has a rule."""
    if binary.kind != "object":
        return {}
    from blasprobe.ad_runtime import calls_among

    return calls_among(binary.undefined)


def _unusual_manglings(calls: Iterable[str]) -> Iterator[Row]:
    for name in calls:
        if (found := catalog.demangle(name, plain=True)) and found[1] in catalog.PLAIN:
            case = "upper" if found[1].upper_case else "lower"
            underscore = "with an" if found[1].fortran_suffix else "without an"
            usual = catalog.mangle(found[0], catalog.STANDARD)
            yield "expects", f"{name}: {case} case, {underscore} underscore", f"usually {usual}"


def _rows(path: Path, binary: Binary, description: detect.Description, most: int) -> Iterator[Row]:
    kind = "text stub" if binary.is_stub else _KINDS.get(binary.kind, binary.kind)
    yield "type", f"{_FORMATS[binary.format]} {kind} for {binary.machine}", ""
    if binary.path != path:
        yield "really", binary.path, ""
    if binary.soname:
        yield "loads as", binary.soname, ""
    if binary.needed:
        yield "needs", ", ".join(binary.needed), ""
    if binary.link_obstacle:
        yield "warning", f"linkers may refuse it: {binary.link_obstacle}", ""
    if binary.executable_stack and binary.kind == "shared":
        yield "warning", "it needs an executable stack, so from glibc 2.41 on dlopen refuses it", ""
        yield "", f"fix: {system_of(binary).linker.executable_stack_fix}", ""
    yield "symbols", f"{len(binary.defined)} defined", ""
    for position, name in enumerate(description.behind):
        yield "" if position else "forwards to", name, ""
    sign = description.sign
    if description.families or description.vendor is not catalog.vendor():
        yield "vendor", description.vendor.title, f"{sign.basis}: {sign.detail}"
    for position, family in enumerate(description.families):
        if len(description.families) > 1:
            yield f"family {position + 1}", catalog.mangle("dgemm", family.spelling), ""
        yield from abi_rows(family)
    (defined, called), calls = _routines(binary, description), _calls(binary)
    if defined:
        yield "defines", listed(defined, most), ""
    if called and not calls:
        yield "calls", listed(called, most), ""
    for position, (name, has_rule) in enumerate(calls.items()):
        yield "" if position else "calls", f"{name}: {'has a rule' if has_rule else 'no rule'}", ""
    yield from _unusual_manglings(calls or called)
    if not (description.families or description.behind or calls or called or defined):
        yield "routines", "none of BLAS or LAPACK", ""


def _show_symbol(report: detect.SymbolReport, most: int) -> None:
    colour = {"defined": "green", "undefined": "yellow", "absent": "red"}[report.state]
    place = f" in {render.printable(report.member)}" if report.member else ""
    name = click.style(render.printable(report.name), bold=True)
    click.echo(f"\n{name} is {click.style(report.state, fg=colour)}{place}")
    lines = [f"needs {listed(names, most)} from {owner}" for owner, names in report.needs.items()]
    if report.member and not report.needs and not report.note:
        lines.append("needs nothing but the C library")
    if report.provider:
        lines.append(f"provided by {report.provider}")
    if report.referenced_by:
        lines.append(f"referenced by {listed(report.referenced_by, most)}")
    if report.similar:
        lines.append(f"this library names it {listed(report.similar)}")
    for line in filter(None, [*lines, report.note]):
        render.wrapped("  ", line)


def _record(
    binary: Binary, description: detect.Description, reports: Sequence[detect.SymbolReport]
) -> dict[str, object]:
    defined, called = _routines(binary, description)
    facts = ("path", "format", "kind", "machine", "soname", "needed")
    return {
        **{name: backend_json.plain(getattr(binary, name)) for name in facts},
        "behind": list(description.behind),
        "vendor": description.vendor.id,
        "families": backend_json.plain(description.families),
        "symbols": backend_json.plain(reports),
        "executable_stack": binary.executable_stack,
        "defines": defined,
        "calls": called,
        "has_rule": _calls(binary),
    }
