"""Windows as the host, under Wine; Wine as an emulator; and what stands in for macOS's ways."""

import os
import re
import shutil
import signal
import sys

import pytest

from blasprobe import api
from blasprobe.binary import read_binary
from blasprobe.detect.probe import load_trial
from blasprobe.host import process, system
from blasprobe.platforms import imports
from tests.support import foreign, real
from tests.support.foreign import windows_path
from tests.support.shell import blasprobe, run

IMPORTS_ALL = """import importlib, pkgutil, blasprobe
for module in pkgutil.walk_packages(blasprobe.__path__, "blasprobe.", lambda name: None):
    if not module.name.endswith(("__main__", ".posix")):
        try:
            importlib.import_module(module.name)
        except ImportError as error:
            print(error)
"""
FAULTY = """void dgemm_(void) {} void ddot_(void) {}
void dcopy_(void) { %s; }
"""


def test_the_portable_tests_pass(wine, tmp_path):
    (tmp_path / "scipy-openblas32").symlink_to(real.prefix("windows-scipy-openblas32"))
    options = ["-q", "--confcutdir=tests/portable", "-p", "no:cacheprovider"]
    env = {"BLASPROBE_TEST_BACKENDS": windows_path(tmp_path), "BLASPROBE_TIME_LIMIT": 120}
    ran = wine.python("-m", "pytest", *options, "tests/portable", env=env, cwd=foreign.CHECKOUT)
    assert " passed in " in ran.stdout
    assert "skipped" not in ran.stdout


def test_everything_imports_but_the_derivatives(wine):
    assert wine.python("-c", IMPORTS_ALL).stdout == "blasprobe.ad is not offered on Windows\n"


def test_what_windows_lacks_is_refused_in_one_line(wine):
    (line,) = wine.blasprobe("run", status=2).stderr.splitlines()
    assert "run is not offered on Windows" in line


@pytest.mark.parametrize("words", ["test", "check --deep", "flags --backend fastest"])
def test_so_is_what_a_target_lacks(words, tmp_path):
    refused = blasprobe(*words.split(), "--cc", foreign.mingw(), status=2, cwd=tmp_path)
    (line,) = refused.stderr.splitlines()
    assert "is not offered for Windows" in line


def test_a_library_that_crashes_or_lacks_a_dll_fails_alone(wine, tmp_path):
    def build(name, source, *words):
        output = tmp_path / f"lib{name}blas.dll"
        run(foreign.mingw(), "-shared", "-xc", "-", "-xnone", *words, "-o", output, stdin=source)
        return output

    build("crash", FAULTY % "*(volatile int *)0 = 0")
    gone = build("gone", "void helper(void) {}")
    build("needy", FAULTY % "void helper(void); helper()", gone)
    gone.unlink()
    prefixes = (f"--prefix={windows_path(p)}" for p in (tmp_path, real.prefix("windows-numpy")))
    ran = wine.blasprobe("detect", *prefixes, compiler=False, env={"BLASPROBE_TIME_LIMIT": 120})
    assert re.search(r"openblas64-numpy .* proven\n", ran.stdout)
    assert "libgoneblas.dll" in ran.stderr
    assert "crashed with an access violation (0xC0000005) in dcopy_" in ran.stderr


def test_a_server_that_a_program_leaves_behind_is_neither_awaited_nor_ended():
    """An imitation of wineserver, which detaches itself and keeps its stderr."""
    starter = """import subprocess
print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)"""
    outcome = process.run([sys.executable, "-c", starter], timeout=300)
    os.kill(int(outcome.stdout), signal.SIGKILL)  # raises if it has gone
    assert outcome.status == 0


def test_a_time_limit_ends_a_program_under_wine_and_no_other(wine):
    sleeper = [shutil.which("wine"), real.prefix("windows-python") / "python.exe", "-S", "-c"]
    with process.started([*map(str, sleeper), "input()"], {}) as other:
        stopped = process.attempt([*sleeper, "import time; time.sleep(600)"], timeout=0.5)
        assert stopped.status is None
        os.write(other.input, b"\n")
        assert other.wait() == 0


def test_a_dll_does_not_lend_a_program_its_printf():
    """With an older MinGW that printf would be called, and would write to another stdout."""
    binary = read_binary(path := foreign.library("windows-conda-openblas"))
    contents = imports.Contents(libraries=[imports.Library(path, binary)])
    archive = imports.imports_for("pe").files("x86_64", contents, "stub", "a.a")["a.a"]
    assert "printf" in binary.defined
    assert (b"\0__imp_printf\0" in archive, b"\0__imp_dgemm_\0" in archive) == (False, True)


def test_a_pair_of_libraries_is_proven_where_a_process_cannot_fork(monkeypatch):
    monkeypatch.setattr(system, "CAN_FORK", False)
    monkeypatch.setattr(load_trial, "_serve_by_forks", None)
    (backend,) = api.detect(lib=real.any_lapack(), project=None)
    assert (backend.status, backend.complex_return) == ("proven", "value")
    assert "cheev" in backend.tested
