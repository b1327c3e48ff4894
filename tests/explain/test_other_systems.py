"""Logs of MinGW, lld-link and ld64.lld are real. Microsoft's and Apple's are imitations."""

import io

import pytest

from blasprobe.core import Criteria, Scope, Target
from blasprobe.explain import explain
from blasprobe.explain.causes.trial import Trial
from tests.support import foreign, real
from tests.support.explanations import failing
from tests.support.foreign import llvm
from tests.support.shell import run

CALLER = "void dgesv_(void); int main(void) { dgesv_(); return 0; }"
IMPORTING = f"__declspec(dllimport) {CALLER}"
PROJECT = r" [C:\My Work\b\p.vcxproj]"


@pytest.fixture(autouse=True)
def no_trial(monkeypatch):
    monkeypatch.setattr(Trial, "outcome", property(lambda _: pytest.fail("a trial link was made")))


def answer(log, encoding="utf-8"):
    source = io.BytesIO(log.encode(encoding)) if isinstance(log, str) else log
    return explain(source, Scope(), Criteria(), Target())


def lines(found):
    return [line.text for line in found.lines]


def echoed(folder, *command):
    """The log of a failed command, with the command before it."""
    log = failing(folder, *command)
    log.write_text(f"{' '.join(map(str, command))}\n{log.read_text()}")
    return log


def for_msvc(folder, source, machine="x86_64", name="p.c"):
    (folder / name).write_text(source)
    run(llvm("clang"), f"--target={machine}-windows-msvc", "-c", name, "-o", "p.obj", cwd=folder)
    return llvm("lld-link"), "/entry:main", "p.obj"


@pytest.mark.parametrize("source", [CALLER, IMPORTING])
def test_mingw_lacks_a_library_and_the_fix_mends_it(tmp_path, source):
    (tmp_path / "p.c").write_text(source)
    found = answer(echoed(tmp_path, foreign.mingw(), "p.c", "-o", "p.exe"))
    assert found.cause.message == "the link has no LAPACK library, and the code calls dgesv_"
    folder = foreign.library("windows-conda-openblas").parent
    run(foreign.mingw(), "p.c", f"-L{folder}", *lines(found), cwd=tmp_path)


def test_the_suggested_command_builds_for_the_target_that_was_named(tmp_path):
    (tmp_path / "p.c").write_text(CALLER)
    log = echoed(tmp_path, foreign.mingw(), "p.c")
    found = explain(log, Scope(), Criteria(), Target((str(foreign.mingw()),), run=False))
    assert f"--cc {foreign.mingw()})" in found.avoid.text


def test_mingw_takes_libraries_in_order_and_microsoft_does_not(tmp_path):
    link = for_msvc(tmp_path, CALLER)
    (tmp_path / "a.def").write_text("LIBRARY a.dll\nEXPORTS\ndgemm_\n")
    run(llvm("llvm-dlltool"), "-m", "i386:x86-64", "-d", "a.def", "-l", "lapack.lib", cwd=tmp_path)
    found = answer(echoed(tmp_path, *link[:2], "lapack.lib", link[2]))
    assert found.cause.message.startswith("dgesv_ is not in lapack.lib")
    (tmp_path / "a.def").write_text("LIBRARY a.dll\nEXPORTS\ndgesv_\n")
    run(llvm("llvm-dlltool"), "-m", "i386:x86-64", "-d", "a.def", "-l", "lapack.lib", cwd=tmp_path)
    found = answer(echoed(tmp_path, foreign.mingw(), "-L.", "-llapack", "p.c"))
    assert (found.cause.code, lines(found)) == ("link-order", ["-llapack"])


def test_libraries_that_are_here_are_read(tmp_path):
    source = CALLER.replace("dgesv_", "dsyev_")
    link = for_msvc(tmp_path, source)
    (library,) = real.prefix("windows-scipy-openblas32").rglob("*scipy_openblas.lib")
    found = answer(echoed(tmp_path, *link, f"/libpath:{library.parent}", library.name))
    assert (found.cause.code, found.is_verified) == ("names-differ", True)
    assert found.cause.message.endswith("names it scipy_dsyev_")
    found = answer(echoed(tmp_path, *for_msvc(tmp_path, source, "i686"), library))
    assert found.cause.message == f"{library.name} is for x86_64, and the build is for i386"


def test_lld_links_other_complaints(tmp_path):
    link = for_msvc(tmp_path, IMPORTING)
    assert lines(answer(echoed(tmp_path, *link))) == ["lapack.lib openblas.lib"]
    assert "/LIBPATH:" in answer(echoed(tmp_path, *link, "openblas.lib")).cause.fix
    dll = foreign.library("windows-conda-openblas")
    assert answer(echoed(tmp_path, *link, dll)).cause.code == "not-a-library"
    assert (
        answer(echoed(tmp_path, *for_msvc(tmp_path, CALLER, name="p.cpp"))).cause.code
        == "cxx-linkage"
    )
    assert not answer(
        echoed(tmp_path, *for_msvc(tmp_path, CALLER.replace("dgesv_", "own")))
    ).is_blas


def test_a_link_for_macos_is_given_accelerate(tmp_path):
    (tmp_path / "p.c").write_text(CALLER)
    cc = foreign.macos_compiler(tmp_path / "sdk")
    assert lines(answer(echoed(tmp_path, *cc, "p.c"))) == ["-framework Accelerate"]
    assert "brew install" in answer(echoed(tmp_path, *cc, "p.c", "-lopenblas")).cause.fix


def test_wine_and_musl_do_not_find_a_library(tmp_path, wine):
    (tmp_path / "p.c").write_text(CALLER)
    run(foreign.mingw(), "p.c", foreign.library("windows-conda-openblas"), cwd=tmp_path)
    found = answer(failing(tmp_path, "wine", "a.exe", env={"WINEDEBUG": "err+module"}))
    assert found.cause.message == "a.exe needs openblas.dll, which the loader does not find"
    run(foreign.musl_gcc(), "-shared", "-xc", "-", "-o", "libmyblas.so", stdin="", cwd=tmp_path)
    (tmp_path / "libmyblas.so").rename(tmp_path / "libblas77.so")
    link = ("-xc", "-", "-L.", "-Wl,--no-as-needed", "-lblas77")
    run(foreign.musl_gcc(), *link, stdin="int main(void) {}", cwd=tmp_path)
    assert answer(failing(tmp_path, "./a.out")).cause.code == "dependency-missing"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_msbuilds_log_in_each_encoding(encoding):
    log = (
        "-- The C compiler identification is MSVC 19.40\r\n"
        f"     2>p.obj : error LNK2019: unresolved external symbol __imp_cblas_dgemm "
        f"referenced in function main{PROJECT}\r\n"
        f"     2>C:\\My Work\\b\\p.exe : fatal error LNK1120: 1 unresolved externals{PROJECT}\r\n"
    )
    found = answer(log, encoding)
    assert found.cause.message == "p.obj calls cblas_dgemm, and no library in the link has that"
    assert lines(found) == ["target_link_libraries(TARGET PRIVATE openblas.lib)"]


@pytest.mark.parametrize(
    ("log", "code", "words"),
    [
        (
            "p.obj : error LNK2001: unresolved external symbol _DGESV@32",
            "library-unlinked",
            "32-bit",
        ),
        (
            'p.obj : error LNK2001: Nicht aufgelöstes externes Symbol "dgesv_".',
            "library-unlinked",
            "dgesv_",
        ),
        (
            "p.obj : error LNK2019: 无法解析的外部符号 dgesv_，函数 main 中引用了该符号",
            "library-unlinked",
            "dgesv_",
        ),
        (
            "LINK : fatal error LNK1181: cannot open input file 'lapack.lib'",
            "library-not-found",
            "vcpkg",
        ),
        (
            "LINK : fatal error LNK1104: cannot open file 'C:\\a b\\mkl_rt.lib'",
            "library-not-found",
            "oneMKL",
        ),
        (
            "libopenblas.lib(dgemm.obj) : fatal error LNK1112: module machine type 'x86' conflicts",
            "foreign-backend",
            "libopenblas.lib is for another machine",
        ),
        (
            "C:\\x\\libopenblas.lib(a.obj) : error LNK2001: unresolved external symbol "
            "_gfortran_stop_string",
            "support-unlinked",
            "import library",
        ),
        (
            "C:/msys64/bin/ld.exe: C:\\T\\p.o:p.c:(.text+0x9): undefined reference to `dgesv_'",
            "library-unlinked",
            "p.o calls dgesv_",
        ),
        (
            "Undefined symbols for architecture arm64:\n"
            '  "_dgesv_", referenced from:\n      _f in libp.a[2](p.o)',
            "library-unlinked",
            "libp.a calls dgesv_",
        ),
        (
            "dyld[7]: Symbol not found: _dgesv$NEWLAPACK\n  Referenced from: <A-1> /a/p\n"
            "  Expected in:     <B-2> /usr/lib/libLAPACK.dylib",
            "routine-unresolved",
            "p needs dgesv$NEWLAPACK, and /usr/lib/libLAPACK.dylib lacks it",
        ),
        (
            "ImportError: dlopen(/a/m.so, 0x0002): symbol not found in flat namespace '_dgesv_'",
            "library-unlinked",
            "m.so needs dgesv_",
        ),
        ("ld: library 'lapacke' not found", "library-not-found", "-llapacke"),
        (
            "Library not loaded: @rpath/libopenblas.0.dylib\n  Referenced from: <A-1> /a/p",
            "dependency-missing",
            "install_name_tool -add_rpath FOLDER p",
        ),
        (
            "-- Building for: Visual Studio 17 2022\n"
            "CMake Error at a.cmake:1 (message):\n  Could NOT find BLAS\n",
            "library-not-found",
            "vcpkg",
        ),
        ("LINK : fatal error LNK1181: cannot open input file 'zlib.lib'", "not-blas", "zlib"),
        (
            "p.obj : error LNK2019: unresolved external symbol own referenced in function dgesv_",
            "not-blas",
            "own",
        ),
    ],
)
def test_messages_in_the_vendors_documented_forms(log, code, words):
    found = answer(log + "\n")
    assert (found.cause.code, found.is_verified) == (code, False)
    assert words in " ".join([found.cause.message, found.cause.fix, *found.cause.evidence])
