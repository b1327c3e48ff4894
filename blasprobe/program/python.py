"""The extension modules that a Python interpreter can import, found without running it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from blasprobe.binary import Binary, search_constants
from blasprobe.platforms import System, default_system

_ENTRY_POINTS = ("Py_BytesMain", "Py_Main", "Py_RunMain")
_FRAMEWORK = re.compile(r"Python\w*\.framework/Versions/(3\.\d+)")
_SITES = frozenset({"site-packages", "dist-packages"})
_NO_MODULES = ("__pycache__", "include", "node_modules")


def is_interpreter(binary: Binary) -> bool:
    has_entry = any(name in binary.defined or name in binary.undefined for name in _ENTRY_POINTS)
    # The command of a framework build only starts the interpreter that is beside it.
    is_command = binary.path.name.startswith("python") and any(
        map(_FRAMEWORK.search, binary.needed)
    )
    return binary.kind == "executable" and (has_entry or is_command)


def behind_redirector(path: Path) -> Path:
    """The interpreter that a virtual environment's python.exe starts, or else the file itself."""
    home = _virtual_environment(path)[1].get("home") if path.name == "python.exe" else None
    return real if home and (real := Path(home, path.name)).is_file() else path


def search_path(path: Path, binary: Binary, script: Path | None) -> list[Path]:
    """The folders of sys.path that may hold a BLAS's callers, in order. `path` keeps its links."""
    virtual, settings = _virtual_environment(path)
    version = _version(binary, settings)
    if version is None:
        return []
    installed = list(_site_folders(virtual, version)) if virtual else []
    if not virtual or settings.get("include-system-site-packages", "true").lower() == "true":
        if not os.environ.get("PYTHONNOUSERSITE"):
            user = os.environ.get("PYTHONUSERBASE") or os.path.expanduser("~/.local")
            installed.append(Path(user, "lib", f"python{version}", "site-packages"))
            if (roaming := os.environ.get("APPDATA")) and path.suffix == ".exe":
                name = f"Python{version.replace('.', '')}"
                installed.append(Path(roaming, "Python", name, "site-packages"))
        start = Path(settings["home"], "python") if "home" in settings else binary.path
        if prefix := _prefix(start, version):
            installed += _site_folders(prefix, version)
    folders = [script.resolve().parent] if script else []
    folders += [Path(name) for name in os.environ.get("PYTHONPATH", "").split(os.pathsep) if name]
    for folder in installed:
        folders += [folder, *_added_by_pth_files(folder)]
    return list(dict.fromkeys(folder.resolve() for folder in folders if os.path.isdir(folder)))


def is_site(folder: Path) -> bool:
    return folder.name in _SITES


def is_installed(path: Path) -> bool:
    """Whether the file belongs to an installed package."""
    return not _SITES.isdisjoint(path.parts)


def is_module(binary: Binary) -> bool:
    name = binary.path.name.partition(".")[0]
    return f"PyInit_{name}" in binary.defined or ".cpython-" in binary.path.name


def environment_of(interpreter: Path) -> Path:
    """An interpreter's virtual environment, or else its own file."""
    return _virtual_environment(interpreter)[0] or interpreter.resolve()


def libraries_in(folders: list[Path], system: System | None = None) -> list[Path]:
    """Shared libraries that an import can reach. A package hides later ones of its name."""
    system = system or default_system()
    taken: set[str] = set()
    found: list[Path] = []
    for folder in folders:
        # Elsewhere, a folder without __init__.py is far more often data than a namespace package.
        installed = is_site(folder)
        for entry in _listing(folder):
            name = entry.name.partition(".")[0]
            if name in taken:
                continue
            if entry.name.endswith((".so", ".pyd")):
                if installed or entry.name != system.shared_file(name.removeprefix("lib")):
                    found.append(Path(entry.path))
            elif entry.name.isidentifier() and os.path.isdir(entry):
                regular = os.path.exists(f"{entry.path}/__init__.py")
                if regular or installed:
                    found += _walk(entry.path, system)
                if regular:
                    taken.add(name)
    return found


def _walk(top: str, system: System) -> Iterator[Path]:
    entries = _listing(top)
    yield from (Path(e.path) for e in entries if system.is_shared(e.name) and e.is_file())
    for entry in entries:
        # The libraries in NAME.libs and .libs are reached through the modules that need them.
        if (
            "." not in entry.name
            and entry.name not in _NO_MODULES
            and entry.is_dir(follow_symlinks=False)
        ):
            yield from _walk(entry.path, system)


def _listing(folder: Path | str) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8-sig", "surrogateescape").splitlines() if path.is_file() else []
    except OSError:
        return []


def _virtual_environment(path: Path) -> tuple[Path | None, dict[str, str]]:
    for folder in (path.parent, path.parent.parent):
        if lines := _lines(folder / "pyvenv.cfg"):
            pairs = (line.partition("=") for line in lines)
            return path.parent.parent, {key.strip().lower(): rest.strip() for key, _, rest in pairs}
    return None, {}


def _version(binary: Binary, settings: dict[str, str]) -> str | None:
    """The version, as its library folder has it: 3.11, or 3.13t for a free-threaded build."""
    for name in (*binary.needed, binary.path.name):
        if named := re.search(r"python(3\.\d+t?)", name) or _FRAMEWORK.search(name):
            return named[1]
        if named := re.fullmatch(r"python3(\d+t?)\.dll", name):
            return f"3.{named[1]}"
    if tag := search_constants(binary, ".cpython-3", r"(\d+t?)"):
        return f"3.{tag[1]}"
    stated = re.match(r"3\.\d+", settings.get("version") or settings.get("version_info") or "")
    return stated[0] if stated else None


def _prefix(executable: Path, version: str) -> Path | None:
    if home := os.environ.get("PYTHONHOME"):
        return Path(home.partition(os.pathsep)[0])
    for folder in executable.parents:
        libraries = (f"lib/python{version}", f"lib64/python{version}", "Lib")
        if any(os.path.exists(f"{folder}/{library}/os.py") for library in libraries):
            return folder
    return None


def _site_folders(prefix: Path, version: str) -> Iterator[Path]:
    python = f"python{version}"
    if prefix == Path("/usr"):  # Fedora's place for what pip installs
        yield from (prefix / "local" / lib / python / "site-packages" for lib in ("lib64", "lib"))
    yield from (prefix / lib / python / "site-packages" for lib in ("lib64", "lib"))
    for debian in (f"local/lib/{python}", "lib/python3", f"lib/{python}"):
        yield prefix / debian / "dist-packages"
    yield prefix / "Lib/site-packages"


def _added_by_pth_files(folder: Path) -> Iterator[Path]:
    for entry in _listing(folder):
        for line in _lines(Path(entry.path)) if entry.name.endswith(".pth") else ():
            if line.strip() and not line.startswith(("#", "import ", "import\t")):
                yield folder / line.rstrip().replace("\0", "")
