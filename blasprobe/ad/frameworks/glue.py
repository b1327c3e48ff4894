"""The small library that joins a framework to the runtime. It is built once, into the cache."""

from __future__ import annotations

import ctypes
import platform
from collections.abc import Callable, Sequence
from pathlib import Path

from blasprobe import ad_runtime
from blasprobe.ad.runtime import first_use, native
from blasprobe.host.cache import cache_path, digest

STACKS = Path(ad_runtime.__file__).parent / "native/core/stacks.h"
_LIBRARY, _SEAL = "glue.so", "sha256"


def built(
    framework: str, sources: Sequence[Path], build: Callable[[], bytes], facts: object = None
) -> Path:
    """The library for these sources and facts. `build` gives its code, if that is not yet kept."""
    with first_use.python_remedies():
        digests = [digest(path.read_bytes()) for path in (*sources, STACKS)]
        folder = cache_path("ad", (platform.machine(), facts, digests), f"{framework}-")
        if not _is_intact(folder):  # loading half a library is a crash
            _make(folder, build)
    return folder / _LIBRARY


def join(library: ctypes.CDLL, *names: str) -> None:
    """Points the library's variables of these names at the runtime's functions."""
    for name in names:
        function = native.runtime()[f"blasprobe_ad_{name}"]
        ctypes.c_void_p.in_dll(library, name).value = ctypes.cast(function, ctypes.c_void_p).value


def _make(folder: Path, build: Callable[[], bytes]) -> None:
    from blasprobe.ad_runtime.compiler import alone_with
    from blasprobe.host import output

    with alone_with(folder):
        if not _is_intact(folder):
            code = build()
            files = {_LIBRARY: code, _SEAL: digest(code).encode()}
            output.write_files(folder, files, executable=[_LIBRARY], owned=files)


def _is_intact(folder: Path) -> bool:
    try:
        return digest((folder / _LIBRARY).read_bytes()).encode() == (folder / _SEAL).read_bytes()
    except OSError:
        return False
