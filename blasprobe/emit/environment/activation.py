"""Entering an environment: the variables that build systems read, for sh, Modules and Python."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.emit.bundle import ACTIVATE
from blasprobe.model import Backend
from blasprobe.paths import is_plain
from blasprobe.process import ENVIRONMENT_VARIABLE
from blasprobe.templating import render

LINKERS = "libexec"
# Autoconf's macros and numpy.distutils take these before any search.
_OVERRIDES = ("BLAS_LIBS", "LAPACK_LIBS", "BLAS", "LAPACK", "OPENBLAS", "ATLAS", "BLIS", "MKL")


class Prepended(NamedTuple):
    name: str
    item: str
    separator: str = ":"


class Activation(NamedTuple):
    prepended: list[Prepended]
    assigned: dict[str, str]
    unset: list[str]

    def applied_to(self, variables: Mapping[str, str]) -> dict[str, str]:
        result = {name: value for name, value in variables.items() if name not in self.unset}
        for name, item, separator in self.prepended:
            result[name] = separator.join(filter(None, [item, result.get(name)]))
        return result | self.assigned


def activation(folder: Path) -> Activation:
    prepended = [
        Prepended("CMAKE_PREFIX_PATH", str(folder)),
        Prepended("PKG_CONFIG_PATH", str(folder / "lib/pkgconfig")),
        Prepended("LIBRARY_PATH", str(folder / "lib")),
        Prepended("CPATH", str(folder / "include")),
    ]
    if is_plain(folder):  # build tools split flags, and libtool its linker's path, at spaces
        prepended.append(Prepended("COMPILER_PATH", str(folder / LINKERS)))
        prepended.append(Prepended("LDFLAGS", f"-L{folder}/lib", " "))
    assigned = {
        ENVIRONMENT_VARIABLE: str(folder),
        "OpenBLAS_HOME": str(folder),
        "BLA_VENDOR": "Generic",
    }
    pointers = (name for vendor in catalog.vendors().values() for name in vendor.variables)
    unset = [name for name in dict.fromkeys([*pointers, *_OVERRIDES]) if name not in assigned]
    return Activation(prepended, assigned, unset)


def entry_scripts(
    backend: Backend, folder: Path, identity: str, required: Sequence[Path]
) -> dict[str, str]:
    """Each refuses to work without the `required` files."""
    values = {"backend": backend, "folder": folder, "identity": identity, "required": required}
    values |= activation(folder)._asdict()
    return {
        ACTIVATE: render("emit/activate.sh", **values),
        "modulefile": render("emit/modulefile", **values),
    }
