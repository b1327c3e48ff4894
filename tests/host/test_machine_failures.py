"""Every command under real faults: the same backend or a clear error, never another one."""

import json
import re
import shutil
import signal

import pytest

from fixtures import programs
from tests.support import faults
from tests.support.faults import contents_of, signalled, under
from tests.support.gates import QUIET_KERNEL
from tests.support.projects import saved_in
from tests.support.real import debian, prefix
from tests.support.runtimes import QUICK
from tests.support.shell import blasprobe

USUAL = "openblas-pthread"
COMMANDS = (
    "detect gen-cmake gen-pkgconfig gen-env gen-preload run check test bench build inspect ship"
)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """The usual backend, with one of the other width and a lesser one to fall back on."""
    folder = tmp_path_factory.mktemp("scene")
    programs.caller(folder / "tree/caller", programs.netlib())
    blasprobe("gen-env", "--lib", programs.netlib(), "-o", folder / "env")
    programs.build(folder / "tree/tied", "caller.c", folder / "env/lib/libblas.so")
    return folder


def words_for(command, scene, out):
    homes = ("openblas-pthread", "openblas64-pthread", "blis-pthread")
    scope = ["--shared", *(word for home in homes for word in ("--prefix", debian(home)))]
    caller = scene / "tree/caller"
    return {
        "detect": [*scope, "--json"],
        "gen-preload": [*scope, "--lazy", "-o", out / "with-blas"],
        "run": [*scope, "--report", "--", caller],
        "check": scope,
        "test": [*scope, "--routine", "dgemv"],
        "bench": [*scope, "--interface", "lp64", "--routine", "dgemm", "--size", 9, "--time", 0.02],
        "inspect": [caller],
        "ship": [scene / "tree", "--from", scene / "env", "-o", out],
    }.get(command, [*scope, "-o", out])


def assert_usual_or_explained(command, done, out):
    said = done.stdout + done.stderr
    if done.returncode:
        assert done.returncode == 3, said
        assert re.search("machine-failed|output-unwritable", said), said
        assert command == "detect" or not (out.exists() and contents_of(out))
    elif command == "detect":
        assert json.loads(done.stdout)["backends"][0]["id"] == USUAL
    elif command == "run":
        assert done.stdout == programs.RIGHT
        assert f"({USUAL})" in said or "record-incomplete" in said
    elif command == "bench":
        assert re.search(rf"\d[= ] {USUAL} ", said) and "left out" not in said, said
    elif command not in ("inspect", "ship"):
        assert f"Backend  {USUAL} (" in said


FAULTS = {
    "full-disk": lambda place: [faults.temporary_folder(place, f"size={k}k") for k in (8, 300)],
    "no-inodes": lambda place: [faults.temporary_folder(place, "nr_inodes=6")],
    "memory": lambda _: [faults.memory_limit(megabytes) for megabytes in (90, 200, 330)],
    "processes": lambda _: [faults.process_limit(count) for count in (1, 3, 5, 8)],
    "files": lambda _: [("prlimit", "--nofile=12"), ("prlimit", "--fsize=20000")],
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("command", COMMANDS.split())
def test_each_command_under_each_fault(tmp_path, scene, command, fault):
    for at, words in enumerate(FAULTS[fault](tmp_path / "tmp")):
        out, env = tmp_path / f"out{at}", {"XDG_CACHE_HOME": tmp_path / f"cache{at}", **QUICK}
        done = under(words, command, *words_for(command, scene, out), env=env)
        assert_usual_or_explained(command, done, out)


def test_gen_cmake_at_many_sizes_of_a_temporary_folder(tmp_path):
    debian("openblas64-pthread")
    statuses = set()
    for size in [*range(100, 500, 40), *range(500, 2049, 140)]:
        fault = faults.temporary_folder(tmp_path / "tmp", f"size={size}k")
        out = tmp_path / str(size)
        done = under(fault, "gen-cmake", "--shared", "--vendor", "openblas", "-o", out)
        assert_usual_or_explained("gen-cmake", done, out)
        assert done.returncode == 0 or "No space left" in done.stderr
        statuses.add(done.returncode)
    assert statuses == {0, 3}


@pytest.mark.parametrize("command", COMMANDS.split())
def test_an_ordinary_user_with_a_read_only_home(tmp_path, scene, command):
    (tmp_path / "home").mkdir(0o555)
    env = {"HOME": tmp_path / "home", "XDG_CACHE_HOME": None, "TMPDIR": tmp_path, **QUICK}
    words = words_for(command, scene, tmp_path / "out")
    done = under(faults.ordinary_user(), command, *words, env=env, status=0)
    assert_usual_or_explained(command, done, tmp_path / "out")


def test_a_user_with_no_home_at_all(tmp_path, scene):
    env = {"HOME": None, "XDG_CACHE_HOME": None, "TMPDIR": tmp_path}
    done = under(faults.ordinary_user(), "run", *words_for("run", scene, tmp_path), env=env)
    assert done.stdout == programs.RIGHT


@pytest.mark.x86_64
def test_mkl_under_a_memory_limit(tmp_path):
    words = ("gen-cmake", "--prefix", prefix("mkl"), "-o")
    blasprobe(*words, tmp_path / "usual")
    done = under(faults.memory_limit(976), *words, tmp_path / "limited")
    if done.returncode:
        assert done.returncode == 3
        assert "ulimit -v" in done.stderr
    else:
        assert saved_in(tmp_path / "limited")["id"] == saved_in(tmp_path / "usual")["id"]


def test_a_temporary_folder_that_runs_no_programs(tmp_path, scene):
    fault = faults.temporary_folder(tmp_path / "tmp", "noexec")
    words = ("gen-cmake", *words_for("gen-cmake", scene, tmp_path / "out"))
    assert f"Backend  {USUAL} (" in under(fault, *words, status=0).stdout
    refusal = under(fault, *words, env={"XDG_CACHE_HOME": tmp_path / "tmp"}, status=3)
    assert "noexec" in refusal.stderr


def test_a_full_output_folder_keeps_the_old_set(tmp_path):
    words = ("gen-cmake", "--lib", programs.openblas(), "-o", tmp_path / "out")
    blasprobe("gen-cmake", "--lib", programs.netlib(), "-o", tmp_path / "old")
    fill = "cp -r ../old/. . && { cat /dev/zero > .full 2>/dev/null; truncate -s -9000 .full; }"
    compare = ("sh", "-c", '"$@"; s=$?; rm out/.full; diff -r old out && exit $s', "sh")
    fault = (*faults.mounted(tmp_path / "out", "size=400k", fill), *compare)
    assert "No space left" in under(fault, *words, status=3, cwd=tmp_path).stderr


def test_a_report_on_a_full_disk_says_that_it_is_incomplete(tmp_path, scene):
    words = ("run", *words_for("run", scene, tmp_path))
    blasprobe(*words)
    for size in (4, 40):
        fault = faults.temporary_folder(tmp_path / "tmp", f"size={size}k")
        said = under(fault, *words, status=0, env={"TMPDIR": tmp_path / "tmp"}).stderr
        assert "record-incomplete" in said
        assert "nothing-moved" not in said


@pytest.mark.parametrize("command", ["gen-cmake", "gen-env", "gen-pkgconfig", "gen-preload"])
def test_a_kill_at_any_moment_leaves_the_old_set_or_the_new(tmp_path, scene, command):
    out, env = tmp_path / "out", {"TMPDIR": tmp_path / "tmp", **QUIET_KERNEL}
    env["TMPDIR"].mkdir()
    words = (command, *words_for(command, scene, out), *["--replace"] * (command != "gen-preload"))
    blasprobe(*words, "--vendor", "blis", env=env)
    old = contents_of(out)
    seen = []
    moments = [lambda seconds, _, delay=delay: seconds > delay for delay in (0.2, 0.4, 0.6)]
    moments += [lambda _, children: "cc1" in children, lambda _, children: "ld" in children]
    for moment in moments:
        signalled(signal.SIGKILL, moment, *words, env=env)
        seen.append(contents_of(out))
    blasprobe(*words, env=env)
    assert old != contents_of(out)
    assert all(state in (old, contents_of(out)) for state in seen)
    assert [*out.glob(".blasprobe-update*"), *env["TMPDIR"].iterdir()] == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_an_interrupted_build_leaves_no_compiler_running(tmp_path, scene, number):
    env = {"XDG_CACHE_HOME": tmp_path / "cache", "TMPDIR": tmp_path / "tmp"}
    env["TMPDIR"].mkdir()
    words = ("build", *words_for("build", scene, tmp_path / "ad"))

    def compiling(_, children):
        return children.count("cc1plus") > 1

    status, said = signalled(number, compiling, *words, env=env)
    assert status == (-number if number == signal.SIGKILL else 128 + number)
    assert "Traceback" not in said
    assert not contents_of(tmp_path / "ad")
    if number == signal.SIGKILL:
        blasprobe("detect", "--lib", programs.netlib(), env=env)
    assert list(env["TMPDIR"].iterdir()) == []


@pytest.mark.parametrize(
    ("name", "contents", "option", "limit"),
    [
        ("backend.json", b'{"schema": 1, "backends": [' + b"[]," * 20_000_000, "--from", "16 MB"),
        ("backend.json", b"[" * 200_000, "--from", "nested too deeply"),
        ("libblas.so", b"INPUT(" + b"x.so " * 12_000_000 + b")", "--lib", "64 KB"),
    ],
    ids=["large", "deep", "script"],
)
def test_input_beyond_a_limit_is_refused_within_1_gb(tmp_path, name, contents, option, limit):
    (tmp_path / name).write_bytes(contents)
    assert (
        limit
        in under(faults.memory_limit(1024), "detect", option, tmp_path / name, status=3).stderr
    )


def test_linker_scripts_that_branch_are_each_read_once(tmp_path):
    shutil.copy(programs.netlib(), tmp_path / "real.so")
    for level in range(8):
        names = [f"{level - 1}-{n}.so" for n in range(30)] if level else ["real.so"]
        for n in range(30):
            (tmp_path / f"{level}-{n}.so").write_text(f"INPUT({' '.join(names)})")
    (tmp_path / "8.so").write_text("INPUT(7-0.so)")
    blasprobe("detect", "--lib", tmp_path / "7-0.so")
    assert "more than 8" in blasprobe("detect", "--lib", tmp_path / "8.so", status=3).stderr
