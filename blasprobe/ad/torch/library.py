"""kernels.cpp, built against the installed PyTorch and loaded."""

from __future__ import annotations

import ctypes
import platform
from pathlib import Path

import torch

from blasprobe import ad_runtime
from blasprobe.ad.frameworks.versions import UnservedVersion
from blasprobe.ad.runtime import first_use, native
from blasprobe.core import Code, Target
from blasprobe.host.cache import cache_path, digest

_SOURCE = Path(__file__).with_name("kernels.cpp")
_STACKS = Path(ad_runtime.__file__).parent / "native/core/stacks.h"
_TORCH = Path(torch.__file__).parent
_LIBRARY = "kernels.so"


def load() -> ctypes.CDLL:
    """The kernels, joined to the runtime. Either is built if need be."""
    with first_use.python_remedies():
        path = _built()
    runtime = native.runtime()
    try:
        library = ctypes.PyDLL(str(path))
    except OSError as error:
        raise unserved("do not load beside", [str(error)]) from error
    for name in ("over_stack", "symmetrize"):
        ctypes.c_void_p.in_dll(library, name).value = _address(runtime[f"blasprobe_ad_{name}"])
    if hasattr(library, "GOMP_parallel"):  # it is found in the library that PyTorch needs
        native.share_threads(_address(library.GOMP_parallel))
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


def _address(function: object) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0  # type: ignore[arg-type]


def _built() -> Path:
    build = str(torch.__version__), torch.version.git_version
    sources = (digest(path.read_bytes()) for path in (_SOURCE, _STACKS))
    folder = cache_path("ad", (platform.machine(), *build, *sources), "torch-")
    if not _is_intact(folder):  # loading half a library is a crash
        from blasprobe.ad_runtime.compiler import alone_with

        with alone_with(folder):
            if not _is_intact(folder):
                _build(folder)
    return folder / _LIBRARY


def _build(folder: Path) -> None:
    from blasprobe.host import output, process
    from blasprobe.host.scratch import scratch_folder
    from blasprobe.platforms.toolchain import Toolchain

    toolchain = Toolchain(Target())
    linker, compiler = toolchain.linker, toolchain.cxx
    abi = int(torch.compiled_with_cxx11_abi())
    flags = ["-std=c++20", "-O1", "-fPIC", "-fvisibility=hidden", "-DNDEBUG"]
    flags += [f"-D_GLIBCXX_USE_CXX11_ABI={abi}", "-DAT_PER_OPERATOR_HEADERS"]
    # In conda the libraries are links into the environment, which has the headers too.
    libraries = next(_TORCH.glob("lib/libc10.*"), _TORCH / "lib/libc10").resolve().parent
    headers = dict.fromkeys((_TORCH / "include", libraries.parent / "include", _STACKS.parent))
    flags += [*(f"-I{each}" for each in headers), str(_SOURCE), *linker.shared]
    flags += [*linker.search(libraries), *linker.library("torch_cpu"), *linker.library("c10")]

    # The runtime may have to be built too, and then the two share the cores.
    with scratch_folder() as scratch:
        path = Path(scratch, _LIBRARY)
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
        code = path.read_bytes()
    files = {_LIBRARY: code, "sha256": digest(code).encode()}
    output.write_files(folder, files, executable=[_LIBRARY], owned=files)


def _is_intact(folder: Path) -> bool:
    try:
        return digest((folder / _LIBRARY).read_bytes()).encode() == (folder / "sha256").read_bytes()
    except OSError:
        return False
