"""Backends and programs, held to requirements."""
