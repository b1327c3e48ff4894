"""A swap decides in each process, and for each plug-in, whose calls it may take."""

import os
import re
import shutil

import pytest

from fixtures.programs import RIGHT, SOURCES, build, caller, linked_to, netlib, openblas
from tests.support.environments import environment
from tests.support.real import debian, prefix, tool
from tests.support.shell import blasprobe, run
from tests.support.wrappers import served_by, traced

PLUGIN = ("-shared", "-fPIC", "-O2")


def lapack(width=""):
    return linked_to(debian(f"lapack{width}/liblapack{width}.so.3"), netlib(width))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Programs and plug-ins of both widths, a host without a BLAS, and an LP64 swap."""
    folder = tmp_path_factory.mktemp("processes")
    for name, flags in (("narrow", lapack()), ("wide", ["-DINT=long", *lapack("64")])):
        build(folder / name, "pivots.c", *flags)
        build(folder / f"{name}.so", "pivots.c", *PLUGIN, *flags)
    build(folder / "host", "plugins.c", "-ldl")
    blasprobe("gen-preload", "--lib", openblas(), "--for", folder / "narrow", "-o", folder / "with")
    return folder


def said(done):
    return " ".join(done.stderr.split())


def test_make_test_with_programs_of_both_widths(folder, tmp_path):
    (tmp_path / "Makefile").write_text(f"test:\n\t{folder}/narrow\n\t{folder}/wide\n")
    done = blasprobe("run", "--lib", openblas(), "--report", tool("make"), "-s", cwd=tmp_path)
    assert done.stdout == "right\nright\n"
    assert re.search(r"libopenblas\S* \(openblas\S*\) 2 called: dgetrf and zdotc", said(done))
    assert "calls in wide were left alone: its library has another integer width" in said(done)
    assert re.search(r"liblapack64\S* \(not the backend\) \d+ left alone: dgetrf", said(done))


def test_a_program_that_is_rebuilt_with_the_other_width(folder, tmp_path):
    program = shutil.copy(folder / "narrow", tmp_path)
    blasprobe("gen-preload", "--lib", openblas(), "--for", program, "-o", tmp_path / "with")
    shutil.copy(folder / "wide", program)
    assert run(tmp_path / "with", program).stdout == "right\n"


def test_a_library_that_is_replaced_by_one_of_the_other_width(tmp_path):
    library = tmp_path / "libblas.so.3"
    shutil.copy(netlib(), library)
    narrow = caller(tmp_path / "narrow", library)
    wide = caller(tmp_path / "wide", library, flags=["-DINT=long"])
    blasprobe("gen-preload", "--lib", openblas(), "--for", narrow, "-o", tmp_path / "with")
    shutil.copy(netlib("64"), library)
    done, bound = traced(tmp_path / "with", wide, folder=tmp_path)
    assert done.stdout == RIGHT
    assert served_by(bound, "dgemm_") == set()


@pytest.mark.parametrize(
    ("steps", "printed"),
    [
        ("now narrow now wide check 0 check 1 check 0", "right " * 3),
        ("lazy wide check 0 lazy narrow check 1 check 0", "right " * 3),
        ("now narrow check 0 close 0 now wide check 1 close 1 now narrow check 2", "right " * 3),
        ("now wide global narrow check 0 check 1", "right " * 2),
        ("global narrow deep wide check 0 check 1", "right " * 2),
        ("now narrow factor 0 now wide factor 1 factor 0", "narrow wide narrow "),
        ("lazy narrow lazy wide factor 1 factor 0", "wide narrow "),
        ("now narrow now wide factor 1 factor 0", "wide narrow "),
    ],
)
def test_plugins_of_both_widths_in_one_process(folder, tmp_path, steps, printed):
    words = re.sub(r"narrow|wide", r"./\g<0>.so", steps).split()
    assert run(folder / "host", *words, cwd=folder).stdout.split() == printed.split()
    done, bound = traced(folder / "with", folder / "host", *words, folder=tmp_path, cwd=folder)
    assert done.stdout.split() == printed.split()
    assert openblas().resolve() in served_by(bound, "dgetrf_")


def test_threads_that_open_and_close_plugins_of_both_widths(folder, tmp_path):
    host = build(tmp_path / "host", "reloading.c", "-ldl", "-pthread")
    done = run(folder / "with", host, folder / "narrow.so", folder / "wide.so")
    assert done.stdout.count("right") == 400


WAITING = """#include <pthread.h>
int check();
__attribute__((constructor)) static void start(void) {
  pthread_t thread;
  alarm(60);
  pthread_create(&thread, 0, (void *)check, 0), pthread_join(thread, 0);
}"""


@pytest.mark.parametrize(("mode", "width"), [("now", ""), ("lazy", ""), ("now", "64")])
def test_a_first_call_from_a_thread_that_a_constructor_waits_for(folder, tmp_path, mode, width):
    flags = (*PLUGIN, "-DINT=long" if width else "-DINT=int", "-pthread", *lapack(width))
    plugin = build(tmp_path / "waits.so", WAITING, SOURCES / "pivots.c", *flags)
    options = ("--lib", openblas(), "--for", folder / "narrow", "--report")
    done = blasprobe("run", *options, folder / "host", mode, plugin, "check", "0")
    assert done.stdout == "right\nright\n"
    assert "while a plug-in's constructor held the loader" in said(done)
    assert ("2 called: dgetrf and zdotc" in said(done)) == (not width)


def opening(folder, plugin):
    return folder / "host", "now", plugin, "check", "0"


@pytest.mark.parametrize("is_swapped", [False, True])
def test_such_a_call_under_the_profiler(folder, tmp_path, is_swapped):
    plugin = build(tmp_path / "waits.so", WAITING, SOURCES / "pivots.c", *PLUGIN, *lapack())
    swap = ("--lib", openblas()) if is_swapped else ()
    done = blasprobe("run", "--profile", *swap, "--for", plugin, *opening(folder, plugin))
    assert done.stdout == "right\nright\n"
    assert re.search(r"dgetrf +4 ", done.stderr)


def test_such_a_call_from_an_environment(folder, tmp_path_factory, tmp_path):
    plugin, source = tmp_path / "waits.so", tmp_path / "waits.c"
    source.write_text(WAITING)
    words = ("-w", *PLUGIN, source, SOURCES / "pivots.c", "-llapack", "-o", plugin)
    environment(tmp_path_factory, "netlib").shell('cc "$@"', *words)
    assert run(*opening(folder, plugin)).stdout == "right\nright\n"
    preload = {"LD_PRELOAD": openblas()}
    assert run(*opening(folder, plugin), env=preload).stdout == "right\nright\n"
    options = ("--lib", openblas(), "--for", plugin, "--report")
    done = blasprobe("run", *options, *opening(folder, plugin))
    assert done.stdout == "right\nright\n"
    assert "while a plug-in's constructor held the loader" in said(done)
    assert re.search(r"\(openblas\S*\) \d called: dgetrf", said(done))


@pytest.mark.parametrize("old", ["absent", "of the other width"])
def test_such_a_call_with_no_old_library_to_stay_with(folder, tmp_path, old):
    words = (tmp_path / "waits.so", WAITING, SOURCES / "pivots.c", *PLUGIN)
    if old == "absent":
        plugin, options = build(*words, *linked_to(openblas())), ()
        run(tool("patchelf"), "--replace-needed", openblas().name, "libopenblaso.so.0", plugin)
    else:
        plugin, options = build(*words, "-DINT=long", *lapack()), ("--program-interface", "ilp64")
    choice = ("--vendor", "openblas", *options, "--for", plugin)
    assert blasprobe("run", *choice, *opening(folder, plugin)).stdout == "right\nright\n"


def test_plugins_of_both_widths_under_the_profiler(folder):
    words = ["now", "./narrow.so", "now", "./wide.so", "check", "0", "check", "1"]
    options = ("--profile", "--lib", openblas(), "--for", folder / "narrow")
    done = blasprobe("run", *options, folder / "host", *words, cwd=folder)
    assert done.stdout == "right\nright\n"
    assert re.search(r"dgetrf +4 ", done.stderr)


@pytest.mark.x86_64
@pytest.mark.parametrize("layer", ["LP64", "ILP64"])
def test_a_child_with_other_returns_or_a_width_that_a_variable_sets(folder, tmp_path, layer):
    flags = ["-DBY_ARGUMENT", "-DINT=long" if layer == "ILP64" else "-DINT=int"]
    child = build(tmp_path / "a", "pivots.c", *flags, *linked_to(mkl_rt()))
    env = {"MKL_INTERFACE_LAYER": layer, "MKL_THREADING_LAYER": "SEQUENTIAL"}
    done, bound = traced(folder / "with", child, folder=tmp_path, env=env)
    assert done.stdout == "right\n"
    assert openblas().resolve() not in served_by(bound, "zdotc_")
    assert (openblas().resolve() in served_by(bound, "dgetrf_")) == (layer == "LP64")


def mkl_rt():
    return prefix("mkl2021") / "lib/libmkl_rt.so.1"


@pytest.mark.x86_64
@pytest.mark.parametrize("backend", ["mkl-rt", "mkl-intel-lp64-sequential"])
def test_no_other_name_of_the_backend_reaches_the_program(folder, tmp_path, backend):
    source = """#define _GNU_SOURCE
    #include <dlfcn.h>
    int main(int count, char **words) {
      int (*check)(void) = dlsym(dlopen(words[1], RTLD_NOW), "check");
      return check() || dlsym(RTLD_DEFAULT, "fftw_execute") || dlsym(RTLD_DEFAULT, "vdExp");
    }"""
    host = build(tmp_path / "host", source, "-ldl")
    options = ("--prefix", prefix("mkl2021"), "--backend", backend, "--for", folder / "narrow")
    words = ("run", *options, "--report", "--", "env", "MKL_VERBOSE=1")
    assert "DGETRF" in blasprobe(*words, host, folder / "narrow.so").stdout
    if backend == "mkl-rt":  # whose width is no longer the one that was proven
        done = blasprobe(*words, "MKL_INTERFACE_LAYER=ILP64", folder / "narrow")
        assert done.stdout == "right\n"
        assert "a variable there changes the backend's ABI" in said(done)


class TestStatedWidth:
    @pytest.fixture
    def mistaken(self, tmp_path):
        """It passes 64-bit integers to an LP64 library."""
        program = build(tmp_path / "mistaken", "pivots.c", "-DINT=long", *lapack())
        assert run(program, status=1).stdout == "wrong\n"
        return program

    def test_it_is_redirected_and_its_lp64_neighbour_is_not(self, folder, mistaken, tmp_path):
        options = ("--vendor", "openblas", "--program-interface", "ilp64", "--for", mistaken)
        assert "64" in blasprobe("gen-preload", *options, "-o", tmp_path / "with").stdout
        for program in (mistaken, folder / "narrow", folder / "wide"):
            assert run(tmp_path / "with", program).stdout == "right\n"
        shutil.copy(folder / "narrow", mistaken)
        os.utime(mistaken, (0, 0))
        done = run(tmp_path / "with", mistaken)
        assert (done.stdout, "has changed" in done.stderr) == ("right\n", True)

    def test_debug_information_states_it_too(self, tmp_path):
        program = build(tmp_path / "mistaken", "pivots.c", "-g", "-DINT=long", *lapack())
        assert blasprobe("run", "--vendor", "openblas", program).stdout == "right\n"

    @pytest.mark.x86_64
    def test_and_tells_how_it_takes_a_result(self, tmp_path):
        source = """double _Complex zdotc_(int *, void *, int *, void *, int *), x = 3;
        int main(void) { int n = 1; return zdotc_(&n, &x, &n, &x, &n) != 9; }"""
        library = next((prefix("mkl") / "lib").glob("libmkl_rt.so*"))
        program = build(tmp_path / "mistaken", source, "-g", *linked_to(library), "-lm")
        assert run(program, status=None).returncode != 0
        blasprobe("run", "--vendor", "openblas", program)

    def test_it_can_be_adapted_to_its_own_library(self, mistaken):
        options = ("--lib", debian("lapack/liblapack.so.3"), "--lib", netlib())
        words = ("run", *options, "--program-interface", "ilp64")
        assert "[width-mismatch]" in blasprobe(*words, mistaken, status=1).stderr
        assert blasprobe(*words, "--adapt-width", mistaken).stdout == "right\n"

    def test_no_call_may_stay_with_the_library_of_the_wrong_width(self, mistaken):
        words = ("run", "--lib", netlib("64"), "--program-interface", "ilp64", mistaken)
        done = blasprobe(*words, status=1)
        assert "calls dgetrf_, whose library has another integer width" in said(done)
