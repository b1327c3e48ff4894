"""Projects with habits of their own, built in a prefix from gen-env."""

import json
import shutil
import sys

import pytest

from blasprobe import api
from fixtures import imitations
from tests.support.environments import SUMS, environment, generated
from tests.support.gates import QUIET_KERNEL
from tests.support.projects import CONSUMER, assert_served_by, mapped_by
from tests.support.real import MULTIARCH, debian, prefix, tool
from tests.support.runtimes import shared_cache
from tests.support.shell import blasprobe, run

x86_64 = pytest.mark.x86_64
BACKENDS = ["wheel", pytest.param("mkl", marks=x86_64)]
SOURCES = (CONSUMER / "main.c", CONSUMER / "sums.c")
BUILDS = {
    "cmake": "cmake -GNinja -B b --install-prefix $PWD/out; ninja -C b install",
    "meson": "meson setup b --prefix $PWD/out; meson install -C b",
    "make": "make -f Makefile.plain; mkdir -p out/bin; mv by_flags out/bin",
    "autoreconf": "autoreconf -i; ./configure --prefix=$PWD/out; make install",
}


@pytest.fixture
def project(tmp_path):
    shutil.copytree(CONSUMER, tmp_path / "project")
    return shutil.copytree(CONSUMER.parent / "habits", tmp_path / "project", dirs_exist_ok=True)


def assert_runs_on(env, program):
    assert_served_by(env.backend, mapped_by("env", "-i", program))


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize(("system", "programs"), [*zip(BUILDS, (7, 2, 1, 1), strict=True)])
def test_every_build_system_finds_the_backend(tmp_path_factory, project, name, system, programs):
    tool(system), tool("pkg-config"), debian("libblis.so")
    env = environment(tmp_path_factory, name)
    env.shell(BUILDS[system], cwd=project, env={"MKLROOT": "/nowhere", "BLA_VENDOR": "ATLAS"})
    shutil.rmtree(project / "b", ignore_errors=True)
    installed = list((project / "out/bin").iterdir())
    assert len(installed) == programs
    for program in installed:
        assert_runs_on(env, program)


@pytest.mark.parametrize("name", ["netlib", "static"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_other_backends_and_linkers(tmp_path_factory, tmp_path, name, linker):
    env = environment(tmp_path_factory, name)
    (tmp_path / "ld.lld").symlink_to(tool("ld.lld-15"))
    script = f'PATH=$PWD:$PATH; cc -fuse-ld={linker} {SUMS} "$@" -L{MULTIARCH} -llapack -lblas'
    env.shell(script, *SOURCES, cwd=tmp_path)
    rival = f"LD_LIBRARY_PATH={debian('openblas-pthread')}"
    assert_served_by(env.backend, mapped_by("env", "-i", rival, tmp_path / "a.out"))
    refusal = env.shell(f"{script} -llapacke", *SOURCES, cwd=tmp_path, status=1)
    assert f"{env.backend['id']} has no lapacke" in refusal.stderr


def test_an_ilp64_backend_answers_only_to_the_64_names(tmp_path_factory, tmp_path):
    tool("gfortran")
    env = environment(tmp_path_factory, "wide")
    flags = "-DBLA_SIZEOF_INTEGER=8 '-DEXTRAS=cblas;lapacke;fortran;library'"
    env.shell(f'cmake -GNinja -S "$1" -B b {flags}; ninja -C b', CONSUMER, cwd=tmp_path)
    assert_runs_on(env, tmp_path / "b/consumer")
    mapped_by("env", "-i", tmp_path / "b/fortran")
    suffixed = "double cblas_dnrm264_(long, double *, long); double x[] = {3, 4};"
    suffixed += "int main(void) { return cblas_dnrm264_(2, x, 1) != 5; }"
    env.shell("cc -xc - -lopenblas64_; ./a.out", stdin=suffixed, cwd=tmp_path)

    assert "is ILP64 so use blas64" in env.shell("cc -shared -lblas", cwd=tmp_path, status=1).stderr
    assert "so-use-openblas64" in env.shell("pkg-config --libs openblas", status=1).stderr
    narrow = env.shell('cmake -GNinja -S "$1" -B narrow', CONSUMER, cwd=tmp_path, status=1)
    assert "Could NOT find BLAS" in narrow.stderr


def test_inspect_takes_a_wholly_static_program_as_it_was_meant(tmp_path_factory, tmp_path):
    source = "void dcopy_(void); int main(void) { dcopy_(); }"
    environment(tmp_path_factory, "static").shell(
        "cc -static -xc - -lblas", stdin=source, cwd=tmp_path
    )
    (note,) = json.loads(blasprobe("inspect", "--json", tmp_path / "a.out").stdout)["findings"]
    assert (note["code"], note["severity"]) == ("blas-static", "note")
    assert "leave out -static" in note["fix"]


def test_a_missing_api_never_falls_through_to_the_systems(tmp_path_factory, project):
    debian("liblapack.so"), debian("liblapacke.so")
    env = environment(tmp_path_factory, "blis")
    for script in (
        "cc -shared -llapack",
        "cc -static -llapack",
        f"cc -shared {MULTIARCH}/liblapack.so.3",
        "echo '#include <lapacke.h>' | cc -E -",
        "pkg-config --libs lapack",
    ):
        assert "has no lapack" in env.shell(script, cwd=project, status=1).stderr.replace("-", " ")
    assert "NOT find LAPACK" in env.shell("cmake -GNinja -B b", cwd=project, status=1).stderr
    (project / "meson.build").write_text(
        "project('p', 'c')\nexecutable('p', 'main.c', 'sums.c', c_args: '-DWITH_LAPACK',"
        "dependencies: meson.get_compiler('c').find_library('lapack'))"
    )
    assert env.shell("meson setup m; ninja -C m", cwd=project, status=None).returncode


@x86_64
def test_an_mkl_that_a_build_could_find_is_refused_by_name(tmp_path):
    visible = {"LIBRARY_PATH": prefix("conda-mkl") / "lib"}
    env = generated(tmp_path / "env", "--prefix", prefix("scipy-openblas32"), env=visible)
    refusal = env.shell("cc -shared -lmkl_rt", env=visible, cwd=tmp_path, status=1)
    assert "is not the Intel oneMKL in" in refusal.stderr


THREADS = """
#include <cblas.h>
#include <openblas_config.h>
#include <stdio.h>
void xerbla_(const char *, blasint *, size_t);
int lsame_(const char *, const char *, size_t, size_t);
int main(void) {
  blasint position = 3;
  xerbla_("DGEMM ", &position, 6);
  for (int count = 1; count <= 2; count++) {
    openblas_set_num_threads(count);
    printf("threads %d\\n", openblas_get_num_threads());
  }
  printf("%s\\n", openblas_get_config());
  return !lsame_("a", "A", 1, 1);
}"""


@pytest.mark.parametrize(
    ("name", "who"),
    [
        ("wheel", "OpenBLAS 0.3.3"),
        ("static", "OpenBLAS 0.3."),
        ("blis", "BLIS "),
        pytest.param("mkl", "Intel oneMKL 20", marks=x86_64),
    ],
)
def test_auxiliaries_and_thread_functions_are_the_backends(tmp_path_factory, tmp_path, name, who):
    script = "cc -Werror -xc - $(pkg-config --cflags --libs openblas); env -i MKL_DYNAMIC=0 ./a.out"
    done = environment(tmp_path_factory, name).shell(script, stdin=THREADS, cwd=tmp_path)
    assert f"threads 1\nthreads 2\n{who}" in done.stdout
    assert "DGEMM" in done.stdout + done.stderr


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("cc", ["cc -xc", "c++ -xc++", "clang-15 -xc"])
def test_code_written_for_openblas_compiles(tmp_path_factory, tmp_path, name, cc):
    tool(cc.split()[0])
    source = """#include <openblas/cblas.h>
    #include <lapacke.h>
    int main(void) {
      enum CBLAS_ORDER order = CblasColMajor;
      double x = 3, y = 4;
      blasint one = 1;
      cblas_daxpby(one, 2, &x, one, 10, &y, one);
      lapack_complex_double z = lapack_make_complex_double(y, 0);
      return LAPACKE_zpotrf(order, 'U', 1, &z, 1) || (int)*(double *)&z != 6;
    }"""
    script = f"unset LDFLAGS; {cc} -Werror - -L{MULTIARCH} -lopenblas; env -i ./a.out"
    environment(tmp_path_factory, name).shell(script, stdin=source, cwd=tmp_path)


@pytest.mark.parametrize("name", ["static", "netlib", *BACKENDS])
def test_inspect_and_check_see_through_the_library(tmp_path_factory, tmp_path, name):
    env = environment(tmp_path_factory, name)
    env.shell(f'cc {SUMS} "$@" -llapack', *SOURCES, cwd=tmp_path)
    program, vendor = tmp_path / "a.out", env.backend["vendor"]
    report = json.loads(blasprobe("inspect", "--json", program).stdout)
    (provider,) = (p for p in report["program"]["providers"] if p["serves"])
    assert (provider["vendor"], provider["interface"]) == (vendor, "lp64")
    assert provider["behind"]
    assert [finding for finding in report["findings"] if finding["severity"] != "note"] == []
    library = json.loads(blasprobe("inspect", "--json", env.folder / "lib/libblas.so").stdout)
    assert library["files"][0]["vendor"] == vendor

    for choice in (("--from", env.folder), ("--vendor", vendor)):
        assert "through" in blasprobe("check", "--program", program, *choice).stdout
    for choice in (("--lib", debian("openblas-pthread/libopenblas.so")), ("--vendor", "atlas")):
        refusal = blasprobe("check", "--program", program, *choice, status=1)
        assert "program-mismatch" in refusal.stdout + refusal.stderr


@x86_64
def test_a_program_from_an_environment_can_still_be_swapped(tmp_path_factory, tmp_path):
    environment(tmp_path_factory, "mkl").shell(f'cc {SUMS} "$@" -llapack', *SOURCES, cwd=tmp_path)
    swap = ("run", "--prefix", prefix("scipy-openblas32"), "--", tmp_path / "a.out")
    output = blasprobe(*swap).stdout
    assert "all right" in output
    assert "libscipy_openblas" in output
    assert "libmkl_def" not in output


def test_an_environment_is_never_a_backend_but_stands_for_its_own(tmp_path_factory, tmp_path):
    env = environment(tmp_path_factory, "wheel")
    inside = env.shell('"$@" -m blasprobe detect --json', sys.executable, env=QUIET_KERNEL)
    found = json.loads(inside.stdout)
    assert found["backends"][0]["libraries"] == env.backend["libraries"]
    assert str(env.folder) not in inside.stdout
    assert found["findings"] == []
    assert generated(tmp_path / "again", "--prefix", env.folder).backend["id"] == env.backend["id"]
    refusal = blasprobe("detect", "--lib", env.folder / "lib/libblas.so", status=3)
    assert "--from" in refusal.stderr

    # Its linker and headers must not reach the work on another backend.
    command = '"$1" -m blasprobe build --lib "$2" -o other'
    other = debian("openblas64-pthread/libopenblas64.so")
    env.shell(command, sys.executable, other, cwd=tmp_path, env=shared_cache(tmp_path_factory))


def test_other_files_are_never_overwritten(tmp_path):
    choice = ("--lib", debian("blas/libblas.so"), "-o")
    (tmp_path / "mine/lib").mkdir(parents=True)
    (tmp_path / "mine/lib/libblas.so").symlink_to(debian("blas/libblas.so"))
    assert "did not generate" in blasprobe("gen-env", *choice, tmp_path / "mine", status=3).stderr
    assert len(list((tmp_path / "mine").rglob("*"))) == 2
    for first, second in (("gen-env", "gen-cmake"), ("gen-pkgconfig", "gen-env")):
        blasprobe(first, *choice, tmp_path / first)
        assert "output-exists" in blasprobe(second, *choice, tmp_path / first, status=3).stderr


@x86_64
def test_a_variable_that_decides_the_abi_is_kept_or_the_program_stops(tmp_path):
    wide = {"MKL_INTERFACE_LAYER": "ILP64"}
    choice = ("--prefix", prefix("mkl"), "--backend", "mkl-rt")
    env = generated(tmp_path / "env", *choice, env=wide)
    env.shell(f'cc {SUMS} -DWIDTH=8 "$@" -llapack64', *SOURCES, cwd=tmp_path)
    assert_runs_on(env, tmp_path / "a.out")
    refusal = run(tmp_path / "a.out", env={"MKL_INTERFACE_LAYER": "LP64"}, status=127)
    assert "set it to ILP64" in refusal.stderr


@x86_64
def test_a_cross_build(tmp_path):
    env = generated(tmp_path / "env", "--prefix", prefix("aarch64-nvpl"), *imitations.CROSS)
    script = f'{imitations.CROSS_CC} {SUMS} -DWIDTH=4 -DWITH_lapacke "$@" -llapacke -lblas'
    env.shell(f"unset LDFLAGS; {script}", *SOURCES, cwd=tmp_path)
    assert_served_by(env.backend, mapped_by(*imitations.EMULATOR.split(), tmp_path / "a.out"))


def test_a_build_script_writes_one(tmp_path):
    backend = api.choose(prefix=prefix("scipy-openblas32"))
    variables = api.write_env(backend, tmp_path / "env")
    run("cc", *SOURCES, "-lblas", "-o", tmp_path / "a.out", env=variables)
    assert backend.libraries[0].resolve() in mapped_by("env", "-i", tmp_path / "a.out")
    archive = api.choose(lib=debian("blas/libblas.a"))
    with pytest.raises(api.BlasprobeError, match="position_independent=True"):
        api.write_env(archive, tmp_path / "env")
