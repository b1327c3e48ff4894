"""AD runtimes on real backends, each built once in a test run by `blasprobe build`."""

import functools

from fixtures.ad_counting import counting_library
from fixtures.imitations import CROSS, CROSS_CC
from tests.support import real
from tests.support.once import once
from tests.support.shell import blasprobe

QUICK = {"CXXFLAGS": "-O0"}
AS_USERS_BUILD = ("openblas", "mkl", "wheel")
SANITIZERS = {
    "asan": "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all",
    "tsan": "-O0 -fsanitize=thread",
}


def _libraries(*names):
    return [word for name in names for word in ("--lib", real.debian(name))]


def _netlib():
    return _libraries("lapack/liblapack.so", "blas/libblas.so")


def _any_lapack():
    return [word for file in real.any_lapack() for word in ("--lib", file)]


def _aarch64():
    real.tool(CROSS_CC.replace("gcc", "g++"))
    real.tool("qemu-aarch64")
    return ["--prefix", real.prefix("debian-arm64-openblas"), "--static", *CROSS]


# name -> the options that choose its backend
OPTIONS = {
    "openblas": lambda: _libraries("openblas-pthread/libopenblas.so"),
    "openblas-static": lambda: _libraries("openblas-pthread/libopenblas.a"),
    "unlocked": lambda: ["--prefix", real.prefix("debian-openblas-serial")],  # not thread-safe
    "netlib": _netlib,
    "blis": lambda: _libraries("blis-pthread/libblis.so"),
    "numpy126": lambda: ["--prefix", real.prefix("numpy126")],  # ILP64, with 64_ names
    "mkl": lambda: ["--prefix", real.prefix("mkl"), "--shared"],
    "wheel": lambda: ["--prefix", real.prefix("scipy-openblas32")],
    "aarch64": _aarch64,
    "asan": _any_lapack,
    "tsan": _netlib,
}


def shared_cache(tmp_path_factory):
    """An environment in which every worker's builds share the rules that are compiled already."""
    cache = once(tmp_path_factory, "ad-cache", lambda folder: None)
    return {"XDG_CACHE_HOME": cache, "OPENBLAS_NUM_THREADS": "1", **QUICK}  # idle threads spin


def runtime(tmp_path_factory, name):
    """The folder of the installed runtime. `build.txt` there holds what the command printed."""
    if name == "any":  # an LP64 OpenBLAS, which even a machine with no BLAS installed has
        installed = (real.MULTIARCH / "openblas-pthread/libopenblas.so").exists()
        name = "openblas" if installed else "wheel"
    if name.startswith("counting"):  # or counting-without-ROUTINE
        make = functools.partial(counting_library, without=name.split("-without-")[1:])
        library = once(tmp_path_factory, f"ad-{name}-backend", make)
        options = ["--lib", library / "libcountingblas.so"]
    else:
        options = OPTIONS[name]()
    flags = dict.fromkeys(("CFLAGS", "CXXFLAGS"), SANITIZERS.get(name))
    is_quick = name not in (*AS_USERS_BUILD, *SANITIZERS)
    env = shared_cache(tmp_path_factory) | flags | (QUICK if is_quick else {})

    def build(folder):
        done = blasprobe("build", "-v", *options, "-o", folder, env=env, status=None)
        (folder / "build.txt").write_text(done.stdout + done.stderr)

    # A build that fails is not tried again by every test that wants it.
    folder = once(tmp_path_factory, f"ad-{name}", build)
    assert (folder / "runtime.json").exists(), (folder / "build.txt").read_text()
    return folder
