"""Arithmetic, functions, reductions and products."""

from minigrad.ops.math.seed import (
    add,
    any,
    cos,
    divide,
    less,
    logical_or,
    matmul,
    multiply,
    negative,
    not_equal,
    real,
    sin,
    subtract,
    sum,
)

__all__: list[str] = [
    "add",
    "any",
    "cos",
    "divide",
    "less",
    "logical_or",
    "matmul",
    "multiply",
    "negative",
    "not_equal",
    "real",
    "sin",
    "subtract",
    "sum",
]
