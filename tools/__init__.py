"""Generators of checked-in data and docs: python -m tools.NAME. Each has a drift test."""
