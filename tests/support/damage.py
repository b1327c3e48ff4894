"""Damaging a file, and reading it in every way."""

import contextlib
import re

from blasprobe.binary import (
    calling_units,
    contained_functions,
    looked_up_by,
    mentions,
    read_binary,
    search_constants,
    slices,
    version_tables,
)
from blasprobe.binary.closure import close_over
from blasprobe.binary.reader import symbol_versions
from blasprobe.core import BadInput
from blasprobe.platforms import link_inputs


def damage(data, random):
    """Cut short, or with a few bytes changed: mostly in the headers and tables at either end."""
    data = bytearray(data)
    if random.random() < 0.15:
        return data[: random.randrange(len(data))]
    for _ in range(random.randint(1, 6)):
        reach = min(len(data), random.choice([64, 512, 2048, len(data)]))
        at = random.choice([1, 1, -1]) * random.randrange(reach) % len(data)
        new = random.choice(
            [random.randbytes(1), b"\xff" * 4, bytes(4), b"\xff" * 7 + b"\x7f", b"9"]
        )
        data[at : at + len(new)] = new
    return data


def read_everything(path):
    """Every way in which a file is read. The only allowed failure is BadInput."""
    mentions(path, [re.compile(b"gemm")])
    with contextlib.suppress(BadInput):
        binary = read_binary(link_inputs(path)[0])
        search_constants(binary, "text", near="dgemm_")
        slices(binary.path), dict(binary.renames)
        if binary.members:
            close_over([binary], binary.defined)
        elif binary.format != "elf" and binary.kind in ("shared", "executable"):
            contained_functions(binary), calling_units(binary, binary.undefined)
        elif binary.format == "elf":
            contained_functions(binary)
            looked_up_by(binary), version_tables(binary), symbol_versions(binary)
            calling_units(binary, binary.undefined)
        return True
    return False
