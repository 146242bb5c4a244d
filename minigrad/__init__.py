"""minigrad: a small library for learning and teaching automatic differentiation.

Importing it turns on JAX's 64-bit mode, and changes no other JAX setting.
"""

import importlib
from typing import TYPE_CHECKING, Any

from minigrad import checking, linalg, nn, optim, random
from minigrad.checking import *  # noqa: F403
from minigrad.custom import define_op, override_gradient
from minigrad.custom_gradient import custom_gradient
from minigrad.engine.errors import GradientError, ShapeError, SymbolError
from minigrad.engine.kernels import clear_caches
from minigrad.engine.op import registry
from minigrad.engine.tape import Tape
from minigrad.engine.tensor import Tensor, from_dlpack, tensor
from minigrad.graph import passes
from minigrad.graph.call import checkpoint
from minigrad.graph.cond import cond
from minigrad.graph.graph import Graph, gradients, name_scope, placeholder, to_graph
from minigrad.graph.jit import jit
from minigrad.graph.scan import scan
from minigrad.graph.to_jax import to_jax
from minigrad.graph.tracing import disable_jit
from minigrad.graph.vmap import vmap
from minigrad.graph.while_loop import while_loop
from minigrad.ops import array as _array
from minigrad.ops import math as _math
from minigrad.ops.array import *  # noqa: F403
from minigrad.ops.math import *  # noqa: F403
from minigrad.sharding import shard
from minigrad.transforms import grad, hessian, hvp, jacfwd, jacrev, jvp, value_and_grad, vjp

if TYPE_CHECKING:
    from minigrad import course as course
    from minigrad import viz as viz

__all__ = [
    "GradientError",
    "Graph",
    "ShapeError",
    "SymbolError",
    "Tape",
    "Tensor",
    "checkpoint",
    "clear_caches",
    "cond",
    "custom_gradient",
    "define_op",
    "disable_jit",
    "from_dlpack",
    "grad",
    "gradients",
    "hessian",
    "hvp",
    "jacfwd",
    "jacrev",
    "jit",
    "jvp",
    "linalg",
    "name_scope",
    "nn",
    "optim",
    "override_gradient",
    "passes",
    "placeholder",
    "random",
    "registry",
    "scan",
    "shard",
    "tensor",
    "to_graph",
    "to_jax",
    "value_and_grad",
    "vjp",
    "vmap",
    "while_loop",
]
__all__ += checking.__all__
__all__ += _array.__all__
__all__ += _math.__all__


def __getattr__(name: str) -> Any:
    """`mg.viz` needs matplotlib and ipywidgets, which are slow to import, so it loads when used."""
    if name in ("course", "viz"):
        return importlib.import_module(f"minigrad.{name}")
    raise AttributeError(f"module 'minigrad' has no attribute {name!r}")
