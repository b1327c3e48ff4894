"""The commands that every system has, on a real OpenBLAS, in folders with blanks and accents."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import ninja
import pytest

import cmake
from blasprobe.core import Target
from blasprobe.host import system
from blasprobe.platforms.toolchain import Toolchain
from tests.support import real
from tests.support.shell import blasprobe, run

PROGRAM = """#include <cblas.h>
#include <stdio.h>
void dgesv_(int *, int *, double *, int *, int *, double *, int *, int *);
int main(void) {
  int n = 2, one = 1, pivots[2], info;
  double a[] = {2, 0, 0, 4}, b[] = {6, 8};
  dgesv_(&n, &one, a, &n, pivots, b, &n, &info);
  printf("%g\\n", cblas_ddot(2, b, 1, b, 1));
}
"""
PROJECT = """cmake_minimum_required(VERSION 3.22)
project(p C)
find_package(LAPACK REQUIRED)
add_executable(p p.c)
target_link_libraries(p LAPACK::LAPACK)
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    copy = tmp_path_factory.mktemp("user") / "Mes Données"
    shutil.copytree(real.prefix("scipy-openblas32"), copy, copy_function=shutil.copy)
    return copy


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "my projé").mkdir()
    (folder / "p.c").write_text(PROGRAM)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return folder


def with_dlls(prefix):
    folders = {str(path.parent) for path in prefix.rglob("*.dll")}
    return {"PATH": os.pathsep.join([*folders, os.environ["PATH"]])}


def test_detect_needs_no_compiler_and_is_remembered(prefix, project):
    env = {"PATH": str(project), "CC": None, "BLASPROBE_DEBUG": 1, "TMPDIR": project.parent}
    time.sleep(0.1)  # a stamp that is newer is not trusted
    cold, warm = (blasprobe("detect", "--json", "--prefix", prefix, env=env) for _ in range(2))
    first = json.loads(cold.stdout)["backends"][0]
    assert (first["status"], first["interface"]) == ("proven", "lp64")
    assert warm.stdout == cold.stdout
    assert ("is from memory" in warm.stderr) == (system.NAME != "macos"), cold.stderr


def test_a_project_file_from_notepad_gates(prefix, project):
    (project / "blasprobe.toml").write_bytes('interface = "ilp64"\r\n'.encode("utf-8-sig"))
    assert "ilp64" in blasprobe("check", "--prefix", f"{prefix}{os.sep}", status=1).stdout


def test_a_cmake_project_builds_runs_and_is_inspected(prefix, project):
    blasprobe("gen-cmake", "--prefix", prefix, "--require", "lapack", "-o", "my blas")
    (project / "CMakeLists.txt").write_text(PROJECT)
    settings = {
        "MAKE_PROGRAM": Path(ninja.BIN_DIR, f"ninja{system.PROGRAM_SUFFIX}").as_posix(),
        "MODULE_PATH": (project / "my blas").as_posix(),
        "C_COMPILER": Toolchain(Target()).cc[0],
    }
    run(
        Path(cmake.CMAKE_BIN_DIR, "cmake"),
        "-GNinja",
        "-Bb",
        *(f"-DCMAKE_{k}={v}" for k, v in settings.items()),
    )
    run(settings["MAKE_PROGRAM"], "-Cb")
    program = project / f"b/p{system.PROGRAM_SUFFIX}"
    assert run(program, env=with_dlls(prefix)).stdout == "13\n"
    assert "scipy_openblas" in blasprobe("inspect", program, env=with_dlls(prefix)).stdout


def test_the_line_of_flags_builds_a_program(prefix, project):
    command = [sys.executable, "-m", "blasprobe", "flags", "--prefix", prefix]
    line = run(*command, "--require", "lapack").stdout
    program = f"p{system.PROGRAM_SUFFIX}"
    run(*Toolchain(Target()).cc, "p.c", "-o", program, *line.split())
    assert run(project / program, env=with_dlls(prefix)).stdout == "13\n"


def test_explain_reads_the_compilers_own_complaint(prefix, project):
    (project / "q.c").write_text("void dgesv_(void); int main(void) { dgesv_(); }")
    failed = run(*Toolchain(Target()).cc, "q.c", status=None)
    # As PowerShell's > writes it.
    (project / "log").write_text(failed.stdout + failed.stderr, "utf-16", newline="\r\n")
    assert "dgesv" in blasprobe("explain", "log", "--prefix", prefix, "--no-run").stdout
