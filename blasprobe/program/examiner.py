"""From a command's name to the `Program` that it would be here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe.binary import Binary, read_binary, try_read
from blasprobe.core import Interface, Target
from blasprobe.platforms import PRELOAD_SOURCES, SYSTEMS, Loaded, Loader, System, system_of
from blasprobe.program import launch, launchers, python, stand_ins, uses
from blasprobe.program.installation import Installation
from blasprobe.program.providers import Providers
from blasprobe.program.records import Kind, Program


def examine(
    name: str | Path,
    target: Target,
    *,
    preloads: bool = True,
    library_path: tuple[str, ...] | None = None,
    may_ask: bool = False,
    machine: str | None = None,
) -> Program:
    """An executable, a script, a shared library or an interpreter, as it would load here.

    Unless `target` forbids it, the libraries that serve it are probed in a child process, a version
    manager's shim is asked where Python is, and with `may_ask` Julia is asked for its BLAS.
    Without `preloads`, LD_PRELOAD is taken to be empty. `library_path` replaces LD_LIBRARY_PATH.
    `machine` picks a slice of a universal file.
    """
    examiner = Examiner(target, Providers(target, for_swap=True), Installation(target))
    return examiner.program(launch.locate(name), (), preloads, library_path, may_ask, machine)


class Examiner:
    """Makes a `Program` of each file, and learns a library once however many load it."""

    def __init__(
        self,
        target: Target,
        providers: Providers,
        installed: Installation,
        stated: Interface | None = None,
        read_module: Callable[[Path, str], Binary | None] = try_read,
    ) -> None:
        self._target, self._providers, self._installed = target, providers, installed
        self._stated, self._read_module = stated, read_module
        self._loaders: dict[tuple[System, str], Loader] = {}

    def loader(self, binary: Binary) -> Loader:
        """The loader for a file. One that names no C library goes with the libraries it needs."""
        loader = self._loader(system_of(binary), binary.machine)
        if binary.needed and len(owners := [s for s in SYSTEMS if s.owns(binary)]) > 1:
            files = [entry.binary for entry in loader.load([binary.path]) if entry.binary]
            fitting = (s for s in (loader.system, *owners) if all(map(s.owns, files)))
            loader = self._loader(next(fitting, loader.system), binary.machine)
        return loader

    def _loader(self, system: System, machine: str) -> Loader:
        if (system, machine) not in self._loaders:
            loader = system.loader(machine, self._target.sysroot)
            self._loaders[system, machine] = loader.remembering()
        return self._loaders[system, machine]

    def program(
        self,
        named: Path,
        plugins: Sequence[Path] = (),
        preloads: bool = True,
        library_path: tuple[str, ...] | None = None,
        may_ask: bool = False,
        machine: str | None = None,
    ) -> Program:
        """The program, with the plug-ins that it is known to open and with these."""
        path, binary = launch.executable_of(named, self._target.run, machine)
        if launched := launchers.behind((named, path), may_ask and self._target.run):
            path, binary = launch.executable_of(launched.program, may_ask=False)
        loader = self.loader(binary)
        folders_set = loader.library_path if library_path is None else library_path
        loader = replace(
            loader,
            preload=loader.preload if preloads else (),
            library_path=(*(launched.library_path if launched else ()), *folders_set),
        )
        loaded = loader.start(python.behind_redirector(path))
        loader = replace(loader, program=loaded[0])
        kind: Kind = "library" if binary.kind == "shared" else "executable"
        folders = []
        if python.is_interpreter(binary):
            kind = "python"
            script = None if named == path or launch.is_named_python(named) else named
            folders = python.search_path(path, binary, script)
        libraries = launched.modules if launched else python.libraries_in(folders, loader.system)
        modules = uses.load_modules(loader, loaded, self._read([*libraries, *plugins], loader))
        files = launched.opened if launched else ()
        opened = [tuple(loader.load([file], present=loaded)) for file in files]
        program = self._bound(named, path, binary, kind, loader, loaded, modules, opened)
        launcher = launched.launcher if launched else None
        return replace(program, module_folders=tuple(folders), launcher=launcher)

    def plugins(self, libraries: Sequence[Path], packaged: bool, loader: Loader) -> Program:
        """Libraries for one loader, in a host that has loaded nothing but the preloads.

        With `packaged`, each may be opened by its package, for the others to find it there.
        """
        first, binary = libraries[0], read_binary(libraries[0], loader.machine)
        preloads = {e.path: e for e in loader.start(first) if e.reason.source in PRELOAD_SOURCES}
        closure = loader.load([path for path, e in preloads.items() if path and e.binary])
        loaded = [*preloads.values(), *(entry for entry in closure if entry.parent)]
        modules = uses.load_modules(loader, loaded, self._read(libraries, loader), packaged)
        return self._bound(first, first, binary, "plugins", loader, loaded, modules, ())

    def _read(self, libraries: Sequence[Path], loader: Loader) -> dict[Path, Binary]:
        return {path: b for path in libraries if (b := self._read_module(path, loader.machine))}

    def _bound(
        self,
        named: Path,
        path: Path,
        binary: Binary,
        kind: Kind,
        loader: Loader,
        loaded: Sequence[Loaded],
        modules: Sequence[tuple[Loaded, ...]],
        opened: Sequence[tuple[Loaded, ...]],
    ) -> Program:
        loaded, *modules = stand_ins.with_stand_ins(loader, tuple(loaded), modules)
        bound = (
            *uses.looked_up(loaded, opened),
            *uses.bind(loader, loaded, [*modules, *opened], self._providers.for_swap),
        )
        return Program(
            named,
            path,
            binary,
            kind,
            loader,
            tuple(loaded),
            (*modules, *opened),
            bound,
            self._providers.identify(bound, loader),
            tuple(uses.behind_facades(loader, loaded, modules)),
            self._installed,
            frozenset([binary.path]),
            self._stated,
        )
