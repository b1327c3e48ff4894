"""Builds the forwarding library, and the small files through which it opens each backend."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from blasprobe import catalog, shim
from blasprobe.binary import anchor_library
from blasprobe.caching import digest
from blasprobe.output import MARK
from blasprobe.preload.plan import LoadGroup, Swap
from blasprobe.preload.thread_limits import controls_of
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain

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
        source = render("preload/shared_state.c", handlers=sorted(handlers), **values)
        files[_SHARED_STATE] = _link({"shared_state.c": source}, toolchain)
        shared_state = str(folder / _SHARED_STATE)

    anchors = []
    for group in swap.groups:
        contents = _anchor(swap, group, shared_state)
        # Named by content: a process that outlives this swap never opens the next one's backend.
        name = f"{ANCHOR_PREFIX}{digest(contents)[:12]}.so"
        files[name] = contents
        anchors.append(
            {
                "path": folder / name,
                "isolated": group.isolated,
                "public": group.load.public,
                "promoted": swap.backends[group.backends[0]].link_line.global_scope,
            }
        )

    group_of = {b: at for at, group in enumerate(swap.groups) for b in group.backends}
    routes = [route._replace(backend=group_of[route.backend]) for route in swap.routes.values()]
    opener = render(
        "preload/open_backend.c",
        anchors=anchors,
        shared_state=shared_state,
        assumed_bits=None if swap.program else swap.assumed_bits,
    )
    if swap.followed:
        opener += render(
            "preload/thread_limits.c",
            olds=[home and swap.followed.get(home) for home in shim.homes_of(routes)],
            news=[controls_of(swap.backends[group.backends[0]]) for group in swap.groups],
        )
    sources = shim.library_sources(routes, toolchain, opener, watched=bool(swap.followed))
    return {**files, FORWARDER: _link(sources, toolchain)}


def _anchor(swap: Swap, group: LoadGroup, shared_state: str) -> bytes:
    with open(group.load.own[0].path, "rb") as file:
        header = file.read(64)
    needed = [*([shared_state] if group.isolated else []), *group.load.ahead, *group.load.names]
    run_paths: Sequence[Path] = swap.backends[group.backends[0]].run_paths
    return anchor_library(header, needed, [str(path) for path in run_paths]) + MARK.encode()


def _link(sources: Mapping[str, str | bytes], toolchain: Toolchain) -> bytes:
    return toolchain.link(sources, *_FLAGS, "-ldl", "-lpthread")
