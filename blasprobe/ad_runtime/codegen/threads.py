"""What the runtime must know to share the cores with its backend."""

from __future__ import annotations

from typing import Literal, NamedTuple

from blasprobe import catalog
from blasprobe.core import Backend
from blasprobe.shim import OPENMP_THREADS, thread_functions


class Threads(NamedTuple):
    """The facts of native/core/backend_threads.h."""

    is_threaded: bool
    is_reentrant: bool
    functions: tuple[str, ...]  # the getter, then the setters
    # OpenMP's functions act on a thread, and are those that the loader gives the backend itself.
    scope: Literal["process", "thread", "override"]
    is_linked: bool  # the functions are in an archive, from which only a strong reference takes
    variables: list[str]


def threads_of(backend: Backend) -> Threads:
    vendor = catalog.vendor(backend.vendor)
    is_threaded = backend.threading != "sequential"
    # A build that starts threads has locked its workspace. Any other needs its vendor's word.
    is_reentrant = vendor.reentrant or backend.threading not in (None, "sequential")
    variables = catalog.thread_variables()
    getter, setters = thread_functions(backend)
    is_linked = backend.linkage == "static"
    if is_threaded and getter and (local := vendor.local_thread_setter):
        return Threads(True, is_reentrant, (getter, local), "override", is_linked, variables)
    if backend.threading == "openmp":
        of_openmp = (str(OPENMP_THREADS.getter), *OPENMP_THREADS.setters)
        return Threads(True, is_reentrant, of_openmp, "thread", False, variables)
    functions = (getter, *setters) if is_threaded and getter and setters else ()
    return Threads(is_threaded, is_reentrant, functions, "process", is_linked, variables)
