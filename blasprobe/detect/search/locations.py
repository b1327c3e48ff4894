"""Which folders to search, in order, and on whose word."""

from __future__ import annotations

import enum
import fnmatch
import functools
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.binary import try_read
from blasprobe.core import BadInput, Code, Finding, Scope, backend_json, refuse_shortage
from blasprobe.host import inputs
from blasprobe.host.process import ENVIRONMENT_VARIABLE
from blasprobe.host.python_shim import python_behind
from blasprobe.host.threads import thread_pool
from blasprobe.platforms import configured_folders
from blasprobe.platforms.toolchain import Toolchain


class Tier(enum.IntEnum):
    """How strongly the user pointed at a place."""

    NAMED = 0
    ENVIRONMENT = 1
    INSTALLED = 2
    WHEEL = 3


class Location(NamedTuple):
    folder: Path
    origin: str
    tier: Tier
    thorough: bool = False  # read every library here, whatever its name
    vendor_variable: bool = False  # the origin is one, such as MKLROOT


def absolute(path: str | Path) -> Path:
    """An absolute path that keeps its links, which may be the user's way round an awkward name."""
    expanded = os.path.expanduser(path)
    if ".." not in Path(expanded).parts:
        return Path(expanded).absolute()
    inputs.consulted(expanded)
    return Path(os.path.realpath(expanded))


def locations_in(scope: Scope, toolchain: Toolchain, findings: list[Finding]) -> Iterator[Location]:
    """The folders to search, each once. Troubles are added to `findings`."""
    if scope.prefixes:
        found: Iterable[Location] = (at for p in scope.prefixes for at in _given(absolute(p)))
    else:
        found = _usual(toolchain, findings)
    return _distinct(found)


def _distinct(found: Iterable[Location]) -> Iterator[Location]:
    seen = set()
    for location in found:
        inputs.consulted(location.folder)
        try:
            status = os.stat(location.folder)
        except PermissionError:
            yield location  # the scan says so
            continue
        except OSError:
            continue
        if (status.st_dev, status.st_ino) not in seen and not _has_facade(location.folder):
            seen.add((status.st_dev, status.st_ino))
            yield location


def _has_facade(folder: Path) -> bool:
    inputs.consulted(folder)
    return any(os.path.exists(folder / catalog.facade_file(w)) for w in catalog.FACADE_MARKS)


def _given(prefix: Path) -> Iterator[Location]:
    if not os.path.isdir(prefix):
        is_file = os.path.exists(prefix)
        raise BadInput(
            Code.PATH_MISSING,
            f"the prefix {prefix} " + ("is not a folder" if is_file else "does not exist"),
            fix="name a library file with --lib" if is_file else "correct --prefix",
        )
    if not os.access(prefix, os.R_OK | os.X_OK):
        message = f"the prefix {prefix} cannot be read"
        raise BadInput(Code.FILE_UNREADABLE, message, fix="check its permissions")
    return _named(prefix, "--prefix")


def _named(prefix: Path, origin: str) -> Iterator[Location]:
    """The folders to search under an installation, a library folder or a folder of
    installations."""
    if _has_facade(prefix / "lib"):  # an environment from gen-env stands for its backend
        inputs.consulted(prefix / "backend.json")
        files = (path for backend in backend_json.load(prefix)[0] for path in backend.libraries)
        yield from (Location(path.parent, origin, Tier.NAMED, thorough=True) for path in files)
        return
    children = _subfolders(prefix)
    for folder in (prefix, *(f for root in (prefix, *children) for f in _library_folders(root))):
        yield Location(folder, origin, Tier.NAMED, thorough=True)
    for folder in (*children, *_wheel_folders(prefix)):
        yield Location(folder, origin, Tier.NAMED)


def _usual(toolchain: Toolchain, findings: list[Finding]) -> Iterator[Location]:
    # Asking a version manager's shim takes a while, so the other folders are read meanwhile.
    pool = thread_pool(1)
    python_prefixes = pool.submit(_python_prefixes, toolchain)
    pool.shutdown(wait=False)
    pointers = (name for vendor in catalog.vendors().values() for name in vendor.variables)
    for variable in (ENVIRONMENT_VARIABLE, *pointers):
        for prefix in _variable_prefixes(variable, findings):
            yield from (at._replace(vendor_variable=True) for at in _named(prefix, variable))
    yield from _searched_by_builds(toolchain)
    for prefix in python_prefixes.result():
        libraries = (f for part in _subfolders(prefix, "library") for f in _library_folders(part))
        for folder in (prefix / "lib", *libraries, *_wheel_folders(prefix)):
            yield Location(folder, "Python environment", Tier.WHEEL)


def build_locations(toolchain: Toolchain) -> Iterator[Location]:
    """Where a project's own search may come upon a BLAS, once no vendor's variable is set."""
    linked = (Location(f, "the compiler", Tier.INSTALLED) for f in toolchain.library_folders)
    return _distinct([*_searched_by_builds(toolchain), *linked])


def _searched_by_builds(toolchain: Toolchain) -> Iterator[Location]:
    def under(prefixes: Iterable[str | Path], origin: str, tier: Tier) -> Iterator[Location]:
        for prefix in prefixes:
            folders = _library_folders(absolute(prefix), with_bin=tier < Tier.INSTALLED or has_dlls)
            yield from (Location(folder, origin, tier) for folder in folders)

    system, sysroot = toolchain.system, toolchain.target.sysroot
    has_dlls = not system.has_run_paths
    yield from under(_listed("CMAKE_PREFIX_PATH"), "CMAKE_PREFIX_PATH", Tier.ENVIRONMENT)
    for variable in ("CMAKE_LIBRARY_PATH", *system.folder_variables):
        # Any program's folder may be on PATH, with a BLAS that nobody pointed at.
        tier = Tier.INSTALLED if variable == "PATH" else Tier.ENVIRONMENT
        yield from (Location(absolute(folder), variable, tier) for folder in _listed(variable))
    if not sysroot:
        yield from under(_listed("CONDA_PREFIX"), "CONDA_PREFIX", Tier.ENVIRONMENT)
    root = absolute(sysroot or "/")
    for vendor in catalog.vendors().values():
        for pattern in filter(None, (system.vendor_root(p, root) for p in vendor.roots)):
            newest_first = sorted(inputs.matching(pattern), key=_natural, reverse=True)
            yield from under(newest_first, f"{vendor.title}'s usual place", Tier.INSTALLED)
    for shelf in system.shelves(root, toolchain.cross):
        yield from under(_packages_on(shelf), "system", Tier.INSTALLED)
    prefixes = system.prefixes(root, toolchain.machine, toolchain.cross)
    yield from under(prefixes, "system", Tier.INSTALLED)
    if toolchain.frameworks:
        yield from (
            Location(f, "the SDK", Tier.INSTALLED) for f in _packages_on(toolchain.frameworks)
        )
    if system.has_one_namespace:
        yield from (Location(f, "ld.so.conf", Tier.INSTALLED) for f in configured_folders(root))


@functools.cache
def promising() -> re.Pattern[str]:
    """Matches the names of any vendor's files."""
    vendor_names = (vendor.files for vendor in catalog.vendors().values() if vendor.files)
    return re.compile("|".join(vendor_names), re.IGNORECASE)


def _packages_on(shelf: Path) -> list[Path]:
    return [folder for folder in _subfolders(shelf) if promising().search(folder.name)]


def _listed(variable: str) -> list[str]:
    return [item for item in re.split(f"[{os.pathsep};]", os.environ.get(variable, "")) if item]


def _variable_prefixes(variable: str, findings: list[Finding]) -> Iterator[Path]:
    value = os.environ.get(variable, "")
    for text in [value] if value and inputs.exists(value) else _listed(variable):
        path = absolute(text if inputs.exists(text) else text.strip())
        inputs.consulted(path)
        try:
            path.stat()
        except OSError as error:
            state = "cannot be read" if isinstance(error, PermissionError) else "does not exist"
            message = f"{variable} names {path}, which {state}"
            findings.append(Finding(Code.VARIABLE_WRONG, "warning", message, f"correct {variable}"))
            continue
        if path.parent.name == "cmake":  # CMake's NAME_DIR is PREFIX/lib/cmake/NAME
            yield path.parent.parent
        else:
            yield path if os.path.isdir(path) else path.parent


def _natural(text: str) -> list[str]:
    return [part.zfill(8) for part in re.findall(r"\d+|\D+", text)]


def _subfolders(folder: Path, pattern: str = "*") -> list[Path]:
    inputs.consulted(folder)
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if _is_folder(entry)]
    except OSError as error:
        refuse_shortage(error, f"list {folder}")
        return []
    return [folder / name for name in sorted(names) if fnmatch.fnmatch(name.lower(), pattern)]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        if ".so" in entry.name:
            return False
        is_folder = entry.is_dir()
        # The listing stays the same when a link gains its target, or loses it.
        if entry.is_symlink() and (is_folder or not entry.is_file()):
            inputs.consulted(entry.path)
        return is_folder
    except OSError:
        return False


def _library_folders(prefix: Path, with_bin: bool = True) -> Iterator[Path]:
    for folder in _subfolders(prefix):
        name = folder.name.lower()
        if (name == "bin" and with_bin) or name == ".dylibs":
            yield folder
        elif name == "library":  # conda's and pip's prefix within a prefix, on Windows
            yield from _library_folders(folder)
        elif re.fullmatch(r"lib(32|64|_\w+)?", name):
            yield folder
            for subfolder in _subfolders(folder):
                yield subfolder
                if "-linux-" in subfolder.name:  # multiarch
                    yield from _subfolders(subfolder)


def _wheel_folders(prefix: Path) -> Iterator[Path]:
    for lib in _subfolders(prefix, "lib*"):
        for home in (lib, *_subfolders(lib, "python3*")):
            for site in _subfolders(home, "*-packages"):
                for package in _subfolders(site):
                    if package.name.endswith(".libs"):
                        yield package
                    elif "." not in package.name:
                        inputs.consulted(package)
                        inside = (f"{package}/{name}" for name in ("lib", ".libs", ".dylibs"))
                        yield from map(Path, filter(os.path.isdir, inside))


def _python_prefixes(toolchain: Toolchain) -> list[Path]:
    """The user's environment first: under pipx, blasprobe's own is another one."""
    if toolchain.target.sysroot:
        return []
    names = [*_listed("VIRTUAL_ENV"), *_listed("CONDA_PREFIX")]
    if not names and (python := inputs.which("python3") or inputs.which("python")):
        program = Path(python)
        if toolchain.target.run and not try_read(program):
            program = python_behind(program) or program
        # On Windows, only a virtual environment has its Python in a subfolder.
        prefix = program.parent if inputs.exists(program.parent / "Lib") else program.parent.parent
        names.append(str(prefix))
        if not inputs.exists(prefix / "pyvenv.cfg"):
            names += [str(prefix / "local"), os.environ.get("PYTHONUSERBASE") or "~/.local"]
    return list(dict.fromkeys(map(absolute, (*names, sys.prefix))))
