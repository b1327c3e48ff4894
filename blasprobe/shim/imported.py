"""A shim for Windows and macOS, where each reference names its library.

Nothing there can be interposed, so the shim only decides which names a link sees.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.binary import read_binary
from blasprobe.binary.writers.ar import Entry
from blasprobe.core import Backend, Code, LinkLine, Unsuitable, listed
from blasprobe.host.output import MARK
from blasprobe.platforms.imports import Contents, Library, imports_for
from blasprobe.platforms.toolchain import Toolchain
from blasprobe.shim import auxiliaries
from blasprobe.shim.archive import copied_originals
from blasprobe.shim.native_code import NATIVE_FLAGS
from blasprobe.shim.returns import return_adapters
from blasprobe.shim.routes import OPENMP_THREADS, Route, thread_functions
from blasprobe.shim.startup import settings_source


class Front(NamedTuple):
    """What a program links in a backend's place."""

    files: dict[str, bytes]  # in the order of the link
    line: LinkLine  # what is left of the backend's own
    twins: Callable[[], dict[str, bytes]]  # makes others that a link may have beside `files`


def front_of(
    backend: Backend, routes: Sequence[Route], toolchain: Toolchain, names: bool, returns: bool
) -> Front:
    """With `names` and `returns`, its callers rely on the standard ones."""
    libraries = _imported(backend)
    # A library may have the standard names as well, for other integers or other returns.
    hidden = {route.symbol for route in routes if route.adapted or route.symbol != route.target}
    for _, binary in libraries if names else ():
        for routine in catalog.routines_in(binary.defined, catalog.STANDARD):
            standard = catalog.mangle(routine, catalog.STANDARD)
            hidden |= {standard} - {catalog.mangle(routine, backend.spelling)}
    jumps = {r.symbol: r.target for r in routes if r.symbol != r.target and not r.adapted}
    objects = _adapters(backend, [r for r in routes if r.adapted], libraries, jumps, toolchain)
    for symbol in auxiliaries.missing_helpers(backend) if names and toolchain.has_c_library else ():
        source = auxiliaries.helper_source([symbol], backend, "")
        objects.append(Entry([symbol], toolchain.compile(source, *NATIVE_FLAGS)))
    # An OpenMP runtime's own functions may not be on the link line.
    can_set_threads = returns and thread_functions(backend) != OPENMP_THREADS
    if (
        can_set_threads
        and toolchain.has_c_library
        and (source := auxiliaries.openblas_functions(backend, ""))
    ):
        objects.append(Entry(auxiliaries.OPENBLAS_NAMES, toolchain.compile(source, *NATIVE_FLAGS)))

    archive_file, files = toolchain.linker.archive_file, {}
    if returns and backend.environment:
        source = f'{settings_source(backend)}#define MARK "{MARK}"\n#include "variables.c"\n'
        files[archive_file("blasprobe_startup")] = toolchain.compile(source, *NATIVE_FLAGS)

    def imports(is_twin: bool) -> dict[str, bytes]:
        contents = Contents(objects, jumps, libraries, hidden, is_twin)
        return imports_for(backend.format).files(
            backend.machine, contents, "libblasprobe_stub", archive_file("blasprobe_backend")
        )

    line = backend.link_line
    taken = {path for path, _ in libraries}.union(stub for stub, _ in line.stubs)
    rest = tuple(item for item in line.inputs if item not in taken)
    line = replace(line, inputs=rest, grouped=len(rest) if line.grouped else 0)
    return Front(files | imports(False), line, lambda: imports(True))


def _imported(backend: Backend) -> list[Library]:
    """The backend's shared libraries. An import library stands in for a DLL that is absent."""
    paired = {stub for stub, _ in backend.link_line.stubs}
    found = (Library(path, read_binary(path, backend.machine)) for path in backend.libraries)
    return [
        Library(path, binary)
        for path, binary in found
        if binary.kind != "archive" and path not in paired
        if binary.kind == "shared" or (catalog.manglings_in(binary.defined) and not binary.renames)
    ]


def _adapters(
    backend: Backend,
    routes: Sequence[Route],
    libraries: Sequence[Library],
    jumps: dict[str, str],
    toolchain: Toolchain,
) -> list[Entry]:
    """The objects that adapt these routes' returns. Adds the jumps to them, and from them."""
    imports = imports_for(backend.format)
    same = [route.target for route in routes if route.symbol == route.target]
    originals = {name: f"blasprobe_original_{name}" for name in same}
    looked_up, archived = set(), {}
    for name, original in originals.items():
        if not any(name in binary.defined for _, binary in libraries):
            archived[name] = original
        elif second := imports.second_name(name):
            jumps[original] = second
        else:
            looked_up.add(name)
    if archived and not imports.can_rename:
        raise Unsuitable(
            Code.ADAPTERS_UNSUPPORTED,
            f"the results of {listed(sorted(archived))} cannot be adapted in {backend.id}",
            fix="choose its shared library, or use --native-names and the generated header",
        )
    private = {route.symbol: f"blasprobe_adapted_{route.symbol}" for route in routes}
    jumps |= private
    targets = {name: original for name, original in originals.items() if name not in looked_up}
    source = return_adapters(
        (
            r._replace(symbol=private[r.symbol], target=targets.get(r.target, r.target))
            for r in routes
        ),
        neighbours=dict.fromkeys(looked_up, catalog.mangle("dcopy", backend.spelling)),
    )
    objects = (
        [Entry([*private.values()], toolchain.compile(source, *NATIVE_FLAGS))] if routes else []
    )
    return objects + copied_originals(backend, archived, toolchain)
