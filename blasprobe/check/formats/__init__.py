"""A report for machines."""

from blasprobe.check.formats.github import as_annotations, step_outputs, step_summary
from blasprobe.check.formats.json import as_json
from blasprobe.check.formats.junit import as_junit

__all__ = ["as_annotations", "as_json", "as_junit", "step_outputs", "step_summary"]
