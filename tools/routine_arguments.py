"""Writes blasprobe/catalog/arguments/*.txt from the reference documentation and cblas.h.

    python -m tools.routine_arguments

Needs Debian 12's liblapack-doc and libblas-dev.
"""

import html
import platform
import re
from pathlib import Path

from blasprobe import catalog

FOLDER = Path(__file__).parent.parent / "blasprobe/catalog/arguments"
PAGES = Path("/usr/share/doc/liblapack-dev/explore-html")
HEADER = Path(f"/usr/include/{platform.machine()}-linux-gnu/cblas-netlib.h")

_FORTRAN_TYPES = {
    "integer": "i",
    "logical": "l",
    "character": "a",
    "external": "f",
    "double precision": "d",
    "complex*16": "z",
    "complex": "c",
    "real": "s",
    "subroutine": "v",
}
_C_TYPES = {"CBLAS_INT": "i", "CBLAS_INDEX": "i", "double": "d", "float": "s", "void": "v"}
_INTENTS = {"in": "&", "out": "*"}
# Where the documentation gives a length in words, or a wrong intent. By family and argument.
_CORRECTED = {
    ("gelsd", "iwork"): "*i[128*min(m,n)]",  # 3 nlvl + 11 for each, and nlvl is below 32
    ("lacn2", "isgn"): "+i[n]",  # it is kept from call to call
    **{(f"{kind}csd{part}", "iwork"): "*i[m]" for kind in ("or", "un") for part in ("", "2by1")},
}
_UNDOCUMENTED = ("dlamch d cmach:&a", "slamch s cmach:&a", "ilaver v major:*i minor:*i patch:*i")


def _letter(declared: str, routine: str) -> str | None:
    declared = declared.removeprefix("recursive ")
    letter = next((v for k, v in _FORTRAN_TYPES.items() if declared.startswith(k)), None)
    is_double = "(wp)" in declared and routine[0] in "dz"
    return {"s": "d", "c": "z"}.get(letter or "") if is_double else letter


def _length(text: str, inputs: set[str]) -> str:
    """A C expression in the integer inputs, or "?"."""
    found = re.search(r"dimension\s*\((.*)\)", text, re.IGNORECASE)
    length = re.sub(r"\s", "", found[1]).lower() if found else "?"
    if "m" not in inputs:  # the number of eigenvalues found, which is at most n
        length = re.sub(r"\bm\b", "n", length)
    names = set(re.findall(r"[a-z]\w*", length)) - {"min", "max", "abs"}
    return length if names <= inputs and re.fullmatch(r"[\w*+,()-]+", length) else "?"


def _row(result: str, routine: str, item: str) -> str | None:
    declared = re.findall(r'paramtype">(.*?)&#160;</td>\s*<td class="paramname"><em>(\w+)', item)
    rows = r'paramdir">\[([a-z,]*)\]</td><td class="paramname">(\w+)</td><td>(.*?)</td></tr>'
    documented = {n.lower(): (i, html.unescape(t)) for i, n, t in re.findall(rows, item, re.DOTALL)}
    letters = {name.lower(): _letter(text, routine) for text, name in declared}
    returns = _letter(result, routine)
    if None in letters.values() or returns in (None, "a"):
        return None
    intents = {name: _INTENTS.get(documented.get(name, [""])[0], "+") for name in letters}
    inputs = {name for name in letters if letters[name] == "i" and intents[name] != "*"}
    # The auxiliaries' lengths are documented with less care, and no tester would show a slip.
    is_trusted = routine in catalog.signatures("lapack") or routine[1:3] != "la"
    words = []
    for text, name in ((text, name.lower()) for text, name in declared):
        code = f"{intents[name]}{letters[name]}"
        if letters[name] in ("i", "l") and "dimension" in text:
            described = documented.get(name, ("", ""))[1]
            code += f"[{_length(described, inputs) if is_trusted else '?'}]"
            code += "howmny=S" * (name == "select" and "howmny" in letters)
            code += "fact=F" * (name == "ipiv" and "fact" in letters)
        words.append(f"{name}:{_CORRECTED.get((routine[1:], name), code)}")
    return " ".join([routine, str(returns), *words])


def _fortran_rows() -> dict[str, str]:
    rows = {row.split()[0]: row for row in _UNDOCUMENTED}
    for page in sorted(PAGES.glob("*/*/*.html")):
        for item in page.read_text(errors="replace").split('<div class="memitem">')[1:]:
            head = re.search(r'memname">(.*?) ?(\w+) </td>', item)
            if head and catalog.api_of(head[2]) and (row := _row(head[1], head[2], item)):
                rows.setdefault(head[2], row)
    # The pages lack a few routines in single precision.
    for routine, row in list(rows.items()):
        if routine[0] == "d" and f"s{routine[1:]}" in catalog.signatures("lapack"):
            rows.setdefault(f"s{routine[1:]}", re.sub(r"(?<=[&*+ ])d\b", "s", f"s{row[1:]}"))
    return rows


def _c_rows() -> dict[str, str]:
    def argument(declaration: str) -> str:
        *words, name = re.findall(r"\w+", declaration)
        pointer = ("&" if "const" in words else "*") if "*" in declaration else ""
        return f"{name.lower()}:{pointer}{_C_TYPES.get(words[-1], 'n')}"

    prototypes = re.findall(r"(\w+)\s+(cblas_\w+)\s*\(([^().]*)\);", HEADER.read_text())
    return {
        routine: " ".join([routine, _C_TYPES[result], *map(argument, listed.split(","))])
        for result, routine, listed in prototypes
    }


def tables() -> dict[str, str]:
    """Each file's text, by its name."""
    rows = sorted((_fortran_rows() | _c_rows()).items())
    title = "# Routine, result and arguments. Written by: python -m tools.routine_arguments"
    return {
        f"{api}.txt": "\n".join([title, *(r for n, r in rows if catalog.api_of(n) == api), ""])
        for api in ("blas", "cblas", "lapack")
    }


if __name__ == "__main__":
    for name, text in tables().items():
        (FOLDER / name).write_text(text)
