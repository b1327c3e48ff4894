"""macOS as a target. Programs are linked by lld against an imitation SDK, and never run."""

import json
import shlex
import shutil

import pytest

from fixtures import other_systems
from fixtures.other_systems import CALLER, SMALL_BLAS
from tests.support import foreign, real
from tests.support.foreign import llvm
from tests.support.shell import blasprobe, run


def compiler(tmp_path, machine="arm64"):
    return [str(word) for word in foreign.macos_compiler(tmp_path / "sdk", machine)]


def linked(cc, words, tmp_path):
    """The names that a caller imports, and the libraries that it asks the loader for."""
    run(*cc, "-xc", "-", "-xnone", *words, "-o", tmp_path / "p", stdin=CALLER)
    return imports_of(tmp_path / "p")


def imports_of(program):
    names = run(llvm("llvm-nm"), "-u", program).stdout.split()
    return names, run(llvm("llvm-objdump"), "--macho", "--dylibs-used", "--rpaths", program).stdout


def test_a_cmake_project_links_a_real_wheel_by_the_standard_names(tmp_path):
    cc, out = compiler(tmp_path), tmp_path / "out"
    library = foreign.library("macos-arm64-scipy-openblas32")
    blasprobe("gen-cmake", "--lib", library, "--cc", shlex.join(cc), "-o", out)
    (tmp_path / "p.c").write_text(CALLER)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(p C)\nfind_package(LAPACK REQUIRED)\n"
        "add_executable(p p.c)\ntarget_link_libraries(p LAPACK::LAPACK)\n"
        "add_executable(q p.c)\ntarget_link_libraries(q ${LAPACK_LIBRARIES})"
    )
    run(
        *("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "b", "-DCMAKE_SYSTEM_NAME=Darwin"),
        *(f"-DCMAKE_C_COMPILER={';'.join(cc)}", f"-DCMAKE_MODULE_PATH={out}"),
        f"-DCMAKE_INSTALL_NAME_TOOL={llvm('llvm-install-name-tool')}",
    )
    run("ninja", "-C", tmp_path / "b")
    for program in ("p", "q"):
        names, libraries = imports_of(tmp_path / "b" / program)
        assert "_scipy_cdotc_" in names
        assert str(library.parent) in libraries


def test_an_install_name_that_exists_nowhere_is_not_inherited(tmp_path):
    cc = compiler(tmp_path)
    (library,) = real.prefix("macos-numpy-openblas").rglob("libscipy_openblas*.dylib")
    assert "/DLC/" in run(llvm("llvm-objdump"), "--macho", "--dylib-id", library).stdout
    scope = ["--prefix", real.prefix("macos-numpy-openblas"), "--interface", "ilp64"]
    blasprobe("gen-pkgconfig", *scope, "--cc", shlex.join(cc), "-o", tmp_path)
    words = run("pkg-config", "--libs", "blas", env={"PKG_CONFIG_PATH": tmp_path}).stdout.split()
    names, libraries = linked(cc, words, tmp_path)
    assert "_scipy_sdot_64_" in names
    assert str(library) in libraries
    assert "/DLC/" not in libraries


@pytest.mark.parametrize(
    ("machine", "options", "wanted"),
    [
        ("arm64", [], "_sdot$NEWLAPACK"),
        ("x86_64", ["--interface", "ilp64"], "_sdot$NEWLAPACK$ILP64"),
        ("arm64", ["--backend", "accelerate-plain"], "_dlsym"),
    ],
)
def test_each_interface_of_an_imitation_accelerate(tmp_path, machine, options, wanted):
    cc = compiler(tmp_path, machine)
    other_systems.accelerate(tmp_path / "sdk")
    system = tmp_path / "sdk/usr/lib/libSystem.tbd"
    system.write_text(system.read_text().replace("binder,", "binder, _dladdr, _dlopen, _dlsym,"))
    words = blasprobe("flags", "--vendor", "accelerate", *options, "--cc", shlex.join(cc)).stdout
    names, libraries = linked(cc, words.split(), tmp_path)
    assert wanted in names
    assert {"_sdot_", "_cdotc_"}.isdisjoint(names)  # those have f2c's returns
    assert "/System/Library/Frameworks/Accelerate.framework/Versions/A/Accelerate " in libraries
    assert str(tmp_path / "sdk") not in libraries


def test_homebrew_macports_and_the_slice_of_a_universal_imitation(tmp_path):
    root, slices = tmp_path / "sdk", []
    for machine in ("x86_64", "arm64"):
        slices.append(tmp_path / machine)
        build = [
            *compiler(tmp_path, machine),
            "-dynamiclib",
            "-install_name",
            "@rpath/libblas.dylib",
        ]
        run(*build, "-xc", "-", "-o", slices[-1], stdin=SMALL_BLAS)
    keg, port = root / "opt/homebrew/opt/lapack/lib", root / "opt/local/lib"
    for folder in (keg, port):
        folder.mkdir(parents=True)
    run(llvm("llvm-lipo"), "-create", *slices, "-output", keg / "libblas.dylib")
    shutil.copy(slices[0], port / "libblas.dylib")
    target = ["--cc", shlex.join(compiler(tmp_path)), "--sysroot", root]
    found = json.loads(blasprobe("detect", "--json", *target).stdout)["backends"]
    assert [(b["libraries"], b["machine"], b["status"]) for b in found] == [
        ([str(keg / "libblas.dylib")], "aarch64", "read"),
        ([str(port / "libblas.dylib")], "x86_64", "foreign"),
    ]
