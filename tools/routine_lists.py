"""Writes blasprobe/catalog/routines/*.txt from real libraries.

    python -m tools.routine_lists OPENBLAS

The required routines are those of Debian 12's reference libraries. The optional ones come from
OPENBLAS, the library of the scipy-openblas32 wheel that .ci/install.d/core.sh names.
"""

import platform
import re
import sys
import textwrap
from pathlib import Path

from blasprobe.binary import read_binary

FOLDER = Path(__file__).parent.parent / "blasprobe/catalog/routines"
_DEBIAN = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
_TITLES = {
    "blas": "The routines of reference BLAS 3.11.",
    "cblas": 'The functions of the CBLAS standard, without "cblas_".',
    "lapack": "The routines of reference LAPACK 3.11.",
    "lapacke": 'The functions of reference LAPACKE 3.11, without "LAPACKE_".',
}
# CBLAS's Fortran glue; OpenBLAS's own functions, and its stubs for extended precision.
_PRIVATE = re.compile(r"\w+sub|openblas_\w+|i?[qx](?!erbla)\w+")
# In the reference libraries, but not in every complete BLAS.
_HELPERS = re.compile(r"lsame|xerbla\w*|[sd]cabs1")
_LATER_IN_CBLAS = {"crotg", "csrot", "zdrot", "zrotg"}


def _exports(library: Path, prefix: str = "") -> dict[str, set[str]]:
    symbols = "\n".join(name.removeprefix(prefix) for name in read_binary(library).defined)
    shapes = {
        "fortran": r"(?!cblas_)([a-z]\w*)_",
        "cblas": r"cblas_(\w+)",
        "lapacke": r"LAPACKE_(\w+)",
    }
    found = {
        kind: re.findall(f"^{shape}$", symbols, re.MULTILINE) for kind, shape in shapes.items()
    }
    found["fortran"] = [name for name in found["fortran"] if not _PRIVATE.fullmatch(name)]
    return {kind: set(names) for kind, names in found.items()}


def lists(openblas: Path) -> dict[str, str]:
    """Each file's text, by its name."""
    blas, lapack, lapacke = (
        _exports(_DEBIAN / name)
        for name in ("blas/libblas.so.3", "lapack/liblapack.so.3", "liblapacke.so.3")
    )
    extended = _exports(openblas, "scipy_")
    helpers = set(filter(_HELPERS.fullmatch, blas["fortran"]))
    required = {
        "blas": blas["fortran"] - helpers,
        "cblas": blas["cblas"] - helpers - _LATER_IN_CBLAS,
        "lapack": lapack["fortran"] - helpers,
        "lapacke": lapacke["lapacke"],
    }
    of_blas = blas["fortran"] | {
        name
        for name in extended["fortran"] - lapack["fortran"]
        if name in extended["cblas"] or re.search("(max|min)$", name)
    }
    known = {
        "blas": of_blas,
        "cblas": blas["cblas"] | extended["cblas"],
        "lapack": extended["fortran"] - of_blas,
        "lapacke": extended["lapacke"],
    }
    return {
        f"{api}.txt": f"# {title} Written by: python -m tools.routine_lists\n"
        f"{_lines(required[api])}"
        f"\n# Optional: helpers, later additions and common extensions.\n"
        f"{_lines(known[api] - required[api])}"
        for api, title in _TITLES.items()
    }


def _lines(names: set[str]) -> str:
    return textwrap.fill(" ".join(sorted(names)), 100) + "\n"


if __name__ == "__main__":
    for name, text in lists(Path(*sys.argv[1:2] or sys.exit(__doc__))).items():
        (FOLDER / name).write_text(text)
