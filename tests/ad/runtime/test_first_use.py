"""The runtime that Python builds for itself, and what its caller sees meanwhile."""

import collections
import os
import pty
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from blasprobe import ad
from blasprobe.ad.runtime import first_use
from blasprobe.ad_runtime.table import PYTHON_RULES, RULES
from blasprobe.core import BlasprobeError, Code, Unsuitable
from tests.support.shell import run

DETERMINANT = "import numpy as n; from blasprobe import ad; print(ad.grad(n.linalg.det)(n.eye(1)))"
OBSTACLE = "from blasprobe.ad.runtime import native; print(native.obstacle())"


def until_it_has_kept(count, folder, child):
    while len(list(folder.glob("*"))) < count and child.poll() is None:
        time.sleep(0.05)


def everything_from(terminal):
    said = b""
    try:
        while chunk := os.read(terminal, 4096):
            said += chunk
    except OSError:  # its other end is closed
        pass
    os.close(terminal)
    return said.decode()


def test_it_is_announced_resumed_shared_and_then_silent(tmp_path):
    log, compiler = tmp_path / "compiled", tmp_path / "c++"
    log.touch()
    compiler.write_text(f'#!/bin/sh\nc++ "$@" && for last; do :; done && echo "$last" >>{log}\n')
    compiler.chmod(0o755)
    env = os.environ | {"CXX": str(compiler), "CXXFLAGS": "-O0", "TERM": "xterm"}
    env |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "BLASPROBE_AD": ""}
    objects = tmp_path / "cache/blasprobe/ad/objects"

    def start(stderr=subprocess.PIPE):
        command = [sys.executable, "-c", DETERMINANT]
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=stderr, text=True)

    def compiled():
        return [Path(line).name for line in log.read_text().splitlines() if line.endswith(".o")]

    for ending, enough in ((signal.SIGKILL, 4), (signal.SIGINT, 8)):
        child = start()
        until_it_has_kept(enough, objects, child)
        child.send_signal(ending)
        assert re.match(r"blasprobe: building the AD runtime on \S+ \(/", child.communicate()[1])
        assert child.returncode == -ending
    before, kept = len(compiled()), len(list(objects.glob("*")))
    next(objects.iterdir()).write_bytes(b"half an object")

    terminal, screen = pty.openpty()
    children = [start(screen), start(), start()]
    os.close(screen)
    assert "Compiling" in everything_from(terminal)
    assert [child.communicate()[0] for child in children] == ["[[1.]]\n"] * 3
    counts = collections.Counter(compiled()[before:])
    assert set(counts.values()) == {1}
    assert len(counts) <= len(list(objects.glob("*"))) - kept + 2 + os.cpu_count()
    assert "sweeps.cpp.o" not in counts

    calls = log.read_text()
    later = run(sys.executable, "-c", DETERMINANT, env=env | {"JOB": "2"}, cwd=tmp_path)
    assert (later.stdout, later.stderr, log.read_text()) == ("[[1.]]\n", "", calls)


@pytest.mark.parametrize("variable", ["CC", "CXX"])
def test_without_a_compiler_the_remedy_names_no_option(tmp_path, variable):
    env = {variable: "no-such-compiler", "XDG_CACHE_HOME": tmp_path, "BLASPROBE_AD": None}
    said = run(sys.executable, "-c", OBSTACLE, env=env).stdout
    assert "compiler was found" in said
    assert "environment variables CC and CXX" in said
    assert "--cc" not in said


def test_a_cache_that_cannot_be_made_is_an_obstacle(tmp_path):
    (tmp_path / "file").touch()
    env = {"XDG_CACHE_HOME": tmp_path / "file", "BLASPROBE_AD": None}
    assert "XDG_CACHE_HOME" in run(sys.executable, "-c", OBSTACLE, env=env).stdout


def test_a_commands_option_comes_with_its_command():
    with pytest.raises(BlasprobeError) as caught, first_use.python_remedies():
        raise Unsuitable(Code.INTERFACE_UNKNOWN, "no width", fix="state it with --interface lp64")
    assert re.search("blasprobe build .* BLASPROBE_AD.* --interface", caught.value.finding.fix)


def test_it_has_every_rule_that_a_front_end_names():
    text = "".join(path.read_text() for path in Path(ad.__file__).parent.rglob("*.py"))
    left_out = {rule.family for rule in RULES if rule not in PYTHON_RULES}
    words_for_other_things = {"copy", "her"}
    assert left_out & set(re.findall(r'"(\w+)"', text)) == words_for_other_things
