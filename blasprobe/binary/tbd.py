"""Apple's text stubs (.tbd), which stand for libraries in an SDK: YAML, or from version 5 JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from blasprobe.binary.records import Binary, Damaged, Data

_START = re.compile(rb"\s*(--- !tapi-tbd|---\s+archs:)")
_MACHINES = {"arm64": "aarch64", "arm64e": "aarch64", "x86_64h": "x86_64"}
_SYMBOL_LISTS = ("symbols", "weak-symbols", "weak-def-symbols", "thread-local-symbols")


class _Part(NamedTuple):
    """What a library has on some of its targets."""

    targets: list[str]
    symbols: list[str]
    reexports: list[str]


class _Library(NamedTuple):
    name: str
    targets: list[str]
    parts: list[_Part]


def is_stub(data: Data) -> bool:
    head = data[:64]
    if head.lstrip().startswith(b"{"):
        return data.find(b'"tapi_tbd_version"') >= 0
    return bool(_START.match(head))


def read_stub(path: Path, data: Data, machine: str | None) -> Binary:
    """The first library, with the symbols of those in the same file that it re-exports."""
    text = data[:]
    try:
        libraries = list(_from_json(text) if text.lstrip()[:1] == b"{" else _from_yaml(text))
        return _binary(path, libraries, machine)
    except (TypeError, AttributeError, LookupError, RecursionError, json.JSONDecodeError) as error:
        raise Damaged(
            "it is a .tbd file that lacks a part, or has one of the wrong kind"
        ) from error


def _machine(target: str) -> str:
    processor = target.partition("-")[0]
    return _MACHINES.get(processor, processor)


def _binary(path: Path, libraries: list[_Library], machine: str | None) -> Binary:
    main, inlined = libraries[0], {library.name: library for library in libraries}
    targets = [target for target in main.targets if target.endswith("-macos")] or main.targets
    machines = tuple(dict.fromkeys(map(_machine, targets)))
    machine = machine or machines[0]
    wanted = {target for target in targets if _machine(target) == machine}
    reached, symbols = [main.name], set[str]()
    for name in reached:
        for part in inlined[name].parts if name in inlined else ():
            if wanted.intersection(part.targets):
                symbols.update(part.symbols)
                reached += [other for other in part.reexports if other not in reached]
    if not all(isinstance(name, str) and name for name in reached):
        raise Damaged("it is a .tbd file in which a library has no install name")
    elsewhere = tuple(name for name in reached if name not in inlined)
    return Binary(
        path,
        "mach-o",
        "shared",
        machine,
        frozenset(name.removeprefix("_") for name in symbols if not name.startswith("$ld$")),
        needed=elsewhere,
        soname=main.name,
        reexports=elsewhere,
        machines=machines,
        is_stub=True,
    )


def _from_yaml(text: bytes) -> Iterator[_Library]:
    for document in _documents(text):
        parts = [
            _Part(
                section.get("targets") or section["archs"],
                [name for key in _SYMBOL_LISTS for name in section.get(key) or ()],
                section.get("libraries") or section.get("re-exports") or [],
            )
            for key in ("exports", "reexports", "re-exports", "reexported-libraries")
            for section in document.get(key) or ()
        ]
        yield _Library(
            document["install-name"], document.get("targets") or document["archs"], parts
        )


def _documents(text: bytes) -> list[Any]:
    """Built from the parser's events, which is quick, and safe at any depth."""
    import yaml

    open_: list[list[Any]] = [[]]
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.ScalarEvent):
                open_[-1].append(event.value)
            elif isinstance(event, yaml.CollectionStartEvent):
                open_.append([])
            elif isinstance(event, yaml.CollectionEndEvent):
                items = open_.pop()
                is_map = isinstance(event, yaml.MappingEndEvent)
                open_[-1].append(
                    dict(zip(items[::2], items[1::2], strict=True)) if is_map else items
                )
    except yaml.YAMLError as error:
        raise Damaged("it is a .tbd file, but not valid YAML") from error
    return open_[0]


def _from_json(text: bytes) -> Iterator[_Library]:
    whole = json.loads(text)
    for library in (whole["main_library"], *whole.get("libraries", ())):
        targets = [each["target"] for each in library["target_info"]]
        parts = [
            _Part(
                section.get("targets", targets),
                [
                    name
                    for segment in ("text", "data")
                    for kind in ("global", "weak", "thread_local")
                    for name in section.get(segment, {}).get(kind, ())
                ],
                section.get("names", []),
            )
            for key in ("exported_symbols", "reexported_symbols", "reexported_libraries")
            for section in library.get(key, ())
        ]
        yield _Library(library["install_names"][0]["name"], targets, parts)
