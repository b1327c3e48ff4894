"""Children are started, fed, timed and ended alike on every system."""

import os
import subprocess
import sys
import time

import pytest

from blasprobe.core import ToolFailed
from blasprobe.host import process, system
from blasprobe.host.limits import describe_ending

# Holds a lock for as long as it lives, and says when it has it.
HOLDER = """import sys, time
from pathlib import Path
from blasprobe.host import system
with system.locked(Path(sys.argv[1]), wait=True):
    print("held", flush=True)
    time.sleep(600)
"""
STARTS_HOLDER = f"""import subprocess, sys, time
holder = subprocess.Popen([sys.executable, "-c", {HOLDER!r}, sys.argv[1]], stdout=subprocess.PIPE)
print(holder.stdout.readline().decode().strip(), flush=True)
"""


def python(source, *words, **options):
    return process.attempt([sys.executable, "-c", source, *words], **options)


def ending(outcome):
    return outcome.status, outcome.stdout, outcome.stderr


def is_released(lock):
    for _ in range(300):
        try:
            with system.locked(lock, wait=False):
                return True
        except BlockingIOError:
            time.sleep(0.1)
    return False


def test_much_text_passes_both_ways_with_its_accents_and_without_carriage_returns():
    echo = """import sys
for line in sys.stdin.buffer:
    for stream in sys.stdout, sys.stderr:
        stream.buffer.write(line[:-1] + b"\\r\\n")"""
    text = f"{'déjà ' * 100}\x1a 行\n" * 400
    assert ending(python(echo, stdin=text)) == (0, text, text)


def test_words_arrive_as_they_are():
    words = ["a b", "", 'say "x"', "c:\\end\\", "c:\\my end\\", "%PATH%", "$x", "é"]
    assert python("import sys; print(ascii(sys.argv[1:]))", *words).stdout.strip() == ascii(words)
    assert system.split_words(system.join_words(words[:2] + words[5:])) == words[:2] + words[5:]


def test_a_child_need_not_read_its_input():
    assert python("print(1)", stdin="x" * 10**6).stdout == "1\n"


def test_a_time_limit_keeps_what_was_printed():
    sleeper = "import time; print('so far', flush=True); time.sleep(600)"
    outcomes = (
        process.attempt([sys.executable, "-S", "-c", sleeper], timeout=limit)
        for limit in (0.5, 4, 30)
    )
    assert ending(next(ran for ran in outcomes if ran.stdout))[:2] == (None, "so far\n")


def test_nothing_outlives_the_call(tmp_path):
    assert ending(python(STARTS_HOLDER, tmp_path / "lock"))[:2] == (0, "held\n")
    assert is_released(tmp_path / "lock")


def test_nothing_outlives_a_killed_caller(tmp_path):
    caller = f"""import sys
from blasprobe.host import process
command = [sys.executable, "-c", {STARTS_HOLDER + "time.sleep(600)"!r}, sys.argv[1]]
process.run(command, on_line=lambda line: print(line, flush=True))"""
    command = [sys.executable, "-c", caller, tmp_path / "lock"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline().strip() == b"held"
            with pytest.raises(BlockingIOError), system.locked(tmp_path / "lock", wait=False):
                pass
        finally:
            child.kill()
    assert is_released(tmp_path / "lock")


def test_a_crash_is_told_from_an_exit_status():
    crashed = python("import faulthandler; faulthandler._read_null()").status
    assert crashed < 0
    assert any(cause in describe_ending(crashed) for cause in ("access violation", "signal 11"))
    assert [python(f"import os; os._exit({n})").status > 0 for n in (5, -1)] == [True, True]


def test_a_program_in_the_working_folder_is_not_taken_for_one_on_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))
    for name in ("planted", "planted.exe"):
        (tmp_path / name).write_bytes(b"")
        (tmp_path / name).chmod(0o755)
    with pytest.raises(ToolFailed, match="cannot run planted: No such file"):
        process.run(["planted"])


def test_a_programs_path_stays_whole(tmp_path):
    program = tmp_path / "Program Files" / "cc"
    program.parent.mkdir()
    program.with_suffix(system.PROGRAM_SUFFIX).touch()
    assert system.split_command(str(program)) == (str(program),)
    assert system.split_command(f'"{program}" -m64') == (str(program), "-m64")


def test_the_users_shell_takes_a_command_with_variables(tmp_path, monkeypatch):
    monkeypatch.delenv("SHELL", raising=False)
    monkeypatch.setenv("PROMPT", "$P$G")  # as cmd.exe does
    (tmp_path / "show.py").write_text("import os; print(os.environ['A'], os.environ['B'])")
    command = system.join_words([sys.executable, "show.py"])
    lines = "&&".join(system.with_variables({"A": "1", "B": "my blas"}, command))
    shown = subprocess.check_output(lines, shell=True, cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert shown.strip() == b"1 my blas"
