"""Finds, builds and loads the native runtime, and calls its rules on plain arrays."""

__all__ = ["array_runner", "first_use", "library", "native", "operation"]
