"""kernels.cpp, built against the installed PyTorch and loaded."""

from __future__ import annotations

import ctypes
from pathlib import Path

import torch

from blasprobe.ad.frameworks import glue
from blasprobe.ad.frameworks.versions import UnservedVersion
from blasprobe.ad.runtime import first_use, native
from blasprobe.core import Code, Target

_SOURCE = Path(__file__).with_name("kernels.cpp")
_TORCH = Path(torch.__file__).parent


def load() -> ctypes.CDLL:
    """The kernels, joined to the runtime. Either is built if need be."""
    build = str(torch.__version__), torch.version.git_version
    path = glue.built("torch", [_SOURCE], _build, build)
    native.runtime()  # its obstacles are the first to be told
    try:
        library = ctypes.PyDLL(str(path))
    except OSError as error:
        raise unserved("do not load beside", [str(error)]) from error
    glue.join(library, "over_stack", "symmetrize")
    if hasattr(library, "GOMP_parallel"):  # it is found in the library that PyTorch needs
        native.share_threads(ctypes.cast(library.GOMP_parallel, ctypes.c_void_p).value or 0)
    library.blasprobe_put_kernel.restype = ctypes.c_char_p
    library.blasprobe_native_calls.restype = ctypes.c_int64
    return library


def unserved(what: str, evidence: list[str]) -> UnservedVersion:
    return UnservedVersion(
        Code.AD_FRAMEWORK_VERSION,
        f"blasprobe's kernels {what} PyTorch {torch.__version__}",
        evidence=evidence,
        fix="name a C++20 compiler in CXX; else upgrade blasprobe, or install an earlier PyTorch",
    )


def _build() -> bytes:
    from blasprobe.host import process
    from blasprobe.host.scratch import scratch_folder
    from blasprobe.platforms.toolchain import Toolchain

    toolchain = Toolchain(Target())
    linker, compiler = toolchain.linker, toolchain.cxx
    abi = int(torch.compiled_with_cxx11_abi())
    flags = ["-std=c++20", "-O1", "-fPIC", "-fvisibility=hidden", "-DNDEBUG"]
    flags += [f"-D_GLIBCXX_USE_CXX11_ABI={abi}", "-DAT_PER_OPERATOR_HEADERS"]
    # In conda the libraries are links into the environment, which has the headers too.
    libraries = next(_TORCH.glob("lib/libc10.*"), _TORCH / "lib/libc10").resolve().parent
    headers = dict.fromkeys((_TORCH / "include", libraries.parent / "include", glue.STACKS.parent))
    flags += [*(f"-I{each}" for each in headers), str(_SOURCE), *linker.shared]
    flags += [*linker.search(libraries), *linker.library("torch_cpu"), *linker.library("c10")]

    # The runtime may have to be built too, and then the two share the cores.
    with scratch_folder() as scratch:
        path = Path(scratch, "kernels.so")
        with process.started([*compiler, *flags, "-o", str(path)], {}) as running:
            native.runtime()
            with (
                first_use.building(f"the kernels for PyTorch {torch.__version__}"),
                open(running.output, errors="replace", closefd=False) as pipe,
            ):
                said = pipe.read().splitlines()
                if running.wait():
                    errors = [line for line in said if "error" in line]
                    raise unserved("do not compile against", errors[:5] or said[-5:])
        return path.read_bytes()
