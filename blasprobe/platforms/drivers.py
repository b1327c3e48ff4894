"""How a C compiler's command is spelled. The rest of blasprobe writes GCC's options."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe.host import process
from blasprobe.host.scratch import scratch_folder

_MICROSOFT = re.compile(r"(.*[/\\])?(cl|(clang|icx)-cl([-.\d]*\d)?|icl)(\.exe)?", re.IGNORECASE)
_SAME_MEANING = {
    "-shared": ("-LD",),
    "-fsyntax-only": ("-Zs", "-std:c11"),
    "-E": ("-P",),
    "-xc": (),
}


def is_microsoft(cc: Sequence[str]) -> bool:
    """Whether the compiler takes cl's options."""
    return any(map(_MICROSOFT.fullmatch, cc[:2])) or "--driver-mode=cl" in cc


def microsoft_triplet(cc: Sequence[str]) -> str:
    """Clang names its target. cl names only its machine, in a banner of any language."""
    answer = process.run([*cc, "--version"], timeout=60)
    said = answer.stdout + answer.stderr
    if target := re.search(r"^Target: (\S+)", said, re.MULTILINE):
        return target[1]
    machine = re.search(r"\b(x64|x86|arm64)\b", said.lower())
    names = {"x64": "x86_64", "x86": "i686", "arm64": "aarch64"}
    return f"{names[machine[1]]}-pc-windows-msvc" if machine else ""


def run_microsoft(
    cc: Sequence[str], words: Sequence[str], stdin: str, env: Mapping[str, str]
) -> process.Outcome:
    """Runs such a compiler on GCC's words. Its complaints come back where GCC's would."""
    with scratch_folder() as scratch:
        source = scratch / "source.c"
        source.write_text(stdin, "utf-8")
        spelled = _in_microsoft_words(words, source)
        outcome = process.run([*cc, "-nologo", "-utf-8", *spelled], env=env)
    return replace(outcome, stdout="", stderr=outcome.stdout + outcome.stderr)


def _in_microsoft_words(words: Sequence[str], stdin: Path) -> Iterator[str]:
    """Options start with a dash, and sources follow one, since a path may start with a slash."""
    if "-c" in words and "-" in words:
        yield "-Zl"  # generated code leaves the choice of a C library to the user's program
    remaining = iter(words)
    for word in remaining:
        if word == "-o" and "-E" in words:
            yield f"-Fi{next(remaining)}"
        elif word == "-o" and "-c" in words:
            yield f"-Fo{next(remaining)}"
        elif word == "-o":
            yield from (f"-Fe{next(remaining)}", f"-Fo{stdin.parent}{os.sep}")
        elif word == "-include":
            yield f"-FI{next(remaining)}"
        elif word == "-" or word.endswith(".c"):
            yield f"-Tc{stdin if word == '-' else word}"
        elif word.startswith("-l"):
            yield f"{word[2:]}.lib"
        else:
            yield from _SAME_MEANING.get(word, (word,))
