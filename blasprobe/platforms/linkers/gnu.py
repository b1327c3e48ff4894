"""GNU ld and its kin, for ELF.

Each flag is a tuple of words for a compiler's command line, so that a linker may need none, or
several.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from blasprobe.core import Backend, LinkLine
from blasprobe.core.safe_paths import is_plain

Words = tuple[str, ...]


class GnuLinker:
    """GNU ld, and any linker that takes its options."""

    # The kind of file to make.
    shared: Words = ("-shared",)
    static: Words = ("-static",)
    fixed_address: Words = ("-no-pie",)
    strip: Words = ("-s",)

    # What the compiler must not add by itself.
    no_default_libraries: Words = ("-nodefaultlibs",)
    no_startup_files: Words = ("-nostartfiles",)
    no_system_files: Words = ("-nostdlib",)  # neither of those

    # The system's libraries. An older C library has the first two apart.
    dlopen_library: Words = ("-ldl",)
    thread_library: Words = ("-lpthread",)
    math_library: Words = ("-lm",)
    c_library: Words = ("-lc",)
    compiler_library: Words = ("-lgcc",)
    unwind_library: Words = ("-lgcc_s",)

    # Whether the shared libraries that follow are recorded though nothing calls them.
    keep_unused: Words = ("-Wl,--no-as-needed",)
    drop_unused: Words = ("-Wl,--as-needed",)

    # How the file is laid out, and how the loader treats it.
    bind_locally: Words = ("-Wl,-Bsymbolic",)  # its calls to itself cannot be interposed
    bind_now: Words = ("-Wl,-z,now",)
    start_first: Words = ("-Wl,-z,initfirst",)  # its constructors run before those of its needs
    never_unload: Words = ("-Wl,-z,nodelete",)
    few_segments: Words = ("-Wl,-z,noseparate-code",)
    no_text_relocations: Words = ("-Wl,-z,text",)
    no_executable_stack: Words = ("-Wl,-z,noexecstack",)
    no_relaxation: Words = ("-Wl,--no-relax",)
    inherited_run_path: Words = ("-Wl,--disable-new-dtags",)  # it serves dependencies too

    print_version: Words = ("-Wl,--version",)

    library_flag = re.compile(r"(?<![\w/.-])-l([\w+-]+)")  # finds a `library` in a text
    reads_scripts = True  # an input may be a text that names others
    may_be_gnu = True  # GNU ld reads them on any system, unlike the linkers that imitate it
    own_folder = "$ORIGIN"  # in a run path, the folder of the file that has it
    executable_stack_fix = (
        f"link it with {' '.join(no_executable_stack)}, or run patchelf --clear-execstack on it"
    )

    def advice_on(self, complaint: str) -> str | None:
        """What to do about a failed link, if its cause is particular to this linker."""
        return None

    def library(self, name: str) -> Words:
        """The library of this name, wherever the linker finds it."""
        return (f"-l{name}",)

    def file(self, path: Path) -> Words:
        """The library in this file."""
        return (path.as_posix(),)

    def archive_file(self, name: str) -> str:
        """The file name under which `library` finds an archive."""
        return f"lib{name}.a"

    def search(self, folder: Path | str) -> Words:
        """The linker looks for libraries in this folder."""
        return (f"-L{folder.as_posix() if isinstance(folder, Path) else folder}",)

    def run_path(self, *folders: Path | str) -> Words:
        """The loader looks for the file's libraries in these folders."""
        return tuple(word for folder in folders for word in _passed("-rpath", str(folder)))

    def soname(self, name: Path | str) -> Words:
        """Programs that link the library record it under this name."""
        return _passed("-soname", str(name))

    def keeping(self, *inputs: str) -> Words:
        """These inputs, recorded though nothing calls them. The rest of the line is unaffected."""
        return ("-Wl,--push-state,--no-as-needed", *inputs, "-Wl,--pop-state")

    def after_c_library(self, folders: Iterable[Path]) -> Words:
        """What archives still need if they follow the C library, as rustc makes them do.

        It is the static part, with pthread_atfork. The whole would come before a user's allocator.
        """
        name = "libc_nonshared.a"
        return (f"-l:{name}",) if any((folder / name).exists() for folder in folders) else ()

    def group(self, *archives: str) -> Words:
        """These archives, searched again and again until they need nothing of each other."""
        return ("-Wl,--start-group", *archives, "-Wl,--end-group")

    def exports(self, patterns: Iterable[str], version: str = "") -> dict[str, str]:
        """A source for `Toolchain.link`: only symbols that match these patterns are exported."""
        return {"exports.map": f"{version} {{ global: {_statements(patterns)} local: *; }};"}

    def interposable(self, symbols: Iterable[str]) -> dict[str, str]:
        """A source for `Toolchain.link`: other files may replace these symbols, and no others."""
        return {"interposable.list": f"{{ {_statements(symbols)} }};"}

    def source(self, path: Path | str) -> Words:
        """One file of a link. Those from `exports` and `interposable` follow their options."""
        option = {".map": "--version-script", ".list": "--dynamic-list"}.get(Path(path).suffix)
        return _passed(option, str(path)) if option else (str(path),)

    def response_file(self, words: Iterable[str]) -> bytes:
        """The contents of a file from which the compiler reads these words."""
        return os.fsencode("".join(re.sub(r"""([\s\\"'])""", r"\\\1", w) + "\n" for w in words))

    def words_in(self, response_file: Path) -> Words:
        return (f"@{response_file}",)

    def is_chosen_in(self, compiler: Iterable[str]) -> bool:
        """Whether this compiler's command names a linker of its own."""
        return any("-fuse-ld" in word for word in compiler)

    def linking(self, backend: Backend, line: LinkLine) -> Backend:
        """A copy of the backend with this link line, and the flags that spell it."""
        return replace(backend, link_line=line, link_flags=self.flags(line))

    def flags(self, line: LinkLine) -> Words:
        """A whole link line."""
        folders = (f"-Wl,{option},{folder}" for option, folder in self._folder_options(line))
        return (*self._without_folders(line), *folders)

    def inputs(self, inputs: Iterable[Path | str]) -> Words:
        """Files by their paths, and libraries by their names."""
        words = (
            self.file(item) if isinstance(item, Path) else self.library(item) for item in inputs
        )
        return tuple(word for item in words for word in item)

    def compiler_options(self, line: LinkLine) -> Words:
        """Those of a line's options that the compiler reads itself."""
        return () if line.pie else self.fixed_address

    def pkgconfig_options(self, line: LinkLine) -> Words:
        """A line's options. pkg-config would join several words, and lose their quoting."""
        folders = (f"{option},{folder}" for option, folder in self._folder_options(line))
        return (*self.compiler_options(line), *_one_word(*self._general_options(line), *folders))

    def libtool_library(self, name: str, folder: str) -> Words:
        """A library that is linked and loaded from this folder, for a libtool archive."""
        return (*self.search(folder), f"-R{folder}", *self.library(name))

    def pkgconfig_library(self, file: str, folder: str) -> Words:
        """A library that is linked and loaded from this folder, for a pkg-config file."""
        return (f"{folder}/{file}", f"-Wl,-rpath,{folder}")

    def cmake_flags(self, line: LinkLine) -> Words:
        """The linker's own options, for a CMake variable that is read as a list or as a string."""
        plain = (
            f"{option},{path}/" for option, path in self._folder_options(line) if is_plain(path)
        )
        return _one_word(*self._general_options(line), *plain)

    def cmake_options(self, line: LinkLine) -> Words:
        """A line's folders, for a CMake target's link options."""
        return tuple(f"LINKER:{option},{folder}" for option, folder in self._folder_options(line))

    def cmake_items(self, line: LinkLine) -> Words:
        """A whole line, for a CMake target's libraries. The shell gets a flag there unquoted."""
        items = list(self._without_folders(line))
        for option, path in self._folder_options(line):
            # The slash keeps ld from merging this with CMake's own RPATH, which installing removes.
            folder = f"{path}/"
            if is_plain(path):
                items.append(f"-Wl,{option},{folder}")
            elif "'" not in folder:  # no quote survives try_compile; `cmake_options` has the path
                items.append(f"-Wl,{option},'{folder}'")
        return tuple(items)

    def _without_folders(self, line: LinkLine) -> Words:
        words = self.inputs(line.inputs[line.grouped :])
        if group := self.inputs(line.inputs[: line.grouped]):
            words = (*self.group(*group), *words)
        if line.keep_unused:
            words = self.keeping(*words)
        options = (f"-Wl,{option}" for option in self._general_options(line))
        return (*self.compiler_options(line), *words, *options)

    def _folder_options(self, line: LinkLine) -> list[tuple[str, Path]]:
        """Each option that takes a folder, with that folder."""
        return [
            *(("-rpath", folder) for folder in line.rpath),
            *(("-rpath-link", folder) for folder in line.rpath_link),
        ]

    def _general_options(self, line: LinkLine) -> list[str]:
        """The other options, which work from anywhere on the line."""
        # Unlike DT_RUNPATH, DT_RPATH serves dependencies too, and LD_LIBRARY_PATH comes after it.
        options = ["--disable-new-dtags"] if line.rpath else []
        if line.hidden_archives:
            options.append(f"--exclude-libs={':'.join(line.hidden_archives)}")
        return options if line.relax else [*options, "--no-relax"]


class Gold(GnuLinker):
    program = "ld.gold"
    select: Words = ("-fuse-ld=gold",)


class Lld(GnuLinker):
    select: Words = ("-fuse-ld=lld",)

    def passes(self, plugin: str, pipeline: str) -> Words:
        """Link-time optimisation loads this LLVM plug-in, and runs these passes."""
        return (
            f"--for-linker=--load-pass-plugin={plugin}",
            f"--for-linker=--lto-newpm-passes={pipeline}",
        )


def _passed(option: str, value: str) -> Words:
    """One of the linker's own options. The compiler would split a -Wl word at a comma."""
    return ("-Xlinker", f"{option}={value}") if "," in value else (f"-Wl,{option},{value}",)


def _one_word(*options: str) -> Words:
    return (f"-Wl,{','.join(options)}",) if options else ()


def _statements(names: Iterable[str]) -> str:
    return " ".join(f"{name};" for name in names)
