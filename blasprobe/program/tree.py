"""The programs and libraries in a folder."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import is_linker_script, kind_of, may_be_code, outline_of, reading, unreadable
from blasprobe.core import BadInput, Finding, refuse_shortage
from blasprobe.platforms import SYSTEMS, System

# Most files of an environment, which are not opened.
_NEVER_CODE = re.compile(
    r"\.(py[cix]?|pxd|h|hpp|cuh|c|cpp|f|f90|mod|jl|R|Rd|rd[as]|html|js|css|md|rst|txt|json|ya?ml"
    r"|toml|xml|cmake|[ct]sv|np[yz]|mat|png|svg|pdf|gz|bz2|o|a|debug|lib|obj|pdb|tbd|class)"
)
_SAMPLE = 40
_NEVER_ENTERED = ("__pycache__", ".git")


@dataclass
class Tree:
    root: Path
    programs: list[Path] = field(default_factory=list)  # with the launchers, such as R's script
    libraries: list[Path] = field(default_factory=list)
    wheels: list[Path] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    unfollowed: list[Path] = field(default_factory=list)  # links to folders outside

    @functools.cached_property
    def system(self) -> System | None:
        """The system that most of its files are for, to judge by a sample."""
        files, counts = [*self.libraries, *self.programs], Counter[System]()
        for path in files[:: 1 + len(files) // _SAMPLE]:
            with contextlib.suppress(BadInput):
                binary = outline_of(path)
                counts.update(system for system in SYSTEMS if system.owns(binary))
        return max(counts, key=counts.__getitem__, default=None)


def walk(root: Path) -> Tree:
    """Each file once, however many links lead to it. What cannot be read is a problem."""
    tree, inside = Tree(root), os.path.realpath(root) + os.sep
    folders, outside = [str(root)], set[str]()
    while folders:
        folder = folders.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name, reverse=True)
        except OSError as error:
            refuse_shortage(error, f"list {folder}")
            tree.problems.append(problem(Path(folder), unreadable(Path(folder), error)))
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in _NEVER_ENTERED:
                    folders.append(entry.path)
            elif _NEVER_CODE.fullmatch(entry.name, max(entry.name.rfind("."), 0)):
                pass
            elif entry.is_file(follow_symlinks=False):
                _add(tree, Path(entry.path))
            elif entry.is_symlink():
                real = os.path.realpath(entry.path)
                leaves = not (real + os.sep).startswith(inside)
                if leaves and os.path.isdir(real):
                    tree.unfollowed.append(Path(entry.path))
                # A virtual environment's interpreter is a link, and its place tells its packages.
                elif os.path.isfile(real) and entry.name == "python":
                    _add(tree, Path(entry.path))
                elif leaves and os.path.isfile(real) and real not in outside:
                    outside.add(real)
                    _add(tree, Path(entry.path))
    tree.programs.sort()
    tree.libraries.sort()
    return tree


def problem(path: Path, error: BadInput) -> Finding:
    return replace(error.finding, files=(path,))


def _add(tree: Tree, path: Path) -> None:
    try:
        with reading(path), open(path, "rb", buffering=0) as file:
            head = file.read(8)
        if may_be_code(head) and (kind := kind_of(path)):
            if kind in ("executable", "shared"):
                (tree.programs if kind == "executable" else tree.libraries).append(path)
        elif path.suffix == ".whl":
            tree.wheels.append(path)
        elif head.startswith(b"#!") and catalog.launcher_named(path.name):
            tree.programs.append(path)
        elif any(system.is_shared(path.name) for system in SYSTEMS) and not is_linker_script(path):
            tree.libraries.append(path)  # it is damaged, and reading it will tell how
    except BadInput as error:
        tree.problems.append(problem(path, error))
