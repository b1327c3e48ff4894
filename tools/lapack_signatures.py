"""Writes blasprobe/catalog/signatures/*.txt from the reference headers of Debian 12.

python -m tools.lapack_signatures
"""

import re
import subprocess
from pathlib import Path

from blasprobe import catalog
from blasprobe.catalog.signature import C_TYPES

FOLDER = Path(__file__).parent.parent / "blasprobe/catalog/signatures"
HEADER = Path("/usr/include/lapacke.h")
# With these names as macros of themselves, the preprocessor leaves them in the prototypes.
_KEPT = ("lapack_int", "lapack_logical", "lapack_complex_float", "lapack_complex_double")
_LETTERS = {name: letter for letter, name in C_TYPES.items()} | {"lapack_float_return": "s"}


def _code(declaration: str) -> str:
    words = re.findall(r"\w+", declaration)
    pointer = ("&" if "const" in words else "*") if re.search(r"[*[]", declaration) else ""
    return pointer + next(_LETTERS[word] for word in words if word in _LETTERS)


def tables() -> dict[str, str]:
    """Each file's text, by its name."""
    command = ["cc", "-E", "-P", *(f"-D{name}={name}" for name in _KEPT), str(HEADER)]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows: dict[str | None, dict[str, str]] = {}
    for returns, symbol, listed in re.findall(r"(\w+)\s+(\w+)\s*\(([^()]*)\)\s*;", text):
        if found := catalog.demangle(symbol):
            routine = found[0]
            parameters = [code for code in map(_code, listed.split(",")) if code != "v"]
            row = " ".join([routine, _code(returns), *parameters])
            rows.setdefault(catalog.api_of(routine), {})[routine] = row
    title = "# Routine, result and arguments. Written by: python -m tools.lapack_signatures"
    return {
        f"{api}.txt": "\n".join([title, *sorted(rows[api].values()), ""])
        for api in ("lapack", "lapacke")
    }


if __name__ == "__main__":
    for name, text in tables().items():
        (FOLDER / name).write_text(text)
