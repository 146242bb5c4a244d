"""Random numbers from `jax.random` keys, on a tape or in a trace. They equal JAX's own."""

from minigrad.ops.random import random_fold_in as fold_in
from minigrad.ops.random import random_normal as normal
from minigrad.ops.random import random_split as split
from minigrad.ops.random import random_uniform as uniform

__all__ = ["fold_in", "normal", "split", "uniform"]
