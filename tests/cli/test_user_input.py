"""Options as shells and CI systems really pass them."""

import shutil
import sys

import pytest

from blasprobe.core import Target
from blasprobe.platforms.toolchain import Toolchain
from fixtures import imitations, programs
from tests.support.gates import checked, failures, openblas
from tests.support.real import debian, prefix
from tests.support.shell import blasprobe, run


@pytest.mark.parametrize("blank", ["", " "])
@pytest.mark.parametrize(
    "option",
    [
        "vendor",
        "require",
        "backend",
        "interface",
        "min-version",
        "prefix",
        "from",
        "program",
        "cc",
        "emulator",
    ],
)
def test_an_unset_variable_does_not_open_the_gate(option, blank):
    blasprobe("check", f"--{option}", blank, status=2)


def test_a_tilde_means_the_home_folder(tmp_path):
    home, here = tmp_path / "home", tmp_path / "here"
    here.mkdir()
    programs.caller(home / "caller", programs.blis())
    shutil.copy(programs.netlib(), home)
    (home / "cc").symlink_to(shutil.which("cc"))
    for words in (
        "gen-cmake --prefix=~ --cc=~/cc --output=~/blas",
        "check --from=~/blas --junit=~/junit.xml",
        "check --program=~/caller",
        "gen-preload --lib=~/libblas.so.3 --for=~/caller --output=~/with-blas",
    ):
        blasprobe(*words.split(), env={"HOME": home}, cwd=here)
    assert all((home / name).exists() for name in ("blas", "junit.xml", "with-blas"))
    assert list(here.iterdir()) == []


def test_an_unexpected_error_is_one_line_and_a_way_to_the_details():
    fault = "from blasprobe import cli, detect; detect.discover = lambda *_: 1 / 0; cli.main()"
    said = run(sys.executable, "-c", fault, "detect", status=3).stderr
    assert [len(said.splitlines()), "BLASPROBE_DEBUG=1" in said] == [2, True]
    env = {"BLASPROBE_DEBUG": "1"}
    assert "Traceback" in run(sys.executable, "-c", fault, "detect", status=3, env=env).stderr


@pytest.mark.parametrize(
    ("cc", "cxx"),
    [
        ("sccache gcc", "sccache g++"),
        ("distcc ccache cc -m64", "distcc ccache c++ -m64"),
        ("icc", "icpc"),
        ("mpiicx", "mpiicpx"),
        ("armclang", "armclang++"),
        ("x86_64-conda-linux-gnu-cc", "x86_64-conda-linux-gnu-c++"),
        ("gcc-13 -ffast-math", "g++-13"),
    ],
)
def test_the_cxx_compiler_that_goes_with_a_c_compiler(tmp_path, monkeypatch, cc, cxx):
    for name in f"{cc} {cxx}".split():
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert Toolchain(Target(tuple(cc.split()))).cxx == tuple(cxx.split())
    assert Toolchain(Target(tuple(cxx.split()))).cc == Toolchain(Target(tuple(cc.split()))).cc


def test_a_cxx_compiler_stands_for_its_c_compiler():
    words = ("flags", "--vendor", "netlib", "--interface", "lp64", "--libs", "--cc")
    assert blasprobe(*words, "g++").stdout == blasprobe(*words, "gcc").stdout


def test_calls_without_an_underscore_are_listed(tmp_path):
    source = "void dgesv(), DGEMM(); static void (*volatile f[])() = {dgesv, DGEMM};"
    caller = imitations.compile_object(tmp_path / "caller.o", source)
    shown = blasprobe("inspect", caller).stdout
    assert "dgesv: lower case, without an underscore" in shown
    assert "DGEMM: upper case, without an underscore" in shown
    run("ar", "rcs", tmp_path / "caller.a", caller)
    shown = blasprobe("inspect", tmp_path / "caller.a", "--symbol", "dgesv").stdout
    assert "dgesv is undefined" in shown


@pytest.mark.x86_64
def test_a_program_that_calls_mkls_other_names_is_checked_and_swapped(tmp_path):
    source = (
        "double DASUM(); int main() { int n = 1; double x = -2; return DASUM(&n, &x, &n) != 2; }"
    )
    library = prefix("mkl") / "lib/libmkl_rt.so.3"
    program = programs.build(tmp_path / "program", source, *programs.linked_to(library))
    checked("--program", program, "--vendor", "mkl", status=0)
    checked("--program", program, "--lib", library, status=0)
    said = blasprobe("run", *openblas(), "--report", "--", program).stderr
    assert "1 called: dasum" in said


def test_a_program_on_gsls_cblas_fails_a_strict_gate(tmp_path):
    source = "double cblas_dnrm2(); int main() { double x = 2; return cblas_dnrm2(1, &x, 1) != 2; }"
    program = programs.build(tmp_path / "program", source, debian("libgslcblas.so"))
    report = checked("--strict", "--program", program, status=1)
    assert failures(report) == {"reference-blas": "reference-blas"}
    assert "GSL" in report["findings"][0]["message"]


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("check --vendor netlib --vendor openblas", 2),
        ("gen-cmake -o one --output=two", 2),
        ("detect --static --shared", 2),
        ("detect --no-run --vendor Netlib --vendor=netlib --interface LP64 --interface lp64", 0),
        ("run --vendor netlib --for absent -- true --for other", 3),
    ],
)
def test_an_option_of_one_value_may_be_repeated_only_with_that_value(tmp_path, words, status):
    debian("blas/libblas.so")
    done = blasprobe(*words.split(), status=status, cwd=tmp_path)
    assert ("takes one value" in done.stderr or "contradict" in done.stderr) == (status == 2)
