"""inspect and check --program on Windows's files. Wine's loader is the judge of the search."""

import json
import shutil
import zipfile

import pytest

from blasprobe.core import Target
from blasprobe.program import examine, hazards
from tests.support import foreign, real
from tests.support.foreign import llvm, windows_path
from tests.support.shell import blasprobe, run

MAIN = "int dgemm_(void); int main(void) { return dgemm_(); }"


def build(output, source, *words):
    output.parent.mkdir(parents=True, exist_ok=True)
    shared = [] if output.suffix == ".exe" else ["-shared"]
    run(foreign.mingw(), *shared, "-xc", "-", "-xnone", *words, "-o", output, stdin=source)
    return output


def imports(folder, dll, *exports):
    (definition := folder / f"{dll}.def").write_text(
        "\n".join([f"LIBRARY {dll}", "EXPORTS", *exports])
    )
    run(llvm("llvm-dlltool"), "-m", "i386:x86-64", "-d", definition, "-l", folder / f"{dll}.lib")
    return folder / f"{dll}.lib"


def copy(file, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(file, path)


def findings(path):
    return {finding.code: finding for finding in hazards(examine(path, Target(run=False)))}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A program that needs myblas.dll, and imitations that answer 1, 2, 3 or not at all."""
    folder = tmp_path_factory.mktemp("windows")
    build(folder / "p.exe", MAIN, imports(folder, "myblas.dll", "dgemm_"))
    for number in (1, 2, 3):
        build(folder / f"{number}.dll", f"int dgemm_(void) {{ return {number}; }}")
    build(folder / "empty.dll", "int other(void) { return 0; }")
    return folder


def test_the_search_is_in_wines_order_whatever_the_case(tmp_path, built, wine, monkeypatch):
    program = copy(built / "p.exe", tmp_path / "bin/p.exe")
    places = [tmp_path / "bin/MyBlas.DLL", tmp_path / "cwd/myblas.dll", tmp_path / "a b/MYBLAS.dll"]
    for number, place in enumerate(places, 1):
        copy(built / f"{number}.dll", place)
    (tmp_path / "narrow").mkdir()
    narrow = ("--target=i686-windows-msvc", "-fuse-ld=lld", "-nostdlib", "-shared", "-Wl,/noentry")
    run(
        llvm("clang"),
        *narrow,
        "-xc",
        "-",
        "-o",
        tmp_path / "narrow/myblas.dll",
        stdin="void f() {}",
    )
    path = [tmp_path / "narrow", tmp_path / "a b"]
    monkeypatch.chdir(tmp_path / "cwd")
    monkeypatch.setenv("WINEPATH", ";".join(map(windows_path, path)))
    for number, place in enumerate(places, 1):
        wine.run(program, path=path, status=number)
        assert [p.file.path for p in examine(program, Target(run=False)).serving] == [place]
        place.unlink()
    assert wine.run(program, path=path, status=None).returncode > 3
    assert "is for i386, not x86_64" in findings(program)["dependency-missing"].evidence[0]


def test_a_missing_dll_fails_the_check_and_is_the_only_fault(tmp_path, built):
    program = copy(built / "p.exe", tmp_path / "p.exe")
    assert list(findings(program)) == ["dependency-missing"]
    text = blasprobe("check", "--program", program, status=1).stdout
    assert "p.exe needs myblas.dll, which was not found" in text
    assert "beside the program" in text


def test_an_old_dll_that_comes_first_is_named_with_the_one_that_it_hides(
    tmp_path, built, monkeypatch
):
    program = copy(built / "p.exe", tmp_path / "p.exe")
    copy(built / "empty.dll", tmp_path / "myblas.dll")
    good = copy(built / "1.dll", tmp_path / "good/myblas.dll")
    monkeypatch.setenv("WINEPATH", str(good.parent))
    finding = findings(program)["routine-unresolved"]
    assert finding.message == "p.exe needs dgemm_ from myblas.dll, which lacks it"
    assert finding.evidence[-1] == f"{good} (WINEPATH) has them, and comes later"


def test_each_call_goes_to_its_own_dll_by_name_or_by_ordinal(tmp_path, built):
    """On Linux the first library would take both calls."""
    copy(built / "1.dll", tmp_path / "myblas.dll")
    copy(built / "2.dll", tmp_path / "second.dll")
    by_ordinal = imports(tmp_path, "second.dll", "dgemm_ @1 NONAME")
    helper = build(tmp_path / "helper.dll", MAIN.replace("main", "help"), by_ordinal)
    source = "int dgemm_(), help(); int main() { return dgemm_() + help(); }"
    program = build(tmp_path / "p.exe", source, built / "myblas.dll.lib", helper)
    served = {
        u.caller.path.name: u.provider.path.name for u in examine(program, Target(run=False)).uses
    }
    assert served == {"p.exe": "myblas.dll", "helper.dll": "second.dll"}
    assert list(findings(program)) == ["routines-compiled-in"]  # as they are no whole BLAS


def test_a_late_call_to_a_missing_dll_is_a_warning_unless_it_is_to_blas(tmp_path, built):
    source = (
        "int dgemm_(), gpu(); void __delayLoadHelper2() {} int start() { return dgemm_() + gpu(); }"
    )
    clang = (llvm("clang"), "--target=x86_64-windows-msvc", "-w", "-c", "-xc", "-")
    run(*clang, "-o", tmp_path / "p.obj", stdin=source)
    inputs = ("p.obj", built / "myblas.dll.lib", imports(tmp_path, "gpu.dll", "gpu"))
    late = ("/delayload:gpu.dll", "/delayload:myblas.dll")
    run(llvm("lld-link"), "/entry:start", "/subsystem:console", *inputs, *late, cwd=tmp_path)
    found = hazards(examine(tmp_path / "p.exe", Target(run=False)))
    assert {f.cause: f.severity for f in found} == {"myblas.dll": "error", "gpu.dll": "warning"}


@pytest.mark.x86_64
def test_condas_libblas_is_mkl_with_or_without_the_file_behind_it(tmp_path, monkeypatch):
    front = foreign.library("windows-conda-mkl")
    for path in (front, copy(front, tmp_path / "alone/libblas.dll")):
        text = blasprobe("inspect", path).stdout
        assert "Intel oneMKL" in text
        assert "netlib" not in text.lower()
    program = build(tmp_path / "p.exe", MAIN, imports(tmp_path, "libblas.dll", "dgemm_"))
    monkeypatch.setenv("WINEPATH", str(front.parent))
    (provider,) = json.loads(blasprobe("inspect", "--json", program).stdout)["program"]["providers"]
    assert (provider["vendor"], provider["forwarded_by"]) == ("mkl", [str(front)])
    monkeypatch.setenv("WINEPATH", str(tmp_path / "alone"))
    missing = findings(program)["dependency-missing"]
    assert (missing.severity, missing.cause) == ("error", provider["name"])


def test_debug_information_shows_the_wrong_width(tmp_path, monkeypatch):
    source = """double ddot_(long long *, double *, long long *, double *, long long *);
    int main(void) { long long n = 1; double x = 1; return ddot_(&n, &x, &n, &x, &n); }"""
    library = imports(tmp_path, "openblas.dll", "ddot_")
    program = build(tmp_path / "p.exe", source, "-g", "-O2", library)
    monkeypatch.setenv("WINEPATH", str(foreign.library("windows-conda-openblas").parent))
    finding = findings(program)["caller-width"]
    assert finding.severity == "error"
    assert "p.exe passes 64-bit integers to ddot_, and openblas.dll takes 32-bit" in finding.message


def test_microsofts_openmp_beside_llvms_is_two_runtimes(tmp_path, monkeypatch):
    blis = foreign.library("windows-aocl")
    source = "int dgemm_(), _vcomp_fork(); int main() { return dgemm_() + _vcomp_fork(); }"
    libraries = (
        imports(tmp_path, blis.name, "dgemm_"),
        imports(tmp_path, "vcomp140.dll", "_vcomp_fork"),
    )
    program = build(tmp_path / "p.exe", source, *libraries)
    monkeypatch.setenv("WINEPATH", str(blis.parent))
    monkeypatch.setenv("WINEPREFIX", str(tmp_path))  # so that there is no Windows to look in
    found = findings(program)
    assert list(found) == ["two-openmp-runtimes"]
    assert "vcomp140.dll" in " ".join(found["two-openmp-runtimes"].evidence)


def test_a_module_finds_its_packages_dlls_and_not_those_on_the_path(tmp_path, monkeypatch):
    dll = foreign.library("windows-numpy")
    (module,) = real.prefix("windows-numpy").rglob("_umath_linalg*.pyd")
    assert findings(module) == {}
    monkeypatch.setenv("WINEPATH", str(dll.parent))
    with zipfile.ZipFile(wheel := tmp_path / "a-1-cp311-cp311-win_amd64.whl", "w") as archive:
        archive.write(module, f"a/{module.name}")
    text = blasprobe("check", "--no-run", "--program", wheel, status=1).stdout
    assert dll.name in text
    assert "add_dll_directory" in text


def test_a_real_package_passes_and_says_that_nothing_was_run():
    package = real.prefix("windows-numpy")
    text = blasprobe("check", "--no-run", "--vendor", "openblas", "--program", package).stdout
    assert "Not checked: self-test" in text
    assert "--emulator wine" in blasprobe("check", "--program", package, status=1).stdout


def test_a_swap_is_refused(tmp_path, built):
    program = copy(built / "p.exe", tmp_path / "p.exe")
    copy(built / "1.dll", tmp_path / "myblas.dll")
    done = blasprobe("gen-preload", "--for", program, "-o", tmp_path / "w", status=None)
    assert "loader-unknown" in done.stderr or "machine-mismatch" in done.stderr
    assert not (tmp_path / "w").exists()


def test_windows_as_the_host_reads_its_own_python_and_a_module_for_linux(tmp_path, wine):
    path = [real.prefix("windows-python")]
    report = json.loads(wine.blasprobe("inspect", "--json", "python", path=path).stdout)
    assert [provider["vendor"] for provider in report["program"]["providers"]] == ["openblas"]
    source = "int puts(const char *), dgemm_(void); int f(void) { return puts(0) + dgemm_(); }"
    run("cc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "m.so", stdin=source)
    report = json.loads(wine.blasprobe("inspect", "--json", windows_path(tmp_path / "m.so")).stdout)
    assert [finding["code"] for finding in report["findings"]] == ["routine-unresolved"]


def test_an_import_that_gnu_ld_leaves_in_no_table_fails_the_check(wine, tmp_path):
    build(tmp_path / "twice.dll", "int dgemm_(void) { return 0; } int dtrsm_(void) { return 0; }")
    first = copy(imports(tmp_path, "twice.dll", "dgemm_"), tmp_path / "first.lib")
    second = imports(tmp_path, "twice.dll", "dtrsm_")
    source = "int dgemm_(void), dtrsm_(void); int main(void) { return dgemm_() + dtrsm_(); }"
    program = build(tmp_path / "p.exe", source, first, second, "-s")
    assert wine.run(program, status=None).returncode != 0
    assert "imports dtrsm_ from no DLL" in findings(program)["routine-unresolved"].message
