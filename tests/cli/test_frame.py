"""What every command has in common."""

import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from blasprobe.cli import COMMANDS
from fixtures import imitations
from tests.support.real import MULTIARCH, debian, prefix
from tests.support.shell import blasprobe, run

WITH_BACKEND = {
    "detect": [],
    "gen-cmake": ["-o", "out"],
    "gen-pkgconfig": ["-o", "out"],
    "flags": [],
    "gen-preload": ["-o", "out"],
    "run": ["--", sys.executable],
    "check": [],
    "build": ["-o", "out"],
    "bench": [],
}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"  blasprobe {command} " in blasprobe(command, "--help").stdout.partition("Example")[2]


def test_help_loads_nothing_heavy():
    loaded = run(sys.executable, "-X", "importtime", "-m", "blasprobe", "--help").stderr
    assert "click" in loaded
    assert not [
        n for n in ("jinja2", "rich", "elftools", "numpy", "blasprobe.detect") if n in loaded
    ]


@pytest.mark.parametrize("command", WITH_BACKEND)
def test_with_no_backend_or_a_wrong_path(tmp_path, command):
    rest = WITH_BACKEND[command]
    empty = blasprobe(command, "--prefix", tmp_path, *rest, cwd=tmp_path, status=1)
    for part in ("no BLAS library was found", f"looked in {tmp_path}", "fix:"):
        assert part in empty.stdout + empty.stderr
    wrong = blasprobe(command, "--prefix", "absent", *rest, cwd=tmp_path, status=3)
    assert "absent does not exist" in wrong.stdout + wrong.stderr
    assert not list(tmp_path.iterdir())


def test_with_nothing_installed_it_says_what_to_install(tmp_path):
    refusal = blasprobe("detect", "--sysroot", tmp_path, status=1).stderr
    assert "apt install libopenblas-dev" in refusal
    assert "ARMPL_DIR" in refusal


def test_with_no_compiler(tmp_path):
    shared, archive = debian("blas/libblas.so"), debian("openblas-pthread/libopenblas.a")
    bare = {"env": {"PATH": tmp_path, "CC": None, "CXX": None}, "cwd": tmp_path}
    assert "proven" in blasprobe("detect", "--lib", shared, **bare).stdout
    assert "from libm" in blasprobe("inspect", archive, "--symbol", "cheev_", **bare).stdout
    for command, library in (("gen-cmake", shared), ("gen-pkgconfig", archive), ("build", shared)):
        refusal = blasprobe(command, "--lib", library, "-o", "out", status=3, **bare).stderr
        for part in ("compiler was found", f"on PATH: {tmp_path}", "apt install"):
            assert part in refusal


@pytest.mark.parametrize(
    ("words", "status", "hint"),
    [
        (["detct"], 2, "did you mean detect"),
        (["detect", "--vendor", "opnblas"], 2, "did you mean openblas"),
        (["detect", "--require", "cgesd"], 2, "cgesdd"),
        (
            ["detect", "--prefix", MULTIARCH, "--no-run", "--backend", "netlb"],
            1,
            "did you mean netlib",
        ),
        (["detect", "--prefix", "/", "--lib", "x"], 2, "cannot be combined"),
        (["detect", "--vendor", "Arm_ilp64", "--interface", "lp64"], 2, "Arm_ilp64 is ilp64"),
        (["detect", "--prefix", ""], 2, "it is empty"),
        (["detect", "--cc", "no-such-cc"], 3, "looked for no-such-cc"),
        (["detect", "--emulator", "no-such-qemu"], 3, "was not found"),
        (["inspect", "/no/such/file"], 3, "does not exist"),
    ],
)
def test_mistakes_get_a_hint(words, status, hint):
    if MULTIARCH in words:
        debian("blas")
    assert hint in blasprobe(*words, status=status).stderr


def test_ordinary_variations_change_nothing():
    folder = debian("openblas64-pthread")
    clean = (
        "--prefix",
        folder,
        "--vendor",
        "openblas",
        "--interface",
        "ilp64",
        "--require",
        "cheev",
    )
    varied = (
        "--prefix",
        f"{folder}/",
        "--vendor",
        " OpenBLAS",
        "--interface",
        "ILP64",
        "--require",
        "CHEEV_",
    )
    assert blasprobe("detect", *clean).stdout == blasprobe("detect", *varied).stdout


def test_the_table_fits_and_verbose_shows_the_evidence():
    debian("openblas-pthread")
    lines = blasprobe("detect", "--prefix", MULTIARCH).stdout.splitlines()
    assert max(map(len, lines)) <= 100
    assert any(line.startswith("First: openblas-pthread ") for line in lines)
    verbose = blasprobe("detect", "-v", "--prefix", debian("blas")).stdout
    assert f"{debian('blas')}  (--prefix)" in verbose
    assert "proven: dcopy_ reads 32 bits of n" in verbose


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal(no_color, coloured):
    command = [sys.executable, "-m", "blasprobe", "detect", "--lib", debian("blas/libblas.so")]
    assert "\x1b" not in run(*command).stdout
    screen, terminal = pty.openpty()
    subprocess.run(command, stdout=terminal, env={**os.environ, "NO_COLOR": no_color}, check=True)
    assert (b"\x1b" in os.read(screen, 4096)) == coloured


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    source = f"""#include <stdio.h>
    void dgemm_(void) {{}}
    __attribute__((constructor)) void hang(void) {{
      FILE *file = fopen("{tmp_path}/part", "w");
      fprintf(file, "%d", getpid()), fclose(file);
      rename("{tmp_path}/part", "{tmp_path}/pid"), pause();
    }}"""
    library = imitations.shared_library(tmp_path / "libblas.so", source)
    (tmp_path / "tmp").mkdir()
    child = subprocess.Popen(
        [sys.executable, "-m", "blasprobe", "detect", "--lib", library],
        stderr=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(tmp_path / "tmp"), "BLASPROBE_TIME_LIMIT": "100"},
    )
    while not (tmp_path / "pid").exists():
        assert child.poll() is None
        time.sleep(0.02)
    child.send_signal(signal.SIGINT)
    assert (child.communicate()[1].strip(), child.returncode) == (b"interrupted", 130)
    assert not list((tmp_path / "tmp").iterdir())
    maps = Path(f"/proc/{(tmp_path / 'pid').read_text()}/maps")
    for _ in range(250):
        if run("cat", maps, status=None).stdout:
            time.sleep(0.02)
    assert not run("cat", maps, status=None).stdout


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("gen-c", "gen-cmake"),
        ("detect --vendor ar", "armpl"),
        ("check --require cgesd", "cgesdd"),
        ("build --backend netl", "netlib"),
    ],
)
def test_completion_in_bash(line, word):
    if "--backend" in line:
        debian("blas")
    script = f"""eval "$(_BLASPROBE_COMPLETE=bash_source blasprobe)"
    COMP_WORDS=(blasprobe {line}) COMP_CWORD={len(line.split())}
    _blasprobe_completion blasprobe; echo "${{COMPREPLY[@]}}" """
    assert word in run("bash", "-c", script).stdout.split()


@pytest.mark.x86_64
def test_a_layered_library_is_listed_by_the_choices_that_matter():
    def listed(*words):
        done = blasprobe("detect", "--prefix", prefix("mkl"), "--shared", *words)
        rows = [line.split() for line in done.stdout.splitlines() if line.endswith(" proven")]
        return [row for row in rows if row[0].startswith("mkl-")], done.stdout + done.stderr

    (few, said), (every, _) = listed(), listed("--all")
    assert few[0] == every[0]
    assert len(few) == 7 < len(every)
    assert len({(row[2], row[3].rstrip("?")) for row in few}) == 6
    assert f"--all lists {len(every) - len(few)} more" in said
    assert "An MKL ID names its layers" in said
    assert "none is needed" not in said
