"""Backends and programs, held to requirements."""

from blasprobe.check.advice import generic_kernel
from blasprobe.check.deep import test
from blasprobe.check.gate import check
from blasprobe.check.records import Report

__all__ = ["Report", "check", "formats", "generic_kernel", "test"]
