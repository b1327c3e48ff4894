"""Windows as a target: real DLLs, linked by MinGW and lld-link, and run under Wine."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from blasprobe.binary import read_binary
from fixtures import other_systems
from fixtures.other_systems import CALLER, SMALL_BLAS
from tests.support import foreign, real
from tests.support.foreign import llvm
from tests.support.shell import blasprobe, run

SUMS = Path(other_systems.__file__).with_name("consumer") / "sums.c"
MAIN = "int wrong_sums(void);\nint main(void) { return wrong_sums(); }\n"
PROJECT = f"""cmake_minimum_required(VERSION 3.22)
project(p C)
find_package(LAPACK REQUIRED)
add_compile_definitions(WIDTH=${{BLASPROBE_SIZEOF_INTEGER}} WITH_LAPACK WITH_cblas WITH_lapacke)
add_library(sums SHARED "{SUMS}")
target_link_libraries(sums PRIVATE LAPACK::LAPACK)
add_executable(p main.c)
target_link_libraries(p sums)
add_executable(by_variables main.c "{SUMS}")
target_link_libraries(by_variables ${{LAPACK_LIBRARIES}})
if(BLASPROBE_SIZEOF_INTEGER EQUAL 4)
  find_library(FOUND NAMES openblas blas REQUIRED)
  add_library(part STATIC "{SUMS}")
  target_link_libraries(part ${{FOUND}})
  add_executable(by_both main.c first.c)
  target_link_libraries(by_both ${{LAPACK_LIBRARIES}} part)
endif()
file(GENERATE OUTPUT dlls CONTENT "$<TARGET_RUNTIME_DLLS:sums>")
file(GENERATE OUTPUT folders CONTENT "${{BLASPROBE_RUNTIME_DIRS}}")
"""


def saved(folder):
    return json.loads((folder / "backend.json").read_text())["backends"][0]


@pytest.mark.parametrize(
    ("name", "width", "complex_return"),
    [("windows-numpy", 8, "value"), ("windows-conda-mkl", 4, "argument")],
)
def test_a_cmake_project_runs_with_the_folders_or_with_the_dlls(
    wine, tmp_path, name, width, complex_return
):
    out, build = tmp_path / "my blas", tmp_path / "build"
    made = blasprobe("gen-cmake", "--prefix", real.prefix(name), *wine.options, "-o", out)
    assert "[dlls-off-path]" in made.stderr
    assert (saved(out)["status"], saved(out)["complex_return"]) == ("proven", complex_return)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "main.c").write_text(MAIN)
    (tmp_path / "first.c").write_text("void dswap_(void); void first(void) { dswap_(); }")
    run(
        *("cmake", "-GNinja", "-S", tmp_path, "-B", build, "-DCMAKE_SYSTEM_NAME=Windows"),
        *(f"-DCMAKE_C_COMPILER={foreign.mingw()}", f"-DBLA_SIZEOF_INTEGER={width}"),
        f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={out}/provider.cmake",
        *("-DCMAKE_FIND_ROOT_PATH=/nowhere", "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY"),
    )
    run("ninja", "-C", build)
    wine.run(build / "by_variables.exe", path=(build / "folders").read_text().split(";"))
    assert wine.run(build / "p.exe", status=None).returncode != 0
    for dll in set(map(Path, (build / "dlls").read_text().split(";"))):
        (build / dll.name).symlink_to(dll)
    wine.run(build / "p.exe")
    if width == 4:
        wine.run(build / "by_both.exe")
    if complex_return == "argument":
        stopped = wine.run(
            build / "by_variables.exe", env={"MKL_INTERFACE_LAYER": "ILP64"}, status=127
        )
        assert "MKL_INTERFACE_LAYER is ILP64" in stopped.stderr


def test_pkg_config_renames_for_mingw_and_for_lld_link(wine, tmp_path):
    """This DLL has the plain BLAS names too, and its own import library."""
    dll = foreign.library("windows-scipy-openblas32")
    blasprobe("gen-pkgconfig", "--lib", dll.with_suffix(".lib"), *wine.options, "-o", tmp_path)
    assert saved(tmp_path)["libraries"] == [str(dll.with_suffix(".lib")), str(dll)]

    def ask(*question):
        return run("pkg-config", *question, env={"PKG_CONFIG_PATH": tmp_path}).stdout.strip()

    (tmp_path / "main.c").write_text(MAIN)
    words = [
        "-DWIDTH=4",
        "-DWITH_LAPACK",
        "-DWITH_lapacke",
        *ask("--cflags", "--libs", "lapack").split(),
    ]
    run(foreign.mingw(), "main.c", SUMS, *words, "-o", "mingw.exe", cwd=tmp_path)
    folder = ask("--variable=runtime_dirs", "blasprobe")
    wine.run(tmp_path / "mingw.exe", path=[folder])

    (tmp_path / "caller.c").write_text(f"{CALLER}int _fltused;\n")
    run(llvm("clang-cl"), "-c", "-GS-", "caller.c", cwd=tmp_path)
    bare = ["-nodefaultlib", "-entry:main", "-subsystem:console"]
    run(llvm("lld-link"), *bare, "caller.obj", "libblasprobe_backend.a", cwd=tmp_path)
    # With no C library to end it, the process lasts as long as any of its threads.
    wine.run(tmp_path / "caller.exe", path=[folder], env={"OPENBLAS_NUM_THREADS": 1})
    assert (
        "scipy_cdotc_"
        in run(llvm("llvm-readobj"), "--coff-imports", tmp_path / "caller.exe").stdout
    )


@pytest.mark.parametrize("linkage", ["shared", "static"])
def test_returns_of_an_imitation_with_f2cs_conventions_are_adapted(wine, tmp_path, linkage):
    (lib := tmp_path / "lib").mkdir()
    source = ["-DF2C", "-xc", "-"]
    if linkage == "shared":
        run(foreign.mingw(), "-shared", *source, "-o", lib / "BLAS.DLL", stdin=SMALL_BLAS)
    else:
        run(foreign.mingw(), "-c", *source, "-o", tmp_path / "blas.o", stdin=SMALL_BLAS)
        run(llvm("llvm-ar"), "rcs", lib / "libblas.a", tmp_path / "blas.o")
    line = blasprobe("flags", "--prefix", tmp_path, *wine.options).stdout.split()
    run(foreign.mingw(), "-xc", "-", "-xnone", *line, "-o", tmp_path / "p.exe", stdin=CALLER)
    wine.run(tmp_path / "p.exe", path=[lib])


def test_a_compiler_with_microsofts_options_on_an_imitation_sdk(wine, tmp_path):
    sdk = other_systems.microsoft_sdk(tmp_path / "sdk")
    cc = [llvm("clang-cl"), "-fuse-ld=lld"]
    target = ["--cc", shlex.join(cc), "--emulator", "wine"]
    dll = foreign.library("windows-mkl")
    line = blasprobe("flags", "--lib", dll, *target, env=sdk).stdout.split()
    assert [Path(word).name for word in line if word.endswith(".lib")] == [
        "blasprobe_startup.lib",
        "blasprobe_backend.lib",
    ]
    (tmp_path / "p.c").write_text(CALLER)
    run(*cc, "p.c", *line, env=sdk, cwd=tmp_path)
    wine.run(tmp_path / "p.exe", path=[dll.parent])
    wine.run(
        tmp_path / "p.exe", path=[dll.parent], env={"MKL_INTERFACE_LAYER": "ILP64"}, status=127
    )


def test_an_archives_runtime_brings_its_dll(wine, tmp_path):
    source = (
        f"{SMALL_BLAS}int omp_get_max_threads(void);\nvoid daxpy_() {{ omp_get_max_threads(); }}"
    )
    run(foreign.mingw(), "-c", "-xc", "-", "-o", tmp_path / "blas.o", stdin=source)
    run(llvm("llvm-ar"), "rcs", tmp_path / "libblas.a", tmp_path / "blas.o")
    blasprobe("gen-cmake", "--prefix", tmp_path, *wine.options, "-o", tmp_path / "out")
    assert "-lgomp" in saved(tmp_path / "out")["link_flags"]
    assert "libgomp-1.dll" in (tmp_path / "out/BlasProbeBackend.cmake").read_text()


def test_mingw_is_told_that_mkls_layers_are_for_microsofts_compiler(wine):
    scope = ["--prefix", real.prefix("windows-mkl"), "--backend", "mkl-intel-lp64-sequential"]
    assert "use --cc cl" in blasprobe("flags", *scope, *wine.options, status=1).stderr


def test_a_broken_lapack_is_found_out(wine):
    scope = ["--prefix", real.prefix("windows-aocl"), "--require", "cheev"]
    said = blasprobe("check", *scope, *wine.options, status=1)
    assert "heev_" in said.stdout + said.stderr


def test_a_dll_that_lacks_a_dependency_is_refused_with_its_name(wine, tmp_path):
    build = [foreign.mingw(), "-shared", "-xc", "-", "-xnone", "-o"]
    run(*build, tmp_path / "helper.dll", stdin="int helper(void) { return 0; }")
    source = f"{SMALL_BLAS}int helper(void);\nint use(void) {{ return helper(); }}"
    run(*build, tmp_path / "blas.dll", tmp_path / "helper.dll", stdin=source)
    (tmp_path / "helper.dll").unlink()
    said = blasprobe("flags", "--prefix", tmp_path, *wine.options, status=1).stderr
    assert "needs helper.dll" in said
    assert "it cannot be loaded" in said


def test_an_imitation_of_armpls_layout_links_for_arm64(tmp_path):
    root = tmp_path / "Arm Performance Libraries/armpl_26.01"
    dll, library = root / "bin/armpl_lp64.dll", root / "lib/armpl_lp64.dll.lib"
    for path in (dll, library):
        path.parent.mkdir(parents=True)
    cc = [llvm("clang"), "--target=aarch64-pc-windows-msvc", "-fuse-ld=lld", "-nostdlib"]
    run(
        *(*cc, "-shared", "-DAPI=__declspec(dllexport)", "-xc", "-", "-o", dll),
        *("-Wl,-noentry", f"-Wl,-implib:{library}"),
        stdin=f"{SMALL_BLAS}API void armplversion(void) {{}}",
    )
    cc += ["-Wl,-entry:main", "-Wl,-subsystem:console"]
    out = tmp_path / "out"
    blasprobe("gen-cmake", "--prefix", root.parent, "--cc", shlex.join(cc), "-o", out)
    facts = [saved(out)[key] for key in ("vendor", "version", "machine", "interface", "status")]
    assert facts == ["armpl", "26.01", "aarch64", "lp64", "linked"]
    assert saved(out)["libraries"] == [str(library), str(dll)]
    run(*cc, "-xc", "-", "-xnone", out / "blasprobe_backend.lib", "-o", out / "p.exe", stdin=CALLER)
    imports = run(llvm("llvm-readobj"), "--coff-imports", out / "p.exe").stdout
    assert all(word in imports for word in ("ARM64", "armpl_lp64.dll", "cdotc_"))

    shutil.move(dll, tmp_path)
    alone = blasprobe("flags", "--lib", library, "--cc", shlex.join(cc))
    assert "needs armpl_lp64.dll" in alone.stderr


def test_a_dll_keeps_its_adapters_to_itself(wine, tmp_path):
    """lld would give them to a program on another backend, whatever its integers."""
    dll = foreign.library("windows-mkl")
    line = blasprobe("flags", "--lib", dll, *wine.options).stdout.split()
    threads = "__declspec(dllimport) int openblas_get_num_threads(void);\n"
    source = f"{CALLER}{threads}int threads(void) {{ return openblas_get_num_threads(); }}"
    build = [foreign.mingw(), "-shared", "-Dmain=sums", "-xc", "-", "-xnone", *line]
    run(*build, "-o", tmp_path / "own.dll", stdin=source)
    exports = read_binary(tmp_path / "own.dll").defined
    assert {name for name in exports if "IMPORT_DESCRIPTOR" not in name} == {"sums", "threads"}


def test_a_link_may_have_the_vendors_import_library_too(wine, tmp_path):
    dll = foreign.library("windows-scipy-openblas32")
    line = blasprobe("flags", "--lib", dll, *wine.options).stdout.split()
    own = "int scipy_openblas_get_parallel(void), sums(void);\n"
    (tmp_path / "own.c").write_text(
        f"{own}int main(void) {{ return !scipy_openblas_get_parallel() || sums(); }}"
    )
    run(foreign.mingw(), "-c", "-Dmain=sums", "-xc", "-", "-o", tmp_path / "s.o", stdin=CALLER)
    run(foreign.mingw(), "own.c", dll.with_suffix(".lib"), "s.o", *line, cwd=tmp_path)
    wine.run(tmp_path / "a.exe", path=[dll.parent])
