"""The header that describes a backend, and a cblas.h and lapacke.h that fit it."""

from __future__ import annotations

import re

from blasprobe import catalog
from blasprobe.model import Backend, Mangling
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain

FOLDER = "include"
MAIN = f"{FOLDER}/blasprobe_blas.h"
FILES = (MAIN, f"{FOLDER}/cblas.h", f"{FOLDER}/lapacke.h")


def header_files(
    backend: Backend, toolchain: Toolchain, native_names: bool, native_returns: bool
) -> dict[str, bytes]:
    mangling = backend.spelling if native_names else catalog.STANDARD
    texts = {
        "blasprobe_blas.h": render(
            "emit/blasprobe_blas.h", backend=backend, mangling=mangling, native=native_returns
        )
    }
    for name, prefix in (("cblas.h", "cblas_"), ("lapacke.h", "LAPACKE_")):
        if name in backend.headers:
            renamed = _renamings(backend, name, prefix, mangling, toolchain)
            texts[name] = render("emit/vendor.h", backend=backend, name=name, renamed=renamed)
    # Without this, a program would find the system's, whatever integers that declares.
    if "cblas" in backend.apis and "cblas.h" not in texts:
        texts["cblas.h"] = render("emit/cblas.h")
    return {f"{FOLDER}/{name}": text.encode() for name, text in texts.items()}


def _renamings(
    backend: Backend, header: str, prefix: str, wanted: Mangling, toolchain: Toolchain
) -> list[tuple[str, str]]:
    """A renamed library's header may declare its own names, the standard ones, or both."""
    if backend.spelling == catalog.STANDARD:
        return []
    flags = [f"-D{name}" for name in backend.definitions] + [f"-I{p}" for p in backend.include_dirs]
    text = toolchain.compile("", "-E", "-include", str(backend.headers[header]), *flags)
    declared = set(re.findall(r"\w+", text.decode("latin-1")))
    other = backend.spelling if wanted == catalog.STANDARD else catalog.STANDARD
    routines = sorted(routine for routine in backend.routines if routine.startswith(prefix))
    pairs = ((catalog.mangle(name, other), catalog.mangle(name, wanted)) for name in routines)
    return [(old, new) for old, new in pairs if old in declared and new not in declared]
