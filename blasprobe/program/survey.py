"""Files, folders and wheels, as the processes in which their code would run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import Binary, is_linker_script, outline_of, read_binary, slices, try_read
from blasprobe.core import Code, Finding, Interface, Target, listed
from blasprobe.platforms import Loaded, Loader
from blasprobe.platforms.toolchain import Toolchain
from blasprobe.program import launch, plugins, python, symbols, tree
from blasprobe.program.examiner import Examiner
from blasprobe.program.inputs import Inputs
from blasprobe.program.installation import Installation
from blasprobe.program.inventory import Inventory
from blasprobe.program.providers import Providers
from blasprobe.program.records import Program, found


class Survey(Inputs):
    """Finds the programs among the inputs, and the host that each plug-in belongs to."""

    def __init__(self, names: Sequence[Path], target: Target, stated: Interface | None) -> None:
        super().__init__(names)
        self._toolchain = Toolchain(target)
        self._walked: list[tree.Tree] = []
        self._nearby: list[Path] = []
        providers = Providers(target, for_swap=False)
        self.inventory = Inventory(providers)
        self._examiner = Examiner(
            target, providers, Installation(target, self._nearby), stated, self._sound
        )
        self._reached: set[Path] = set()
        self._hosts: list[Path] = []  # the programs in the trees that can open a plug-in
        self._blas_hosts: dict[frozenset[Path], Path] = {}  # one for each set of libraries

    def programs(self) -> Iterator[Program]:
        """The programs, of which only one is in memory at a time. Each joins the inventory."""
        trees = self._walked = self.walk()
        self._nearby += (path for each in trees for path in each.libraries)
        for program in self._programs(trees):
            with self.attempting(program.named):
                if not program.is_presumed:
                    self._reached.update(file.path for file in program.files())
                    self.inventory.add(program)
                yield program

    def no_calls(self) -> Finding:
        names, foreign = listed(name.name for name in self.names), self.inventory.foreign
        file = "file that was examined" if foreign else "file"
        message = f"no {file} in {names} calls a BLAS or LAPACK library"
        others = tuple(f"not examined, as it is for another system: {p}" for p in foreign[:3])
        fix = "name the programs or libraries that do"
        return Finding(Code.NO_BLAS_CALLS, "error", message, fix, others)

    def _programs(self, trees: Sequence[tree.Tree]) -> Iterator[Program]:
        commands: list[Path] = []
        libraries: list[Path] = []
        for path in self.files:
            with self.attempting(path):
                is_library = launch.executable_of(path, may_ask=False)[1].kind == "shared"
                (libraries if is_library else commands).append(path)
        named = frozenset(path.resolve() for path in libraries)
        yield from self._in_trees([path for each in trees for path in each.programs])
        loose = self._loose([path for each in trees for path in each.libraries])
        opened: set[Path] = set()
        for command in commands:
            for program in self._hosting(command, [*libraries, *loose]):
                opened.update(file.path for file in program.files())
                yield replace(program, chosen=program.chosen | named)
        alone = [path for path in libraries if path.resolve() not in opened]
        yield from self._named_libraries(alone)
        yield from self._without_hosts([p for p in loose if p.resolve() not in self._reached])

    def _examined(self, path: Path, opens: Sequence[Path] = ()) -> Iterator[Program]:
        with self.attempting(path):
            may_ask = _is_what_its_name_says(path)
            for machine in launch.machines_of(path):
                yield self._examiner.program(path, opens, may_ask=may_ask, machine=machine)

    def _in_trees(self, paths: Sequence[Path]) -> Iterator[Program]:
        """Interpreters come first, since they tell how their modules are opened."""
        interpreters = dict.fromkeys(filter(_is_interpreter, paths))
        seen: set[object] = set()
        for path in interpreters:
            if (environment := python.environment_of(path)) not in seen:
                seen.add(environment)
                for program in self._examined(path):
                    if (process := (program.binary, program.module_folders)) not in seen:
                        seen.add(process)
                        yield self._found(program)
        # For each way to load libraries that is known to lead to no BLAS, whether it opens others.
        idle: dict[object, bool] = {}
        for path in (path for path in paths if path not in interpreters):
            with self.attempting(path):
                outline = outline_of(path)
                if outline.path in self._reached or not self._is_native(outline, path):
                    continue
                if outline.machines:
                    yield from map(self._found, self._examined(path))
                    continue
                needs = (outline.interpreter, outline.needed, outline.rpath, outline.runpath)
                start = (outline.path.parent, needs)
                is_plain = not symbols.imported_by(outline) and not symbols.static_trace(outline)
                if is_plain and start in idle:
                    self.inventory.add_idle(outline)
                    if idle[start] or plugins.calls_dlopen(outline):
                        self._hosts.append(path)
                    continue
                program = self._found(self._examiner.program(path))
                is_whole = all(entry.binary for entry in program.loaded)
                if is_whole and not program.providers and not program.concerns(program.loaded):
                    idle[start] = plugins.can_open_plugins(program.loaded[1:])
                yield program

    def _found(self, program: Program) -> Program:
        """Marks a program as not named, and notes it if it could be the host of a plug-in."""
        if plugins.can_open_plugins(program.loaded) or program.modules:
            self._hosts.append(program.named)
        blas = frozenset(f.path for f in found(program.loaded) if symbols.is_blas(f.binary))
        if blas and plugins.calls_dlopen(program.binary):
            self._blas_hosts.setdefault(blas, program.named)
        return replace(program, chosen=frozenset())

    def _sound(self, path: Path, machine: str | None = None) -> Binary | None:
        """A file with all its tables read, so that damage to one cannot stop a whole process."""
        with self.attempting(path):
            binary = try_read(path, machine)
            if binary := binary or (None if is_linker_script(path) else read_binary(path)):
                if binary.kind in ("shared", "executable"):
                    symbols.static_trace(binary)
                return binary
        return None

    def _is_native(self, binary: Binary, path: Path) -> bool:
        """Whether a file is for the target or for its tree's system, and can run there or calls
        BLAS. Packages carry code for other systems and machines."""
        target = self._toolchain.system
        systems = (each.system for each in self._walked if path.is_relative_to(each.root))
        if not target.owns(binary) and not any(s and s.owns(binary) for s in systems):
            has_routines = symbols.imported_by(binary) or symbols.defined_in(binary)
            if has_routines or target.is_shared(path.name):
                self.inventory.foreign.append(binary.path)
            return False
        is_known = not target.owns(binary) or self._examiner.loader(binary).is_installed
        return is_known or bool(symbols.imported_by(binary))

    def _loose(self, paths: Sequence[Path]) -> list[Path]:
        """The libraries that no program of the trees loads, each before those that it needs."""
        needs: dict[Path, tuple[str, tuple[str, ...]]] = {}
        for path in (path for path in paths if path.resolve() not in self._reached):
            with self.attempting(path):
                if not (binary := self._sound(path)) or not self._is_native(binary, path):
                    continue
                if symbols.is_vendors_own(binary):
                    self.inventory.add_unused(path, self._examiner.loader(binary))
                else:
                    needs[path] = binary.soname or path.name, binary.needed
        wanted = {name for _, needed in needs.values() for name in needed}
        return sorted(needs, key=lambda path: needs[path][0] in wanted)

    def _hosting(self, command: Path, libraries: Sequence[Path]) -> Iterator[Program]:
        """A program that was named, with each of these that it could open."""
        for alone in self._examined(command):
            own = {file.path for file in alone.files()}
            can_open = plugins.can_open_plugins(alone.loaded) or bool(alone.modules)
            others = (path for path in libraries if can_open and path.resolve() not in own)
            opens = [path for path in others if self._suits(alone, path)]
            if not opens:
                yield alone
                continue
            with self.attempting(command):
                may_ask, machine = _is_what_its_name_says(command), alone.binary.machine
                yield self._examiner.program(command, opens, may_ask=may_ask, machine=machine)

    def _suits(self, host: Program, path: Path) -> bool:
        """Whether a library may be this host's plug-in: it is for no other machine or host."""
        binary = read_binary(path, host.binary.machine)
        if not host.loader.can_open(binary) or symbols.is_blas(binary):
            return False
        group = tuple(host.loader.load([path], present=host.loaded))
        return not catalog.hosts_wanted_by(plugins.needs_of(host, group))

    def _named_libraries(self, paths: Sequence[Path]) -> Iterator[Program]:
        """The libraries that were named, judged together as the plug-ins of one host."""
        users = [path for path in paths if not symbols.is_blas(read_binary(path))]
        together = users if len(users) > 1 else []
        for path in (path for path in paths if path not in together):
            yield from self._examined(path)
        for program in self._as_plugins(together, packaged=False):
            yield replace(program, chosen=frozenset(path.resolve() for path in together))

    def _as_plugins(self, paths: Sequence[Path], packaged: bool) -> Iterator[Program]:
        groups: dict[Loader, list[Path]] = {}
        for path in paths:
            with self.attempting(path):
                for binary in slices(path):
                    groups.setdefault(self._examiner.loader(binary), []).append(path)
        for loader, group in groups.items():
            with self.attempting(group[0]):
                yield replace(self._examiner.plugins(group, packaged, loader), chosen=frozenset())

    def _without_hosts(self, paths: Sequence[Path]) -> Iterator[Program]:
        """Python's modules share a process. Any other library is judged on its own, or in a
        program of the trees that has what it lacks."""
        if any(python.is_module(read_binary(path)) for path in paths):
            packaged = [path for path in paths if self._is_packaged(path)]
            yield from self._as_plugins(packaged, packaged=True)
        needy: dict[Path, set[str]] = {}
        strays: list[Path] = []
        for path in (path for path in paths if path.resolve() not in self._reached):
            for program in self._as_plugins([path], packaged=False):
                if needs := _left_to_unknown_host(program):
                    needy[path] = needs
                    self._reached.update(file.path for file in program.files())
                    continue
                if program.calls and not program.binary.soname:
                    strays.append(path)
                yield program
        for host in self._hosts if needy else ():
            with self.attempting(host):
                binary = launch.executable_of(host, may_ask=False)[1]
                loader = self._examiner.loader(binary)
                started = loader.start(binary.path)
                if opens := [p for p, needs in needy.items() if _supplies(loader, started, needs)]:
                    needy = {path: needs for path, needs in needy.items() if path not in opens}
                    yield replace(self._examiner.program(host, opens), chosen=frozenset())
        for path in needy:
            yield from self._as_plugins([path], packaged=False)
        for host in self._blas_hosts.values() if strays else ():
            for program in self._examined(host, strays):
                yield replace(program, chosen=frozenset(), is_presumed=True)

    def _is_packaged(self, path: Path) -> bool:
        is_in_package = self.is_in_wheel(path) or python.is_installed(path)
        return is_in_package or python.is_module(read_binary(path))


def _left_to_unknown_host(program: Program) -> set[str]:
    """The libraries that a plug-in lacks, or else the symbols."""
    group = program.modules[0] if program.modules else ()
    needs = plugins.needs_of(program, group) if program.concerns(group) else set()
    missing = plugins.missing_in(group)
    return set() if catalog.hosts_wanted_by(needs) else needs & missing or needs


def _is_what_its_name_says(path: Path) -> bool:
    """Only then is an interpreter asked for its BLAS: any program may be called julia."""
    launcher, binary = catalog.launcher_named(path.name), try_read(path)
    return bool(launcher and binary and launcher.entry in binary.undefined)


def _is_interpreter(path: Path) -> bool:
    return launch.is_named_python(path) or bool(catalog.launcher_named(path.name))


def _supplies(loader: Loader, started: Sequence[Loaded], needs: set[str]) -> bool:
    """Whether a program's own files have some of these. A BLAS or a system library is no sign, or
    any program would pass for the host of a library that forgot to link it."""
    beside = (loader.find(name, started[0]) for name in needs if loader.system.is_shared(name))
    if any(entry.reason.source == "the program's folder" for entry in beside):
        return True
    own = (file.binary for file in found(started) if not file.entry.reason.is_systems)
    binaries = [binary for binary in own if not symbols.is_vendors_own(binary)]
    return any(b.soname in needs or needs & b.defined for b in binaries)
