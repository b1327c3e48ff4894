"""The compiler, the machine that it builds for, and how its programs are run."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from blasprobe.core import BadInput, Code, Target, ToolFailed
from blasprobe.host import inputs, process
from blasprobe.host.scratch import scratch_folder
from blasprobe.host.system import MACHINE, machine_name, split_command
from blasprobe.platforms import compiler_inputs, drivers
from blasprobe.platforms.linkers import GnuLinker
from blasprobe.platforms.systems import GLIBC, MACOS, MUSL, WINDOWS, System, default_system

_CXX_OF = {
    "clang": "clang++",
    "gcc": "g++",
    "icx": "icpx",
    "icc": "icpc",
    "nvc": "nvc++",
    "pgcc": "pgc++",
    "fcc": "FCC",
    "xlc": "xlC",
    "mpicc": "mpicxx",
    "craycc": "crayCC",
    "cc": "c++",
}
_C_OF = {cxx: c for c, cxx in _CXX_OF.items()} | {"mpic++": "mpicc"}
_NAMES = "|".join(map(re.escape, [*_CXX_OF, *_C_OF]))
# As in aarch64-linux-gnu-gcc-12, armclang or xlc_r, and not as in sccache or distcc.
_COMPILER = re.compile(rf"(.*-|arm|amd|mpi(?=i)|)({_NAMES})([-_.\d].*|px|)")
_LOOSE_ARITHMETIC = re.compile(
    r"--?f?(fast-math|unsafe-math-optimizations|finite-math-only|associative-math|reciprocal-math)"
    r"|-f(no-(signed-zeros|honor-\w+)|cx-limited-range|approx-func)|-mdaz-ftz"
    r"|-f?fp-model=(fast|aggressive).*"
)


def with_strict_arithmetic(words: Iterable[str]) -> tuple[str, ...]:
    """The words, less the options that drop NaN checks or make a process flush subnormals."""
    kept = (word for word in words if not _LOOSE_ARITHMETIC.fullmatch(word))
    return tuple("-O3" if word == "-Ofast" else word for word in kept)


def _in_language(words: Sequence[str], language: str) -> tuple[str, ...] | None:
    """The command with its compiler's sibling for "C" or "C++", or None if its name is unknown."""
    for at, word in enumerate(words):
        folder, name = os.path.split(word)
        if not word.startswith("-") and (found := _COMPILER.fullmatch(name)):
            c = _C_OF.get(found[2], found[2])
            sibling = found[1] + (c if language == "C" else _CXX_OF[c]) + found[3]
            if sibling == name:
                return tuple(words)
            path = os.path.join(folder, sibling)
            _first_found(language, [(path,)], "gcc" if language == "C" else "g++", "--cc")
            return (*words[:at], path, *words[at + 1 :])
    return None


class Toolchain:
    """The tools that build for one target. Each is looked for when it is first needed."""

    def __init__(self, target: Target) -> None:
        self.target = target
        if target.emulator:
            inputs.doubt("an emulator may run its programs anywhere")
        if target.sysroot:
            inputs.consulted(target.sysroot)
        if target.sysroot and not target.sysroot.is_dir():
            raise BadInput(
                Code.PATH_MISSING,
                f"the sysroot {target.sysroot} is not a folder",
                fix="correct --sysroot",
            )
        if target.emulator and not inputs.which(target.emulator[0]):
            raise ToolFailed(
                Code.TOOL_MISSING,
                f"the emulator {target.emulator[0]} was not found",
                evidence=[f"looked on PATH: {os.environ.get('PATH', '')}"],
                fix="install it (apt install qemu-user, or wine), or correct --emulator",
            )

    @property
    def cc(self) -> tuple[str, ...]:
        command = self._cc
        if inputs.is_recording():
            compiler_plan(self.target)
        return command

    @functools.cached_property
    def _cc(self) -> tuple[str, ...]:
        named = self.target.cc or _from_variable("CC")
        named = _in_language(named, "C") or named  # g++ would take our C sources for C++
        options = [named] if named else [tuple(n.split()) for n in default_system().compilers]
        return (*_first_found("C", options, "gcc", "--cc"), *self._sysroot_flags)

    @functools.cached_property
    def cxx(self) -> tuple[str, ...]:
        """The C++ compiler that goes with `cc`."""
        if not self.target.cc and (named := _from_variable("CXX")):
            return (*_first_found("C++", [named], "g++", "CXX"), *self._sysroot_flags)
        if command := _in_language(self.cc, "C++"):
            return command
        return (*_first_found("C++", [("c++",)], "g++", "CXX"), *self._sysroot_flags)

    @property
    def _sysroot_flags(self) -> list[str]:
        return [f"--sysroot={self.target.sysroot}"] if self.target.sysroot else []

    def require_compiler(self) -> None:
        """Raises if there is no C compiler, before any other work is done."""
        _ = self.cc

    @property
    def has_compiler(self) -> bool:
        try:
            return bool(self.cc)
        except ToolFailed:
            return False

    @property
    def _is_named(self) -> bool:
        """If no compiler was named, the target is the host, as finding needs none."""
        return bool(self.target.cc or (os.environ.get("CC") and self.has_compiler))

    @functools.cached_property
    def _triplet(self) -> str:
        if drivers.is_microsoft(self.cc):
            triplet = drivers.microsoft_triplet(self.cc)
        else:
            answer = process.run([*self.cc, "-dumpmachine"], timeout=60)
            triplet = answer.check("asking the compiler for its target", "correct --cc").stdout
        if not re.fullmatch(r"\w+(-.*)?", triplet := triplet.strip()):
            raise ToolFailed(
                Code.TOOL_FAILED, f"{self.cc[0]} is not a C compiler", fix="correct --cc, or CC"
            )
        return triplet

    @functools.cached_property
    def machine(self) -> str:
        if not self._is_named:
            return MACHINE
        machine = machine_name(self._triplet.partition("-")[0])
        return "i386" if machine == "x86_64" and "-m32" in self.cc else machine

    @functools.cached_property
    def system(self) -> System:
        if not self._is_named:
            return default_system()
        if re.search("mingw|windows|cygwin|msys", self._triplet):
            return WINDOWS
        if re.search("darwin|macos", self._triplet):
            return MACOS
        return MUSL if "musl" in self._triplet or self._wraps_for_musl else GLIBC

    @functools.cached_property
    def _wraps_for_musl(self) -> bool:
        """musl-gcc names the target of the compiler that it wraps, and knows its folders too."""
        plan = compiler_plan(self.target)
        return "musl" not in self._triplet and any("/ld-musl-" in w for w in plan.link_command)

    @functools.cached_property
    def linker(self) -> GnuLinker:
        has_several = self.system is WINDOWS and self.has_compiler
        return self.system.linker_for(self._triplet if has_several else "")

    @property
    def cross(self) -> bool:
        """Whether this machine cannot run the target's programs by itself."""
        return self.machine != MACHINE or self.system.format != default_system().format

    @property
    def is_native(self) -> bool:
        """Whether this Python could load the target's libraries."""
        return self.machine == MACHINE and self.system is default_system()

    @functools.cached_property
    def frameworks(self) -> Path | None:
        """The folder of the system's frameworks, in the SDK that the compiler uses."""
        if self.system is not MACOS:
            return None
        words = self.cc if self._is_named else ()
        named = (after for before, after in itertools.pairwise(words) if before == "-isysroot")
        sdk = next(named, None) or self.target.sysroot or os.environ.get("SDKROOT") or usual_sdk()
        return Path(sdk, "System/Library/Frameworks").absolute() if sdk else None

    @property
    def runner(self) -> tuple[str, ...] | None:
        """The words before a program that it built, or None if nothing may be run."""
        if not self.target.run or (self.cross and not self.target.emulator):
            return None
        return self.target.emulator

    @functools.cached_property
    def library_folders(self) -> list[Path]:
        """Where the compiler finds libraries by name, in its order."""
        if drivers.is_microsoft(self.cc):
            listed = os.environ.get("LIB", "").split(";")
        elif self.system is MUSL and self._wraps_for_musl:
            listed = compiler_plan(self.target).library_folders
        else:
            said = process.run([*self.cc, "-print-search-dirs"], timeout=60, env={"LC_ALL": "C"})
            line = re.search(r"^libraries: =?(.*)", said.stdout, re.MULTILINE)
            listed = line[1].strip().split(os.pathsep) if line else []
        inputs.consulted(*filter(None, listed))
        folders = map(os.path.realpath, filter(None, listed))
        return [Path(name) for name in dict.fromkeys(folders) if os.path.isdir(name)]

    @functools.cached_property
    def has_c_library(self) -> bool:
        """False for a cross compiler without the target's headers. It can still link."""
        if not self.cross or self.runner is not None:
            return True
        return self.run("-fsyntax-only", "-xc", "-", stdin="#include <stdio.h>\n").status == 0

    @functools.cached_property
    def _include_folders(self) -> list[str]:
        return compiler_inputs.include_folders(self.cc)

    def run(
        self, *words: str | Path, stdin: str = "", env: Mapping[str, str] = {}
    ) -> process.Outcome:
        """Compiles or links, and records the headers and libraries that this reads."""
        own = [word for word in map(str, words) if word not in self.system.ignored_options]
        if drivers.is_microsoft(self.cc):
            return drivers.run_microsoft(self.cc, own, stdin, env)
        command = [*self.cc, *own]
        if not inputs.is_recording():
            return process.run(command, stdin=stdin, env=env)
        compiler_inputs.consult_libraries(command, compiler_plan(self.target))
        with compiler_inputs.watching_headers(self._include_folders, command) as watch:
            return process.run([*command, *watch], stdin=stdin, env=env)

    def program_file(self, name: str) -> str:
        """The name under which the compiler leaves an output. MinGW's adds an ending by itself."""
        return name if Path(name).suffix else name + self.system.program_suffix

    def on_target(self, path: Path) -> Path:
        """Where a program finds this file when it runs."""
        root = self.target.sysroot and self.target.sysroot.absolute()
        return "/" / path.relative_to(root) if root and path.is_relative_to(root) else path

    def compile(self, source: str, *flags: str) -> bytes:
        """The position-independent object that this C source gives; with -E, its expansion."""
        with scratch_folder() as scratch:
            output = Path(scratch, "output.o")
            words = ["-O2", "-fPIC", *flags, "-xc", "-c", "-", "-o", str(output)]
            self.run(*words, stdin=source).check("compiling generated code")
            return output.read_bytes()

    def link(
        self, sources: Mapping[str, str | bytes], *flags: str, first: Sequence[str] = ()
    ) -> bytes:
        """The file that the compiler makes of `first`, these files and `flags`, in that order."""
        with scratch_folder() as scratch:
            files = list(first)
            for name, contents in sources.items():
                path = Path(scratch, name)
                path.write_bytes(os.fsencode(contents))
                files += self.linker.source(path)
            output = Path(scratch, self.program_file("output"))
            self.run("-o", output, *files, *flags).check("linking generated code")
            return output.read_bytes()

    def renamed(self, code: bytes, names: Mapping[str, str]) -> bytes:
        """An object, with new names for these symbols."""
        if self.system is WINDOWS:  # Microsoft's tools have no objcopy
            from blasprobe.binary.writers import coff

            return coff.renamed(code, names)
        answer = process.run([*self.cc, "-print-prog-name=objcopy"], timeout=60)
        objcopy = answer.stdout.strip() or "objcopy"
        with scratch_folder() as scratch:
            path = Path(scratch, "member.o")
            path.write_bytes(code)
            options = (f"--redefine-sym={old}={new}" for old, new in names.items())
            process.run([inputs.which(objcopy) or objcopy, *options, path]).check(
                "renaming symbols"
            )
            return path.read_bytes()


@inputs.observation
def compiler_plan(target: Target) -> compiler_inputs.Plan:
    return compiler_inputs.plan_of(Toolchain(target)._cc)


@inputs.observation
def usual_sdk() -> str | None:
    """The SDK that Apple's tools use. Without the tools, xcrun would offer to install them."""
    if default_system() is not MACOS or not inputs.which("xcode-select"):
        return None
    if process.run(["xcode-select", "-p"], timeout=60).status:
        return None
    return process.run(["xcrun", "--show-sdk-path"], timeout=60).stdout.strip() or None


def _from_variable(name: str) -> tuple[str, ...]:
    try:
        return split_command(os.environ.get(name, ""))
    except ValueError as error:
        message = f"{name} is not a command: {error}"
        raise ToolFailed(Code.TOOL_MISSING, message, fix=f"correct {name}") from error


def _first_found(
    language: str, options: list[tuple[str, ...]], package: str, setting: str
) -> tuple[str, ...]:
    for command in options:
        if inputs.which(command[0]):
            return with_strict_arithmetic(command)
    advice = default_system().compiler_advice.format(package=package)
    raise ToolFailed(
        Code.COMPILER_MISSING,
        f"no {language} compiler was found",
        evidence=[
            f"looked for {', '.join(command[0] for command in options)}",
            f"on PATH: {os.environ.get('PATH', '')}",
        ],
        fix=f"install one ({advice}), or name it with {setting}",
    )
