"""Builds the forwarding library, and the small files through which it opens each backend."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from blasprobe import catalog, process
from blasprobe.binary.writer import anchor_library
from blasprobe.caching import digest
from blasprobe.output import MARK
from blasprobe.preload import routes
from blasprobe.preload.plan import LoadGroup, Swap
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain

TEMPLATES = Path(__file__).with_name("templates")
FORWARDER = "libblasprobe_forward.so"
ANCHOR_PREFIX = "backend-"
_SHARED_STATE = "shared-state.so"
_ALLOCATORS = ("malloc", "calloc", "realloc", "free", "posix_memalign", "aligned_alloc", "memalign")
# Every child process maps this library, so it has few segments and no start-up code.
_FLAGS = ("-shared", "-fPIC", "-O2", "-s", "-nostartfiles", "-Wl,-z,noseparate-code,--as-needed")


def forwarder_files(swap: Swap, folder: Path, toolchain: Toolchain) -> dict[str, bytes]:
    """They work only from `folder`."""
    files: dict[str, bytes] = {}
    shared_state = ""
    if any(group.isolated for group in swap.groups):
        handlers = {catalog.mangle("xerbla", backend.spelling) for backend in swap.backends}
        values = {"machine": toolchain.machine, "allocators": _ALLOCATORS}
        source = render(TEMPLATES / "shared_state.c.j2", handlers=sorted(handlers), **values)
        files[_SHARED_STATE] = _link({"shared_state.c": source}, toolchain)
        shared_state = str(folder / _SHARED_STATE)

    anchors = []
    for group in swap.groups:
        contents = _anchor(swap, group, shared_state)
        # Named by content: a process that outlives this swap never opens the next one's backend.
        name = f"{ANCHOR_PREFIX}{digest(contents)[:12]}.so"
        files[name] = contents
        anchors.append(
            {"path": folder / name, "isolated": group.isolated, "public": group.load.public}
        )

    table = list(swap.routes.values())
    group_of = {b: at for at, group in enumerate(swap.groups) for b in group.backends}
    starts = itertools.accumulate((len(entry.target) + 1 for entry in table), initial=0)
    sources = {
        "forward.c": render(
            TEMPLATES / "forward.c.j2",
            anchors=anchors,
            shared_state=shared_state,
            routes=[
                (r, start, group_of[r.backend]) for r, start in zip(table, starts, strict=False)
            ],
            adapters=list(routes.adapters(table)),
        ),
        "stubs.s": render(TEMPLATES / f"stubs-{toolchain.machine}.s.j2", routes=table),
    }
    return {**files, FORWARDER: _link(sources, toolchain)}


def _anchor(swap: Swap, group: LoadGroup, shared_state: str) -> bytes:
    with open(group.load.own[0].path, "rb") as file:
        header = file.read(64)
    needed = [*([shared_state] if group.isolated else []), *group.load.ahead, *group.load.names]
    run_paths: Sequence[Path] = swap.backends[group.backends[0]].run_paths
    return anchor_library(header, needed, [str(path) for path in run_paths]) + MARK.encode()


def _link(sources: Mapping[str, str], toolchain: Toolchain) -> bytes:
    with tempfile.TemporaryDirectory(prefix="blasprobe-") as scratch:
        paths = [Path(scratch, name) for name in sources]
        for path, text in zip(paths, sources.values(), strict=True):
            path.write_text(text)
        output = Path(scratch, "output.so")
        linked = process.run([*toolchain.cc, *_FLAGS, *paths, "-o", output, "-ldl", "-lpthread"])
        linked.check("compiling the forwarding library")
        return output.read_bytes()
