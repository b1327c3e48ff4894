"""Code that is built for a backend reaches it in any process, and other code keeps its own ABI."""

import pytest

from tests.support.callers import (
    MAIN,
    PLUGIN,
    PROGRAMS,
    SUMS_C,
    calls_to_mkl,
    host,
    hosted,
    part,
    sum_of,
)
from tests.support.environments import environment
from tests.support.projects import assert_served_by, mapped_by
from tests.support.real import debian, prefix
from tests.support.shell import blasprobe, run

x86_64 = pytest.mark.x86_64


def sums_in(env, output, *words):
    """Links the consumer's sums, with the environment's width."""
    wide = env.backend["interface"] == "ilp64"
    flags = (f"-DWIDTH={8 if wide else 4}", "-DWITH_LAPACK")
    names = [f"{word}64" if wide and word == "-llapack" else word for word in words]
    env.shell('cc "$@"', *flags, *names, "-o", output)
    return output


def with_rpath(library):
    return library, f"-Wl,-rpath,{library.parent}"


def mkl_rt():
    return with_rpath(next(prefix("mkl").glob("lib/libmkl_rt.so.*")))


@pytest.mark.parametrize(
    ("name", "rival"),
    [
        ("wide", "libopenblas.so"),
        ("plain-wide", "libopenblas.so"),  # the two share inner names too
        ("netlib", "libopenblas64.so"),  # its LAPACK finds its BLAS through the loader
        ("static", "libopenblas64.so"),
        pytest.param("mkl", "libopenblas64.so", marks=x86_64),
        pytest.param("aocl", "libopenblas64.so", marks=x86_64),
    ],
)
def test_a_plug_in_in_a_host_of_the_other_width(tmp_path_factory, tmp_path, name, rival):
    env = environment(tmp_path_factory, name)
    plugin = sums_in(env, tmp_path / "plugin.so", *PLUGIN, SUMS_C, "-llapack")
    mapped_by("env", "-i", *hosted(host(tmp_path / "host", debian(rival)), plugin))


def test_a_host_under_the_address_sanitizer(tmp_path_factory, tmp_path):
    env = environment(tmp_path_factory, "plain-wide")
    plugin = sums_in(env, tmp_path / "plugin.so", *PLUGIN, SUMS_C, "-llapack")
    program = host(tmp_path / "host", "-fsanitize=address", debian("libopenblas.so"))
    mapped_by("env", "-i", "ASAN_OPTIONS=detect_leaks=0", *hosted(program, plugin))


@x86_64
def test_a_host_and_a_plug_in_from_two_environments(tmp_path_factory, tmp_path):
    first, second = (environment(tmp_path_factory, name) for name in ("wheel", "mkl"))
    plugin = sums_in(second, tmp_path / "plugin.so", *PLUGIN, SUMS_C, "-llapack")
    own = part(tmp_path, "own", SUMS_C)
    program = sums_in(first, tmp_path / "host", MAIN, PROGRAMS / "host.c", own, "-llapack")
    assert "CHEEV" in calls_to_mkl(*hosted(program, plugin))


@pytest.mark.parametrize("name", ["plain-wide", pytest.param("mkl", marks=x86_64)])
def test_a_program_leaves_the_plug_ins_of_others_alone(tmp_path_factory, tmp_path, name):
    plugin = tmp_path / "plugin.so"
    run("cc", *PLUGIN, "-DWITH_LAPACK", SUMS_C, debian("liblapack.so"), "-lblas", "-o", plugin)
    env = environment(tmp_path_factory, name)
    words = (MAIN, PROGRAMS / "host.c", "-Wl,--no-as-needed", "-llapack")
    mapped = mapped_by("env", "-i", *hosted(sums_in(env, tmp_path / "host", *words), plugin))
    assert any(path.name.startswith(("libopenblas64", "libmkl_core")) for path in mapped)


@pytest.mark.parametrize("order", [1, -1], ids=["ours-first", "cholmod-first"])
@pytest.mark.parametrize("name", ["wide", "plain-wide"])
def test_an_ilp64_program_beside_cholmod(tmp_path_factory, tmp_path, name, order):
    debian("libcholmod.so")
    parts = [part(tmp_path, "sparse", PROGRAMS / "cholmod.c")]
    parts.append(part(tmp_path, "dense", SUMS_C, "-DWIDTH=8", "-DWITH_LAPACK"))
    words = (MAIN, sum_of(tmp_path, "sparse", "dense"), *parts, *["-llapack", "-lcholmod"][::order])
    program = sums_in(environment(tmp_path_factory, name), tmp_path / "program", *words)
    mapped_by("env", "-i", program)
    blasprobe("check", "--strict", "--program", program, env={"OPENBLAS_CORETYPE": "Nehalem"})


@x86_64
def test_cholmod_runs_on_the_backend(tmp_path_factory, tmp_path):
    env, source = environment(tmp_path_factory, "mkl"), PROGRAMS / "cholmod.c"
    program = sums_in(env, tmp_path / "program", MAIN, source, debian("libcholmod.so"))
    assert "DPOTRF" in calls_to_mkl(program)
    assert_served_by(env.backend, mapped_by("env", "-i", program))
    blasprobe("check", "--from", env.folder, "--program", program)
    swap = ("run", "--prefix", prefix("scipy-openblas32"), "--", program)
    swapped = blasprobe(*swap, env={"MKL_VERBOSE": "1"}).stdout
    assert "all right" in swapped
    assert "DPOTRF" not in swapped

    plugin = sums_in(env, tmp_path / "plugin.so", *PLUGIN, source, "-lcholmod")
    for libraries in ((), (debian("libblas.so"), "-llapack"), (debian("libopenblas64.so"),)):
        assert "DPOTRF" in calls_to_mkl(*hosted(host(tmp_path / "host", *libraries), plugin))


def test_a_system_library_keeps_the_routines_that_the_backend_lacks(tmp_path_factory, tmp_path):
    env = environment(tmp_path_factory, "blis")
    words = (MAIN, PROGRAMS / "cholmod.c", debian("libcholmod.so"))
    mapped = {path.name for path in mapped_by("env", "-i", sums_in(env, tmp_path / "p", *words))}
    assert {"libblis.so.4", "liblapack.so.3"} <= mapped


@x86_64
def test_libraries_of_both_return_conventions_in_one_program(tmp_path_factory, tmp_path):
    earlier = [part(tmp_path, "own", PROGRAMS / "by_argument.c", "-shared", *mkl_rt())]
    earlier.append(part(tmp_path, "system", SUMS_C, "-shared", debian("libblas.so")))
    words = (MAIN, sum_of(tmp_path, "own", "system", "ours"), part(tmp_path, "ours", SUMS_C))
    for name, order in (("mkl", 1), ("mkl", -1), ("wheel", 1)):
        env = environment(tmp_path_factory, name)
        mapped_by("env", "-i", sums_in(env, tmp_path / "p", *words, *earlier[::order], "-llapack"))


def test_a_library_that_names_no_blas_gets_the_programs(tmp_path_factory, tmp_path):
    env = environment(tmp_path_factory, "wheel")
    library = sums_in(env, tmp_path / "libsums.so", *PLUGIN, SUMS_C)
    program = sums_in(env, tmp_path / "program", MAIN, library, "-llapack")
    assert_served_by(env.backend, mapped_by("env", "-i", program))
    plugin = sums_in(env, tmp_path / "p.so", *PLUGIN, "-Wl,--no-as-needed", library, "-llapack")
    mapped_by("env", "-i", *hosted(host(tmp_path / "host", debian("libopenblas64.so")), plugin))


@x86_64
def test_a_preload_of_its_width_still_swaps_a_program(tmp_path_factory, tmp_path):
    env = environment(tmp_path_factory, "netlib")
    program = sums_in(env, tmp_path / "program", MAIN, SUMS_C, "-llapack")
    blasprobe("gen-preload", "--prefix", prefix("mkl"), "-o", tmp_path / "on-mkl")
    assert "CHEEV" in calls_to_mkl(tmp_path / "on-mkl", program)
    assert "CHEEV" in calls_to_mkl(f"LD_PRELOAD={mkl_rt()[0]}", program)
    mapped_by("env", "-i", f"LD_PRELOAD={debian('libopenblas64.so')}", program)
    preloaded = {"LD_PRELOAD": debian("libopenblas.so")}
    gate = blasprobe("check", "--from", env.folder, "--program", program, env=preloaded, status=1)
    assert "program-mismatch" in gate.stdout + gate.stderr


HANDLER = """
#include <stdio.h>
void dtrsv_(const char *, const char *, const char *, int *, double *, int *, double *, int *);
static int position;
void xerbla_(const char *routine, int *which) { position = *which; }
int wrong_sums(void) {
  int one = 1, negative = -1;
  double x = 1;
  dtrsv_("U", "N", "N", &negative, &x, &one, &x, &one);
  return position != 4;
}"""


@pytest.mark.parametrize("name", ["netlib", "static"])
def test_an_error_handler_of_ones_own_is_called(tmp_path_factory, tmp_path, name):
    env, source = environment(tmp_path_factory, name), tmp_path / "handler.c"
    source.write_text(HANDLER)
    mapped_by("env", "-i", sums_in(env, tmp_path / "program", MAIN, source, "-lblas"))
    plugin = sums_in(env, tmp_path / "plugin.so", *PLUGIN, source, "-lblas")
    mapped_by("env", "-i", *hosted(host(tmp_path / "host"), plugin))


def direct_flags(folder, *choice):
    """The link line that gen-pkgconfig prints, as a user would paste it."""
    told = blasprobe("gen-pkgconfig", *choice, "-o", folder / "pc").stdout
    (line,) = (line for line in told.splitlines() if line.startswith("Links "))
    return line.split()[1:]


@x86_64
@pytest.mark.parametrize("home", ["mkl", "aocl"])
def test_a_direct_link_serves_both_conventions(tmp_path, home):
    flags = direct_flags(tmp_path, "--prefix", prefix(home))
    run("gfortran", SUMS_C.with_suffix(".f90"), *flags, "-o", tmp_path / "fortran")
    assert "all right" in run("env", "-i", tmp_path / "fortran").stdout
    earlier = [part(tmp_path, "own", PROGRAMS / "by_argument.c", "-shared", *mkl_rt())]
    earlier.append(part(tmp_path, "system", SUMS_C, "-shared", debian("libblas.so")))
    words = (MAIN, sum_of(tmp_path, "own", "system", "ours"), part(tmp_path, "ours", SUMS_C))
    run("cc", *words, *flags, *earlier, "-o", tmp_path / "program")
    mapped_by("env", "-i", tmp_path / "program")

    later = [tmp_path / "own.so", tmp_path / "system.so"]
    run("cc", *PLUGIN, PROGRAMS / "by_argument.c", *mkl_rt(), "-o", later[0])
    run("cc", *PLUGIN, SUMS_C, debian("libblas.so"), "-o", later[1])
    for linker in ("bfd", "gold"):
        program = host(tmp_path / "host", f"-fuse-ld={linker}", *flags)
        mapped_by("env", "-i", *hosted(program, *later))
    # The program's hook would keep a library from being unloaded.
    library = part(tmp_path, "ours", SUMS_C, "-shared", *flags)
    assert "__gmon_start__" not in run("nm", "-D", library).stdout


@pytest.mark.parametrize(
    ("file", "rival"),
    [
        ("openblas64-pthread/libopenblas64.so", "libopenblas.so"),  # they share inner names too
        ("openblas-pthread/libopenblas.a", "libopenblas64.so"),
        ("blis-pthread/libblis.so", "libopenblas64.so"),
    ],
)
def test_a_directly_linked_plug_in_in_a_host_of_the_other_width(tmp_path, file, rival):
    flags = direct_flags(tmp_path, "--lib", debian(file))
    macros = [f"-DWIDTH={8 if '64-' in file else 4}", *["-DWITH_LAPACK"] * ("openblas" in file)]
    plugins = [tmp_path / "first.so", tmp_path / "second.so"]
    for plugin, linker in zip(plugins, ("bfd", "gold"), strict=True):
        run("cc", f"-fuse-ld={linker}", *PLUGIN, *macros, SUMS_C, *flags, "-o", plugin)
    program = host(tmp_path / "host", "-fsanitize=address", debian(rival))
    mapped_by("env", "-i", "ASAN_OPTIONS=detect_leaks=0", *hosted(program, *plugins))


@x86_64
def test_a_directly_linked_plug_in_reaches_mkl_in_any_host(tmp_path):
    flags, plugin = direct_flags(tmp_path, "--prefix", prefix("mkl")), tmp_path / "plugin.so"
    # MKL uses libm without naming it, and the first host has none.
    run("cc", *PLUGIN, "-DWITH_LAPACK", SUMS_C, "-Wl,--no-as-needed", "-lm", *flags, "-o", plugin)
    for libraries in ((), (debian("libblas.so"), "-llapack"), (debian("libopenblas64.so"),)):
        assert "CHEEV" in calls_to_mkl(*hosted(host(tmp_path / "host", *libraries), plugin))
    run(
        "cc",
        MAIN,
        "-Wl,--no-as-needed",
        debian("libopenblas64.so"),
        plugin,
        "-o",
        tmp_path / "program",
    )
    assert "CHEEV" in calls_to_mkl(tmp_path / "program")
    blasprobe("check", "--from", tmp_path / "pc/backend.json", "--program", tmp_path / "program")
    profiled = blasprobe("run", "--profile", tmp_path / "program", status=127)
    assert "wrong width" in profiled.stderr


@x86_64
def test_an_lp64_program_without_adapters_leaves_later_plug_ins_their_abi(tmp_path):
    flags = direct_flags(tmp_path, "--lib", debian("openblas-pthread/libopenblas.so"))
    own, wide, system = (tmp_path / f"{name}.so" for name in ("own", "wide", "system"))
    run("cc", *PLUGIN, PROGRAMS / "by_argument.c", *mkl_rt(), "-o", own)
    run("cc", *PLUGIN, "-DWIDTH=8", "-DWITH_LAPACK", SUMS_C, debian("libopenblas64.so"), "-o", wide)
    run("cc", *PLUGIN, SUMS_C, debian("libblas.so"), "-o", system)
    program = host(tmp_path / "host", *flags)
    assert "ZDOTC" in calls_to_mkl(*hosted(program, own, wide, system))


def test_a_direct_link_stops_if_its_soname_is_taken_by_the_other_width(tmp_path):
    wide = tmp_path / "wide/libblas.so.3"
    wide.parent.mkdir()
    soname = b"libblas64.so.3\0"
    original = debian("blas64/libblas64.so").read_bytes()
    wide.write_bytes(original.replace(soname, b"libblas.so.3".ljust(len(soname), b"\0")))
    flags, plugin = direct_flags(tmp_path, "--lib", wide), tmp_path / "plugin.so"
    run("cc", *PLUGIN, "-DWIDTH=8", SUMS_C, *flags, "-o", plugin)
    mapped_by("env", "-i", *hosted(host(tmp_path / "host"), plugin))
    narrow = host(tmp_path / "host", debian("libblas.so"))
    assert "wrong width" in run("env", "-i", *hosted(narrow, plugin), status=127).stderr


def test_a_direct_link_stops_where_widths_would_mix(tmp_path):
    flags = direct_flags(tmp_path, "--lib", debian("openblas64-pthread/libopenblas64.so"))
    plugin, program = tmp_path / "plugin.so", tmp_path / "program"
    run("cc", *PLUGIN, "-DWIDTH=8", SUMS_C, *flags, "-o", plugin)
    mapped_by("env", "-i", *hosted(host(tmp_path / "host"), plugin))
    system = tmp_path / "system.so"
    run("cc", *PLUGIN, "-DWITH_LAPACK", SUMS_C, debian("liblapack.so"), "-lblas", "-o", system)
    mapped_by("env", "-i", *hosted(host(tmp_path / "host", *flags), system, plugin))
    # Both start with the program, and the backend then does so on the other's variables.
    run("cc", MAIN, "-Wl,--no-as-needed", debian("libopenblas.so"), plugin, "-o", program)
    assert "wrong width" in run("env", "-i", program, status=127).stderr
    assert "mixed-widths" in blasprobe("check", "--program", program, status=1).stdout
    sparse = (MAIN, PROGRAMS / "cholmod.c", "-Wl,--as-needed", *flags, debian("libcholmod.so"))
    run("cc", *sparse, "-o", program)
    mapped_by("env", "-i", program)  # it has no calls of its own, so nothing mixes
    run("cc", part(tmp_path, "dense", SUMS_C, "-DWIDTH=8"), *sparse, "-o", program)
    assert "libcholmod.so.3 would call" in run(program, status=127).stderr


def test_a_direct_link_may_start_before_the_blas_that_is_ahead_of_it(tmp_path):
    flags = direct_flags(tmp_path, "--lib", debian("blas/libblas.so"))
    library = part(tmp_path, "ours", SUMS_C, "-shared", *flags)
    ahead = ("-Wl,--no-as-needed", debian("libopenblas.so"))
    run("cc", MAIN, sum_of(tmp_path, "ours"), *ahead, library, "-o", tmp_path / "program")
    mapped_by("env", "-i", tmp_path / "program")


@x86_64
def test_a_direct_link_stops_if_a_variable_changes_its_abi(tmp_path):
    flags = direct_flags(tmp_path, "--prefix", prefix("conda-mkl"), "--backend", "mkl-rt")
    run("cc", MAIN, SUMS_C, *flags, "-o", tmp_path / "program")
    mapped_by("env", "-i", tmp_path / "program")
    refusal = run(tmp_path / "program", env={"MKL_INTERFACE_LAYER": "LP64,GNU"}, status=127)
    assert "set it to LP64" in refusal.stderr


@pytest.mark.parametrize("name", ["static", pytest.param("mkl", marks=x86_64)])
def test_gnu_openmp_survives_a_fork(tmp_path_factory, tmp_path, name):
    env, source = environment(tmp_path_factory, name), PROGRAMS / "forking.c"
    sums_in(env, tmp_path / "built", source, "-lblas")
    run("cc", source, *direct_flags(tmp_path, "--from", env.folder), "-o", tmp_path / "direct")
    threads = ("OMP_NUM_THREADS=2", "MKL_NUM_THREADS=2", "MKL_DYNAMIC=false")
    for program in ("built", "direct"):
        assert run("env", "-i", *threads, tmp_path / program).stdout == "right\n"
