"""The header that describes a backend, and a cblas.h and lapacke.h that fit it."""

from __future__ import annotations

from blasprobe import catalog
from blasprobe.emit.templating import render
from blasprobe.model import Backend

FOLDER = "include"
FILES = tuple(f"{FOLDER}/{name}" for name in ("blasprobe_blas.h", "cblas.h", "lapacke.h"))


def header_files(backend: Backend, native_names: bool) -> dict[str, bytes]:
    spelling = backend.spelling if native_names else catalog.STANDARD
    texts = {
        "blasprobe_blas.h": render(
            "blasprobe_blas.h.j2", backend=backend, spelling=spelling, native=native_names
        )
    }
    for name, prefix in (("cblas.h", "cblas_"), ("lapacke.h", "LAPACKE_")):
        if name in backend.headers:
            routines = sorted(r for r in backend.routines if r.startswith(prefix))
            pairs = (
                (catalog.spell(r, backend.spelling), catalog.spell(r, spelling)) for r in routines
            )
            renamed = [(native, wanted) for native, wanted in pairs if native != wanted]
            texts[name] = render("vendor.h.j2", backend=backend, name=name, renamed=renamed)
    # Without this, a program would find the system's, whatever integers that declares.
    if "cblas" in backend.apis and "cblas.h" not in texts:
        texts["cblas.h"] = render("cblas.h.j2")
    return {f"{FOLDER}/{name}": text.encode() for name, text in texts.items()}
