"""CMake's records: CMakeConfigureLog.yaml, CMakeError.log before 3.26, and CMakeCache.txt."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from blasprobe import catalog
from blasprobe.binary import try_read
from blasprobe.explain import subjects
from blasprobe.explain.logs import console
from blasprobe.explain.records import Check, Record
from blasprobe.platforms import link_dialects

_EVENT = re.compile(r"^( *)-\n\1  kind: \"[\w-]+\"\n(?:\1  .*\n|\s*\n)*", re.M)
_OLD_EVENT = re.compile(
    r"^\s*(?:Determining if (?:the )?|Performing \w+ SOURCE FILE Test )(?P<subject>.+?)"
    r"(?: exists?)? (?P<result>failed|passed|succeeded) with the following (?:\w+ )?output:\n"
    r"(?P<output>(?:(?!.*with the following (?:\w+ )?output:).*\n){0,300})",
    re.M,
)
_ENTRY = re.compile(r'^"?([^\s#/"][^:=\n"]*)"?:[A-Z]+=(.*)$', re.M)
_FAILED = re.compile(r"^//(?:Have|Test) (?:.* )?(\S+)\n(\w+):INTERNAL=$", re.M)
_FOUND = "FIND_PACKAGE_MESSAGE_DETAILS_"


def read(text: str, cwd: Path | None, record: Record) -> str:
    """Adds the checks of any CMake log in the text to the record, and returns the rest."""
    if 'kind: "try_' in text:
        events = (found[0] for found in _EVENT.finditer(f"{text}\n") if 'kind: "try_' in found[0])
        record.checks += (check for event in events for check in _check_in(event, cwd))
        record.tools.append("cmake")
        return _EVENT.sub("", f"{text}\n")
    if " with the following " not in text:
        return text
    for found in _OLD_EVENT.finditer(text):
        passed, said = found["result"] != "failed", found[0].strip().partition(" with the")[0]
        failure = None if passed else console.failed_step(found["output"], cwd)
        record.checks.append(Check(found["subject"], passed, said, failure))
        record.tools.append("cmake")
    return _OLD_EVENT.sub("", text)


def _check_in(source: str, cwd: Path | None) -> Iterator[Check]:
    """Events are parsed one by one, so that a log which was cut short loses only its last."""
    import yaml

    if not subjects.is_mentioned(source):
        return
    try:
        [event] = yaml.load(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        result: Mapping[str, Any] = event["buildResult"]
        ran = event.get("runResult", {})
        variable = str(result["variable"]).removesuffix("_COMPILED")
        output = "\n".join([result["stdout"], ran.get("stdout", ""), ran.get("stderr", "")])
        title = str(event.get("checks", [variable])[0])
        passed = result["exitCode"] == ran.get("exitCode", "0") == "0"
    except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError):
        return
    said = f"{title} - {'found' if passed else 'not found'}"
    failure = None if passed else console.failed_step(output, cwd)
    subject = re.sub("^Looking for |^Performing Test ", "", title)
    yield Check(subject, passed, said, failure, (variable,))


def read_cache(text: str, record: Record) -> None:
    """Adds the settings, and keeps only those of the checks that still stand."""
    cache = record.settings
    cache.update(_ENTRY.findall(text))
    record.tools.append("cmake")
    tools = "\n".join(cache.get(name, "") for name in ("CMAKE_LINKER", "CMAKE_C_COMPILER"))
    record.dialect = record.dialect or link_dialects.of_build(tools)
    failed: dict[str, list[str]] = {}
    for asked, name in _FAILED.findall(text):
        failed.setdefault(asked, []).append(name)
    latest = {check.variables or n: check for n, check in enumerate(record.checks)}
    record.checks = []
    for check in latest.values():
        if not check.variables and not check.passed:  # before 3.26, only the cache names them
            check = replace(check, variables=tuple(failed.get(check.subject.split()[-1], ())))
        elif any(bool(cache.get(name)) != check.passed for name in check.variables):
            continue
        if all(name in cache for name in check.variables):
            record.checks.append(check)
    for name, value in cache.items():
        said = f"{name}={value}"
        if name.startswith(_FOUND):
            package = name.removeprefix(_FOUND)
            record.checks.append(Check(package, True, f"Found {package}"))
        elif value.endswith("-NOTFOUND"):
            record.checks.append(Check(name.replace("_", " "), False, said, None, (name,)))
        for file in blas_files(value):
            record.checks += (Check(held, True, said, None, (name,)) for held in _held_by(file))


def _held_by(file: str) -> Sequence[str]:
    """The APIs of a library that CMake found; its name, if it is not here to be read."""
    if not (binary := try_read(Path(file))):
        return [file]
    routines = (
        catalog.routines_in(binary.defined, m) for m in catalog.manglings_in(binary.defined)
    )
    return catalog.complete_apis(next(routines, frozenset())) or [file]


def blas_files(value: str) -> list[str]:
    """The BLAS and LAPACK libraries that a cache entry names by their paths."""
    paths = (item for item in value.split(";") if re.match("([A-Za-z]:)?/", item))
    return [path for path in paths if subjects.is_blas_library(path)]
