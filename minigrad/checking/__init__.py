"""Finite differences, the gradient report, and finding faults."""

from minigrad.checking.differences import numerical_gradient

__all__ = ["numerical_gradient"]
