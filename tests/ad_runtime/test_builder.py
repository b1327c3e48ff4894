"""`blasprobe build`, and what it installs."""

import json
import os
import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from blasprobe import api
from blasprobe.ad_runtime import builder
from blasprobe.core import Target, ToolFailed
from blasprobe.platforms.toolchain import Toolchain
from fixtures import imitations
from tests.support import real, runtimes
from tests.support.shell import blasprobe, run

SOLVED = """\
g  = 1.11672
dA = [[-0.58989, -0.62771], [-0.65903, -0.72658]]
dX = rows of 0.42756 and 0.92169
"""


@pytest.fixture
def examples(request):
    return request.config.rootpath / "examples"


@pytest.fixture
def build(tmp_path_factory):
    def with_shared_cache(*options, env=None, **more):
        env = runtimes.shared_cache(tmp_path_factory) | (env or {})
        return blasprobe("build", *options, env=env, **more)

    return with_shared_cache


@pytest.mark.parametrize(
    ("name", "symbols", "file"),
    [
        ("openblas", "zdotc_ dznrm2_", "openblas-pthread/libopenblas"),
        ("openblas-static", "zdotc_ dznrm2_", "inside lib/libblasprobe_ad.so"),
        pytest.param("mkl", "zdotc_ dznrm2_", "libmkl_", marks=pytest.mark.x86_64),
        ("numpy126", "zdotc_64_ dznrm2_64_", "numpy.libs/libopenblas64_"),
    ],
)
def test_fidelity_runs_on_the_backends_own_kernels(tmp_path_factory, examples, name, symbols, file):
    folder = runtimes.runtime(tmp_path_factory, name)
    done = run(sys.executable, examples / "ad_numpy/fidelity.py", env={"BLASPROBE_AD": folder})
    assert done.stdout == "fidelity 0.6, gradient (1.28, -0.96)\n"
    printed = (folder / "build.txt").read_text()
    assert set(symbols.split()) <= set(printed.split())
    assert file in " ".join(printed.split())
    assert "known derivatives come out right" in printed


def test_without_verbose_it_ends_with_a_few_lines(build, tmp_path_factory):
    folder = runtimes.runtime(tmp_path_factory, "netlib")
    printed = build(*runtimes.OPTIONS["netlib"](), "-o", folder).stdout
    assert "Reused" in printed
    assert "dgemm_" not in printed
    assert len(printed.splitlines()) <= 10


def test_the_runtime_needs_no_cxx_library(tmp_path_factory):
    library = runtimes.runtime(tmp_path_factory, "netlib") / "lib/libblasprobe_ad.so"
    assert "stdc++" not in run("readelf", "-d", library).stdout


def test_a_backend_without_lapack_builds_and_says_what_it_lacks(tmp_path_factory):
    folder = runtimes.runtime(tmp_path_factory, "blis")
    assert "[rules-unavailable]" in (folder / "build.txt").read_text()
    script = "import numpy as np; from blasprobe import ad; ad.grad(np.linalg.det)(np.eye(2))"
    failed = run(sys.executable, "-c", script, env={"BLASPROBE_AD": folder}, status=1)
    assert "Unsupported: ddet: the backend lacks a kernel" in failed.stderr
    assert "(dgetrf)" in failed.stderr


def test_the_c_example_builds_with_cmake_and_pkg_config_after_a_move(
    tmp_path_factory, tmp_path, examples
):
    moved = shutil.copytree(runtimes.runtime(tmp_path_factory, "numpy126"), tmp_path / "é d")
    run("cmake", "-GNinja", "-S", examples / "ad_c", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={moved}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "solve").stdout == SOLVED

    plain = moved.rename(tmp_path / "ad")
    env = {"PKG_CONFIG_PATH": plain / "lib/pkgconfig"}
    flags = run(real.tool("pkg-config"), "--cflags", "--libs", "blasprobe_ad", env=env).stdout
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    run("cc", *strict, examples / "ad_c/solve.c", "-o", tmp_path / "other", *shlex.split(flags))
    assert run(tmp_path / "other").stdout == SOLVED


def test_two_builds_at_once_make_one_runtime_which_is_then_reused_or_repaired(build, tmp_path):
    folder = tmp_path / "it's a runtime"
    options = [*runtimes.OPTIONS["netlib"](), "-o", folder]
    with ThreadPoolExecutor() as pool:
        outputs = [done.stdout for done in pool.map(lambda _: build(*options), range(2))]
    assert sorted("Reused" in output for output in outputs) == [False, True]

    (folder / "notes.txt").write_text("mine")
    (folder / "include/blasprobe_ad.h").unlink()
    assert "Wrote" in build("--from", folder / "backend.json", "-o", folder).stdout
    assert (folder / "include/blasprobe_ad.h").exists()
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_file_that_someone_else_wrote_is_never_replaced(build, tmp_path):
    (tmp_path / "runtime.json").write_text("{}")
    failed = build(*runtimes.OPTIONS["netlib"](), "-o", tmp_path, status=3)
    assert "[output-exists]" in failed.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["runtime.json"]
    failed = build(*runtimes.OPTIONS["netlib"](), "-o", tmp_path / "runtime.json/ad", status=3)
    assert "[output-unwritable]" in failed.stderr


def test_without_a_cxx_compiler_it_says_what_to_install(build, tmp_path):
    options = [*runtimes.OPTIONS["netlib"](), "-o", tmp_path / "ad"]
    failed = build(*options, env={"CXX": "no-such-compiler"}, status=3)
    assert "no C++ compiler" in failed.stderr
    assert "g++" in failed.stderr
    assert not (tmp_path / "ad").exists()


def test_an_archive_for_executables_only_is_refused(build, tmp_path):
    source = """
    extern int counter;
    int counter;
    int* absolute(void) { return &counter; }
    void dznrm2_(void) { *absolute() = 1; }
    """
    member = imitations.compile_object(tmp_path / "fixed.o", source, flags=["-fno-pic", "-fno-pie"])
    archive = imitations.merged_archive(tmp_path / "libblas.a", [real.debian("blas/libblas.a")])
    run("ar", "d", archive, "dznrm2.o")
    run("ar", "rs", archive, member)
    failed = build("--lib", archive, "-o", tmp_path / "ad", status=1)
    assert "executables only" in failed.stderr
    assert not (tmp_path / "ad").exists()


def test_a_runtime_that_fails_its_self_check_is_not_installed(
    tmp_path_factory, tmp_path, monkeypatch
):
    backend = api.choose(saved=runtimes.runtime(tmp_path_factory, "netlib"))
    for name, value in runtimes.shared_cache(tmp_path_factory).items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(ToolFailed, match="cdotc and scnrm2"):
        builder.build(replace(backend, float_return="double"), Toolchain(Target()), tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_self_check_runs_with_nothing_preloaded(build, tmp_path):
    source = """
    #define _GNU_SOURCE
    #include <errno.h>
    #include <string.h>
    #include <unistd.h>
    __attribute__((constructor)) static void end_the_self_check(void) {
      if (!strcmp(program_invocation_short_name, "plugin_host")) _exit(9);
    }
    """
    preloaded = tmp_path / "libpreloaded.so"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", preloaded, stdin=source)
    options = [*runtimes.OPTIONS["netlib"](), "-o", tmp_path / "ad"]
    assert "come out right" in build(*options, env={"LD_PRELOAD": preloaded}).stdout


def test_a_backend_whose_float_functions_return_doubles(build, tmp_path):
    source = """
    #include <math.h>
    double sdot_(int* n, float* x, int* incx, float* y, int* incy) {
      double sum = 0;
      for (int i = 0; i < *n; ++i) sum += x[i * *incx] * y[i * *incy];
      return sum;
    }
    double scnrm2_(int* n, float* x, int* incx) {
      int step = 2 * *incx;
      return sqrt(sdot_(n, x, &step, x, &step) + sdot_(n, x + 1, &step, x + 1, &step));
    }
    """
    library = imitations.reference_blas(tmp_path / "libblas.so", source)
    assert "come out right" in build("--lib", library, "-o", tmp_path / "ad").stdout


@pytest.mark.x86_64
def test_a_cross_build_is_checked_under_the_emulator_and_not_loaded_here(
    tmp_path_factory, examples
):
    folder = runtimes.runtime(tmp_path_factory, "aarch64")
    assert "known derivatives come out right" in (folder / "build.txt").read_text()
    assert json.loads((folder / "runtime.json").read_text())["machine"] == "aarch64"
    env = {"BLASPROBE_AD": folder}
    failed = run(sys.executable, examples / "ad_numpy/fidelity.py", env=env, status=1)
    assert "cannot load the runtime" in failed.stderr
    assert "aarch64" in failed.stderr


def test_a_truncated_runtime_is_built_again(build, tmp_path):
    words = ("--lib", real.debian("blis-pthread/libblis.so"), "-o", tmp_path)
    build(*words)
    size = (tmp_path / "lib/libblasprobe_ad.so").stat().st_size
    os.truncate(tmp_path / "lib/libblasprobe_ad.so", 100)
    build(*words)
    assert (tmp_path / "lib/libblasprobe_ad.so").stat().st_size == size


def test_fast_math_in_the_flags_is_dropped(build, tmp_path):
    flags = dict.fromkeys(("CFLAGS", "CXXFLAGS", "LDFLAGS"), "-O0 -ffast-math")
    library = real.debian("openblas-pthread/libopenblas.so")
    build("--lib", library, "-o", tmp_path, env=flags | {"CC": "cc -funsafe-math-optimizations"})
    script = """if True:
        import numpy as np, pytest
        from blasprobe import ad
        with pytest.raises(ad.LinAlgError):
            ad.grad(lambda a: np.linalg.svd(a, compute_uv=False).sum())(np.full((2, 2), np.nan))
        assert np.float64(2.0**-1022) / 2 * 2 == 2.0**-1022"""
    run(sys.executable, "-c", script, env={"BLASPROBE_AD": tmp_path})


def test_fast_math_that_a_wrapper_adds_is_refused(build, tmp_path):
    (tmp_path / "mycc").write_text('#!/bin/sh\nexec cc -ffast-math "$@"\n')
    (tmp_path / "mycc").chmod(0o755)
    words = ("--lib", real.debian("blis-pthread/libblis.so"), "-o", tmp_path / "ad")
    done = build(*words, env={"CC": tmp_path / "mycc"}, status=None)
    # Newer compilers no longer make a shared library flush subnormals.
    assert done.returncode == 0 or "-ffast-math" in done.stderr
    assert (tmp_path / "ad/runtime.json").exists() == (done.returncode == 0)
