"""The errors that minigrad adds to Python's own."""


class ShapeError(ValueError, TypeError):
    """An op cannot take its inputs. NumPy calls that a ValueError and JAX a TypeError."""


class GradientError(TypeError):
    """A derivative cannot be had, or would come out wrong."""


class SymbolError(TypeError):
    """A graph's tensor was asked for the value that it does not have."""
