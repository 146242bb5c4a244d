"""Finite differences, the gradient report, and finding faults.

`check` reads in this order: `problem` flattens the function, `ladder` measures a slope and its
error, `survey` chooses where, `judge` and `findings` reach a verdict, and `blame` and `hints`
say which rule is wrong and how.
"""

from minigrad.checking.differences import numerical_gradient
from minigrad.checking.nan import find_nan
from minigrad.checking.ops import check_ops
from minigrad.checking.verdict import assert_gradients, check

__all__ = ["assert_gradients", "check", "check_ops", "find_nan", "numerical_gradient"]
