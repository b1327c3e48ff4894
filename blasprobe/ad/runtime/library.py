"""The runtime's shared library: which folder has it, and whether it is safe to load."""

from __future__ import annotations

import contextlib
import ctypes
import os
import platform
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from blasprobe import __version__, catalog
from blasprobe.ad.runtime import first_use
from blasprobe.ad_runtime import manifest
from blasprobe.core import BadInput, Code, Criteria, Scope, Target
from blasprobe.core.backend_json import GENERATOR, MARK, read_json
from blasprobe.host import inputs
from blasprobe.host.cache import cache_path
from blasprobe.host.circumstances import own_code
from blasprobe.host.memory import remembered

_ABI = 1  # BLASPROBE_AD_ABI in blasprobe_ad.h
# The variables that the search, the compilers and the loader read, besides the vendors' own.
_HEEDED = re.compile(
    r"(\w*PATH|\w*PREFIX|CC|CXX|(C|CXX|LD)FLAGS|HOME|VIRTUAL_ENV|PYTHONUSERBASE)$|LD_"
)


def runtime_folder() -> Path:
    """The folder that BLASPROBE_AD names, else a runtime on the best backend, in the cache.

    The one in the cache is built again if anything that went into it has changed, our version too.
    """
    if named := os.environ.get("BLASPROBE_AD"):
        return Path(named).expanduser().absolute()
    return remembered("the runtime", (), lambda _: _in_cache(), setting=_setting)


def _setting() -> object:
    """What may change the choice or the build. Another job, folder or node must not search anew."""
    vendors = catalog.vendors().values()
    named = {name for v in vendors for name in (*v.variables, *(s.name for s in v.settings))}
    variables = (item for item in os.environ.items() if item[0] in named or _HEEDED.match(item[0]))
    return sorted(variables), platform.machine(), sys.prefix, sys.version, own_code()


def _in_cache() -> Path:
    from blasprobe import detect
    from blasprobe.ad_runtime import builder
    from blasprobe.platforms.toolchain import Toolchain

    toolchain = Toolchain(Target())
    _ = toolchain.cc, toolchain.cxx  # without them, searching is pointless
    backend = detect.choose(Scope(), Criteria(position_independent=True), Target())
    recipe = builder.Recipe(backend, toolchain, for_python=True)
    # A folder of its own, since other processes may be loading an earlier one.
    folder = cache_path("ad", recipe.fingerprint, "runtime-")
    inputs.ignore(folder)  # only what it holds in the end counts
    if not recipe.found_in(folder):
        where = backend.libraries[0]
        with first_use.building(f"the AD runtime on {backend.id} ({where})") as advance:
            recipe.install(folder, advance)
    inputs.produced(folder / manifest.NAME, folder / manifest.LIBRARY)
    return folder


@contextlib.contextmanager
def _short_spin() -> Iterator[None]:
    """Makes the backend's idle threads sleep, as NumPy's or a framework's need the same cores."""
    settings = (item for vendor in catalog.vendors().values() for item in vendor.short_spin.items())
    added = {name: value for name, value in settings if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _refuse_another_version(folder: Path) -> None:
    """Refuses a runtime from another version, whose table of rules may differ from ours."""
    generator = str(read_json(folder / manifest.NAME).get("generator"))
    if generator == GENERATOR:
        return
    version = generator.removeprefix(f"{MARK} ")
    theirs, ours = ([int(n) for n in re.findall(r"\d+", text)] for text in (version, __version__))
    command = shlex.join(["blasprobe", "build", "--from", str(folder), "-o", str(folder)])
    raise BadInput(
        Code.RUNTIME_TOO_NEW if theirs > ours else Code.RUNTIME_TOO_OLD,
        f"the runtime in {folder} was built by blasprobe {version}, and this is {__version__}",
        fix=f"build it again: {command}",
    )


def load(folder: Path) -> ctypes.CDLL:
    """The runtime's library, bound to its own backend."""
    described = manifest.load(folder)
    _refuse_another_version(folder)
    fix = f"build it again for this machine: blasprobe build -o {shlex.quote(str(folder))}"
    if not described.is_intact(folder, manifest.LIBRARY):  # loading half a library is a crash
        message = f"{folder / manifest.LIBRARY} is missing, or has changed since it was built"
        raise BadInput(Code.RUNTIME_DAMAGED, message, fix=fix)
    # The backend calls its own routines by name. If another BLAS has made those names global, it
    # must look in itself first. That bypasses other replacements too, so it is not done otherwise.
    process = ctypes.CDLL(None)
    collides = any(hasattr(process, symbol) for symbol in described.symbols.values())
    mode = os.RTLD_LOCAL | (getattr(os, "RTLD_DEEPBIND", 0) if collides else 0)
    try:
        with _short_spin():
            library = ctypes.CDLL(str(folder / manifest.LIBRARY), mode)
    except OSError as error:
        message = f"cannot load the runtime for {described.backend} on {described.machine}"
        raise BadInput(Code.RUNTIME_UNLOADABLE, message, evidence=[str(error)], fix=fix) from error
    abi = library.blasprobe_ad_abi() if hasattr(library, "blasprobe_ad_abi") else 0
    if abi != _ABI:
        raise manifest.unknown_version(folder, f"ABI {abi}", later=abi > _ABI)
    library.blasprobe_ad_culprit.restype = ctypes.c_char_p
    return library
