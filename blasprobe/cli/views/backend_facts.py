"""Everything known of one backend, each fact with its evidence."""

from __future__ import annotations

from collections.abc import Iterator

from blasprobe import catalog
from blasprobe.core import APIS, Backend
from blasprobe.host.system import join_words

Row = tuple[str, object, str]
_EXAMPLES = {"blas": "dgemm", "cblas": "cblas_dgemm", "lapack": "cheev", "lapacke": "LAPACKE_cheev"}


def _evidence(backend: Backend, fact: str) -> str:
    known = backend.evidence.get(fact)
    return f"{known.basis}: {known.detail}" if known else ""


def abi_rows(backend: Backend) -> Iterator[Row]:
    abi = ("interface", "cblas_interface", "complex_return", "float_return")
    for fact in ("version", *abi, "threading", "kernel", "forwards_to"):
        value = getattr(backend, fact)
        if value or fact == "interface":
            yield fact.replace("_", " "), value or "unknown", _evidence(backend, fact)
    for api in APIS:
        required = catalog.required_of(api)
        if present := required & backend.routines:
            usual = _EXAMPLES[api]
            example = catalog.mangle(usual if usual in present else min(present), backend.spelling)
            part = "" if api in backend.apis else "only "
            yield api.upper(), f"{part}{len(present)} of {len(required)} routines", f"as {example}"
        else:
            yield api.upper(), "none", ""


def backend_rows(backend: Backend) -> Iterator[Row]:
    yield "vendor", catalog.vendor(backend.vendor).title, _evidence(backend, "vendor")
    for position, path in enumerate(backend.libraries, 1):
        origin = backend.evidence["libraries"].detail if position == len(backend.libraries) else ""
        yield "files" if position == 1 else "", path, origin
    yield "machine", f"{backend.machine}, {backend.format}", ""
    yield from abi_rows(backend)
    yield from (("headers", folder, "") for folder in backend.include_dirs)
    if backend.link_flags and backend.needs_adapters:
        note = "only for its own names and returns; gen-pkgconfig prints a line with adapters"
        yield "native flags", join_words(backend.link_flags), note
    elif backend.link_flags:
        yield "link line", join_words(backend.link_flags), _evidence(backend, "link_flags")
    yield "status", backend.status, _evidence(backend, "status")
