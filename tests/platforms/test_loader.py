"""Every answer is held against what the real loader does with the same files."""

import os
import platform
import re
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings
from hypothesis import strategies as st

from blasprobe.binary import looked_up_by, read_binary
from blasprobe.binary.writers.elf import anchor_library
from blasprobe.core import BadInput
from blasprobe.platforms import ldso
from blasprobe.platforms.loaders import GlibcLoader, is_privileged
from fixtures import programs
from fixtures.imitations import shared_library
from tests.support import faults
from tests.support.real import debian, tool
from tests.support.shell import run

MAIN = "int main(void) { return 0; }"
OLD_TAGS, NEW_TAGS = "-Wl,--disable-new-dtags", "-Wl,--enable-new-dtags"
KEEP = "-Wl,--no-as-needed"


def real_order(program, env=None, cwd=None):
    """The look-up scope that the loader reports as it runs the program."""
    log = run(program, env={"LD_DEBUG": "scopes", **(env or {})}, cwd=cwd).stderr
    names = re.search(r"scope 0: (.*)", log)[1].split()
    return [Path(cwd or "", name).resolve() for name in names]


def our_order(program, env=None):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (env or {}).items():
            patch.setenv(name, str(value))
        return GlibcLoader.here(platform.machine()).start(program)


def agreed(program, **env):
    """Our entries by name, once the real loader has confirmed their files and their order."""
    entries = our_order(program, env)
    assert [e.binary.path for e in entries if e.binary] == real_order(program, env, Path.cwd())
    return {Path(entry.name).name: entry for entry in entries}


def copies(library, *folders):
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, folder)


@pytest.fixture
def leaf(tmp_path):
    return shared_library(tmp_path / "built/libleaf.so")


@pytest.mark.parametrize("name", ["blas/xblat1z", "lapack/xlintstd"])
def test_real_programs_load_as_in_ldd(name):
    listing = run(debian(name), env={"LD_TRACE_LOADED_OBJECTS": 1}).stdout
    real = [Path(path).resolve() for path in re.findall(r"(/\S+) \(0x", listing)]
    assert [entry.binary.path for entry in our_order(debian(name))[1:]] == real


@pytest.mark.parametrize(
    ("tags", "winner", "reason"),
    [(OLD_TAGS, "linked", "RPATH of main"), (NEW_TAGS, "variable", "LD_LIBRARY_PATH")],
)
def test_library_path_comes_between_rpath_and_runpath(tmp_path, leaf, tags, winner, reason):
    copies(leaf, tmp_path / "linked", tmp_path / "variable")
    flags = [KEEP, tags, leaf, f"-Wl,-rpath,{tmp_path}/linked"]
    main = programs.build(tmp_path / "main", MAIN, *flags)
    entry = agreed(main, LD_LIBRARY_PATH=f"/absent;{tmp_path}/variable/")["libleaf.so"]
    assert (entry.path.parent.name, str(entry.reason)) == (winner, reason)
    loader = GlibcLoader(platform.machine(), (f"{tmp_path}/variable",))
    assert [other.path.parent.name for other in loader.shadowed(entry)] == list(
        {"linked", "variable"} - {winner}
    )


def test_runpath_is_not_inherited_and_rpath_is(tmp_path, leaf):
    middle = shared_library(tmp_path / "built/libmiddle.so", inputs=[KEEP, leaf])
    flags = [KEEP, middle, f"-Wl,-rpath,{leaf.parent}"]
    assert agreed(programs.build(tmp_path / "old", MAIN, OLD_TAGS, *flags))["libleaf.so"].binary
    new = programs.build(tmp_path / "new", MAIN, NEW_TAGS, *flags)
    assert "libleaf.so: cannot open" in run(new, status=127).stderr
    assert [entry.name for entry in our_order(new) if not entry.binary] == ["libleaf.so"]


def test_origin_of_a_program_is_its_real_folder(tmp_path, leaf):
    copies(leaf, tmp_path / "real/lib", tmp_path / "link/lib")
    main = programs.build(tmp_path / "real/bin/main", MAIN, KEEP, leaf, "-Wl,-rpath,$ORIGIN/../lib")
    (tmp_path / "link/bin").mkdir()
    (tmp_path / "link/bin/main").symlink_to(main)
    entry = agreed(tmp_path / "link/bin/main")["libleaf.so"]
    assert entry.binary.path == tmp_path / "real/lib/libleaf.so"


@pytest.mark.parametrize("token", ["$LIB", "${PLATFORM}", "$ORIGINAL"])
def test_tokens_expand_as_the_loader_expands_them(tmp_path, leaf, token):
    main = programs.build(tmp_path / "main", MAIN, KEEP, leaf)
    env = {"LD_LIBRARY_PATH": f"$ORIGIN/{token}"}
    log = run(main, env={"LD_DEBUG": "libs", **env}, status=127).stderr
    folder = re.search(r"search path=(\S+)\s+\(LD_LIBRARY_PATH", log)[1].split(":")[-1]
    copies(leaf, Path(folder))
    assert agreed(main, **env)["libleaf.so"].path.parent == Path(folder)


@pytest.mark.parametrize("tunables", ["", "glibc.cpu.hwcaps=-AVX2"])
def test_hardware_subfolders_are_tried_in_order(tmp_path, leaf, tunables):
    main = programs.build(tmp_path / "main", MAIN, KEEP, leaf)
    env = {"LD_LIBRARY_PATH": tmp_path / "lib", "GLIBC_TUNABLES": tunables}
    log = run(main, env={"LD_DEBUG": "libs", **env}, status=127).stderr
    folders = re.search(r"search path=(\S+)\s+\(LD_LIBRARY_PATH", log)[1].split(":")
    folders = list(dict.fromkeys(map(Path, folders)))
    copies(leaf, *folders, *(tmp_path / f"lib/glibc-hwcaps/x86-64-v{n}" for n in (2, 3, 4)))
    for folder in folders[:5]:
        assert agreed(main, **env)["libleaf.so"].path.parent == folder
        (folder / "libleaf.so").unlink()


def test_an_empty_element_is_the_working_folder(tmp_path, leaf, monkeypatch):
    main = programs.build(tmp_path / "main", MAIN, KEEP, leaf)
    monkeypatch.chdir(leaf.parent)
    assert agreed(main, LD_LIBRARY_PATH="/absent:")["libleaf.so"].binary.path == leaf


def test_preloads_come_first_and_stand_in_for_their_soname(tmp_path, leaf):
    other = shared_library(tmp_path / "libother.so")
    renamed = shared_library(tmp_path / "x.so", inputs=[KEEP, "-lm"], soname="libleaf.so")
    main = programs.build(tmp_path / "main", MAIN, *programs.linked_to(leaf))
    preload = f"{other} /absent.so:{renamed}:{other}"
    entries = agreed(main, LD_PRELOAD=preload)
    assert list(entries)[1:4] == ["libother.so", "absent.so", "x.so"]
    assert entries["absent.so"].binary is None
    assert "libleaf.so" not in entries


def test_links_to_one_file_load_it_once(tmp_path):
    first = programs.build(tmp_path / "liba.so", "", "-shared")
    os.link(first, tmp_path / "libb.so")
    shutil.copy(first, tmp_path / "copy")
    (tmp_path / "libb.so").rename(tmp_path / "link")
    (tmp_path / "copy").rename(tmp_path / "libb.so")  # distinct while the linker looks
    flags = [KEEP, f"-L{tmp_path}", "-la", "-lb", f"-Wl,-rpath,{tmp_path}"]
    main = programs.build(tmp_path / "main", MAIN, *flags)
    (tmp_path / "link").rename(tmp_path / "libb.so")
    assert "libb.so" not in agreed(main)


def test_another_machines_file_is_passed_over(tmp_path, leaf):
    copies(leaf, tmp_path / "foreign")
    with open(tmp_path / "foreign/libleaf.so", "r+b") as file:
        file.seek(18)
        file.write((243).to_bytes(2, "little"))  # RISC-V
    main = programs.build(tmp_path / "main", MAIN, KEEP, leaf)
    path = f"{tmp_path}/foreign:{leaf.parent}"
    assert agreed(main, LD_LIBRARY_PATH=path)["libleaf.so"].binary.path == leaf


@pytest.mark.parametrize("contents", [b"", b"INPUT(libc.so.6)" * 10])
def test_a_broken_file_ends_the_search(tmp_path, leaf, contents):
    (tmp_path / "libleaf.so").write_bytes(contents)
    main = programs.build(tmp_path / "main", MAIN, KEEP, leaf)
    env = {"LD_LIBRARY_PATH": f"{tmp_path}:{leaf.parent}"}
    assert f"{tmp_path}/libleaf.so" in run(main, env=env, status=127).stderr
    entry = our_order(main, env)[1]
    assert (entry.binary, entry.path) == (None, tmp_path / "libleaf.so")


def test_nodefaultlib_hides_the_system_folders(tmp_path):
    main = programs.build(tmp_path / "main", MAIN, "-Wl,-z,nodefaultlib")
    assert "libc.so.6" in run(main, status=127).stderr
    assert [(entry.name, entry.binary) for entry in our_order(main)[1:]] == [("libc.so.6", None)]


def test_a_privileged_program_ignores_the_environment(tmp_path, leaf):
    main = programs.build(tmp_path / "main", MAIN)
    assert not is_privileged(main)
    if os.getuid():
        pytest.skip("only root can give a file away")
    os.chown(main, 65534, -1)
    main.chmod(0o4755)
    assert leaf not in [entry.path for entry in our_order(main, {"LD_PRELOAD": leaf})]


def test_the_cache_is_read_as_ldconfig_lists_it():
    listing = run(shutil.which("ldconfig") or tool("/sbin/ldconfig"), "-p").stdout
    listed = set(re.findall(r"\t(\S+) \((?!.*hwcap).*\) => (.*)", listing))
    cache = ldso.cache(Path("/etc"), "any machine", ())
    assert {(name, path) for name, paths in cache.items() for path in paths} == listed


def versioned(path, version):
    script = path.parent / "versions"
    path.parent.mkdir(exist_ok=True)
    script.write_text(f"{version} {{ global: answer; }};")
    flags = [f"-Wl,--version-script,{script}"] if version else []
    return shared_library(path, f'char *answer(void) {{ return "{path.parent.name}"; }}', flags)


@pytest.mark.parametrize(("linked", "preloaded"), [("A", "A"), ("A", "B"), ("A", ""), ("", "B")])
def test_symbol_versions_decide_who_answers(tmp_path, linked, preloaded):
    own = versioned(tmp_path / "own/libown.so", linked)
    first = versioned(tmp_path / "first/libfirst.so", preloaded)
    source = "char *answer(void); int main(void) { puts(answer()); }"
    main = programs.build(tmp_path / "main", source, *programs.linked_to(own))
    real = run(main, env={"LD_PRELOAD": first}).stdout.strip()
    assert bool(
        GlibcLoader(platform.machine()).answered({"answer"}, read_binary(main), read_binary(first))
    ) == (real == "first")
    assert GlibcLoader(platform.machine()).answered(
        {"answer", "absent"}, read_binary(main), read_binary(own)
    ) == {"answer"}


def test_a_missing_version_is_foreseen(tmp_path):
    own = versioned(tmp_path / "own/libown.so", "NEW")
    source = "char *answer(void); int main(void) { answer(); }"
    main = programs.build(tmp_path / "main", source, *programs.linked_to(own))
    assert not list(
        GlibcLoader(platform.machine()).missing_versions(read_binary(main), our_order(main))
    )
    versioned(own, "OLD")
    assert "version `NEW' not found" in run(main, status=1).stderr
    missing = GlibcLoader(platform.machine()).missing_versions(read_binary(main), our_order(main))
    assert [(entry.name, version) for entry, version in missing] == [("libown.so", "NEW")]


def test_relocated_names_are_those_that_pyelftools_reads():
    with open(programs.netlib(), "rb") as stream:
        elf = ELFFile(stream)
        table = elf.get_section_by_name(".dynsym")
        rows = (row for s in elf.iter_sections("SHT_RELA") for row in s.iter_relocations())
        names = {table.get_symbol(row["r_info_sym"]).name for row in rows} - {""}
    assert looked_up_by(read_binary(programs.netlib())) == names


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(64, 1600), st.integers(0, 255)), min_size=1, max_size=8))
def test_damaged_tables_give_an_answer_or_a_clear_error(changes):
    data = bytearray(Path(tool("true")).read_bytes())
    for at, value in changes:
        data[at * 3] = value
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "damaged")).write_bytes(data)
        try:
            assert isinstance(looked_up_by(read_binary(path)), frozenset)
        except BadInput as error:
            assert error.finding.code == "file-damaged"


NAMES = [f"lib{letter}.so" for letter in "abcde"]
FOLDERS = st.lists(st.sampled_from(["p", "q", "r"]), max_size=2, unique=True)
NODES = st.tuples(st.lists(st.sampled_from(NAMES), max_size=3, unique=True), FOLDERS, st.booleans())


@pytest.fixture(scope="module")
def plain_program(tmp_path_factory):
    return programs.build(tmp_path_factory.mktemp("plain") / "main", MAIN)


@settings(max_examples=120)
@given(st.lists(NODES, min_size=15, max_size=15), FOLDERS)
def test_random_graphs_load_in_the_real_order(plain_program, nodes, searched):
    """Five libraries in each of three folders, with cycles, RPATHs and RUNPATHs at random."""
    header = plain_program.read_bytes()[:64]
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, folder, name) for folder in "pqr" for name in NAMES]
        for path, (needed, folders, as_runpath) in zip(paths, nodes, strict=True):
            data = anchor_library(header, needed, [f"$ORIGIN/../{name}" for name in folders])
            if as_runpath and folders:
                at = 64 + 3 * 56 + 16 + 24 + 16 * len(needed)  # the tag after the last DT_NEEDED
                assert data[at] == 15
                data = data[:at] + bytes([29]) + data[at + 1 :]
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)
        folders = [f"{scratch}/{name}" for name in (*searched, "r")]
        agreed(plain_program, LD_PRELOAD=f"{paths[0]}:libb.so", LD_LIBRARY_PATH=":".join(folders))


def test_a_module_is_searched_for_under_the_programs_rpath(tmp_path, leaf):
    module = shared_library(tmp_path / "module.so", inputs=[KEEP, leaf])
    source = f'int main(void) {{ return !dlopen("{module}", 1); }}'
    flags = ["-include", "dlfcn.h", OLD_TAGS, f"-Wl,-rpath,{leaf.parent}"]
    main = programs.build(tmp_path / "main", source, *flags)
    run(main)
    started = our_order(main)
    loader = GlibcLoader(platform.machine())
    assert loader.load([module])[1].binary is None
    assert replace(loader, program=started[0]).load([module], present=started)[1].path == leaf


def test_a_programs_own_loader_has_its_own_cache_and_takes_one_entry(tmp_path, leaf):
    original = Path(read_binary(Path("/bin/sh")).interpreter).read_bytes()
    loader = tmp_path / "ld.so"
    loader.write_bytes(original.replace(b"/etc/ld.so.cache\0", b"/mnt/ld.so.cache\0"))
    loader.chmod(0o755)
    main = programs.build(tmp_path / "main", MAIN, KEEP, leaf, f"-Wl,--dynamic-linker={loader}")
    copies(leaf, tmp_path / "first", tmp_path / "second")
    (tmp_path / "conf").write_text(f"{tmp_path}/first\n{tmp_path}/second\n")
    run("/sbin/ldconfig", "-X", "-f", tmp_path / "conf", "-C", tmp_path / "cache")
    inside = faults.mounted(Path("/mnt"), "size=4m", f"cp {tmp_path}/cache ld.so.cache")
    ask = f"""from blasprobe.platforms.loaders import GlibcLoader; from pathlib import Path
print(*(e.path for e in GlibcLoader({platform.machine()!r}).start(Path({str(main)!r}))))"""
    real = run(*inside, loader, "--list", main).stdout
    (taken,) = re.findall(r"libleaf.so => (\S+)", real)
    assert taken in run(*inside, sys.executable, "-c", ask).stdout.split()
    os.unlink(taken)
    run(*inside, main, status=127)
    assert "libleaf" not in run(*inside, sys.executable, "-c", ask).stdout
