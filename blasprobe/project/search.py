"""Finding and reading the file that holds a project's choice."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from blasprobe.core import BadInput, Code, Finding, WrongUsage, refuse_shortage
from blasprobe.host import system
from blasprobe.host.files import map_file

_OWN, _PYPROJECT = "blasprobe.toml", "pyproject.toml"
_ROOT_MARKS = (".git", ".hg")  # in a worktree or a submodule, .git is a file


class ProjectFile(NamedTuple):
    path: Path
    table: Mapping[str, Any]  # as written, and not yet checked


class Lookup(NamedTuple):
    file: ProjectFile | None = None
    consulted: tuple[Path, ...] = ()  # an edit to any of these could change the choice
    findings: tuple[Finding, ...] = ()


def look_up(start: Path) -> Lookup:
    """The nearest choice, from this folder up to its repository's root.

    Outside a repository the search goes on, so that an unpacked release builds as its clone does.
    """
    try:
        start = start.resolve()
    except FileNotFoundError:  # the working folder was removed
        return Lookup()
    consulted: list[Path] = []
    for folder in (start, *start.parents):
        paths = [folder / name for name in (_OWN, _PYPROJECT) if os.path.lexists(folder / name)]
        if strays := [path for path in paths if system.is_planted(path, start)]:
            return Lookup(None, tuple(consulted), tuple(map(_ignored, filter(_may_choose, strays))))
        consulted += paths
        files = [ProjectFile(path, table) for path in paths if (table := _table(path)) is not None]
        if len(files) > 1:
            message = f"both {_OWN} and {_PYPROJECT} in {folder} hold a choice"
            raise WrongUsage(Code.PROJECT_WRONG, message, fix="keep one of them")
        if files or any(os.path.lexists(folder / mark) for mark in _ROOT_MARKS):
            return Lookup(files[0] if files else None, tuple(consulted))
    return Lookup(None, tuple(consulted))


def _may_choose(path: Path) -> bool:
    try:
        return path.name == _OWN or _mentions_us(path)
    except OSError:
        return False


def _mentions_us(path: Path) -> bool:
    return bool(re.search(rb"(?i)blasprobe", map_file(path)))


def _ignored(path: Path) -> Finding:
    message = f"{path} is ignored, because anyone can write to its folder"
    fix = "if it is your project's, move it into the project's own folder; otherwise remove it"
    return Finding(Code.PROJECT_IGNORED, "warning", message, fix)


def _table(path: Path) -> Mapping[str, Any] | None:
    """The choice in a file, or None for a pyproject.toml without one."""
    try:
        # Another tool's file need not even be valid.
        if path.name == _PYPROJECT and not _mentions_us(path):
            return None
        document = _parsed(path, map_file(path)[:])
    except OSError as error:
        refuse_shortage(error, f"read {path}")
        message = f"cannot read {path}: {error.strerror}"
        fix = "repair or remove it, or pass --no-project"
        raise BadInput(Code.FILE_UNREADABLE, message, fix=fix) from error
    if path.name == _OWN:
        return document
    tools = (tool for tool in _named("tool", document) if isinstance(tool, dict))
    tables = [table for tool in tools for table in _named("blasprobe", tool)]
    if len(tables) > 1 or not all(isinstance(table, dict) for table in tables):
        message = f"{path}: tool.blasprobe is not one table"
        raise WrongUsage(Code.PROJECT_WRONG, message, fix="put the keys under [tool.blasprobe]")
    return tables[0] if tables else None


def _named(name: str, table: Mapping[str, Any]) -> list[Any]:
    return [value for key, value in table.items() if key.lower() == name]


def _parsed(path: Path, contents: bytes) -> Mapping[str, Any]:
    import tomllib

    try:
        return tomllib.loads(contents.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        message = f"{path} is not UTF-8 text"
        raise BadInput(Code.FILE_DAMAGED, message, fix="save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        message = f"{path} is not valid TOML: {error}"
        fix = 'correct it; text goes in quotes, as in interface = "lp64"'
        raise BadInput(Code.FILE_DAMAGED, message, fix=fix) from error
