"""Every name by which a linker may be asked for a BLAS leads to the facade, or to an error."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from blasprobe import catalog
from blasprobe.emit import pkgconfig
from blasprobe.emit.environment.activation import LINKERS
from blasprobe.model import Backend, Rival
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain

LINKER = f"{LINKERS}/ld"
_OTHER_LINKERS = ("bfd", "gold", "lld", "mold")
# A linker goes by the content, so a search for archives ends here too. Under -static it refuses.
_ENDINGS = ("so", "a")

Refusals = Mapping[str, str | None]  # by name, as after -l: the reason, or None if it is served


def refusals(backend: Backend, rivals: Sequence[Rival]) -> Refusals:
    obstacles = pkgconfig.standard_names(backend)
    obstacles["openblas64_"] = obstacles["openblas64"]
    for rival in rivals:
        if not _is_own(rival, backend):
            obstacles.setdefault(rival.name, _obstacle(rival, backend))
    return {name: why and f"the backend {backend.id} {why}" for name, why in obstacles.items()}


def _is_own(rival: Rival, backend: Backend) -> bool:
    """One of its files, or another layer of the same installation."""
    files = (*backend.libraries, *(needed.file for needed in backend.link_line.needed))
    own, real = {path.resolve() for path in files}, rival.path.resolve()
    is_layered = rival.vendor == backend.vendor and catalog.vendor(rival.vendor).layers
    return real in own or bool(is_layered and real.parent in {path.parent for path in own})


def _obstacle(rival: Rival, backend: Backend) -> str | None:
    vendor = catalog.vendor(rival.vendor)
    if vendor.own_conventions:
        return f"is not the {vendor.title} in {rival.path.parent}"
    if bool(re.search("(?<!_lp)64", rival.name)) != (backend.interface == "ilp64"):
        return f"is {str(backend.interface).upper()}"
    return next((f"has no {api}" for api in rival.apis if api not in backend.apis), None)


def links(backend: Backend, refused: Refusals) -> dict[str, str]:
    facade = catalog.facade_file(backend.interface or "lp64")
    served = (name for name, reason in refused.items() if not reason)
    return {
        **{f"lib/lib{name}.{ending}": facade for name in served for ending in _ENDINGS},
        **{f"{LINKER}.{name}": "ld" for name in _OTHER_LINKERS},
        "lib64": "lib",  # where that is the system's folder, gcc tries it first
    }


def scripts(
    backend: Backend, folder: Path, refused: Refusals, rivals: Sequence[Rival], toolchain: Toolchain
) -> dict[str, str]:
    """The refusals, and the linker that puts the prefix first."""
    searched = {*toolchain.library_folders, *(rival.path.parent for rival in rivals)}
    outermost = sorted(path for path in searched if searched.isdisjoint(path.parents))
    linker = render("emit/ld.sh", folder=folder, searched=outermost, run_paths=backend.run_paths)
    return {LINKER: linker} | {
        f"lib/lib{name}.{ending}": render("emit/refusal.ld", name=name, reason=reason)
        for name, reason in refused.items()
        for ending in _ENDINGS
        if reason
    }
