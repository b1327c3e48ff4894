"""Backend IDs: short, readable, and made only of facts that need no running."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from blasprobe import catalog
from blasprobe.core import Linkage
from blasprobe.detect.search import Component
from blasprobe.platforms import System

_PLAIN_FOLDER = re.compile(r"lib(32|64)?|bin|\.(dy)?libs|intel64.*|.*-linux-.*", re.IGNORECASE)


def stem(path: Path) -> str:
    """A file's name without "lib", its version, a wheel's hash and its ending."""
    name = path.name.lower().removeprefix("lib").partition(".")[0]
    return re.sub(r"-(r?\d+|[0-9a-f]{8,})(-.*)?$", "", name)


def name_for(
    core: Component, layers: Sequence[Path], machine: str, target: System, owner: System
) -> str:
    """The ID without its linkage, of a library for the system `owner`."""
    vendor = core.vendor
    texts = (
        f"{_folder_words(core)}_{stem(core.path).removeprefix(core.mangling.prefix)}",
        *map(stem, layers if core.is_layer else ()),
    )
    words = (word for text in texts for word in dict.fromkeys(_words(text, vendor.id)))
    kept = [word for word in words if word not in (*vendor.id_omits, "lib", "libs")]
    parts = [vendor.id + ("64" if "64" in kept else ""), *(word for word in kept if word != "64")]
    if core.secondary:
        parts += re.findall(r"[a-z0-9]+", catalog.mangle("_", core.mangling).lower()) or ["plain"]
    if core.binary.format == "bitcode":
        parts.append("lto")
    elif owner is not target:
        parts.append(owner.short_title.lower())
    elif core.binary.machine != machine:
        parts.append(core.binary.machine)
    return "-".join(parts)


def _words(text: str, vendor_id: str) -> list[str]:
    return re.findall(r"i?lp64|int64|f77[a-z]*|[a-z]+|\d+", text.lower().replace(vendor_id, "_"))


def _folder_words(core: Component) -> str:
    """What the folder adds: the variant (openblas-pthread), or the wheel (numpy.libs)."""
    folder = core.path.parent
    if folder.parent.parent.name.endswith("-packages"):
        return folder.parent.name
    if _PLAIN_FOLDER.fullmatch(folder.name):
        return ""
    in_library_folder = _PLAIN_FOLDER.fullmatch(folder.parent.name) or folder.name.startswith("lib")
    return folder.name if in_library_folder or folder.name.endswith(".libs") else ""


def id_of(name: str, linkage: Linkage) -> str:
    return f"{name}-static" if linkage == "static" else name


def numbered(names: Iterable[tuple[str, Linkage]]) -> Iterator[str]:
    """Tells apart equal names by the order of the search: mkl-rt, mkl-rt-2."""
    taken: set[str] = set()
    for name, linkage in names:
        options = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        free = next(option for option in options if id_of(option, linkage) not in taken)
        taken.add(id_of(free, linkage))
        yield free
