"""BLASPROBE_DEBUG=1 traces each command."""

import sys

import pytest

from tests.support.shell import run

TRACED = """import sys
from pathlib import Path
from blasprobe.host import process
from blasprobe.host.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "it's a file").write_text("1 ")
    command = ["sh", "-c", 'cat "$1" -; echo "$ADDED"', "sh", "it's a file"]
    print(process.run(command, cwd=folder, stdin="2\\n3 ", env={"ADDED": "$4 `5`"}).stdout, end="")
"""


def test_a_shell_can_repeat_the_trace(tmp_path):
    env = {"BLASPROBE_DEBUG": "1", "TMPDIR": tmp_path, "A_TOKEN": "private"}
    traced = run(sys.executable, "-c", TRACED, env=env)
    assert traced.stdout == "1 2\n3 $4 `5`\n"
    assert run("sh", "-ec", traced.stderr).stdout == traced.stdout
    assert "private" not in traced.stderr


@pytest.mark.parametrize("value", ["", "0"])
def test_nothing_is_traced_or_kept_unless_asked(tmp_path, value):
    env = {"BLASPROBE_DEBUG": value, "TMPDIR": tmp_path}
    assert run(sys.executable, "-c", TRACED, env=env).stderr == ""
    assert list(tmp_path.iterdir()) == []
