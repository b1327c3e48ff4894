"""A compiler's link command from someone's log: its inputs, and the options that decide a link.

Only the options that are listed here are kept. So a trial that is spelled from a `LinkCommand` can
load no plug-in, read no script and write no file on the log's word.
"""

from __future__ import annotations

import itertools
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from blasprobe.platforms.link_dialects import is_archive, is_shared
from blasprobe.platforms.systems import Linux

_SYSTEM = Linux()
_LANGUAGES = {
    "Fortran": r"gfortran|f77|f9[05]|g77|flang(-new)?|ifort|ifx|(nv|pg)fortran|fort|ftn|fc",
    "CXX": r"(g|c|clang|nvc)\+\+|cxx|icpc|icpx|CC",
    "C": r"g?cc|clang|icc|icx|nvcc?",
}
_COMPILER = "(?:.*-|mpii?|h5p?|arm|amd)?(?:{})(?:[-.][\\w.]+)?"
_RUNTIMES = {"Fortran": ("gfortran", "m"), "CXX": ("stdc++", "m"), "C": ()}
_CODE = re.compile(r".*\.(o|obj|lo|c|cc|cpp|cxx|C|[fF](90|95|03|08|or)?)")
_SKIPPED_WITH_VALUE = re.compile(
    r"-(I|D|U|x|B|T|u|e|z|h|m|MF|MT|MQ|include|isystem|isysroot|soname|plugin|Map|target|install_name|arch)"
    r"|--(sysroot|version-script|dynamic-list|script|soname|out-implib)"
)
_KEPT = re.compile(r"-(shared|static|no-pie|pthread|fopenmp|fuse-ld=(bfd|gold|lld|mold))")
_KEPT_FOR_LINKER = re.compile(
    r"-(no-)?(as-needed|allow-shlib-undefined)|-(start|end)-group|-(push|pop)-state"
    r"|-B(static|dynamic)|-no-undefined|-(no-)?whole-archive|-allow-multiple-definition"
)
_ALIASES = {"-(": "-start-group", "-)": "-end-group", "-static": "-Bstatic"}
_MICROSOFT = re.compile(r"(lld-|xi)?link(-\d+)?(\.exe)?|(clang-)?cl(-\d+)?(\.exe)?", re.IGNORECASE)
_WINDOWS_PATH = re.compile(r"(?<![a-z])[A-Za-z]:\\|\\[\w.+-]+\.(exe|obj|lib)\b")
_FRAMEWORK = "-framework "
_SEPARATORS = ("&&", "||", "|", ";")
_LINKER_PROGRAMS = {"lld": "ld.lld", "gold": "ld.gold", "mold": "ld.mold", "bfd": "ld.bfd"}


@dataclass(frozen=True, eq=False)
class Input:
    """A file on the line, or a library by its name."""

    word: str

    @property
    def name(self) -> str | None:
        """The library's name, if the linker has to look for it."""
        return self.word[2:] if self.word.startswith("-l") else None

    @property
    def is_code(self) -> bool:
        """Whether it is a source or an object, and not a library."""
        return not self.name and bool(_CODE.fullmatch(self.word))

    def file_names(self, static: bool = False) -> tuple[str, ...]:
        """The names of the files that could answer to it, in the linker's order."""
        if not self.name:
            return (os.path.basename(self.word.removeprefix(_FRAMEWORK)),)
        if self.name.startswith(":"):
            return (self.name[1:],)
        return (_SYSTEM.archive_file(self.name),) if static else _SYSTEM.link_files(self.name)


@dataclass(frozen=True)
class LinkCommand:
    items: tuple[Input | str, ...] = ()  # inputs, and options that work by their position
    folders: tuple[str, ...] = ()  # where libraries are looked for
    run_paths: tuple[str, ...] = ()
    output: str | None = None
    language: str = "C"

    @property
    def inputs(self) -> list[Input]:
        return [item for item in self.items if isinstance(item, Input)]

    @property
    def libraries(self) -> list[Input]:
        return [item for item in self.inputs if not item.is_code]

    @property
    def is_static(self) -> bool:
        return "-static" in self.items

    @property
    def is_shared(self) -> bool:
        return "-shared" in self.items

    def code_in(self, cwd: Path | None) -> list[Path]:
        """Its sources and objects, for a link that runs in `cwd`; none if that is unknown."""
        return [cwd / item.word for item in self.inputs if item.is_code] if cwd else []

    def is_before(self, first: Input, second: Input) -> bool:
        return self.items.index(first) < self.items.index(second)

    def takes_archive(self, item: Input) -> bool:
        """Whether only an archive can answer to this input."""
        before = self.items[: self.items.index(item)]
        modes = [word for word in before if word in ("-Wl,-Bstatic", "-Wl,-Bdynamic")]
        return self.is_static or modes[-1:] == ["-Wl,-Bstatic"]

    def locate(self, item: Input, cwd: Path | None, defaults: Sequence[Path]) -> Path | None:
        """The file that a linker which runs in `cwd` would take for this input."""
        names = item.file_names(self.takes_archive(item))
        folders = (*map(Path, self.folders), *defaults)
        paths = [f / name for f in folders for name in names] if item.name else [Path(item.word)]
        placed = (cwd / path if cwd else path for path in paths)
        return next((path for path in placed if path.is_absolute() and os.path.isfile(path)), None)

    def plus(self, words: Sequence[str]) -> LinkCommand:
        """The command with these words at its end."""
        more = from_words(words)
        return replace(
            self,
            items=(*self.items, *more.items),
            folders=(*self.folders, *more.folders),
            run_paths=(*self.run_paths, *more.run_paths),
        )

    def without(self, inputs: Collection[Input]) -> LinkCommand:
        return replace(self, items=tuple(item for item in self.items if item not in inputs))

    def spelled(self, files: Mapping[Input, Sequence[str]], cwd: Path | None) -> list[str]:
        """The words for a C compiler, with `files` in place of the inputs and no other input."""
        words: list[str] = []
        for item in self.items:
            if isinstance(item, Input):
                words += files.get(item, ())
            elif _can_select(item):
                words.append(item)
        linker = _SYSTEM.linker
        folders = (cwd / folder if cwd else Path(folder) for folder in self.run_paths)
        runtimes = linker.inputs(_RUNTIMES[self.language])
        return [*words, *linker.run_path(*folders), *runtimes]


def _can_select(option: str) -> bool:
    """Whether the option names no linker, or one that is installed."""
    linker = option.removeprefix("-fuse-ld=")
    return linker == option or bool(shutil.which(_LINKER_PROGRAMS[linker]))


def split_words(line: str) -> list[str]:
    """The words of a command that a tool printed, with or without quoting it."""
    if _WINDOWS_PATH.search(line):
        # Ninja and CMake print a whole command in quotes.
        line = re.sub(r'(?:/C|: command) "(.*)"', r" \1", re.sub(r'\\(?!")', "/", line))
    try:
        return shlex.split(line)
    except ValueError:
        return line.split()


def parse(line: str) -> LinkCommand | None:
    """The link command in a line of a log, whatever stands before it."""
    words = split_words(line)
    for at, word in enumerate(words[:24]):
        if _MICROSOFT.fullmatch(os.path.basename(word)) and (
            command := _microsofts(words[at + 1 :])
        ):
            return command
    for at, word in enumerate(words[:12]):
        for language, names in _LANGUAGES.items():
            if re.fullmatch(_COMPILER.format(names), os.path.basename(word)):
                rest = list(itertools.takewhile(lambda w: w not in _SEPARATORS, words[at + 1 :]))
                command = replace(from_words(rest), language=language)
                links = {"-c", "-E", "-S"}.isdisjoint(rest) and any(w[:1] == "-" for w in rest)
                return command if links and command.inputs else None
    return None


def _microsofts(words: Sequence[str]) -> LinkCommand | None:
    """A command of link.exe or cl.exe, from the words that follow its name."""
    inputs, folders, is_theirs = [], [], False
    for word in itertools.takewhile(lambda word: word not in _SEPARATORS, words):
        option = re.fullmatch(r"[/-](\w+):(.*)", word)
        name = option[1].lower() if option else None
        is_theirs |= bool(option) or word.lower().endswith((".obj", ".lib"))
        if word.lower() in ("/c", "-c"):
            return None
        if option and name == "libpath":
            folders.append(option[2])
        elif not option and word[:1] not in "-@" and (_CODE.fullmatch(word) or _is_library(word)):
            inputs.append(Input(word))
    return LinkCommand(tuple(inputs), tuple(folders)) if inputs and is_theirs else None


def from_words(words: Iterable[str]) -> LinkCommand:
    """A command from the words that follow the compiler's name."""
    items: list[Input | str] = []
    folders: list[str] = []
    run_paths: list[str] = []
    output = None
    rest = _unwrapped(words)
    for word, for_linker in rest:
        option, equals, value = re.sub("^--", "-", word).partition("=")
        option = _ALIASES.get(option, option)
        if word[:2] in ("-l", "-L", "-o") and not re.match("-(l.*=|op)", word):
            value = word[2:] or next(rest, ("",))[0]
            if word[1] == "l" and value:
                items.append(Input(f"-l{value}"))
            folders += [value] if word[1] == "L" else []
            output = value if word[1] == "o" else output
        elif option in ("-rpath", "-rpath-link", "-R"):
            run_paths += filter(None, (value if equals else next(rest, ("",))[0]).split(":"))
        elif word == _FRAMEWORK.strip():
            items.append(Input(_FRAMEWORK + next(rest, ("",))[0]))
        elif _SKIPPED_WITH_VALUE.fullmatch(word):
            if (word, next(rest, ("",))[0]) == ("-z", "defs"):
                items.append("-Wl,--no-undefined")
        elif for_linker and _KEPT_FOR_LINKER.fullmatch(option):
            items.append(f"-Wl,{option}" if option[1] == "B" else f"-Wl,-{option}")
        elif _KEPT.fullmatch(word):
            items.append(word)
        elif word[:1] not in "-@" and (_CODE.fullmatch(word) or _is_library(word)):
            items.append(Input(word))
    return LinkCommand(tuple(items), tuple(folders), tuple(run_paths), output)


def _is_library(word: str) -> bool:
    return is_archive(word) or is_shared(word)


def _unwrapped(words: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each word, and whether it is passed on to the linker."""
    rest = iter(words)
    for word in rest:
        if word.startswith("-Wl,"):
            yield from ((part, True) for part in word.split(",")[1:])
        elif word == "-Xlinker":
            yield next(rest, ""), True
        else:
            yield word, False
