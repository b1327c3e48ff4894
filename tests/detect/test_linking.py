"""Link lines that are derived from symbols."""

import pytest

from fixtures import imitations
from tests.support.projects import (
    CONSUMER,
    build_and_run,
    codes,
    generate,
    mapped_by,
    with_libraries,
)
from tests.support.real import debian, prefix, tool
from tests.support.shell import blasprobe, run


def openmp_runtimes(backend):
    return [
        f for f in backend["link_flags"] if any(n in f for n in ("gomp", "iomp", "libomp", "-lomp"))
    ]


def test_static_openmp_openblas_has_one_runtime(tmp_path):
    backend = generate(tmp_path, "--lib", debian("openblas-openmp/libopenblas.a"))
    assert openmp_runtimes(backend) == ["-lgomp"]
    assert "-Wl,--no-relax" not in backend["link_flags"]  # it pushes from the GOT, but harmlessly


@pytest.mark.x86_64
@pytest.mark.parametrize(("layer", "runtime"), [("gnu", "-lgomp"), ("intel", "libiomp5.so")])
def test_static_threaded_mkl_is_a_group_with_one_runtime(tmp_path, layer, runtime):
    names = ("gf_lp64", f"{layer}_thread", "core")
    files = [str(prefix("mkl") / f"lib/libmkl_{name}.a") for name in names]
    backend = generate(tmp_path, *with_libraries(*files))
    assert backend["link_flags"][:5] == ["-Wl,--start-group", *files, "-Wl,--end-group"]
    (only,) = openmp_runtimes(backend)
    assert only.endswith(runtime)
    assert backend["complex_return"] == "value"


@pytest.mark.parametrize("cross", [False, pytest.param(True, marks=pytest.mark.x86_64)])
def test_netlib_links_into_a_fully_static_program(tmp_path, cross):
    archives = imitations.netlib_archives(cross)
    cc = tool(imitations.CROSS_CC if cross else "cc")
    backend = generate(
        tmp_path, *with_libraries(*reversed(archives)), *(imitations.CROSS if cross else ())
    )
    quadmath = ["-lquadmath"] if backend["machine"] == "x86_64" else []
    assert backend["link_flags"] == [*map(str, archives), "-lgfortran", *quadmath, "-lm"]
    sources = (CONSUMER / "main.c", CONSUMER / "sums.c", "-DWITH_LAPACK", "-DWIDTH=4")
    run(cc, "-static", *sources, *backend["link_flags"], "-o", tmp_path / "program")
    emulator = imitations.EMULATOR.split() if cross else []
    assert not any(".so" in path.name for path in mapped_by(*emulator, tmp_path / "program"))


def test_an_archive_without_pic_serves_executables(tmp_path):
    archive = imitations.merged_archive(tmp_path / "libfixed.a", [debian("blas/libblas.a")])
    imitations.spoil_position_independence(archive)
    backend = generate(tmp_path / "modules", "--lib", archive)
    assert build_and_run(tmp_path, backend)
    if backend["machine"] == "x86_64":  # aarch64's linker lets such code into a PIE
        assert backend["position_independent"] is False
        assert "not-position-independent" in codes(backend)


def test_the_needs_of_link_time_bytecode_come_from_the_linker(tmp_path):
    source = """
    double tgamma(double);
    void dcopy_(int *n, double *x, int *incx, double *y, int *incy) {
      for (int i = 0; i < *n; i++) y[i * *incy] = x[i * *incx] * tgamma(*incx);
    }"""
    member = imitations.compile_object(tmp_path / "dcopy.o", source, flags=("-flto", "-O1"))
    run(tool("gcc-ar"), "rc", tmp_path / "libblas.a", member)
    backend = generate(tmp_path / "out", "--lib", tmp_path / "libblas.a")
    assert (backend["link_flags"][1:], backend["interface"]) == (["-lm"], "lp64")
    report = blasprobe("inspect", tmp_path / "libblas.a", "--symbol", "dcopy_").stdout
    assert "bytecode" in report
    assert "bytecode" in blasprobe("inspect", member, "--symbol", "dcopy_", status=3).stderr


def test_a_thin_archive_and_a_linker_script_are_usable(tmp_path):
    run("ar", "x", debian("blas/libblas.a"), cwd=tmp_path)
    (tmp_path / "lib").mkdir()
    run("ar", "rcT", "lib/real.thin", *(path.name for path in tmp_path.glob("*.o")), cwd=tmp_path)
    (tmp_path / "lib/libblas.a").write_text("GROUP ( real.thin )")
    backend = generate(tmp_path / "modules", "--prefix", tmp_path)
    assert backend["libraries"] == [str(tmp_path / "lib/real.thin")]
    assert build_and_run(tmp_path, backend)


def test_a_need_that_nothing_covers_is_named_with_its_package(tmp_path):
    source = (
        "void _gfortran_from_the_future(void); void dgemm_(void) { _gfortran_from_the_future(); }"
    )
    run("ar", "rc", tmp_path / "libblas.a", imitations.compile_object(tmp_path / "dgemm.o", source))
    refusal = blasprobe(
        "gen-cmake", "--lib", tmp_path / "libblas.a", "-o", tmp_path, status=1
    ).stderr
    assert "dgemm.o needs _gfortran_from_the_future" in refusal
    assert "fix: install gfortran" in refusal


def test_headers_of_the_other_width_are_left_out(tmp_path):
    (tmp_path / "include").symlink_to(prefix("conda-openblas-ilp64") / "include")
    (tmp_path / "lib").mkdir()
    run("cp", debian("openblas-pthread/libopenblas.so.0"), tmp_path / "lib")
    backend = generate(tmp_path / "modules", "--prefix", tmp_path)
    assert backend["headers"] == {}
    assert build_and_run(tmp_path, backend, "cblas")
