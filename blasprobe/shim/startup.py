"""Code that a program links whether or not it calls it: a constructor, and bare references."""

from __future__ import annotations

from collections.abc import Sequence

from blasprobe import catalog
from blasprobe.binary import try_read
from blasprobe.core import Backend
from blasprobe.core.templates import render
from blasprobe.host.inputs import exists
from blasprobe.platforms import link_inputs
from blasprobe.platforms.toolchain import Toolchain
from blasprobe.shim.native_code import NATIVE_FLAGS, integer_bits
from blasprobe.shim.routes import OPENMP_THREADS, Route, captured, files_of, thread_functions

# An object, which a linker always takes whole, under a name that build systems take for a library.
STARTUP = "libblasprobe_startup.a"
_OLDEST_VECTOR_FUNCTIONS = frozenset({"_ZGVbN2v_cos", "_ZGVnN2v_cos"})  # x86_64's, aarch64's


def references_source(symbols: Sequence[str], adopter: str = "") -> str:
    """C text that makes a linker keep whatever defines these functions, and that calls the
    facade's `adopter` as the program starts."""
    return render("shim/references.c", references=symbols, adopter=adopter)


def settings_source(backend: Backend, fixes_abi: bool = True) -> str:
    """The tables of native/start.h. With `fixes_abi`, variables get their proven values."""
    # A library that forwards has a variable for what stands behind it, which is the user's to set.
    defaults = fixes_abi and not catalog.vendor(backend.vendor).forwards
    return render(
        "shim/settings.h",
        backend=backend,
        standard_sonames=catalog.standard_sonames(),
        selector=catalog.openmp_selector(backend),
        variables=backend.environment if defaults else (),
        required=catalog.abi_variables(backend) if fixes_abi else (),
        setters=setters_after_fork(backend),
    )


def setters_after_fork(backend: Backend) -> Sequence[str]:
    """The functions that keep a backend off GNU's OpenMP threads, which a forked child lacks."""
    if backend.threading != "openmp":
        return ()
    files = (*files_of(backend), *filter(None, map(try_read, backend.support_libraries)))
    on_llvm = any(
        catalog.openmp_family(file.defined) == "llvm" or "__kmpc_fork_call" in file.undefined
        for file in files
    )
    return () if on_llvm else thread_functions(backend).setters


def startup_object(
    backend: Backend,
    toolchain: Toolchain,
    references: Sequence[str] = (),
    routes: Sequence[Route] | None = None,
) -> bytes | None:
    """The constructor for a program that links the backend directly, or None if it needs none.

    With `routes`, the program relies on the standard ABI, which the constructor guards.
    """
    shared = [file for file in files_of(backend) if file.kind == "shared"]
    replacing = [r for r in routes or () if r.adapted and r.symbol == r.target]
    setters = setters_after_fork(backend)
    blas = next((file for file in files_of(backend) if "dcopy_" in file.defined), None)
    guards_width = routes is not None and blas is not None
    references = [*references, *_math_library_first(backend, toolchain)]
    needs = (references, setters, guards_width, backend.link_line.global_scope, backend.environment)
    if not any(needs):
        return None
    source = settings_source(backend, fixes_abi=routes is not None) + references_source(references)
    source += render(
        "shim/startup.c",
        bits=integer_bits(backend.interface),
        mark=_mark(backend, bool(replacing)),
        setters=setters,
        optional=OPENMP_THREADS.setters,
        own_files=[file.soname or file.path.name for file in shared],
        guards_width=guards_width and backend.spelling == catalog.STANDARD,
        blas_file=toolchain.on_target(blas.path) if blas else "",
        holds_backend=bool(blas and blas.members),
        adapted=[route.symbol for route in replacing],
        hidden=replacing and captured(backend, replacing),
    )
    return toolchain.compile(source, *NATIVE_FLAGS, "-fno-plt")


def _math_library_first(backend: Backend, toolchain: Toolchain) -> list[str]:
    """A function of libmvec, for a shared backend that uses libm without naming it.

    If a plug-in names libm first, the loader relocates the backend before libm, and crashes in
    libm's IFUNCs. A library that needs libm and follows the backend restores the order, and
    libm's linker script offers libmvec to whatever refers to it.
    """
    if backend.linkage != "shared" or "m" not in backend.link_line.inputs:
        return []
    scripts = (folder / "libm.so" for folder in toolchain.library_folders)
    script = next(filter(exists, scripts), None)
    offered = link_inputs(script, toolchain.target.sysroot) if script else ()
    names = (name for file in filter(None, map(try_read, offered)) for name in file.defined)
    return sorted(_OLDEST_VECTOR_FUNCTIONS.intersection(names))


def _mark(backend: Backend, is_adapted: bool) -> str:
    """The text that tells the gate what a program was built for, even once it is stripped."""
    text = f"{catalog.BUILD_MARK}{backend.interface}{catalog.ADAPTED_MARK if is_adapted else ''}"
    return text if backend.interface else ""
