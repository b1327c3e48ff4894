"""A shim as a static library, linked into the program that calls it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.binary import Binary, close_over, reading
from blasprobe.binary.writers import elf
from blasprobe.binary.writers.ar import Entry, gnu_archive
from blasprobe.core import Backend, Code, Unsuitable, listed
from blasprobe.host.output import MARK
from blasprobe.platforms.toolchain import Toolchain
from blasprobe.shim import auxiliaries
from blasprobe.shim.native_code import NATIVE_FLAGS, PRIVATE
from blasprobe.shim.returns import return_adapters
from blasprobe.shim.routes import Route, captured, files_of

ADAPTERS = "libblasprobe_adapters.a"
OPENBLAS_FUNCTIONS = "libblasprobe_openblas.a"
_PROTECTED = 'visibility("protected"), weak'
_HANDLE = "blasprobe_return_adapters"
# A library that exported startup.c's hook could not be unloaded while its backend stays. Only a
# library lacks _start, and so takes the member that defines it and hides the hook.
_HIDES_HOOK = f'__attribute__(({PRIVATE})) char _start; __asm__(".hidden __gmon_start__");\n'


class Adapters(NamedTuple):
    archive: bytes | None = None
    forced: tuple[str, ...] = ()  # symbols to link even if the program refers to none


def adapters_for(
    backend: Backend, routes: Sequence[Route], toolchain: Toolchain, helpers: bool
) -> Adapters:
    """The archive that gives the routes their names and returns.

    Each renamed routine is a member of its own, so that a program takes only those that it calls.
    """
    members: list[Entry] = [
        Entry([route.symbol], _jump(backend, route.symbol, route.target))
        for route in routes
        if route.symbol != route.target and not route.adapted
    ]
    for symbol in auxiliaries.missing_helpers(backend) if helpers else ():
        source = auxiliaries.helper_source([symbol], backend, PRIVATE)
        members.append(Entry([symbol], toolchain.compile(source, *NATIVE_FLAGS)))
    adapted = [route for route in routes if route.adapted]
    if renamed := [route for route in adapted if route.symbol != route.target]:
        code = toolchain.compile(return_adapters(renamed, PRIVATE))
        members.append(Entry([route.symbol for route in renamed], code))
    if replacing := [route for route in adapted if route.symbol == route.target]:
        members += _replacements(backend, replacing, toolchain)
    if replacing or (helpers and backend.spelling == catalog.STANDARD):
        members.append(Entry(["_start"], toolchain.compile(_HIDES_HOOK)))
    archive = gnu_archive(members, MARK) if members else None
    return Adapters(archive, (_HANDLE,) if replacing else ())


def openblas_archive(backend: Backend, toolchain: Toolchain) -> bytes | None:
    """OpenBLAS's own functions, for a backend that is asked for as OpenBLAS. None if it is one."""
    if source := auxiliaries.openblas_functions(backend, PRIVATE):
        code = toolchain.compile(source, *NATIVE_FLAGS)
        return gnu_archive([Entry(auxiliaries.OPENBLAS_NAMES, code)], MARK)
    return None


def suffixed_names(backend: Backend) -> bytes:
    """An archive for callers of `dgemm_64_`, where an ILP64 backend has other names."""
    suffixed = catalog.facade_manglings(backend.interface)[-1]
    jumps = ((catalog.mangle(name, suffixed), name) for name in sorted(backend.routines))
    members = [Entry([s], _jump(backend, s, catalog.mangle(n, catalog.STANDARD))) for s, n in jumps]
    return gnu_archive(members, MARK)


def _replacements(backend: Backend, routes: list[Route], toolchain: Toolchain) -> list[Entry]:
    """Adapters with the names of their targets. They also serve libraries that were built earlier,
    unless the backend's calls to itself would reach them too."""
    files = files_of(backend)
    homes = {r.target: next(file for file in files if r.target in file.defined) for r in routes}
    archived = {name: home for name, home in homes.items() if home.members}
    new_names = {name: f"blasprobe_original_{name}" for name in archived}
    source = return_adapters(
        (route._replace(target=new_names.get(route.target, route.target)) for route in routes),
        PRIVATE if captured(backend, routes) else _PROTECTED,
        {name: home for name, home in homes.items() if name not in archived},
    )
    source += f"__attribute__(({PRIVATE})) void {_HANDLE}(void) {{}}\n"
    members = [Entry([_HANDLE, *homes], toolchain.compile(source, *NATIVE_FLAGS))]
    return members + copied_originals(backend, new_names, toolchain)


def copied_originals(
    backend: Backend, new_names: Mapping[str, str], toolchain: Toolchain
) -> list[Entry]:
    """A copy of each archived member that defines one of these, to take the original's place."""
    files = files_of(backend)
    archived = {name: next(file for file in files if name in file.defined) for name in new_names}
    _refuse_if_called_inside(backend, archived)
    copies: dict[bytes, list[str]] = {}
    for name, home in archived.items():
        with reading(home.path):
            code = home.members.contents(name) if home.members else b""
        copies.setdefault(code, []).append(new_names[name])
    return [Entry(names, toolchain.renamed(code, new_names)) for code, names in copies.items()]


def _jump(backend: Backend, name: str, target: str) -> bytes:
    if backend.machine not in elf.JUMPS:
        raise Unsuitable(
            Code.ADAPTERS_UNSUPPORTED,
            f"{backend.id} calls {name} {target}, and names cannot be adapted on {backend.machine}",
            fix="use --native-names, and name the routines with the generated header's macros",
        )
    return elf.jump_object(backend.machine, name, target)


def _refuse_if_called_inside(backend: Backend, archived: Mapping[str, Binary]) -> None:
    """Raises if an archive's own calls, which expect its own convention, would reach adapters."""
    if not archived:
        return
    roots = (catalog.mangle(routine, backend.spelling) for routine in backend.routines)
    closure = close_over([file for file in files_of(backend) if file.members], roots)
    if inside := sorted(closure.referenced.intersection(archived)):
        cause = f"calls its own {listed(inside)}"
    elif closure.opaque:
        cause = f"may hold {listed(sorted(archived))} as compiler bytecode"
    else:
        return
    raise Unsuitable(
        Code.ADAPTERS_UNSUPPORTED,
        f"{backend.id} {cause}, so their results cannot be adapted",
        fix="choose its shared library, or use --native-names and the generated header",
    )
