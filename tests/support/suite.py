"""Running `blasprobe test`, and the programs that it writes."""

import json
import re
import shlex

from tests.support.shell import blasprobe, run


def outcome(*options, status, **how):
    report = json.loads(
        blasprobe("test", "--format", "json", *options, status=status, **how).stdout
    )
    assert report["exit_status"] == status
    return report


def faults(report):
    """The code, severity and routine of each finding that names one."""
    return {
        (finding["code"], finding["severity"], finding["message"].split()[0])
        for finding in report["findings"]
        if any(line.startswith("call: ") for line in finding["evidence"])
    }


def reproduced(source, status=1, instead=None):
    """What it prints, built as its comment says, or with other link flags."""
    words = shlex.split(re.search(r"^ \* (cc .*) && ./a.out$", source.read_text(), re.M)[1])
    run(*([*words[:2], *instead] if instead else words), "-Wall", "-Werror", cwd=source.parent)
    return run("env", "-i", "./a.out", status=status, cwd=source.parent).stdout
