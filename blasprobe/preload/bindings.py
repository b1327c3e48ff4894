"""The loader's own record of a run (LD_DEBUG=bindings), reduced to who served which BLAS call."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.program import ERROR_HANDLERS

_BINDING = re.compile(r"binding file (.*?) \[\d+\] to (.*?) \[\d+\]: \w+ symbol `([^']*)'")
_LOG = "bindings"


class Binding(NamedTuple):
    caller: str
    provider: str
    symbol: str
    routine: str


def recording_into(folder: Path) -> dict[str, str]:
    """The variables that make the loader of each process write its bindings there."""
    return {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(folder / _LOG)}


def recorded_in(folder: Path, unusual: Mapping[str, str]) -> Iterator[Binding]:
    """`unusual` gives the routine behind symbols whose mangling is not well known."""
    for log in sorted(folder.glob(f"{_LOG}.*")):
        with open(log, "rb") as lines:
            for line in lines:
                # The loader ends a line with a second write, so threads may share one.
                for caller, provider, symbol in _BINDING.findall(os.fsdecode(line)):
                    known = catalog.demangle(symbol)
                    routine = known[0] if known else unusual.get(symbol)
                    if routine and routine not in ERROR_HANDLERS:
                        yield Binding(caller, provider, symbol, routine)


def is_whole(folder: Path) -> bool:
    """The loader says nothing when it cannot write, so this looks for the traces."""
    logs = sorted(folder.glob(f"{_LOG}.*"))
    for log in logs:
        with open(log, "rb") as lines:
            line = b""
            for line in lines:
                if line.count(b"binding file ") != line.count(b" symbol `"):
                    return False
        if not line.endswith(b"\n"):
            return False
    try:
        (folder / "room").write_bytes(b"\n")
    except OSError:
        return False
    return bool(logs)
