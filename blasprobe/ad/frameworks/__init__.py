"""What the JAX and PyTorch front ends share. It imports neither.

An operation is three native calls, each over a whole stack: its value, and two linear maps that
are each other's transposes. The derivatives of those maps come from `formulas`.
"""

__all__ = ["formulas", "functions", "glue", "host", "stand_ins", "ties", "versions"]
