"""Finite differences, the gradient report, and finding faults."""

__all__: list[str] = []
