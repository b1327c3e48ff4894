"""What every build-system generator writes beside its own files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog, shim
from blasprobe.core import Backend, BadInput, Code, LinkLine, backend_json
from blasprobe.core.safe_paths import refuse_unsafe
from blasprobe.generate import headers
from blasprobe.host.cache import digest
from blasprobe.host.output import is_generated
from blasprobe.platforms import GnuLinker, system_of
from blasprobe.platforms.toolchain import Toolchain

ACTIVATE = "activate"
HEADER_TEMPLATES = ("generate/blasprobe_blas.h", "generate/cblas.h")


class Bundle(NamedTuple):
    """A backend's headers, adapters and start-up code, and the link line that follows them."""

    files: dict[str, bytes]
    line: LinkLine  # what follows `libraries`
    identity: str  # equal for bundles that may stand in for each other
    linker: GnuLinker
    adapts: bool  # it changes names or returns
    libraries: tuple[str, ...]  # the names of the files that are linked, in order
    # Makes twins of those that GNU ld must not be given by two paths.
    twins: Callable[[], dict[str, bytes]] = dict

    @property
    def libraries_alone(self) -> list[str]:
        """`libraries`, for a link line that cannot tell the linker to keep unused ones."""
        return [*self.libraries, *(self.files.keys() & {shim.KEEPER})]

    def compile_flags(self, backend: Backend, folder: Path) -> list[str]:
        """The compiler's flags, once the bundle is written to `folder`."""
        includes = (folder / headers.FOLDER, *backend.include_dirs)
        return [
            *(f"-I{path.as_posix()}" for path in includes),
            *(f"-D{name}" for name in backend.definitions),
        ]

    def link_flags(self, folder: Path) -> list[str]:
        return [
            *self.linker.inputs(folder / name for name in self.libraries),
            *self.linker.flags(self.line),
        ]


def make_bundle(
    backend: Backend, toolchain: Toolchain, native_names: bool, adapt_returns: bool = True
) -> Bundle:
    refuse_unsafe_paths(backend)
    native_returns = native_names or not adapt_returns
    header_files = headers.header_files(backend, toolchain, native_names, native_returns)
    files, identity = described(backend, header_files, native_names, native_returns)
    caller = backend if native_returns else shim.as_standard(backend)
    caller = replace(caller, spelling=backend.spelling if native_names else catalog.STANDARD)
    routes = shim.routes_from(caller, backend) if caller != backend else []
    routes += () if native_names else shim.function_routes(backend)
    adapts = any(route.adapted or route.symbol != route.target for route in routes)
    if not toolchain.system.has_one_namespace:
        front = shim.front_of(backend, routes, toolchain, not native_names, not native_returns)
        files |= front.files
        return Bundle(
            files, front.line, identity, toolchain.linker, adapts, (*front.files,), front.twins
        )
    archive, forced = shim.adapters_for(backend, routes, toolchain, helpers=not native_names)
    startup = shim.startup_object(backend, toolchain, forced, None if native_returns else routes)
    line = backend.link_line
    keeper = line.needed and (line.rpath or line.keep_unused) and shim.keeper(backend, toolchain)
    built = {shim.STARTUP: startup, shim.ADAPTERS: archive, shim.KEEPER: keeper}
    if not native_returns:
        built[shim.OPENBLAS_FUNCTIONS] = shim.openblas_archive(backend, toolchain)
    if startup:  # an older C library has these apart
        line = replace(line, inputs=tuple(dict.fromkeys([*line.inputs, "dl", "pthread"])))
    files |= {name: code for name, code in built.items() if code}
    order = (shim.STARTUP, shim.ADAPTERS, shim.OPENBLAS_FUNCTIONS)
    return Bundle(
        files, line, identity, toolchain.linker, adapts, tuple(n for n in order if n in files)
    )


def described(
    backend: Backend, header_files: Mapping[str, bytes], *choices: bool
) -> tuple[dict[str, bytes], str]:
    """The headers and backend.json, and the identity with which the main header ends."""
    linked = ascii((backend.libraries, backend.spelling, *choices))
    identity = f"{backend.id} ({digest(linked.encode())[:12]})"
    files = {
        **header_files,
        "backend.json": backend_json.dumps([backend], backend.findings).encode(),
    }
    files[headers.MAIN] += f"/* {identity} */\n".encode()
    return files, identity


def refuse_unsafe_paths(backend: Backend) -> None:
    refuse_unsafe([*backend.libraries, *backend.support_libraries, *backend.include_dirs])
    refuse_unsafe(runtime_folders(backend))


def runtime_folders(backend: Backend) -> tuple[Path, ...]:
    """The folders that a program needs on its PATH, where it cannot name them itself."""
    return () if system_of(backend).has_run_paths else backend.run_paths


def refuse_mixing(folder: Path, files: Mapping[str, bytes], neighbour: str) -> None:
    """Two generators may share a folder, and so its headers and adapters, only for one backend."""
    header = folder / headers.MAIN
    refuse_environment(folder)
    if is_generated(folder / neighbour) and is_generated(header):
        old, new = (text.splitlines()[-1] for text in (header.read_bytes(), files[headers.MAIN]))
        if old != new:
            raise BadInput(
                Code.OUTPUT_EXISTS,
                f"{folder / neighbour} was generated for another backend, and shares these files",
                fix="choose another folder with -o, or empty this one first",
            )


def refuse_environment(folder: Path) -> None:
    if is_generated(folder / ACTIVATE):
        message = f"{folder} is an environment from gen-env, and must stay as it is"
        raise BadInput(Code.OUTPUT_EXISTS, message, fix="choose another folder")
