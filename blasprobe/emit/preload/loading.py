"""How a backend gets into a process that already holds another BLAS, and an OpenMP runtime."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from blasprobe.binary.loader import Loader, linking
from blasprobe.emit.preload.routes import Route
from blasprobe.model import Backend, Finding
from blasprobe.program import File, Program, openmp
from blasprobe.program.records import found
from blasprobe.program.symbols import defined_in

_FOUND_ANYWAY = ("ld.so.cache", "default folder")


@dataclass(frozen=True)
class Load:
    """One backend's files."""

    names: tuple[str, ...]  # what to ask the loader for: paths, and sonames of common libraries
    own: tuple[File, ...]  # the vendor's, without the runtimes under them
    ahead: tuple[str, ...]  # an OpenMP runtime that must come before the program's
    environment: Mapping[str, str | None]
    findings: tuple[Finding, ...]


def load_of(backend: Backend, program: Program | None, loader: Loader) -> Load:
    files = found(loader.load([*backend.libraries, *backend.support_libraries], backend.run_paths))
    given = {path.resolve() for path in backend.libraries}
    present = {file.binary.soname for file in program.files()} if program else set()
    names, own = [], []
    for file in files:
        soname, entry = file.binary.soname, file.entry
        is_runtime = bool(openmp.family_of(file.binary))
        usual = loader.find(soname) if soname else None
        common = usual and usual.reason in _FOUND_ANYWAY and usual.binary is file.binary
        if file.path in given or defined_in(file.binary):
            own.append(file)
            names.append(_spelled(file))
        elif soname and (common or (is_runtime and soname in present)):
            # By its soname, a copy that the program has brought along serves both.
            names += [soname] if entry.reason == "given" else []
        elif entry.reason not in _FOUND_ANYWAY:
            own += [] if is_runtime else [file]
            names.append(_spelled(file))
    environment = {v.name: v.value or v.default for v in backend.environment}
    load = Load(tuple(names), tuple(own), (), environment, ())
    return _on_one_runtime(load, backend, files, program) if program else load


def _spelled(file: File) -> str:
    """As a linked program would ask for it: by its soname, which outlives an upgrade."""
    path = (file.entry.path or file.path).absolute()
    stable = path.with_name(Path(file.binary.soname or path.name).name)
    return str(stable if stable.exists() and stable.samefile(path) else path)


def _on_one_runtime(load: Load, backend: Backend, files: Sequence[File], program: Program) -> Load:
    theirs = openmp.runtimes_among(program.files())
    if not theirs:
        return load
    theirs.sort(key=lambda file: openmp.family_of(file.binary) != "llvm")
    host, family = theirs[0], openmp.family_of(theirs[0].binary)
    if selector := openmp.selector(backend):
        variable, values = selector
        environment = {**load.environment, variable.name: values.get(family or "")}
        return Load(load.names, load.own, (), environment, ())
    ours = next(iter(openmp.runtimes_among(files)), None)
    if ours is None or any(ours.binary.soname == file.binary.soname for file in theirs):
        return load

    others = tuple(name for name in load.names if name not in (_spelled(ours), ours.binary.soname))
    at_start = any(file.path == host.path for file in found(program.loaded))
    if at_start and family in ("llvm", openmp.family_of(ours.binary)):
        return Load((*others, _spelled(host)), load.own, (), load.environment, ())
    if openmp.family_of(ours.binary) == "llvm":
        finding = Finding(
            "openmp-replaced",
            "note",
            f"{backend.id} needs {ours.path.name}, so that also takes the place of "
            f"{host.path.name}, which is loaded but stays idle",
            "to keep the program's own runtime, choose a build for it; see blasprobe detect",
        )
        return Load(others, load.own, (_spelled(ours),), load.environment, (finding,))
    finding = Finding(
        "two-openmp-runtimes",
        "warning",
        f"{backend.id} brings {ours.path.name}, and a module brings {host.path.name}",
        "if both run parallel work, choose another threading with --threading",
    )
    return Load(load.names, load.own, (), load.environment, (finding,))


def inner_calls(files: Sequence[File]) -> set[str]:
    """The names that these files define, and look up through the loader all the same."""
    looked_up = set().union(*(linking(file.binary).relocated for file in files))
    return {name for file in files for name in looked_up.intersection(file.binary.defined)}


def captured(
    load: Load, backends: Sequence[int], routes: Mapping[str, Route], program: Program | None
) -> Iterator[str]:
    """The backend's calls to itself that something else in the process would answer wrongly.

    `backends` are the positions of those that `load` holds.
    """
    inner = {name for name in inner_calls(load.own) if "xerbla" not in name.lower()}
    for name in inner & routes.keys():
        entry = routes[name]
        if entry.adapted or entry.target != name or entry.backend not in backends:
            yield name
    inner -= routes.keys()
    if program is None:
        yield from inner  # any of them may be in the library that is being replaced
        return
    own = {file.path for file in load.own}
    for file in program.files():
        if file.path not in own and file.binary.kind == "shared":
            yield from inner.intersection(file.binary.defined)
