"""Compiles the runtime's sources side by side, and keeps each object for any later build.

So an interrupted build resumes, and one for another backend compiles only what differs.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import as_completed
from pathlib import Path, PurePosixPath

from blasprobe.core import Code, ToolFailed
from blasprobe.host import process, system
from blasprobe.host.cache import cache_path, digest
from blasprobe.host.scratch import claimed
from blasprobe.host.threads import thread_pool
from blasprobe.platforms.toolchain import Toolchain, with_strict_arithmetic

Progress = Callable[[float, float], None]  # work done, of how much

_INCLUDE = re.compile(rb'^#include "([^"]+)"', re.MULTILINE)
# Nothing needs the C++ library. Entries see one precision's views as another's.
_FLAGS = """
    -std=gnu++17 -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti -fno-threadsafe-statics
    -fno-math-errno -fno-strict-aliasing -w
"""
# The time goes to the backend, so only loops over elements repay the optimiser's.
_LOOPS = ("elementwise", "small", "tiny", "walk", "sweeps")
# In the others, these passes of GCC's take a third of its time and gain next to nothing.
_IDLE_PASSES = """
    tree-pta tree-dse dse tree-dominator-opts thread-jumps forward-propagate cprop-registers
    if-conversion if-conversion2 tree-bit-ccp tree-sink tree-slsr tree-reassoc shrink-wrap
    ipa-pure-const ipa-reference tree-loop-optimize split-wide-types compare-elim tree-copy-prop
"""


def user_flags(variable: str) -> tuple[str, ...]:
    try:
        return with_strict_arithmetic(shlex.split(os.environ.get(variable, "")))
    except ValueError as error:
        message = f"{variable} is not a list of options: {error}"
        raise ToolFailed(Code.TOOL_FAILED, message, fix=f"correct {variable}") from error


@contextlib.contextmanager
def alone_with(subject: object) -> Iterator[None]:
    """Makes other processes wait, which then find the work done. It is safe without the lock."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            lock = cache_path("ad", subject, "lock-")
            lock.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(claimed(lock))
        yield


class Compiler:
    """The C++ compiler, with the user's CXXFLAGS."""

    def __init__(self, toolchain: Toolchain) -> None:
        self._command = toolchain.cxx
        self._flags = user_flags("CXXFLAGS")
        answer = process.run([*self._command, "-dM", "-E", "-xc++", os.devnull], timeout=60)
        self._macros = answer.check("running the C++ compiler", "correct --cc or CXX").stdout
        # The macros hold its version and its target.
        self.identity = digest(ascii((self._command, self._flags, self._macros)).encode())

    def _options(self, name: str) -> list[str]:
        has_loops = PurePosixPath(name).stem in _LOOPS
        options = [*_FLAGS.split(), "-O2" if has_loops else "-O1"]
        if "__INTEL_" in self._macros:  # these relax arithmetic unless told not to
            options.append("-fp-model=precise")
        elif "__GNUC__" in self._macros and not re.search("__clang__|__NVCOMPILER", self._macros):
            options.append("-fcx-fortran-rules")
            if not has_loops and not any(flag.startswith("-O") for flag in self._flags):
                options += ["-fira-region=one", *(f"-fno-{name}" for name in _IDLE_PASSES.split())]
        return [*options, *self._flags]

    def objects(self, sources: Mapping[str, bytes], folder: Path, progress: Progress) -> list[Path]:
        """Compiles the .cpp files among these, which lie in `folder` too."""
        by_name = {PurePosixPath(name).name: text for name, text in sources.items()}
        includes = sorted({f"-I{(folder / name).parent}" for name in sources})

        @functools.cache
        def key(name: str) -> str:
            headers = (word.decode() for word in _INCLUDE.findall(by_name[name]))
            return digest(by_name[name] + "".join(map(key, headers)).encode())

        def make(name: str) -> None:
            options, made = self._options(name), folder / f"{name}.o"
            facts = (self.identity, options, key(PurePosixPath(name).name))
            if not _fetch(facts, made):
                command = [*self._command, *options, *includes, "-c", folder / name, "-o", made]
                process.run(list(map(str, command)), env={"TMPDIR": str(folder)}).check(
                    "compiling the runtime", "use a C++17 compiler, and check CXXFLAGS"
                )
                _keep(facts, made)

        names = sorted(name for name in sources if name.endswith(".cpp"))
        # The slowest go first, so that no core is idle at the end.
        queue = sorted(names, key=lambda n: (PurePosixPath(n).stem not in _LOOPS, -len(sources[n])))
        progress(0, len(names))
        with alone_with(self.identity), thread_pool(system.processors()) as pool:
            try:
                for done, job in enumerate(as_completed([pool.submit(make, n) for n in queue]), 1):
                    job.result()
                    progress(done, len(names))
            finally:
                pool.shutdown(cancel_futures=True)
        return [folder / f"{name}.o" for name in names]


def _fetch(facts: object, target: Path) -> bool:
    try:
        seal, _, code = cache_path("ad/objects", facts).read_bytes().partition(b"\n")
    except OSError:
        return False
    return seal == digest(code).encode() and bool(target.write_bytes(code))


def _keep(facts: object, made: Path) -> None:
    """Half an entry fails its seal, and a build works without the cache."""
    with contextlib.suppress(OSError):
        entry, code = cache_path("ad/objects", facts), made.read_bytes()
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_bytes(digest(code).encode() + b"\n" + code)
