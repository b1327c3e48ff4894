"""A folder in which C drivers are built with the user's compiler, and run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from blasprobe.core import quoting
from blasprobe.harness.ending import Ending
from blasprobe.harness.environment import driver_environment
from blasprobe.harness.loader_log import with_loader_log
from blasprobe.host import process
from blasprobe.host.limits import time_limit
from blasprobe.platforms.toolchain import Toolchain

_NATIVE = Path(__file__).with_name("native")
PLUGIN_HOST = _NATIVE / "plugin_host.c"


@dataclass(frozen=True)
class Workshop:
    """Outputs and programs are named relative to `folder`, which the caller makes and removes."""

    toolchain: Toolchain
    folder: Path

    @property
    def emulator(self) -> tuple[str, ...]:
        return self.toolchain.runner or ()

    @property
    def time_limit(self) -> float:
        """The seconds that a driver's calls may take, unless its caller knows better."""
        return time_limit(emulated=bool(self.emulator))

    def write(self, name: str, source: str) -> Path:
        (self.folder / name).write_text(source, "utf-8")
        return self.folder / name

    def _built(self, name: str) -> str:
        return str(self.folder / self.toolchain.program_file(name))

    def cc(self, output: str, *words: str | Path, env: Mapping[str, str] = {}) -> process.Outcome:
        """Compiles or links. The caller judges the outcome, often with its `check`.

        Sources may include "harness.h". The compiler runs in the user's own folder, from which
        --cc may name its files.
        """
        options = ["-w", f"-I{_NATIVE}", "-o", self._built(output)]
        return self.toolchain.run(*options, *words, env={**env, "LC_ALL": "C"})

    def compile(self, output: str, source: str | Path, *flags: str) -> str:
        """The path of a new position-independent object, for a program or a plug-in."""
        compiled = self.cc(output, "-fPIC", *flags, "-c", source)
        if compiled.status and re.search(r"std\w+\.h\W*(No such|file not found)", compiled.stderr):
            compiled.check("compiling a C program", "install the C library's headers (libc6-dev)")
        compiled.check("compiling a C program")
        return str(self.folder / output)

    def build_plugin_host(self, *link_flags: str) -> None:
        """Builds "host", which runs a plug-in. native/plugin_host.c gives its arguments."""
        flags = (*self.toolchain.linker.dlopen_library, *link_flags)
        self.cc("host", PLUGIN_HOST, *flags).check("linking a C program")

    def command(self, program: str, *arguments: str) -> tuple[str, ...]:
        return (*self.emulator, self._built(program), *arguments)

    def run(
        self,
        program: str,
        *arguments: str,
        threads: int = 1,
        variables: Mapping[str, str] = {},
        stdin: str = "",
        seconds: float | None = None,
    ) -> Ending:
        """Runs a driver to its end, in `folder`. The toolchain must allow programs to run."""
        assert self.toolchain.runner is not None

        def attempt(watch: Mapping[str, str]) -> process.Outcome:
            return process.attempt(
                self.command(program, *arguments),
                stdin=stdin,
                env=driver_environment(threads, {**variables, **watch}),
                timeout=seconds or self.time_limit,
                cwd=self.folder,
            )

        ran = with_loader_log(self.folder, attempt, self.toolchain.system)
        # The folder is gone by the time that anyone reads the loader's complaint.
        stderr = ran.stderr.replace(self._built(program), program)
        return Ending(ran.status, ran.stdout, stderr, ran.command)

    def link_empty(self, *flags: str) -> process.Outcome:
        """A link without any backend. If that fails too, the compiler is at fault."""
        return self.cc("empty", self.write("empty.c", "int main(void) { return 0; }\n"), *flags)

    def check_emulator(self) -> None:
        """Raises unless an empty program runs, so that no backend is blamed for the emulator."""
        self.link_empty().check("linking an empty C program")
        process.run(self.command("empty"), timeout=self.time_limit).check(
            "running an empty C program under the emulator",
            "correct --emulator: it must suit --cc, and qemu needs -L with the target's root",
        )


def symbol_finder(symbols: Mapping[str, str], attribute: str = "") -> str:
    """The C source of `blasprobe_find`, which gives the linked symbol for each of these names.

    It is code and not a table: an address in a program's data may be that of a stub in the program,
    which would hide the library that serves the call.
    """
    declarations, tests = [], []
    for name, symbol in symbols.items():
        assert re.fullmatch(r"[\w$]+", symbol)
        declarations.append(f"{attribute} void {symbol}(void);\n")
        tests.append(f"  if (!strcmp(name, {quoting.c(name)})) return (void *){symbol};\n")
    finder = f"void *blasprobe_find(const char *name) {{\n{''.join(tests)}  return 0;\n}}\n"
    return f"#include <string.h>\n{''.join(declarations)}{finder}"
