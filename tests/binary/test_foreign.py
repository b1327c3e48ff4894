"""PE, COFF, Mach-O and .tbd files, made by the real tools and held to LLVM's readers."""

import json
import re

import pytest

from blasprobe.binary import mentions, read_binary, search_constants, slices
from blasprobe.core import BadInput
from fixtures.imitations import compile_object
from tests.support import foreign, real
from tests.support.foreign import llvm
from tests.support.shell import run

CALLER = "void elsewhere(void); void dgemm_(void) { elsewhere(); }"
STUBS = {
    3: """--- !tapi-tbd-v3
archs: [ x86_64, arm64e ]
platform: macosx
install-name: /top
exports:
  - archs: [ x86_64, arm64e ]
    re-exports: [ /inner, /outside ]
  - archs: [ x86_64 ]
    symbols: [ _intel, '$ld$hide$os10.4$_old' ]
--- !tapi-tbd-v3
archs: [ x86_64, arm64e ]
platform: macosx
install-name: /inner
exports:
  - archs: [ x86_64, arm64e ]
    weak-def-symbols: [ '_dgemm$NEWLAPACK' ]
...
""",
    4: """--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos, arm64-maccatalyst ]
install-name: '/top'
reexported-libraries:
  - targets: [ x86_64-macos, arm64-macos ]
    libraries: [ /inner, /outside ]
exports:
  - targets: [ x86_64-macos, arm64-maccatalyst ]
    symbols: [ _intel ]
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos ]
install-name: /inner
exports:
  - targets: [ x86_64-macos, arm64-macos ]
    symbols: [ '_dgemm$NEWLAPACK' ]
...
""",
    5: json.dumps(
        {
            "main_library": {
                "target_info": [{"target": "x86_64-macos"}, {"target": "arm64-macos"}],
                "install_names": [{"name": "/top"}],
                "reexported_libraries": [{"names": ["/inner", "/outside"]}],
                "exported_symbols": [{"targets": ["x86_64-macos"], "data": {"global": ["_intel"]}}],
            },
            "libraries": [
                {
                    "target_info": [{"target": "x86_64-macos"}, {"target": "arm64-macos"}],
                    "install_names": [{"name": "/inner"}],
                    "exported_symbols": [{"text": {"global": ["_dgemm$NEWLAPACK"]}}],
                }
            ],
            "tapi_tbd_version": 5,
        }
    ),
}


def test_a_real_dll_and_module_have_the_tables_that_llvm_reads():
    dll = foreign.library("windows-numpy")
    (module,) = real.prefix("windows-numpy").rglob("_umath_linalg*.pyd")
    listing = run(llvm("llvm-readobj"), "--coff-exports", dll).stdout
    exports = {int(n): name for n, name in re.findall(r"Ordinal: (\d+)\n +Name: (\S+)", listing)}
    assert len(exports) > 5000
    assert (read_binary(dll).ordinals, read_binary(dll).defined) == (exports, {*exports.values()})
    blocks = run(llvm("llvm-readobj"), "--coff-imports", module).stdout.split("Name: ")[1:]
    imports = {s: block.split()[0] for block in blocks for s in re.findall(r"Symbol: (\S+)", block)}
    assert dll.name in imports.values()
    assert read_binary(module).imports == imports


def test_a_real_module_for_macos_is_bound_as_llvm_reads_it():
    module = foreign.library("macos-numpy-accelerate")
    listing = run(llvm("llvm-nm"), "-m", "-u", module).stdout
    bound = dict(re.findall(r"external _?(\S+) \(from (\w+)\)", listing))
    binary = read_binary(module)
    assert bound["cheevd$NEWLAPACK$ILP64"] == "Accelerate"
    assert {s: re.search(r"/(\w+)[^/]*$", to)[1] for s, to in binary.imports.items()} == bound
    assert "PyImport_ImportModule" in binary.undefined - binary.imports.keys()


@pytest.mark.parametrize("maker", ["x86_64-w64-mingw32-dlltool", "llvm-dlltool"])
def test_an_import_library_tells_its_dll_and_what_it_renames(tmp_path, maker):
    definition, library = tmp_path / "a.def", tmp_path / "a.lib"
    definition.write_text('LIBRARY "my blas-1.dll"\nEXPORTS\nplain\ndgemm_ == scipy_dgemm_\n')
    run(llvm(maker), "-m", "i386:x86-64", "-d", definition, "-l", library)
    binary = read_binary(library)
    assert (binary.kind, binary.soname) == ("import-library", "my blas-1.dll")
    assert (binary.defined, binary.renames) == ({"plain", "dgemm_"}, {"dgemm_": "scipy_dgemm_"})


@pytest.mark.parametrize("target", ["x86_64-windows-msvc", "i686-windows-gnu", "arm64-apple-macos"])
def test_an_archives_members_tell_what_they_need(tmp_path, target):
    member = compile_object(tmp_path / "a.o", CALLER, llvm("clang"), (f"--target={target}",))
    run(llvm("llvm-ar"), "rc", tmp_path / "a.a", member)
    members = read_binary(tmp_path / "a.a").members
    assert members.defining("dgemm_").undefined == members.undefined() == {"elsewhere"}
    assert [each.name for each in members.referencing("elsewhere")] == ["a.o"]
    assert read_binary(member).undefined == {"elsewhere"}


def test_each_slice_has_its_own_symbols_and_strings(tmp_path):
    for machine in ("x86_64", "arm64"):
        source = f'const char *only_{machine}(void) {{ return "built for {machine}"; }}'
        cc = foreign.macos_compiler(tmp_path / "sdk", machine)
        run(*cc, "-shared", "-xc", "-", "-o", tmp_path / machine, stdin=source)
    fat = tmp_path / "fat"
    run(llvm("llvm-lipo"), "-create", tmp_path / "x86_64", tmp_path / "arm64", "-output", fat)
    read = {
        b.machine: (*b.defined, search_constants(b, "built for ", r"\w+")[0]) for b in slices(fat)
    }
    assert read == {
        "x86_64": ("only_x86_64", "built for x86_64"),
        "aarch64": ("only_arm64", "built for arm64"),
    }
    assert read_binary(fat, "s390x") is read_binary(fat)
    assert mentions(fat, [re.compile(b"only_arm64")])
    assert not mentions(fat, [re.compile(b"built for")])


@pytest.mark.parametrize("version", STUBS)
def test_a_stub_is_read_for_each_target_with_what_it_inlines(tmp_path, version):
    (stub := tmp_path / "top.tbd").write_text(STUBS[version])
    read = {b.machine: (b.soname, b.defined, b.reexports) for b in slices(stub)}
    assert read == {
        "x86_64": ("/top", {"intel", "dgemm$NEWLAPACK"}, ("/outside",)),
        "aarch64": ("/top", {"dgemm$NEWLAPACK"}, ("/outside",)),
    }


@pytest.mark.parametrize("text", ["a: [", "targets: 1", "a: " + "[" * 3000 + "]" * 3000, "a: *b"])
def test_a_stub_that_makes_no_sense_is_named(tmp_path, text):
    (stub := tmp_path / "top.tbd").write_text(f"--- !tapi-tbd\n{text}")
    with pytest.raises(BadInput, match=r"cannot read .*top\.tbd"):
        read_binary(stub)
