"""An unchanged CMake project on each kind of real backend."""

import shutil
import sysconfig

import pytest

from fixtures import imitations
from tests.support.projects import (
    assert_served_by,
    build_and_run,
    codes,
    configure,
    flags_for,
    generate,
    mapped_by,
)
from tests.support.real import MULTIARCH, debian, prefix, tool
from tests.support.shell import blasprobe, run

x86_64 = pytest.mark.x86_64
SYSTEM = ("--prefix", MULTIARCH)


def netlib_copy(folder):
    """A prefix with only the two run-time libraries."""
    (folder / "lib").mkdir(parents=True)
    for name in ("blas/libblas.so.3", "lapack/liblapack.so.3"):
        shutil.copy(debian(name), folder / "lib")
    return folder


@pytest.mark.parametrize(
    ("name", "file", "facts", "extras"),
    [
        ("openblas-openmp", "openblas-openmp/libopenblas.so", "openblas lp64 openmp", "cblas"),
        (
            "openblas64-pthread",
            "openblas64-pthread/libopenblas64.so",
            "openblas ilp64 pthreads",
            "cblas",
        ),
        ("netlib", "blas/libblas.so", "netlib lp64 sequential", "cblas checks"),
        ("atlas", "atlas/libblas.so", "atlas lp64 sequential", ""),
        ("blis64-pthread", "blis64-pthread/libblis64.so", "blis ilp64 pthreads", "cblas"),
        ("openblas-openmp-static", "openblas-openmp/libopenblas.a", "openblas lp64 openmp", ""),
        ("netlib64-static", "blas64/libblas64.a", "netlib ilp64 sequential", "cblas"),
        ("atlas-static", "atlas/libblas.a", "atlas lp64 sequential", ""),
        ("blis-pthread-static", "blis-pthread/libblis.a", "blis lp64 pthreads", ""),
    ],
)
def test_debian_backend(tmp_path, name, file, facts, extras):
    library = debian(file)
    backend = generate(tmp_path / "modules", *SYSTEM, "--backend", name)
    assert str(library) in backend["libraries"]
    assert [backend[fact] for fact in ("vendor", "interface", "threading")] == facts.split()
    assert backend["status"] == backend["evidence"]["interface"]["basis"] == "proven"
    assert_served_by(backend, build_and_run(tmp_path, backend, *extras.split()))


@pytest.mark.parametrize(
    ("home", "name", "facts", "extras"),
    [
        (
            "scipy-openblas64",
            "openblas64-scipy",
            "ilp64 value",
            "cblas lapacke fortran cxx library",
        ),
        ("scipy-openblas32", "openblas-scipy-32", "lp64 value", "cblas lapacke"),
        ("numpy126", "openblas64-numpy", "ilp64 value", "cblas cxx"),
        ("conda-openblas-ilp64", "openblas64", "ilp64 value", "cblas lapacke"),
        ("conda-openblas-ilp64", "openblas64-static", "ilp64 value", ""),
        pytest.param(
            "mkl",
            "mkl-intel-lp64-gnu",
            "lp64 argument",
            "cblas lapacke fortran cxx library",
            marks=x86_64,
        ),
        pytest.param(
            "mkl", "mkl-intel-ilp64-intel", "ilp64 argument", "cblas lapacke", marks=x86_64
        ),
        pytest.param(
            "mkl", "mkl-intel-lp64-tbb-64", "ilp64 argument", "cblas fortran", marks=x86_64
        ),
        pytest.param("mkl", "mkl-rt", "lp64 argument", "checks", marks=x86_64),
        pytest.param("mkl", "mkl-intel-lp64-sequential-static", "lp64 argument", "", marks=x86_64),
        pytest.param("conda-mkl", "mkl-gf-lp64-sequential", "lp64 value", "", marks=x86_64),
        pytest.param("conda-mkl", "mkl-rt", "lp64 argument", "", marks=x86_64),
    ],
)
def test_packaged_backend(tmp_path, home, name, facts, extras):
    backend = generate(tmp_path / "modules", "--prefix", prefix(home), "--backend", name)
    assert [backend["interface"], backend["complex_return"]] == facts.split()
    assert_served_by(backend, build_and_run(tmp_path, backend, *extras.split()))


@pytest.mark.parametrize("wheel", ["numpy", "scipy"])
def test_the_openblas_inside_this_environments_wheels(tmp_path, wheel):
    backend = generate(
        tmp_path / "modules", "--prefix", f"{sysconfig.get_path('platlib')}/{wheel}.libs"
    )
    assert (backend["vendor"], backend["spelling"]["prefix"]) == ("openblas", "scipy_")
    assert_served_by(backend, build_and_run(tmp_path, backend, "cblas", "cxx", "checks"))


@x86_64
def test_libblastrampoline_follows_its_variable(tmp_path):
    trampoline = ("--lib", prefix("conda-julia") / "lib/julia/libblastrampoline.so")
    env = {"LBT_DEFAULT_LIBS": prefix("conda-openblas-ilp64") / "lib/libopenblas64_.so"}
    backend = generate(tmp_path / "modules", *trampoline, env=env)
    assert (backend["vendor"], backend["interface"]) == ("libblastrampoline", "ilp64")
    assert "depends-on-environment" in codes(backend)
    assert env["LBT_DEFAULT_LIBS"].resolve() in build_and_run(tmp_path, backend, env=env)

    empty = blasprobe("gen-cmake", *trampoline, "-o", tmp_path / "none", status=1)
    assert "LBT_DEFAULT_LIBS" in empty.stderr


def test_imitation_armpl_passes_the_checks_that_forget_libm(tmp_path):
    root = imitations.armpl(tmp_path)
    env = {"ARMPL_DIR": f"{root}/"}
    backend = generate(tmp_path / "modules", env=env)
    assert (backend["vendor"], backend["version"]) == ("armpl", "24.10")
    assert backend["libraries"] == [str(root / "lib/libarmpl_lp64.a")]
    assert backend["include_dirs"] == [str(root / "include")]
    assert "-lm" in backend["link_flags"]
    assert_served_by(backend, build_and_run(tmp_path, backend, "checks"))

    report = blasprobe("inspect", backend["libraries"][0], "--symbol", "cheev_").stdout
    assert "cheev_ is defined in cheev.o" in report
    assert "from libm" in report


@x86_64
def test_mkl_layers_survive_as_needed_with_lld(tmp_path):
    options = ("--prefix", prefix("mkl"), "--backend", "mkl-intel-lp64-sequential")
    backend = generate(tmp_path / "modules", *options)
    (tmp_path / "ld.lld").symlink_to(tool("ld.lld-15"))
    flags = [f"-DCMAKE_EXE_LINKER_FLAGS=-B{tmp_path} -fuse-ld=lld -Wl,--as-needed"]
    assert_served_by(backend, build_and_run(tmp_path, backend, flags=flags))
    assert b"LLD" in (tmp_path / "build/consumer").read_bytes()


def test_oldest_cmake_with_makefiles(tmp_path):
    cmake = next(prefix("cmake-3.22").glob("lib/*/site-packages/cmake/data/bin/cmake"))
    assert "version 3.22" in run(cmake, "--version").stdout
    backend = generate(tmp_path / "modules", "--prefix", prefix("scipy-openblas64"))
    mapped = build_and_run(tmp_path, backend, "checks", cmake=cmake, generator="Unix Makefiles")
    assert_served_by(backend, mapped)


def test_the_library_linked_is_the_library_run_even_once_installed(tmp_path):
    backend = generate(tmp_path / "modules", "--prefix", netlib_copy(tmp_path / "prefix"))
    assert "runtime-only" in codes(backend)
    rival = {"LD_LIBRARY_PATH": debian("openblas-pthread")}
    assert_served_by(backend, build_and_run(tmp_path, backend, "checks", env=rival))
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "installed")
    for program in ("consumer", "by_variables"):
        assert_served_by(backend, mapped_by(tmp_path / "installed/bin" / program, env=rival))


def test_blis_is_paired_with_a_lapack_of_its_width(tmp_path):
    debian("blis64-pthread/libblis64.so")
    options = ("--vendor", "blis", "--interface", "ilp64", "--require", "lapack")
    backend = generate(tmp_path / "modules", *SYSTEM, *options)
    assert backend["id"] == "blis64-pthread+netlib64"
    assert "paired" in codes(backend)
    assert_served_by(backend, build_and_run(tmp_path, backend))
    assert generate(tmp_path / "again", *SYSTEM, "--backend", backend["id"]) == backend


@pytest.mark.parametrize(
    ("name", "flags", "complaint"),
    [
        ("netlib64", [], "has not set BLA_SIZEOF_INTEGER=8"),
        ("netlib", ["-DBLA_SIZEOF_INTEGER=8"], "is LP64"),
        ("netlib", ["-DBLA_STATIC=ON"], "BLA_STATIC is set"),
        ("netlib", ["-DBLA_VENDOR=OpenBLAS"], "BLA_VENDOR (openblas)"),
        ("blis-pthread", [], "has no LAPACK"),
    ],
)
def test_a_project_that_expects_something_else_is_stopped(tmp_path, name, flags, complaint):
    debian("blis-pthread"), debian("lapack64")
    generate(tmp_path / "modules", *SYSTEM, "--backend", name)
    refusal = configure(tmp_path / "modules", tmp_path / "build", *flags, status=1)
    assert complaint in " ".join(refusal.stderr.split())


def test_a_new_backend_takes_effect_and_a_vanished_one_is_named(tmp_path):
    modules, build = tmp_path / "modules", tmp_path / "build"
    first = generate(modules, "--prefix", prefix("scipy-openblas32"))
    assert_served_by(first, build_and_run(tmp_path, first))

    second = generate(modules, "--prefix", netlib_copy(tmp_path / "prefix"), "--replace")
    assert b"scipy_" not in (modules / "libblasprobe_adapters.a").read_bytes()
    run("cmake", "--build", build)
    assert_served_by(second, mapped_by(build / "consumer"))

    shutil.rmtree(tmp_path / "prefix")
    gone = run("cmake", "--build", build, status=None)
    assert gone.returncode
    assert "no longer exists" in " ".join((gone.stdout + gone.stderr).split())


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
@pytest.mark.parametrize("name", ["Arm Performance Libraries (é) &", "it's @HOME@ 100% {x}"])
def test_awkward_paths_work(tmp_path, name, generator):
    home = tmp_path / name
    backend = generate(home / "modules", "--prefix", netlib_copy(home / "prefix"))
    configure(home / "modules", tmp_path / "b", *flags_for(backend, "checks"), generator=generator)
    run("cmake", "--build", tmp_path / "b")
    for program in ("consumer", "by_variables"):
        assert_served_by(backend, mapped_by(tmp_path / "b" / program))


@pytest.mark.parametrize("command", ["gen-cmake", "gen-pkgconfig"])
@pytest.mark.parametrize("name", ["$(touch ran)", "a;b", "a:b", 'a"b', "`touch ran`", "a\nb"])
def test_paths_that_no_quoting_carries_are_refused(tmp_path, command, name):
    home = netlib_copy(tmp_path / name)
    refusal = blasprobe(command, "--prefix", home, "-o", "out", cwd=tmp_path, status=3)
    assert "path-unsafe" in refusal.stderr
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_link_gets_round_a_refused_path(tmp_path):
    (tmp_path / "plain").symlink_to(netlib_copy(tmp_path / "a:b$c"))
    backend = generate(tmp_path / "modules", "--prefix", tmp_path / "plain")
    assert_served_by(backend, build_and_run(tmp_path, backend))


def test_a_users_own_file_is_never_overwritten(tmp_path):
    (tmp_path / "FindLAPACK.cmake").write_text("mine")
    refusal = blasprobe("gen-cmake", "--lib", debian("blas/libblas.so"), "-o", tmp_path, status=3)
    assert "did not generate it" in refusal.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("first", "complaint"), [("narrow", "already in use here: netlib ("), ("", "defined earlier")]
)
def test_a_target_from_another_backend_is_never_passed_off_as_ours(tmp_path, first, complaint):
    generate(tmp_path / "narrow", "--lib", debian("blas/libblas.so"))
    generate(tmp_path / "wide", "--lib", debian("blas64/libblas64.so"))
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.22)
        project(twice C)
        find_package(BLAS REQUIRED)
        set(BLA_SIZEOF_INTEGER 8)
        set(CMAKE_MODULE_PATH "${CMAKE_SOURCE_DIR}/wide")
        find_package(BLAS REQUIRED)""")
    refusal = configure(tmp_path / first, tmp_path / "build", source=tmp_path, status=1)
    assert complaint in " ".join(refusal.stderr.split())
