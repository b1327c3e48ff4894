"""Real faults of a machine, each as the words to put before a command."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.real import tool
from tests.support.shell import run

BLASPROBE = (sys.executable, "-m", "blasprobe")


def mounted(folder, options, before="true"):
    """A tmpfs there, which only the command sees. `before` is shell text, run in it first."""
    unshare = (tool("unshare"), "--mount", *(() if os.geteuid() == 0 else ("--map-root-user",)))
    if run(*unshare, "mount", "-t", "tmpfs", "tmpfs", "/mnt", status=None).returncode:
        pytest.skip("no tmpfs can be mounted here")
    folder.mkdir(parents=True, exist_ok=True)
    script = f'mount -t tmpfs -o {options} tmpfs "$0" && (cd "$0" && {before}) && exec "$@"'
    return (*unshare, "sh", "-c", script, folder)


def temporary_folder(folder, options, before="true"):
    return (*mounted(folder, options, before), "env", f"TMPDIR={folder}")


def memory_limit(megabytes):
    return (tool("prlimit"), f"--as={megabytes << 20}")


def process_limit(count):
    """Root has no such limit, so the command runs as a new user who may still read our files."""
    if os.geteuid():
        pytest.skip("only root can give a command a user of its own")
    rights = ("--inh-caps=+dac_override", "--ambient-caps=+dac_override")
    user = (f"--reuid={100_000 + os.getpid()}", "--securebits=+no_setuid_fixup")
    return (tool("setpriv"), *user, *rights, tool("prlimit"), f"--nproc={count}")


def ordinary_user():
    """One with no name and no privileges, for whom permissions count."""
    words = (tool("unshare"), "--map-user=54321", "--map-group=54321")
    if run(*words, "true", status=None).returncode:
        pytest.skip("no user namespace can be made here")
    return words


def under(fault, *arguments, status=None, **how):
    """blasprobe with this fault. Whatever comes of it, it must be explained."""
    done = run(*fault, *BLASPROBE, *arguments, status=status, **how)
    assert "Traceback" not in done.stderr, done.stderr
    assert "internal-error" not in done.stderr + done.stdout, done.stderr
    return done


def signalled(number, when, *arguments, env):
    """Sends blasprobe, and not its children, a signal once `when(seconds, children)` holds.

    Returns its status and what it printed, once nothing that it started is left.
    """
    mark = f"BLASPROBE_TEST_RUN={os.urandom(8).hex()}"
    variables = {**os.environ, **{name: str(value) for name, value in env.items()}}
    with subprocess.Popen(
        ["env", "--default-signal", mark, *BLASPROBE, *map(str, arguments)],
        env=variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        start = time.monotonic()
        while process.poll() is None and not when(time.monotonic() - start, _marked(mark)):
            time.sleep(0.01)
        process.send_signal(number)
        said = process.stderr.read()
    # Compilers that were left to themselves would take longer.
    deadline = time.monotonic() + (3 if number == signal.SIGKILL else 1)
    while _marked(mark) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert _marked(mark) == []
    return process.returncode, said


def _marked(mark):
    names = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if mark.encode() in (folder / "environ").read_bytes():
                names.append((folder / "comm").read_text().strip())
        except OSError:
            continue
    return names


def contents_of(folder):
    """What each name there reads as, without blasprobe's own hidden files."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = (name for name in names if not name.parts[0].startswith(".blasprobe"))
    return {str(name): (folder / name).read_bytes() for name in shown}
