"""The arguments of LAPACK's and LAPACKE's routines, from signatures/*.txt."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

Described = Literal["lapack", "lapacke"]
# A code is one of these letters, after "&" for a pointer to constants or "*" for another pointer.
C_TYPES = {
    "v": "void",
    "a": "char",
    "n": "int",
    "i": "lapack_int",
    "l": "lapack_logical",
    "s": "float",
    "d": "double",
    "c": "lapack_complex_float",
    "z": "lapack_complex_double",
    "w": "size_t",  # the length of a Fortran string
    **{
        letter: f"LAPACK_{name[0]}_SELECT{name[1]}"
        for letter, name in zip(
            "STDECFZG", ["S2", "S3", "D2", "D3", "C1", "C2", "Z1", "Z2"], strict=True
        )
    },
}


class Signature(NamedTuple):
    returns: str  # a C type
    parameters: tuple[str, ...]


@functools.cache
def _c_type(code: str) -> str:
    return {"&": "const {} *", "*": "{} *"}.get(code[0], "{}").format(C_TYPES[code[-1]])


@functools.cache
def signatures(api: Described) -> Mapping[str, Signature]:
    """By routine."""
    _, *lines = (Path(__file__).parent / "signatures" / f"{api}.txt").read_text().splitlines()
    return {
        routine: Signature(_c_type(returns), tuple(map(_c_type, parameters)))
        for routine, returns, *parameters in map(str.split, lines)
    }
