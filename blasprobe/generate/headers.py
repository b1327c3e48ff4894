"""One include folder: the header that describes a backend, and the standard ones that fit it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Set
from pathlib import Path

from blasprobe import catalog, shim
from blasprobe.core import Api, Backend, Mangling
from blasprobe.core.templates import render
from blasprobe.host.system import plainer
from blasprobe.platforms.toolchain import Toolchain

FOLDER = "include"
MAIN = f"{FOLDER}/blasprobe_blas.h"


def header_files(
    backend: Backend, toolchain: Toolchain, native_names: bool = False, native_returns: bool = False
) -> dict[str, bytes]:
    mangling = backend.spelling if native_names else catalog.STANDARD
    fortran = catalog.routines_of("blas") | catalog.routines_of("lapack")
    unpasteable = sorted(fortran & backend.routines) if mangling.upper_case else []
    texts = {
        "blasprobe_blas.h": render(
            "generate/blasprobe_blas.h",
            backend=backend,
            mangling=mangling,
            native=native_returns,
            upper_case=[(routine, catalog.mangle(routine, mangling)) for routine in unpasteable],
        )
    }
    texts |= vendors_headers(backend)
    # Where the vendor has none, a program would find the system's, whatever integers that declares.
    if "cblas" in backend.apis:
        own = backend.headers.get("cblas.h")
        texts["cblas.h"] = render(
            "generate/cblas.h",
            own=own and _inclusion(backend, own, _renamings(backend, own, mangling, toolchain)),
            backend=backend,
            label_prefix=toolchain.system.label_prefix,
            renamed=mangling != catalog.STANDARD,
            openblas=not shim.function_routes(backend),
            functions=sorted(catalog.required_of("cblas")),
            prototypes=_prototypes("cblas", backend.routines | catalog.required_of("cblas")),
        )
    if own := backend.headers.get("lapacke.h"):
        texts["lapacke.h"] = forwarding(backend, own, _renamings(backend, own, mangling, toolchain))
    elif "lapacke" in backend.apis:
        texts["lapacke.h"] = render(
            "generate/lapacke.h", prototypes=_prototypes("lapacke", backend.routines)
        )
    wide = backend.interface == "ilp64" and "lapack" in backend.apis and "lapack.h" not in texts
    if wide or ("lapacke" in backend.apis and not own):
        texts["lapack.h"] = render(
            "generate/lapack.h", backend=backend, prototypes=_prototypes("lapack", backend.routines)
        )
    return {f"{FOLDER}/{name}": text.encode() for name, text in texts.items()}


def vendors_headers(backend: Backend) -> dict[str, str]:
    return {path.name: forwarding(backend, path) for path in _vendor_headers(backend)}


def forwarding(backend: Backend, header: Path, renamed: list[tuple[str, str]] | None = None) -> str:
    """A header that stands for one of the vendor's."""
    return render("generate/forwarding.h", inclusion=_inclusion(backend, header, renamed or []))


def _inclusion(backend: Backend, header: Path, renamed: list[tuple[str, str]]) -> str:
    definitions = (f"#ifndef {name}\n#define {name} 1\n#endif" for name in backend.definitions)
    return "\n".join(
        [
            *definitions,
            *(f"#define {old} {new}" for old, new in renamed),
            f'#include "{plainer(header.as_posix())}"',
            *(f"#undef {old}" for old, _ in renamed),
        ]
    )


def _vendor_headers(backend: Backend) -> Iterator[Path]:
    """The vendor's own headers, from folders that may also hold all others of a prefix."""
    for folder in backend.include_dirs:
        for name in sorted(os.listdir(folder)):
            is_its = any(
                catalog.is_vendor_file(name, v) for v in (backend.vendor, catalog.vendor().id)
            )
            is_its |= name in catalog.vendor(backend.vendor).main_headers
            if is_its and re.fullmatch(r"(?!blasprobe_)[\w-]+\.h", name):
                yield folder / name


def _prototypes(api: Api, names: Set[str]) -> dict[str, catalog.CPrototype]:
    """The standard header's prototypes of these routines, by name without the API's prefix."""
    return {
        re.sub("^(cblas|LAPACKE)_", "", routine.name): catalog.header_prototype(routine)
        for routine in catalog.declared_in_header(api)
        if routine.name in names
    }


def _renamings(
    backend: Backend, header: Path, wanted: Mangling, toolchain: Toolchain
) -> list[tuple[str, str]]:
    """The names that a header declares in place of the wanted ones, each with the wanted one.

    A renamed library's header may declare its own names, the standard ones, or both.
    """
    if backend.spelling == catalog.STANDARD:
        return []
    flags = [f"-D{name}" for name in backend.definitions] + [f"-I{p}" for p in backend.include_dirs]
    text = toolchain.compile("", "-E", "-include", str(header), *flags)
    declared = set(re.findall(r"\w+", text.decode("latin-1")))
    other = backend.spelling if wanted == catalog.STANDARD else catalog.STANDARD
    functions = [name for name in backend.routines if name.startswith(("cblas_", "LAPACKE_"))]
    functions += catalog.vendor(backend.vendor).functions
    pairs = (
        tuple(catalog.mangle_c(name, m) for m in (other, wanted)) for name in sorted(functions)
    )
    return [(old, new) for old, new in pairs if old in declared and new not in declared]
