"""musl's own loader is the judge of our model of it."""

import json
import shutil

import pytest

from blasprobe.core import Target
from blasprobe.program import examine, hazards
from tests.support import foreign
from tests.support.shell import blasprobe, run

HELPER = "int dgemm_(void); int help(void) { return dgemm_(); }"
MAIN = "int help(void); int main(void) { return help(); }"


def build(output, source, *words, cc=None):
    output.parent.mkdir(parents=True, exist_ok=True)
    shared = ["-shared", "-fPIC", "-Wl,--no-as-needed"] if output.suffix == ".so" else []
    run(cc or foreign.musl_gcc(), *shared, "-xc", "-", "-xnone", *words, "-o", output, stdin=source)
    return output


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_the_variable_comes_first_and_either_run_path_is_inherited(tmp_path, tags, monkeypatch):
    libraries = [
        build(tmp_path / f"{number}/libmine.so", f"int dgemm_(void) {{ return {number}; }}")
        for number in (1, 2)
    ]
    build(tmp_path / "1/libhelp.so", HELPER, f"-L{tmp_path}/1", "-lmine")
    paths = f"-Wl,{tags},-rpath,$ORIGIN/1,-rpath-link,{tmp_path}/1"
    program = build(tmp_path / "p", MAIN, f"-L{tmp_path}/1", "-lhelp", paths)
    for number, library in enumerate(libraries, 1):
        run(program, status=number)
        examined = examine(program, Target(run=False))
        assert [p.file.path for p in examined.serving] == [library]
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "2"))
    monkeypatch.delenv("LD_LIBRARY_PATH")
    build(libraries[0], "")
    assert "dgemm_: symbol not found" in run(program, status=127).stderr
    assert [f.code for f in hazards(examine(program, Target(run=False)))] == ["routine-unresolved"]


def test_a_program_on_a_real_library_is_checked(tmp_path):
    library = foreign.library("musl-scipy-openblas32")
    source = "void scipy_dgemm_(); void (*keep)() = scipy_dgemm_; int main(void) { return !keep; }"
    program = build(tmp_path / "p", source, library, f"-Wl,-rpath,{library.parent}")
    run(program)
    text = blasprobe("check", "--strict", "--program", program, "--cc", foreign.musl_gcc()).stdout
    assert "right results" in text
    assert "--cc musl-gcc" in blasprobe("check", "--program", program, status=1).stdout


def test_a_build_for_the_other_c_library_is_foreign_and_not_broken(tmp_path):
    """As in a package that ships one build for each."""
    for name in ("liba.so", "libb.so"):
        build(tmp_path / name, "int puts(); int f(void) { return puts(0); }", "-w", cc="cc")
    other = build(tmp_path / "libmusl.so", HELPER)
    report = json.loads(blasprobe("inspect", "--json", tmp_path).stdout)
    assert (report["examined"] > 1, report["findings"]) == (True, [])
    assert other.name in blasprobe("inspect", tmp_path).stdout.partition("not examined")[2]


def test_a_library_for_musl_in_a_program_for_glibc_is_named(tmp_path):
    library = build(tmp_path / "libmine.so", "int dgemm_(void) { return 0; }", cc="cc")
    source = HELPER.replace("help", "main")
    program = build(
        tmp_path / "p", source, f"-L{tmp_path}", "-lmine", "-Wl,-rpath,$ORIGIN", cc="cc"
    )
    shutil.copy(foreign.library("musl-scipy-openblas32"), library)
    run(program, status=127)
    found = {f.code: f for f in hazards(examine(program, Target(run=False)))}
    assert found["dependency-missing"].fix == "use a build of libmine.so for Linux"
