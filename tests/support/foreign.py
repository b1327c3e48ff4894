"""Other systems: their tools, their real libraries, and a Windows under Wine.

`real.prefix(name)` is a whole installation, and `library(name)` is the file that matters in it.
A test that runs a Windows program takes the `wine` fixture, and is then for x86_64 hosts only.
One that only reads an MKL prefix must say so itself, with the `x86_64` mark.
"""

import contextlib
import ctypes
import os
import shutil
from pathlib import Path
from subprocess import DEVNULL, check_call

import pytest

from tests.support import real
from tests.support.shell import run

CHECKOUT = Path(__file__).parents[2]
_LIBRARIES = {
    "windows-scipy-openblas32": "*scipy_openblas.dll",  # with an import library
    "windows-scipy-openblas64": "libscipy_openblas64_.dll",
    "windows-arm64-scipy-openblas32": "*scipy_openblas*.dll",
    "windows-numpy": "libscipy_openblas64_*.dll",  # a hashed name, and no import library
    "windows-conda-openblas": "openblas.dll",  # the standard names, and no import library
    "windows-mkl": "mkl_rt.*.dll",
    "windows-conda-mkl": "libblas.dll",  # only forwards to mkl_rt
    "windows-aocl": "AOCL-LibBlis*.dll",  # libFLAME is beside it, and its cheev_ is broken
    "musl-scipy-openblas32": "libscipy_openblas.so",
    "macos-arm64-scipy-openblas32": "libscipy_openblas.dylib",
    "macos-numpy-openblas": "_umath_linalg.*.so",  # a caller, with its dylibs
    "macos-numpy-accelerate": "_umath_linalg.*.so",  # a caller of Accelerate's ILP64 names
}
_WINE_SETTINGS = {
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "winemenubuilder.exe,winedbg.exe,mscoree,mshtml=d;ucrtbase=n,b",
    "KMP_AFFINITY": "disabled",  # OpenMP otherwise calls a NUMA function that Wine 8 lacks
}
_LIB_SYSTEM = """--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos, x86_64-macos ]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [ arm64-macos, x86_64-macos ]
    symbols: [ dyld_stub_binder, ___stack_chk_fail, ___stack_chk_guard ]
...
"""


def library(name):
    (found,) = real.prefix(name).rglob(_LIBRARIES[name])
    return found


def mingw():
    return real.tool("x86_64-w64-mingw32-gcc")


def musl_gcc():
    return real.tool("musl-gcc")


def llvm(name):
    """An LLVM tool, such as "clang", "clang-cl", "lld-link" or "llvm-dlltool"."""
    return shutil.which(f"{name}-15") or real.tool(name)


def macos_compiler(sdk, machine="arm64"):
    """The words of a Clang that links for macOS. Fills `sdk` with an imitation of Apple's."""
    (sdk / "usr/lib").mkdir(parents=True, exist_ok=True)
    (sdk / "usr/lib/libSystem.tbd").write_text(_LIB_SYSTEM)
    return [llvm("clang"), f"--target={machine}-apple-macos14", "-fuse-ld=lld", "-isysroot", sdk]


def windows_path(path):
    """What a program under Wine calls this file."""
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    def __init__(self, folder):
        self.folder = folder  # its drive_c is C:

    @property
    def options(self):
        """Those that make Windows the target of a command on Linux."""
        return ["--cc", mingw(), "--emulator", "wine"]

    def run(self, *command, path=(), env=None, **options):
        """Runs a Windows program as `shell.run` does, with these folders first on its PATH."""
        added = {"WINEPATH": ";".join(map(windows_path, path)), **(env or {})}
        return run("wine", *command, env=added, **options)

    def python(self, *arguments, compiler=True, path=(), env=None, **options):
        """Runs Windows's Python, which has blasprobe, NumPy, CMake, Ninja and pytest."""
        root = real.prefix("windows-python")
        path = [*path, root / "Lib/site-packages/bin"]
        if compiler:
            path.append(real.prefix("windows-gcc") / "Library/mingw-w64/bin")
        unset = dict.fromkeys(["XDG_CACHE_HOME", "PYTHONDONTWRITEBYTECODE"])
        env = {"PYTHONPATH": windows_path(CHECKOUT), **unset, **(env or {})}
        return self.run(root / "python.exe", *arguments, path=path, env=env, **options)

    def blasprobe(self, *arguments, **options):
        """Runs the command line with Windows as its host."""
        done = self.python("-m", "blasprobe", *arguments, **options)
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        return done


@contextlib.contextmanager
def _fixed_addresses():
    """Debian's Wine cannot start if its random heap covers Windows's shared user data."""
    personality, query, no_randomize = ctypes.CDLL(None).personality, 0xFFFFFFFF, 0x40000
    usual = personality(query)
    personality(usual | no_randomize)  # children inherit it
    try:
        yield
    finally:
        personality(usual)


@pytest.fixture(scope="session")
def wine_server(tmp_path_factory):
    """The variables of a Wine that stays ready for the rest of the run.

    The installed prefix lends only its system files, so that ending our server ends nobody else's.
    """
    real.tool("wine")
    installed, folder = real.prefix("wine"), tmp_path_factory.mktemp("wine")
    system = shutil.ignore_patterns("windows", "Program Files*")
    shutil.copytree(installed, folder, symlinks=True, ignore=system, dirs_exist_ok=True)
    (folder / "drive_c/windows").symlink_to(installed / "drive_c/windows")
    settings = _WINE_SETTINGS | {"WINEPREFIX": str(folder)}
    how = dict.fromkeys(("stdin", "stdout", "stderr"), DEVNULL)  # or they hold a test's pipe
    how["env"] = os.environ | settings
    check_call(["wineserver", "--persistent"], **how)
    try:
        with _fixed_addresses():
            check_call(["wine", "cmd", "/c", "exit"], **how)
        yield settings
    finally:
        check_call(["wineserver", "--kill"], **how)


@pytest.fixture
def wine(wine_server, monkeypatch):
    """The variables last for one test, since KMP_AFFINITY breaks OpenMP after a fork on Linux."""
    for name, value in wine_server.items():
        monkeypatch.setenv(name, value)
    with _fixed_addresses():
        yield Wine(Path(wine_server["WINEPREFIX"]))
