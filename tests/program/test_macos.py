"""inspect and check --program on macOS's files, which are linked here and never run."""

import json
import shutil

import pytest

from blasprobe.core import Target
from blasprobe.program import examine, hazards
from tests.support import foreign
from tests.support.foreign import llvm
from tests.support.shell import blasprobe, run

MAIN = "int dgemm_(void); int main(void) { return dgemm_(); }"
GEMM = "int dgemm_(void) { return 0; }"
ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Versions/A/Accelerate"


@pytest.fixture
def build(tmp_path):
    def link(name, source, *words, machine="arm64", install=None):
        (output := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        kind = ("-shared", "-install_name", install) if install else ()
        cc = foreign.macos_compiler(tmp_path / "sdk", machine)
        run(*cc, *kind, "-xc", "-", "-xnone", *words, "-o", output, stdin=source)
        return output

    return link


def examined(path):
    return examine(path, Target(run=False))


def errors(program):
    """An imitation with a few routines also earns a warning, for being no whole BLAS."""
    return [finding for finding in hazards(program) if finding.severity == "error"]


def served(path):
    return [provider.file.path for provider in examined(path).serving]


def test_run_paths_are_inherited_and_variables_come_first_or_last(tmp_path, build, monkeypatch):
    blas = build("blas/libmine.dylib", GEMM, install="@rpath/libmine.dylib")
    name = "@executable_path/../lib/libhelp.dylib"
    helper = build("lib/libhelp.dylib", MAIN.replace("main", "help"), blas, install=name)
    source = "int help(void); int main(void) { return help(); }"
    program = build("bin/p", source, helper, "-Wl,-rpath,@loader_path/../blas")
    other = build("other/libmine.dylib", GEMM, install="@rpath/libmine.dylib")
    monkeypatch.setenv("DYLD_FALLBACK_LIBRARY_PATH", str(other.parent))
    assert served(program) == [blas]
    monkeypatch.setenv("DYLD_LIBRARY_PATH", str(other.parent))
    assert served(program) == [other]
    monkeypatch.delenv("DYLD_LIBRARY_PATH")
    blas.unlink()
    assert served(program) == [other]
    other.unlink()
    (finding,) = hazards(examined(program))
    assert finding.message == "libhelp.dylib needs @rpath/libmine.dylib, which was not found"


def test_a_reexported_library_serves_and_an_absent_weak_one_is_no_fault(tmp_path, build):
    blas = build("libmine.dylib", GEMM, install=tmp_path / "libmine.dylib")
    front = build(
        "libfront.dylib",
        "",
        "-lSystem",
        f"-Wl,-reexport_library,{blas}",
        install=tmp_path / "libfront.dylib",
    )
    weak = build("libweak.dylib", "void extra(void) {}", install="/nowhere/libweak.dylib")
    source = "int dgemm_(void); void extra(void); int main(void) { extra(); return dgemm_(); }"
    program = examined(build("p", source, front, f"-Wl,-weak_library,{weak}"))
    (use,) = program.uses
    assert (use.provider.path, [file.path for file in use.via]) == (blas, [front])
    assert errors(program) == []


def test_every_slice_is_checked(tmp_path, build):
    name = "@loader_path/libmine.dylib"
    for machine in ("x86_64", "arm64"):
        build(
            machine,
            MAIN,
            build("libmine.dylib", GEMM, install=name, machine=machine),
            machine=machine,
        )
    run(llvm("llvm-lipo"), "-create", "x86_64", "arm64", "-output", "p", cwd=tmp_path)
    report = json.loads(blasprobe("inspect", "--json", tmp_path / "p").stdout)
    assert {p["machine"] for p in (report["program"], *report["other_slices"])} == {
        "x86_64",
        "aarch64",
    }
    (finding,) = (each for each in report["findings"] if each["severity"] == "error")
    assert finding["message"].startswith("on x86_64, p needs @loader_path/libmine.dylib")
    assert "is for aarch64, not x86_64" in finding["evidence"][0]
    checked = blasprobe("check", "--no-run", "--program", tmp_path / "p", status=1)
    assert "on x86_64, p needs" in checked.stdout


def test_a_real_wheel_that_lost_its_fortran_runtime(tmp_path):
    module = foreign.library("macos-numpy-openblas")
    assert hazards(examined(module)) == []
    shutil.copytree(
        module.parents[1] / ".dylibs",
        tmp_path / ".dylibs",
        ignore=shutil.ignore_patterns("libgfortran*"),
    )
    (tmp_path / "linalg").mkdir()
    (finding,) = hazards(examined(shutil.copy(module, tmp_path / "linalg")))
    assert (finding.code, finding.cause) == (
        "dependency-missing",
        "@loader_path/libgfortran.5.dylib",
    )


def test_accelerate_is_known_without_a_file():
    module = foreign.library("macos-numpy-accelerate")
    assert "Apple Accelerate; ilp64" in blasprobe("inspect", module).stdout
    check = ("check", "--no-run", "--program", module)
    blasprobe(*check, "--vendor", "accelerate", "--require", "lapack")
    assert "not on OpenBLAS" in blasprobe(*check, "--vendor", "openblas", status=1).stdout


def test_a_search_path_can_displace_a_part_of_accelerate(tmp_path, monkeypatch):
    (tmp_path / "libblas.dylib").symlink_to(foreign.library("macos-arm64-scipy-openblas32"))
    monkeypatch.setenv("DYLD_LIBRARY_PATH", str(tmp_path))
    (finding,) = errors(examined(foreign.library("macos-numpy-accelerate")))
    assert finding.fix == "take its folder out of DYLD_LIBRARY_PATH"


def test_each_of_accelerates_names_has_its_own_abi_and_an_sdk_says_what_it_has(tmp_path, build):
    """The stub is an imitation of Apple's."""
    names = ["sdot_", "sdot$NEWLAPACK", "sdot$NEWLAPACK$ILP64"]
    source = "".join(f"int {name}(void);" for name in names)
    source += f"int main(void) {{ return {'() + '.join(names)}(); }}"
    (stub := tmp_path / f"sdk{ACCELERATE}.tbd").parent.mkdir(parents=True)
    text = f"--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\ninstall-name: {ACCELERATE}\n"
    text += "exports:\n  - targets: [ arm64-macos ]\n    symbols: {}\n...\n"
    stub.write_text(text.format([f"_{name}" for name in names]))
    program = build("p", source, stub)
    (provider,) = examined(program).serving
    facts = [provider.backend_for(name, "sdot") for name in names]
    assert [(b.interface, b.float_return) for b in facts] == [
        ("lp64", "double"),
        ("lp64", "float"),
        ("ilp64", "float"),
    ]
    stub.write_text(text.format(["_sdot_"]))
    (finding,) = errors(examine(program, Target(sysroot=tmp_path / "sdk", run=False)))
    assert "needs sdot$NEWLAPACK and sdot$NEWLAPACK$ILP64 from Accelerate" in finding.message
