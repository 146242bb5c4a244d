"""The engine: tensors, ops, one dispatch point, and the two sweeps.

Read it in this order: `tensor`, `op`, `dispatch`, `tape`, `backward`, `forward`.
`masks` keeps unused elements out of gradients. The rest is speed and plumbing.
"""

from minigrad.engine.checks import require
from minigrad.engine.errors import ShapeError
from minigrad.engine.examples import complexes, example, integers, positives, reals, shaped
from minigrad.engine.op import Kind, Op, composed, op
from minigrad.engine.spec import Array, Axis, Shape
from minigrad.engine.state import lib
from minigrad.engine.tensor import Tensor, as_tensor

ELEMENTWISE, MOVES, SELECTS = Kind.ELEMENTWISE, Kind.MOVES, Kind.SELECTS
REDUCES, READS_MASK, OPAQUE = Kind.REDUCES, Kind.READS_MASK, Kind.OPAQUE
NO_GRADIENT = Kind.NO_GRADIENT

__all__ = [
    "ELEMENTWISE",
    "MOVES",
    "NO_GRADIENT",
    "OPAQUE",
    "READS_MASK",
    "REDUCES",
    "SELECTS",
    "Array",
    "Axis",
    "Op",
    "Shape",
    "ShapeError",
    "Tensor",
    "as_tensor",
    "complexes",
    "composed",
    "example",
    "integers",
    "lib",
    "op",
    "positives",
    "reals",
    "require",
    "shaped",
]
