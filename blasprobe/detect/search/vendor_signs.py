"""Whose library a file is."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

from blasprobe import catalog
from blasprobe.binary import Binary, reading, search_constants
from blasprobe.core import BadInput, Basis, Evidence, Mangling


def identify(
    binary: Binary, mangling: Mangling, whole: bool = True
) -> tuple[catalog.Vendor, Evidence]:
    """The vendor with the strongest sign. A name alone counts only for a `whole` API."""

    undefined = binary.undefined or _imports_of_gemm(binary, mangling)

    def defines(vendor: catalog.Vendor) -> str | None:
        found = (own_symbol(name, mangling, [binary]) for name in vendor.defines)
        return next((f"defines {symbol}" for symbol in found if symbol), None)

    def imports(vendor: catalog.Vendor) -> str | None:
        return next((f"imports {name}" for name in vendor.imports if name in undefined), None)

    def needs(vendor: catalog.Vendor) -> str | None:
        found = (name for name in binary.needed if vendor.needs and re.search(vendor.needs, name))
        return next((f"needs {name}" for name in found), None)

    def holds(vendor: catalog.Vendor, near: str | None = None) -> str | None:
        if binary.members and not near:  # an archive hides none of its symbols, and may be huge
            return None
        found = (text for text in vendor.strings if search_constants(binary, text, near=near))
        return next((f'holds the text "{text}"' for text in found), None)

    def placed(vendor: catalog.Vendor) -> str | None:
        known = vendor.paths and re.search(vendor.paths, binary.path.as_posix())
        return "has such a name and place" if known else None

    def named(vendor: catalog.Vendor) -> str | None:
        matches = whole and catalog.is_vendor_file(binary.path.name, vendor.id)
        known = matches and vendor is not catalog.vendor()
        return "has such a name, and no other vendor's marks" if known else None

    for sign in (placed, defines, imports, needs, holds, named):
        for vendor in catalog.vendors().values():
            if not (detail := sign(vendor)):
                continue
            for derived in (v for v in catalog.vendors().values() if v.built_on == vendor.id):
                if mark := holds(derived, near=vendor.defines[0]):
                    return derived, Evidence("read", f"{binary.path.name} {mark}")
            basis: Basis = "guessed" if sign in (placed, named) else "read"
            return vendor, Evidence(basis, f"{binary.path.name} {detail}")
    return catalog.vendor(), Evidence("read", f"{binary.path.name} has no known vendor's marks")


def _imports_of_gemm(binary: Binary, mangling: Mangling) -> frozenset[str]:
    """An archive's imports are too costly to gather, but those of one member tell as much."""
    for routine in ("dgemm", "cblas_dgemm") if binary.members else ():
        with contextlib.suppress(BadInput), reading(binary.path):
            if binary.members and (
                member := binary.members.defining(catalog.mangle(routine, mangling))
            ):
                return member.undefined
    return frozenset()


def own_symbol(name: str, mangling: Mangling, binaries: Sequence[Binary]) -> str | None:
    """A vendor's C function as these files define it: some builds decorate it, some do not."""
    options = (catalog.mangle_c(name, mangling), name)
    return next((s for s in options if any(s in binary.defined for binary in binaries)), None)
