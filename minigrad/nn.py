"""Ops for neural networks. Data is `(batch, *spatial, channels)`, with 1 to 3 spatial axes."""

from minigrad.ops.nn import *  # noqa: F403
from minigrad.ops.nn import __all__ as __all__
