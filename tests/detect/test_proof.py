"""Facts by running, and libraries that misbehave."""

import os
import shutil

import pytest

from fixtures import imitations
from tests.support.projects import codes, detected, generate, with_libraries
from tests.support.real import debian, prefix
from tests.support.shell import blasprobe, run

ON_LOAD = (
    "#include <unistd.h>\nvoid dgemm_(void) {{}} __attribute__((constructor)) void f(void) {{ {} }}"
)


def test_a_misleading_name_does_not_decide_the_width(tmp_path):
    shutil.copy(debian("blas64/libblas64.so"), tmp_path / "libblas.so")
    (ran,) = detected("--prefix", tmp_path)["backends"]
    assert (ran["interface"], ran["evidence"]["interface"]["basis"]) == ("ilp64", "proven")
    (read,) = detected("--prefix", tmp_path, "--no-run")["backends"]
    assert read["interface"] is None


@pytest.mark.parametrize("real", ["float", "double"])  # as gfortran and as f2c return it
@pytest.mark.parametrize(("element", "wrong"), [("i", False), ("i % 16", True)])
def test_a_sum_that_rereads_the_start_for_its_tail_is_a_warning(tmp_path, real, element, wrong):
    source = f"""
    {real} sdot_(int *n, float *x, int *incx, float *y) {{ return x[0] * y[0] + x[1] * y[1]; }}
    {real} scasum_(int *n, float *x) {{
      float sum = 0;
      for (int i = 0; i < 2 * *n; i++) sum += __builtin_fabsf(x[{element}]);
      return sum;
    }}"""
    library = imitations.reference_blas(tmp_path / "libblas.so", source)
    (loaded,) = detected("--lib", library)["backends"]
    for backend in (loaded, generate(tmp_path / "out", "--lib", library)):
        assert (backend["status"], backend["float_return"]) == ("proven", real)
        assert list(codes(backend)).count("kernel-wrong") == wrong


def test_an_archive_of_the_other_width_is_passed_over_once_that_is_known(tmp_path):
    for name, width in (("libblas_a.a", "64"), ("libblas_b.a", "")):
        shutil.copy(debian(f"blas{width}/libblas{width}.a"), tmp_path / name)
    chosen = generate(tmp_path / "out", "--prefix", tmp_path, "--interface", "lp64")
    assert chosen["libraries"] == [str(tmp_path / "libblas_b.a")]
    assert generate(tmp_path / "out", "--prefix", tmp_path)["interface"] == "lp64"
    only = ("--lib", tmp_path / "libblas_a.a", "--interface", "lp64", "-o", tmp_path / "out")
    assert "is ilp64, not lp64" in blasprobe("gen-cmake", *only, status=1).stderr


def test_an_archive_is_not_ruled_out_by_the_shared_library_beside_it(tmp_path):
    shutil.copy(debian("blas/libblas.so"), tmp_path / "libblas.so.3")
    shutil.copy(debian("blas64/libblas64.a"), tmp_path / "libblas.a")
    (guess,) = detected("--prefix", tmp_path, "--static")["backends"]
    assert (guess["interface"], guess["evidence"]["interface"]["basis"]) == ("lp64", "guessed")
    chosen = generate(tmp_path / "out", "--prefix", tmp_path, "--interface", "ilp64")
    assert (chosen["id"], chosen["status"]) == ("netlib-static", "proven")


def test_every_kind_of_damage_is_one_finding_and_the_scan_goes_on(tmp_path):
    good = shutil.copy(debian("blas/libblas.so.3"), tmp_path / "libblas.so.3")
    (tmp_path / "libblas_dangling.so").symlink_to("nowhere")
    (tmp_path / "libblas_loop.so").symlink_to("libblas_loop.so")
    os.mkfifo(tmp_path / "libblas_fifo.so")
    (tmp_path / "libblas_folder.so").mkdir()
    (tmp_path / "libblas_empty.so").touch()
    (tmp_path / "libblas_text.a").write_text("<html>404</html>")
    (tmp_path / "libblas_cut.so").write_bytes(good.read_bytes()[:50000])
    (tmp_path / "libblas_short.a").write_bytes(debian("blas/libblas.a").read_bytes()[:300000])
    for name, code in {
        "hangs": "for (;;) pause();",
        "exits": "_exit(0);",
        "crashes": "*(volatile int *)0 = 1;",
    }.items():
        imitations.shared_library(tmp_path / f"libblas_{name}.so", ON_LOAD.format(code))

    found = detected("--prefix", tmp_path, env={"BLASPROBE_TIME_LIMIT": 3})
    assert [b["libraries"] for b in found["backends"] if b["status"] == "proven"] == [[str(good)]]
    causes = {
        "dangling": "dangling link",
        "loop": "form a loop",
        "fifo": "not a regular file",
        "folder": "is a folder",
        "empty": "is empty",
        "text": "not a library",
        "cut": "truncated",
        "short": "truncated",
        "hangs": "did not finish in time",
        "exits": "exited with status 0",
        "crashes": "signal 11",
    }
    for name, cause in causes.items():
        (finding,) = [f for f in found["findings"] if f"libblas_{name}." in str(f)]
        assert cause in finding["message"]


@pytest.mark.parametrize("command", [("detect", "--no-run", "--lib"), ("inspect",)])
def test_reading_runs_nothing(tmp_path, command):
    trap = ON_LOAD.format(f'symlink("x", "{tmp_path}/ran");')
    library = imitations.shared_library(tmp_path / "libblas.so", trap)
    blasprobe(*command, library)
    assert not (tmp_path / "ran").is_symlink()
    blasprobe("detect", "--lib", library, status=1)
    assert (tmp_path / "ran").is_symlink()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("void zgemm_(void) {}", "zgemm_ gives a wrong result"),
        ("void cheev_(void) {}", "cheev_ sets no info"),
        ("void cgesdd_(void) { __builtin_trap(); }", "in cgesdd_"),
    ],
)
def test_an_archive_that_links_but_fails_its_proof_is_refused(tmp_path, source, cause):
    name = source.split()[1].partition("_")[0]
    archive = imitations.merged_archive(tmp_path / "libbroken.a", imitations.netlib_archives())
    run("ar", "r", archive, imitations.compile_object(tmp_path / f"{name}.o", source))
    refusal = blasprobe("gen-cmake", "--lib", archive, "-o", tmp_path / "out", status=1)
    assert cause in refusal.stderr
    assert not (tmp_path / "out").exists()


def test_parts_of_different_widths_are_refused():
    files = with_libraries(debian("lapack64/liblapack64.so"), debian("blas/libblas.so"))
    (found,) = detected(*files, status=1)["backends"]
    assert "mixed-widths" in codes(found)


def test_a_library_whose_soname_leads_elsewhere_is_refused(tmp_path):
    debian("libblas.so.3")
    library = shutil.copy(debian("blas/libblas.so"), tmp_path / "libmine.so")
    refusal = blasprobe("gen-cmake", "--lib", library, "-o", tmp_path / "out", status=1)
    assert "wrong-library-loaded" in refusal.stderr


def test_a_missing_dependency_is_named(tmp_path):
    helper = imitations.shared_library(tmp_path / "libhelper.so")
    library = imitations.reference_blas(
        tmp_path / "libblas.so", flags=["-Wl,--no-as-needed", helper]
    )
    helper.unlink()
    assert "libhelper.so" in blasprobe("detect", "--lib", library, status=1).stderr


@pytest.mark.x86_64
@pytest.mark.parametrize(
    ("value", "facts"), [(None, ["lp64", "argument"]), ("ILP64,GNU", ["ilp64", "value"])]
)
def test_facts_that_depend_on_the_environment_say_so(value, facts):
    library = prefix("conda-mkl") / "lib/libmkl_rt.so"
    found = detected("--lib", library, "--backend", "mkl-rt", env={"MKL_INTERFACE_LAYER": value})
    (backend,) = found["backends"]
    assert [backend["interface"], backend["complex_return"]] == facts
    assert backend["environment"][0]["value"] == value
    assert "depends-on-environment" in codes(found)


@pytest.mark.x86_64
def test_every_shared_layer_of_mkl_is_proven():
    found = detected("--prefix", prefix("conda-mkl"), "--shared")["backends"]
    layered = [b for b in found if len(b["libraries"]) == 3 and not b["spelling"]["c_suffix"]]
    assert len(layered) == 16
    assert {backend["status"] for backend in layered} == {"proven"}
    for backend in layered:
        interface = backend["libraries"][0]
        assert backend["interface"] == ("ilp64" if "ilp64" in interface else "lp64")
        assert backend["complex_return"] == ("value" if "_gf_" in interface else "argument")


@pytest.mark.x86_64
def test_one_layer_alone_names_the_others():
    layer = prefix("mkl") / "lib/libmkl_intel_ilp64.so.3"
    assert "mkl_sequential" in blasprobe("detect", "--lib", layer, status=1).stderr


def test_a_library_that_fails_only_in_a_plug_in_suits_executables_only(tmp_path):
    source = """
    #define _GNU_SOURCE
    #include <errno.h>
    #include <stdlib.h>
    #include <string.h>
    __attribute__((constructor)) static void start(void) {
      if (!strcmp(program_invocation_short_name, "host")) abort(); /* an imitation of the fault */
    }"""
    library = imitations.reference_blas(tmp_path / "libfussyblas.so", source)
    told = blasprobe("gen-cmake", "--lib", library, "-o", tmp_path / "modules")
    assert "warning: it suits executables only" in told.stderr
    refusal = blasprobe("gen-env", "--lib", library, "-o", tmp_path / "env", status=1)
    assert "in a plug-in opened with RTLD_LOCAL" in refusal.stderr
