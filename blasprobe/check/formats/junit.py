"""A report as JUnit XML."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree import ElementTree

from blasprobe import document
from blasprobe.check.formats.text import lines_of, visible
from blasprobe.check.records import Report

_JUNIT_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def as_junit(report: Report) -> str:
    counts = {
        "tests": str(len(report.results)),
        "failures": str(len(report.named("failed"))),
        "errors": str(len(report.named("error"))),
        "skipped": str(len(report.named("skipped"))),
    }
    root = ElementTree.Element("testsuites", {"name": "blasprobe", **counts})
    root.append(ElementTree.Comment(f" {document.GENERATOR} "))
    suite = ElementTree.SubElement(
        root, "testsuite", {"name": f"blasprobe {report.command}", **counts}
    )
    for result, name in zip(report.results, _unique_names(report), strict=True):
        group = visible(".".join(filter(None, ["blasprobe", result.backend])))
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=name, time="0")
        if result.finding and result.state == "warning":
            lines = [f"warning [{result.finding.code}]", *lines_of(result.finding)]
            ElementTree.SubElement(case, "system-err").text = "\n".join(lines)
        elif finding := result.finding:
            lines = lines_of(finding)
            cause = ElementTree.SubElement(case, _JUNIT_TAGS[result.state], message=lines[0])
            cause.text = "\n".join(lines)
            if result.state != "skipped":
                cause.set("type", finding.code)
        else:
            ElementTree.SubElement(case, "system-out").text = visible(result.detail)
    if report.remarks:
        remarks = (f"{f.severity} [{f.code}]: " + "\n  ".join(lines_of(f)) for f in report.remarks)
        ElementTree.SubElement(suite, "system-err").text = "\n".join(remarks)
    ElementTree.indent(root)
    body = ElementTree.tostring(root, "us-ascii").decode()  # valid in any locale
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _unique_names(report: Report) -> Iterator[str]:
    """GitLab shows only one of the tests that share a name."""
    keys = [(result.backend, result.name) for result in report.results]
    for position, key in enumerate(keys):
        earlier = keys[:position].count(key)
        yield visible(key[1]) + (f" ({earlier + 1})" if earlier else "")
