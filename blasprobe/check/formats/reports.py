"""A check's report for machines: JSON, JUnit XML, and GitHub's annotations and step summary."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from blasprobe import __version__, document
from blasprobe.check.records import Report, Result
from blasprobe.model import Finding

SCHEMA = 1
_GENERATOR = f"{document.MARK} {__version__}"
# What XML cannot hold, and what some readers take for the end of a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_JUNIT_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_MARKS = {"passed": "✅", "failed": "❌", "error": "❌", "skipped": "⚠️"}


def _visible(text: object) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def _lines(finding: Finding) -> list[str]:
    return [_visible(line) for line in (finding.message, *finding.evidence, f"fix: {finding.fix}")]


def as_json(report: Report) -> str:
    """Its `backends` and `findings` are backend.json's, without the long lists of routines."""
    backends = [document.plain(backend) for backend in report.backends]
    record = {
        "schema": SCHEMA,
        "generator": _GENERATOR,
        "outcome": report.outcome,
        "exit_status": report.exit_status,
        "program": report.program,
        "results": [_result(result) for result in report.results],
        "findings": report.findings,
        "backends": [{k: v for k, v in facts.items() if k != "routines"} for facts in backends],
    }
    return json.dumps(document.plain(record), indent=2) + "\n"


def _result(result: Result) -> dict[str, object]:
    return {
        "name": result.name,
        "backend": result.backend,
        "state": result.state,
        "detail": result.detail,
        "code": result.finding and result.finding.code,
        "drift": result.drift and result.drift._asdict(),
    }


def as_junit(report: Report) -> str:
    counts = {
        "tests": str(len(report.results)),
        "failures": str(len(report.named("failed"))),
        "errors": str(len(report.named("error"))),
        "skipped": str(len(report.named("skipped"))),
    }
    root = ElementTree.Element("testsuites", {"name": "blasprobe", **counts})
    root.append(ElementTree.Comment(f" {_GENERATOR} "))
    suite = ElementTree.SubElement(root, "testsuite", {"name": "blasprobe check", **counts})
    for result, name in zip(report.results, _unique_names(report), strict=True):
        group = _visible(".".join(filter(None, ["blasprobe", result.backend])))
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=name, time="0")
        if finding := result.finding:
            lines = _lines(finding)
            cause = ElementTree.SubElement(case, _JUNIT_TAGS[result.state], message=lines[0])
            cause.text = "\n".join(lines)
            if result.state != "skipped":
                cause.set("type", finding.code)
        else:
            ElementTree.SubElement(case, "system-out").text = _visible(result.detail)
    if report.remarks:
        remarks = (f"{f.severity} [{f.code}]: " + "\n  ".join(_lines(f)) for f in report.remarks)
        ElementTree.SubElement(suite, "system-err").text = "\n".join(remarks)
    ElementTree.indent(root)
    body = ElementTree.tostring(root, "us-ascii").decode()  # valid in any locale
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _unique_names(report: Report) -> Iterator[str]:
    """GitLab shows only one of the tests that share a name."""
    keys = [(result.backend, result.name) for result in report.results]
    for position, key in enumerate(keys):
        earlier = keys[:position].count(key)
        yield _visible(key[1]) + (f" ({earlier + 1})" if earlier else "")


def as_annotations(report: Report) -> str:
    """Workflow commands and nothing else, so that no path can pass for one."""
    notes = [(_COMMANDS[f.severity], f.code, _lines(f)) for f in report.findings]
    if report.outcome == "met":
        checked = (f"{result.name}: {result.detail}" for result in report.results)
        notes.append(("notice", "met", [_headline(report), *map(_visible, checked)]))
    return "".join(
        f"::{command} title={_property(f'blasprobe {code}')}::{'%0A'.join(map(_data, lines))}\n"
        for command, code, lines in notes
    )


def _data(text: str) -> str:
    return text.replace("%", "%25")


def _property(text: str) -> str:
    return _data(_visible(text)).replace(":", "%3A").replace(",", "%2C")


def _headline(report: Report) -> str:
    ids = ", ".join(backend.id for backend in report.backends)
    return _visible(f"{ids}: {report.verdict}" if ids else report.verdict)


def step_outputs(report: Report) -> str:
    ids = " ".join(_visible(backend.id) for backend in report.backends)
    return f"outcome={report.outcome}\nbackend={ids}\n"


def step_summary(report: Report) -> str:
    lines = ["### blasprobe check", "", _markdown(_headline(report)), ""]
    lines += ["| Result | Backend | Requirement | Detail |", "| --- | --- | --- | --- |"]
    for result in report.results:
        cells = map(_markdown, (result.backend or "", result.name, result.detail))
        lines.append(f"| {_MARKS[result.state]} {result.state} | {' | '.join(cells)} |")
    for finding in report.findings:
        message, *rest = map(_markdown, _lines(finding))
        lines += ["", f"**{finding.severity}** {_markdown(finding.code)}: {message}", ""]
        lines += [f"- {line.strip()}" for line in rest]
    return "\n".join(lines) + "\n\n"


def _markdown(text: str) -> str:
    """Character references, which mean the same in a table's cell as anywhere else."""
    return re.sub(r"[\\`*_~\[\]<>|&$@#!]", lambda found: f"&#{ord(found[0])};", _visible(text))
