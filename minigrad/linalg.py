"""Linear algebra, on the last two axes of batches of matrices."""

from minigrad.ops.linalg import *  # noqa: F403
from minigrad.ops.linalg import __all__ as __all__
