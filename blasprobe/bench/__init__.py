"""Timing backends side by side, and picking the fastest."""
